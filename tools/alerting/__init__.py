"""The one definition of the alert rules, their runbook and the dashboard."""
