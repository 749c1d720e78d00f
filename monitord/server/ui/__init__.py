"""The status pages and the JSON API."""
