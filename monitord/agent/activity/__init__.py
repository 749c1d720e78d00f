"""What each process and unit uses over time. It stays on the host until a daemon looks for an alert's suspects."""
