"""The `maintenance` section: planned work that is declared ahead, or somewhere else."""

import re
from datetime import datetime
from typing import Annotated
from urllib.parse import urlsplit

from msgspec import Meta

from monitord.config.agent import Endpoint
from monitord.config.api import ApiConfig
from monitord.config.hosts import check_group, check_patterns
from monitord.config.prometheus import MAX_QUERIES, MAX_QUERY_LENGTH
from monitord.config.section import Section
from monitord.durations import DAY, Duration
from monitord.promql import LABEL

Reason = Annotated[str, Meta(max_length=1000)]
LONGEST_WINDOW = 90 * DAY
MOST_WINDOWS = 1000


class ScheduleConfig(Section, frozen=True):
    duration: Duration
    """At most `90d`."""
    match: tuple[str, ...] = ()
    """Patterns for hosts."""
    group: str | None = None
    """A group's hosts."""
    start: str | None = None
    """The date and time of one window."""
    cron: str | None = None
    """For recurring windows. `TUE#2` is the second Tuesday."""
    timezone: str = "UTC"
    """An IANA name."""
    reason: Reason = ""
    """Shown beside the window."""

    def __post_init__(self) -> None:
        if not self.match and self.group is None:
            raise ValueError("needs match or group; for every host, write match: '*'")
        check_patterns(self.match)
        if self.group is not None:
            check_group(self.group)
        if (self.start is None) == (self.cron is None):
            raise ValueError("give one of start and cron")
        if self.start is not None:
            parse_start(self.start)
        if not 1 <= self.duration <= LONGEST_WINDOW:
            raise ValueError("duration must be between 1s and 90d")


class QueryConfig(Section, frozen=True):
    query: Annotated[str, Meta(min_length=1, max_length=MAX_QUERY_LENGTH)]
    """PromQL that is not 0 for hosts in maintenance. The selector is not added."""
    host_label: str | None = None
    """By default `prometheus.host_label`."""
    reason: Reason = ""
    """Shown beside the window."""

    def __post_init__(self) -> None:
        if self.host_label is not None and not re.fullmatch(LABEL, self.host_label):
            raise ValueError(f"host_label must be a label's name, such as node; not {self.host_label!r}")


class AlertmanagerConfig(ApiConfig, frozen=True):
    labels: dict[str, str] = {}
    """Labels that Prometheus adds to alerts, such as its `external_labels`."""

    def __post_init__(self) -> None:
        self._check_connection("maintenance.alertmanager")

    @property
    def endpoint(self) -> Endpoint:
        endpoint = self._parse_url("an Alertmanager", 9093)
        prefix = re.sub(r"(/api/v2(/silences)?)?/*$", "", urlsplit(self.url or "").path, count=1)
        return endpoint._replace(path=prefix + "/api/v2")


class MaintenanceConfig(Section, frozen=True):
    schedules: Annotated[tuple[ScheduleConfig, ...], Meta(max_length=MOST_WINDOWS)] = ()
    queries: Annotated[tuple[QueryConfig, ...], Meta(max_length=MAX_QUERIES)] = ()
    alertmanager: AlertmanagerConfig = AlertmanagerConfig()


def parse_start(text: str) -> datetime:
    """It has a time zone only if `text` names an offset."""
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        moment = datetime.min
    if not 1970 < moment.year < 3000:
        raise ValueError(f"{text!r} is not a time; write one such as '2027-03-02 22:00' or 2027-03-02T22:00+01:00")
    return moment
