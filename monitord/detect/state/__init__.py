"""What the engine keeps of hosts, groups and series, whatever their model."""
