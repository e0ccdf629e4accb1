"""Ensemble forecasts, and the measurements that they start from."""
