"""Which process, unit or container is behind an alert, and what else happened as it began."""
