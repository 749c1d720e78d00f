"""From scores to alerts, pages and incidents."""
