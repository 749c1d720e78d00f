"""Finds the sick machine in a fleet and tells Prometheus."""

__version__ = "0.2.0"
