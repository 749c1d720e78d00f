"""Samples that agents post."""
