"""Findings that need no model: limits, forecasts, vanished devices and repeated reboots."""
