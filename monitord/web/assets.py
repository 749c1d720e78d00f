"""Where the page assets are, and how a page names a host."""

from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlencode

from monitord.errors import UserError

FOLDER = Path(__file__).parent
STYLESHEET = FOLDER / "static" / "style.css"
CHART_SCRIPT = FOLDER / "static" / "charts.js"


def plotly_script() -> Path:
    """The plotly.js inside the `plotly` package, found without the cost of importing it."""
    spec = find_spec("plotly")
    if spec is None or spec.origin is None:
        raise UserError("charts need the plotly package; install it with `pip install plotly`")
    return Path(spec.origin).parent / "package_data" / "plotly.min.js"


def host_page(host: str) -> str:
    """Relative to the external URL. In a query, any name survives proxies that rewrite paths.

    >>> host_page("rack/7 web")
    'host?name=rack%2F7+web'
    """
    return f"host?{urlencode({'name': host})}"


def group_page(group: str) -> str:
    return f"group?{urlencode({'name': group})}"


def incident_page(incident: str) -> str:
    return f"incident?{urlencode({'id': incident})}"
