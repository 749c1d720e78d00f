"""Maintenance windows from schedules, PromQL queries and Alertmanager's silences, for the daemon and `replay`."""
