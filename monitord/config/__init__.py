"""The settings, a module per section of the YAML file, and their one loader."""
