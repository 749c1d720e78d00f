"""Tools for working on monitord. They are not installed with it."""
