"""Offline work on tables: replay, evaluate, inspect, reports and the fleet simulator."""
