"""What the status page and the reports share: a stylesheet, a chart script, templates and figures."""
