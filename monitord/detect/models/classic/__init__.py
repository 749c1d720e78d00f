"""The `gaussian` and `multivariate` models."""
