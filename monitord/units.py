"""Values, times and reasons in the words that alerts, pages, commands and reports share."""

import math
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Protocol

from monitord.durations import HOUR, MINUTE
from monitord.features import Feature, Finding, Unit
from monitord.series_names import device_title, split_series

GROUP_PREFIX = "Group:"  # a host's name has no capitals
PEER_BASES = {
    "behaviour": "chosen by their behaviour",
    "name": "chosen by name, labels and size",
    "group": "its whole group",
    "none": "no peers: judged by its past alone",
}
_COUNTS = ((1.0, ""), (1e3, "k"), (1e6, "M"), (1e9, "G"), (1e12, "T"))
_BYTES = tuple((size, f" {prefix}B") for size, prefix in _COUNTS)
_SCALES: dict[Unit, tuple[tuple[float, str], ...]] = {
    "none": ((1.0, ""), *_COUNTS[2:]),
    "ratio": ((0.01, "%"),),
    "seconds": ((1e-6, " µs"), (1e-3, " ms"), (1.0, " s")),
    "bytes": _BYTES,
    "bytes_per_second": tuple((size, f"{suffix}/s") for size, suffix in _BYTES),
    "per_second": tuple((size, f"{suffix}/s") for size, suffix in _COUNTS),
}
_LATEST_TIME = 1e11  # a host may send any number as its boot time
_LEAST_SHARE = 0.05  # a feature with less of the score is not worth an operator's glance


class Explained(Protocol):
    """One feature of one host, in its own unit; NaN is unknown. The engine's `Reason` is one."""

    @property
    def feature(self) -> Feature: ...
    @property
    def share(self) -> float: ...
    @property
    def value(self) -> float: ...
    @property
    def usual(self) -> float: ...
    @property
    def peers(self) -> float: ...
    @property
    def finding(self) -> Finding | None: ...


def display_scale(unit: Unit, magnitude: float) -> tuple[float, str]:
    """The divisor and the suffix that suit values of about this size.

    >>> display_scale("seconds", 0.048)
    (0.001, ' ms')
    """
    scales = _SCALES[unit]
    if unit == "seconds" and magnitude == 0:
        return scales[1]
    return max((scale for scale in scales if abs(magnitude) >= 0.9995 * scale[0]), default=scales[0])


def format_value(value: float | None, unit: Unit = "none", digits: int = 2) -> str:
    """To `digits` significant figures, or to the unit where that is finer.

    >>> format_value(0.0482, "seconds"), format_value(0.973, "ratio"), format_value(1.26e7, "bytes_per_second")
    ('48 ms', '97%', '13 MB/s')
    """
    if value is None or not math.isfinite(value):
        return "–"
    size, suffix = display_scale(unit, value)
    scaled = value / size
    if unit != "none" and abs(scaled) < 0.005:
        return f"0{suffix}"
    return (f"{scaled:.0f}" if 10 ** (digits - 1) <= abs(scaled) < 1e6 else f"{scaled + 0:.{digits}g}") + suffix


def format_score(score: float | None) -> str:
    """
    >>> format_score(0.5), format_score(123.4), format_score(None)
    ('0.50', '123', '–')
    """
    return f"{score:.2f}" if score is not None and abs(score) < 10 else format_value(score)


def count_of(number: int, noun: str) -> str:
    """
    >>> count_of(1, "host"), count_of(1200, "host")
    ('1 host', '1,200 hosts')
    """
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def format_time(seconds: float) -> str:
    """
    >>> format_time(1_700_000_000)
    '2023-11-14 22:13 UTC'
    """
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M UTC")


def subject_of(host: str | None, group: str) -> str:
    """What an incident is about: its host, or for a shared one its group."""
    return host or GROUP_PREFIX + group


def incident_id(subject: str, started: float) -> str:
    """
    >>> incident_id("web-1", 1_700_000_000)
    'web-1@2023-11-14T22:13:20Z'
    """
    return f"{subject}@{datetime.fromtimestamp(started, UTC):%Y-%m-%dT%H:%M:%SZ}"


def digits_apart(value: float | None, usual: float | None, unit: Unit) -> int:
    """The significant figures that it takes to tell the two apart, as for a clock that drifts from 3600 to 3600.4."""
    return next((n for n in range(2, 8) if format_value(value, unit, n) != format_value(usual, unit, n)), 2)


def describe(reason: Explained) -> str:
    """Such as "disk latency 48 ms; usually 2 ms; peers 3 ms". What is unknown is left out."""
    if reason.finding:
        return _describe_finding(reason.feature, reason.value, reason.finding)
    unit = reason.feature.unit
    digits = digits_apart(reason.value, reason.usual, unit)
    value = format_value(reason.value, unit, digits) if math.isfinite(reason.value) else "missing"
    against = (("usually", reason.usual), ("peers", reason.peers))
    known = [f"{word} {format_value(number, unit, digits)}" for word, number in against if math.isfinite(number)]
    return "; ".join([f"{reason.feature.title} {value}", *known])


def _describe_finding(feature: Feature, value: float, finding: Finding) -> str:
    """Such as "/var 91% full; full in about 3 h"."""
    device = device_title(split_series(feature.name)[1])
    if finding.kind == "reboots":
        return f"keeps rebooting; last booted {format_time(min(max(value, 0), _LATEST_TIME))}"
    if finding.kind == "vanished":
        return f"{device} has vanished"
    digits = 2 if value == finding.limit or not finding.limit else digits_apart(value, finding.limit, feature.unit)
    shown, wording = format_value(value, feature.unit, digits), feature.wording
    if not wording or ("{device}" in wording and not device):
        wording = "{title} {value}"
    text = wording.format(title=feature.title, device=device, value=shown)
    if finding.kind == "forecast" and value < (feature.capacity or 0):
        left = finding.seconds_left
        about = f"{left / HOUR:.0f} h" if left >= 1.5 * HOUR else f"{max(left / MINUTE, 1):.0f} min"
        return f"{text}; full in about {about}"
    return f"{text}; limit {format_value(finding.limit, feature.unit, digits)}" if abs(finding.limit) > 0 else text


def describe_leading(reasons: Iterable[Explained], most: int = 3) -> list[str]:
    """The first of `reasons`, which come leading one first, and those after it that matter."""
    first = zip(range(most), reasons, strict=False)
    return [describe(reason) for rank, reason in first if rank == 0 or reason.finding or reason.share >= _LEAST_SHARE]


def explanation(reasons: Iterable[Explained]) -> str:
    """The leading reasons on one line."""
    return " | ".join(describe_leading(reasons))
