"""Where samples come from: agents, a query API and files."""
