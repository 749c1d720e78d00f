"""Reads one host and sends its features."""
