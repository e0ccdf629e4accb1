"""Daily weather from a table or a service, and generated climates for training."""
