"""The `hosts` section: how a reported name becomes a host, its group and its routing labels."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cached_property
from ipaddress import ip_address
from typing import Annotated, NamedTuple

from msgspec import Meta

from monitord.config.section import Section
from monitord.series_names import split_series
from monitord.wire import DEFAULT_GROUP

MAX_HOST_LENGTH = 253  # as in DNS
MAX_TEXT_LENGTH = 128  # a group, a label's name or its value
MAX_LABELS = 8
RESERVED_LABELS = frozenset(
    {"host", "group", "state", "feature", "alert", "since", "explanation", "url", "runbook_url"}  # on /metrics
    | {"instance", "job", "replica", "shard", "alertname", "severity", "le", "quantile"}  # Prometheus's and the rules'
)
_LABEL_NAME = re.compile(r"(?!__)[a-zA-Z_][a-zA-Z0-9_]*")
_WITH_PORT = re.compile(r"([^:]+|\[.+\]):[0-9]{1,5}")


class Identity(NamedTuple):
    host: str
    group: str
    labels: dict[str, str]


def check_group(name: str) -> None:
    _check_text("a group's name", name, MAX_TEXT_LENGTH)


def check_labels(labels: Mapping[str, str]) -> None:
    """Raise ValueError unless these can stand on a host's series."""
    if len(labels) > MAX_LABELS:
        raise ValueError(f"a host takes at most {MAX_LABELS} labels, not {len(labels)}")
    for name, value in labels.items():
        _check_text("a label's name", name, MAX_TEXT_LENGTH)
        if not _LABEL_NAME.fullmatch(name):
            raise ValueError(f"{name!r} is not a label name; use letters, digits and _, and start with a letter")
        if name in RESERVED_LABELS:
            raise ValueError(f"the label name {name!r} is reserved; choose another, such as 'host_{name}'")
        _check_text(f"the label {name}", value, MAX_TEXT_LENGTH)


def check_patterns(patterns: tuple[str, ...]) -> None:
    for pattern in patterns:
        _check_text("the pattern", pattern, MAX_HOST_LENGTH)
        if re.search(r"^\^|\$$|[\\|]|\.\+|\]\+", pattern):
            raise ValueError(f"{pattern!r} looks like a regular expression; match takes *, ? and [0-9], or a list")


def matches(text: str, patterns: tuple[str, ...]) -> bool:
    return text in patterns or any(fnmatchcase(text, pattern) for pattern in patterns)


def labels_match(labels: Mapping[str, str], wanted: Mapping[str, tuple[str, ...]]) -> bool:
    return all(name in labels and matches(labels[name], patterns) for name, patterns in wanted.items())


def _check_text(what: str, text: str, limit: int) -> None:
    if len(text) > limit:
        raise ValueError(f"{what} has {len(text)} characters; the limit is {limit}")
    if not text.strip():
        raise ValueError(f"{what} is empty")
    if not text.isprintable():
        raise ValueError(f"{what} must be one line of printable text, not {text!r}")


class HostRule(Section, frozen=True):
    match: str | tuple[str, ...] | None = None
    """Shell patterns for the whole host name."""
    group: str | None = None
    """Replaces the reported group."""
    labels: dict[str, str] = {}
    """Added to the host's series and alerts, replacing an agent's."""
    match_labels: dict[str, tuple[str, ...]] = {}
    """Patterns that the host's labels must all match. Such a rule cannot set a group or labels."""
    ephemeral: bool | None = None
    """Overrides the group's setting."""
    sensitivity: Annotated[float, Meta(ge=0.001, le=1)] | None = None
    """Scales deviations: at 0.25, a change must be four times as large."""
    features: tuple[str, ...] = ()
    """Limits `sensitivity` to these."""

    def __post_init__(self) -> None:
        if self.match is None and not self.match_labels:
            raise ValueError("needs match or match_labels")
        if not self.patterns:
            raise ValueError("match is empty; write a pattern such as 'web-*'")
        check_patterns(self.patterns)
        if self.group is not None:
            check_group(self.group)
        elif not self.labels and self.ephemeral is None and self.sensitivity is None:
            raise ValueError("the rule sets nothing; give it a group, labels, ephemeral or sensitivity")
        if self.features and self.sensitivity is None:
            raise ValueError("features needs sensitivity")
        if self.match_labels and (self.group or self.labels):
            raise ValueError("a rule with match_labels can set only ephemeral and sensitivity")
        check_labels(self.labels)

    @property
    def patterns(self) -> tuple[str, ...]:
        return ("*",) if self.match is None else (self.match,) if isinstance(self.match, str) else self.match


class HostSettings(NamedTuple):
    """What the rules say of how one host is judged."""

    ephemeral: bool | None = None  # None leaves it to its group
    sensitivities: tuple[tuple[tuple[str, ...], float], ...] = ()  # features and their sensitivity, rule by rule

    def sensitivity(self, series: str) -> float:
        names = {series, split_series(series)[0]}
        return next((value for features, value in self.sensitivities if not features or names & set(features)), 1.0)


class _RuleIndex:
    """Patterns filed under their longest literal piece, so that a rule for every rack costs no more than a few."""

    def __init__(self, rules: tuple[HostRule, ...]) -> None:
        self._by_piece: dict[str, list[tuple[int, str]]] = {}
        for position, rule in enumerate(rules):
            for pattern in map(str.lower, rule.patterns):
                piece = max(re.split(r"[*?]|\[.*\]", pattern), key=len)
                self._by_piece.setdefault(piece, []).append((position, pattern))
        self._lengths = set(map(len, self._by_piece))

    def matching(self, name: str) -> set[int]:
        pieces = {name[start : start + length] for length in self._lengths for start in range(len(name) - length + 1)}
        candidates = (entry for piece in pieces for entry in self._by_piece.get(piece, ()))
        return {position for position, pattern in candidates if fnmatchcase(name, pattern)}


class HostsConfig(Section, frozen=True, dict=True):
    strip_domains: tuple[str, ...] = ()
    """Domains to cut from names; `"*"` cuts any, which merges `db.eu` with `db.us`."""
    keep_port: bool = False
    """Keeps the port, for several exporters at one address."""
    instance: str = "${host}"
    """The `instance` label on alerts of hosts with an agent. To match node_exporter's, write `"${host}:9100"`."""
    ephemeral: bool = False
    """For autoscaling: a host that stops reporting is retired without an alert."""
    rules: tuple[HostRule, ...] = ()

    def __post_init__(self) -> None:
        if "${host}" not in self.instance or not self.instance.isprintable():
            raise ValueError("instance must hold ${host}, as in '${host}.example.com:9100'")
        for domain in self.strip_domains:
            if domain != "*" and not re.fullmatch(r"\.?[\w-]+(\.[\w-]+)*\.?", domain):
                raise ValueError(f"strip_domains takes names such as example.com, or '*' for any; not {domain!r}")

    def normalise(self, name: str) -> str:
        """The one spelling of a host, whichever source reports it. Raises ValueError for an unusable name.

        >>> [HostsConfig().normalise(name) for name in ("WEB-1", "web-1:9100", "10.0.0.1:9100", "[2001:DB8::1]:9100")]
        ['web-1', 'web-1', '10.0.0.1', '2001:db8::1']
        """
        _check_text("the host name", name.strip().lower(), MAX_HOST_LENGTH)
        if host := self._canonical(name):
            return host
        raise ValueError(f"{name!r} is not a host name")

    def place(self, host: str, group: str | None = None, labels: Mapping[str, str] | None = None) -> Identity:
        """Rules override the source. Among rules, the first to set a group or a label wins.

        Patterns see the normalised name, but `host` is returned as it came.
        """
        merged = dict(labels or {})
        for position in sorted(self._index.matching(self._canonical(host)), reverse=True) if self.rules else ():
            group = self.rules[position].group or group
            merged |= self.rules[position].labels
        return Identity(host, group or DEFAULT_GROUP, merged)

    def settings(self, host: str, labels: Mapping[str, str]) -> HostSettings:
        """Among the rules that match, the first to set something wins."""
        if not self._sets_settings:
            return HostSettings()
        labels = self.place(host, None, labels).labels
        named = (self.rules[position] for position in sorted(self._index.matching(self._canonical(host))))
        rules = [rule for rule in named if labels_match(labels, rule.match_labels)]
        return HostSettings(
            next((rule.ephemeral for rule in rules if rule.ephemeral is not None), None),
            tuple((rule.features, rule.sensitivity) for rule in rules if rule.sensitivity),
        )

    @cached_property
    def _sets_settings(self) -> bool:
        return any(rule.ephemeral is not None or rule.sensitivity for rule in self.rules)

    @cached_property
    def _index(self) -> _RuleIndex:
        return _RuleIndex(self.rules)

    def _canonical(self, name: str) -> str:
        # To a fixed point, so that a name shown by monitord can always be given back to it.
        name, mark, place = name.lower().partition("@")  # as in web-1@eu, from several labels
        while (shorter := self._shorten(name)) != name:
            name = shorter
        return name + mark + "@".join(map(self._without_port, place.split("@")))

    def _without_port(self, name: str) -> str:
        with_port = _WITH_PORT.fullmatch(name := name.strip())
        return with_port[1].strip() if with_port and not self.keep_port else name

    def _shorten(self, name: str) -> str:
        name = name.strip().rstrip(".")
        if with_port := _WITH_PORT.fullmatch(name):
            host = with_port[1]
            if not self.keep_port:
                return host
            return (host if host.startswith("[") else self._shorten(host)) + name[len(host) :]
        if ":" in name or name[-1:].isdigit():
            try:
                return str(ip_address(name.strip("[]"))) if ":" in name or "." in name else name
            except ValueError:
                pass
        suffixes = ("." + domain.lower().strip(".") for domain in self.strip_domains)
        if suffix := max((suffix for suffix in suffixes if name.endswith(suffix)), key=len, default=""):
            return name.removesuffix(suffix)
        return name.partition(".")[0] if "*" in self.strip_domains else name
