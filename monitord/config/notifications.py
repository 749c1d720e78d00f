"""The `notifications` section: who is told of which incidents."""

from typing import Annotated, Literal

from msgspec import Meta

from monitord.config.hosts import check_labels
from monitord.config.section import Section

MAX_RECEIVERS = 100


class ReceiverConfig(Section, frozen=True):
    url: str | None = None
    """An Apprise URL that holds no secret."""
    url_file: str | None = None
    """Holds the URL instead."""
    name: Annotated[str, Meta(pattern=r"^[\w.-]{1,64}$")] | None = None
    """For logs and metrics. A named receiver keeps its queue when its URL changes."""
    severity: Literal["warning", "critical"] = "warning"
    """The lowest that is sent."""
    groups: tuple[str, ...] = ()
    """Patterns for the host's group."""
    labels: dict[str, tuple[str, ...]] = {}
    """Patterns that the host's labels must all match."""
    limit: Annotated[int, Meta(ge=1, le=1000)] = 10
    """New incidents per severity in ten minutes. The rest go into digests."""

    def __post_init__(self) -> None:
        if bool(self.url) == bool(self.url_file):
            raise ValueError("give one of url and url_file")
        if "://" in (self.url_file or ""):
            raise ValueError("url_file names a file that holds the URL; the URL itself goes in url")
        for name in self.labels:
            check_labels({name: "value"})

    def __repr__(self) -> str:
        return f"ReceiverConfig(name={self.name!r})"  # the URL is a secret
