"""The `operations` section: what is kept about incidents and samples, and what the pages add."""

import re
from collections.abc import Mapping
from datetime import datetime, timezone
from typing import Annotated
from urllib.parse import quote

from msgspec import Meta

from monitord.config.section import Section
from monitord.durations import DAY, HOUR, Duration

_PLACEHOLDER = re.compile(r"\$\{([^}]*)\}")
_KNOWN = re.compile(r"host|group|labels\.\w+|(from|to)(_s|_iso)?")
_LEAD_IN = HOUR


class Link(Section, frozen=True):
    """To a dashboard or a log search. In the config, `url` is a template."""

    title: Annotated[str, Meta(min_length=1, max_length=60)]
    """The link's text."""
    url: Annotated[str, Meta(max_length=2000)]
    """A [template](status-page.md#links-to-your-own-tools)."""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"https?://[^\s/?#@$]+([/?#]\S*)?", self.url):
            raise ValueError("a link's url must be http(s), with a fixed server name and no password or spaces")
        for name in _PLACEHOLDER.findall(self.url):
            if not _KNOWN.fullmatch(name):
                raise ValueError(
                    f"${{{name}}} is not known; a link takes host, group, labels.NAME, and from and to, "
                    "also with _s or _iso"
                )


class OperationsConfig(Section, frozen=True):
    retention: Duration = Duration(90 * DAY)
    """How long ended incidents and recordings are kept."""
    record_samples: bool = False
    """Keeps [scored samples](replay.md#recorded-samples)."""
    record_megabytes: Annotated[float, Meta(ge=1, le=1e7)] = 1000
    """Beyond this, the oldest recordings are deleted."""
    banner: Annotated[str, Meta(max_length=300)] = ""
    """Shown above every page and `monitord status`."""
    links: Annotated[tuple[Link, ...], Meta(max_length=10)] = ()

    def __post_init__(self) -> None:
        if self.retention < DAY:
            raise ValueError("retention must be at least 1d")

    def links_for(
        self, host: str | None, group: str, labels: Mapping[str, str], start: float, end: float
    ) -> list[Link]:
        """Spanning from an hour before `start`. A link that needs what is not given is left out."""
        if not self.links:
            return []
        values = {"group": group} | {f"labels.{name}": value for name, value in labels.items()}
        values |= {"host": host} if host else {}
        for name, time in (("from", int(start - _LEAD_IN)), ("to", int(end))):
            iso = f"{datetime.fromtimestamp(time, timezone.utc):%Y-%m-%dT%H:%M:%SZ}"
            values |= {name: str(time * 1000), f"{name}_s": str(time), f"{name}_iso": iso}
        return [
            Link(link.title, _PLACEHOLDER.sub(lambda found: quote(values[found[1]], safe=""), link.url))
            for link in self.links
            if values.keys() >= set(_PLACEHOLDER.findall(link.url))
        ]
