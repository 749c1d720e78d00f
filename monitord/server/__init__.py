"""The daemon: HTTP, the interval loop, metrics, stored state and the status page."""
