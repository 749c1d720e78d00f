"""Reports: each is one HTML file that works offline."""

from pathlib import Path
from typing import Any

from monitord.web.templating import environment


def render_report(command: str, title: str, **context: Any) -> str:
    """Fills in `templates/COMMAND.html`, which extends `report.html`."""
    template = environment(Path(__file__).with_name("templates")).get_template(f"{command}.html")
    return template.render(command=command, title=title, **context)
