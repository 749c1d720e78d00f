"""The engine and its models. Nothing here does I/O or reads a clock."""
