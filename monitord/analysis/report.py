"""Reports: each is one HTML file that works offline."""

from pathlib import Path
from typing import Any

from monitord.errors import UserError
from monitord.web.templating import environment


def render_report(command: str, title: str, **context: Any) -> str:
    """Fills in `templates/COMMAND.html`, which extends `report.html`."""
    template = environment(Path(__file__).with_name("templates")).get_template(f"{command}.html")
    return template.render(command=command, title=title, **context)


def save_report(path: Path, page: str) -> None:
    try:
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from error
