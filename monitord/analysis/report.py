"""Reports: each is one HTML file that works offline."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from monitord.detect.arrays import Floats
from monitord.web.templating import environment


def render_report(command: str, title: str, **context: Any) -> str:
    """Fills in `templates/COMMAND.html`, which extends `report.html`."""
    template = environment(Path(__file__).with_name("templates")).get_template(f"{command}.html")
    return template.render(command=command, title=title, **context)


def rounded(values: Floats) -> list[float]:
    """To a hundred-thousandth of their range, which keeps the file small."""
    span = np.ptp(known) if len(known := values[np.isfinite(values)]) else 0
    digits = 5 - math.floor(math.log10(span)) if span else 17
    return [round(value, digits) for value in values.tolist()]
