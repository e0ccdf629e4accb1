"""Order validation, execution and persistence. These modules handle any `Operation`."""
