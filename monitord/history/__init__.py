"""Turns files and Prometheus queries into samples."""
