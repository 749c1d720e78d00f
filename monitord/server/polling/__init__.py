"""The daemon's side of a query API: its history first, then each interval."""
