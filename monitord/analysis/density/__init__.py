"""A classic density fitted to a table, and its picture: what `evaluate` and `inspect` share."""
