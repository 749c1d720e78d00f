"""Messages to people, through Apprise, for a site without Prometheus."""
