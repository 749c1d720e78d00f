"""Incidents, and what operators do about them."""
