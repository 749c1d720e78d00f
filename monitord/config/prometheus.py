"""The `prometheus` section: a Prometheus-compatible query API as a source of samples."""

from __future__ import annotations

import re
from typing import Annotated
from urllib.parse import urlsplit

from msgspec import Meta

from monitord.config.agent import Endpoint
from monitord.config.api import ApiConfig
from monitord.config.hosts import check_labels
from monitord.config.section import Section
from monitord.durations import DAY, HOUR, MINUTE, Duration
from monitord.promql import LABEL, parse_matchers, words

MAX_QUERIES = 64
MAX_QUERY_LENGTH = 16_384
_COUNTER_USES = {"count", "group", "absent", "timestamp", "offset", "and", "unless", "rate", "irate", "increase"}

# The names that Linux gives to hardware. node_exporter's info series show cards of other names too, but not disks.
DISKS = r"(sd|vd|xvd|hd|dasd)[a-z]+|nvme[0-9]+(c[0-9]+)?n[0-9]+|mmcblk[0-9]+|cciss/c[0-9]+d[0-9]+"
NETWORK_INTERFACES = r"(eth|em|ib|nic|wlan|p[0-9]+p)[0-9]+|(en[cdopsxX]|enP[0-9]{1,2}p|ib[ops]|wl[opsx])[0-9a-z]+"


class Shard(Section, frozen=True):
    index: Annotated[int, Meta(ge=0)]
    """This daemon's shard, from 0."""
    count: Annotated[int, Meta(ge=1, le=1024)]
    """The number of shards."""

    def __post_init__(self) -> None:
        if self.index >= self.count:
            raise ValueError(f"with {self.count} shards, index runs from 0 to {self.count - 1}")


class PrometheusConfig(ApiConfig, frozen=True):
    live: bool = True
    """If false, only history is read."""
    history: Duration = Duration(14 * DAY)
    """How far back to learn, from `0` to `400d`."""
    history_step: Duration = Duration(5 * MINUTE)
    """The step for older history, from `1s` to `1h`."""
    allow_partial: bool = False
    """Lets offline commands go on with partial answers."""
    match_within: Duration = Duration(15 * MINUTE)
    """How long a host that is only in the history is kept."""

    selector: str = ""
    """Label matchers added to every query."""
    shard: Shard | None = None
    host_label: str | tuple[str, ...] = "instance"
    """Names the host. `nodename` comes from `node_uname_info`."""
    group_label: str | tuple[str, ...] = "group"
    """Names the group. Several are joined by `/`."""
    labels: tuple[str, ...] = ()
    """Target labels to copy to hosts, for routing."""

    built_in: bool = True
    """Derives the built-in features from node_exporter."""
    disks: str = DISKS
    """A regular expression, instead of the usual hardware names."""
    network_interfaces: str = NETWORK_INTERFACES
    """The same for network cards."""
    queries: dict[str, str] = {}
    """Up to 64 features of your own, each with its PromQL."""
    gauges: tuple[str, ...] = ()
    """Queries that only look like raw counters."""
    incident_query: str | None = None
    """PromQL that is not 0 during a host's incidents. It labels history."""

    timeout: Duration = Duration(2 * MINUTE)
    """The longest wait for an answer."""

    def __post_init__(self) -> None:
        self._check_connection("prometheus")
        self._check_queries()
        if self.history > 400 * DAY:
            raise ValueError("history must be at most 400d")
        if not 1 <= self.history_step <= HOUR:
            raise ValueError("history_step must be between 1s and 1h")
        if not self.timeout:
            raise ValueError("timeout must be longer than 0s")

    @property
    def endpoint(self) -> Endpoint:
        """Its path is that of the API, which a copied URL may already end with."""
        endpoint = self._parse_url("a Prometheus", 9090)
        prefix = re.sub(r"(/api/v1(/query|/query_range)?|/graph)?/*$", "", urlsplit(self.url or "").path, count=1)
        return endpoint._replace(path=prefix + "/api/v1")

    @property
    def matchers(self) -> list[tuple[str, str]]:
        """The selector as (label, matcher)."""
        return parse_matchers(self.selector)

    @property
    def host_labels(self) -> tuple[str, ...]:
        return (self.host_label,) if isinstance(self.host_label, str) else self.host_label

    @property
    def group_labels(self) -> tuple[str, ...]:
        return (self.group_label,) if isinstance(self.group_label, str) else self.group_label

    def _check_queries(self) -> None:
        for key, labels in (("host_label", self.host_labels), ("group_label", self.group_labels)):
            if not (labels and all(re.fullmatch(LABEL, label) for label in labels)):
                raise ValueError(
                    f"{key} must be a label's name, such as instance, or a list of them; not {getattr(self, key)!r}"
                )
        check_labels(dict.fromkeys(self.labels, "value"))
        if len(self.queries) > MAX_QUERIES:
            raise ValueError(f"there are {len(self.queries)} queries; the limit is {MAX_QUERIES}")
        if max(map(len, (self.selector, self.incident_query or "", *self.queries.values()))) > MAX_QUERY_LENGTH:
            raise ValueError(f"a query or a selector takes at most {MAX_QUERY_LENGTH} characters")
        if any(label == "__name__" for label, _ in self.matchers):
            raise ValueError("the selector narrows every query by labels, so it cannot name a metric")
        if not (self.built_in or self.queries):
            raise ValueError("with built_in: false there must be at least one entry in queries")
        if unknown := set(self.gauges) - set(self.queries):
            raise ValueError(f"gauges names {min(unknown)!r}, which is not one of the queries")
        for feature, expression in self.queries.items():
            if not re.fullmatch(LABEL, feature) or feature in ("timestamp", "host", "group", "label"):
                raise ValueError(f"{feature!r} cannot name a feature; write a name such as requests_per_second")
            if not expression.strip():
                raise ValueError(f"the query for {feature} is empty")
            if self.matchers and "with" in map(str.lower, words(expression)):
                raise ValueError(
                    f"the selector cannot be added to the WITH template in the query for {feature}; "
                    "write it out, as VictoriaMetrics does at /expand-with-exprs"
                )
            if feature not in self.gauges and (counter := _raw_counter(expression)):
                raise ValueError(
                    f"the query for {feature} reads the counter {counter}, which only ever grows; "
                    f"write rate({counter}[5m]), or list {feature} under prometheus.gauges if it is no counter"
                )


def _raw_counter(expression: str) -> str | None:
    """A metric that is named like a counter, where nothing takes its rate or ignores its value."""
    used = words(expression)
    if any(word.startswith("[") or word in _COUNTER_USES for word in used):
        return None
    return next((word for word in used if word.endswith("_total")), None)
