"""Features from Prometheus's text format. (Importing prometheus-client's parser would add 3 MiB to the agent.)"""

from __future__ import annotations

import re
from typing import NamedTuple

_NAME = r"[a-zA-Z_:][a-zA-Z0-9_:]*"
_PAIR = rf'({_NAME})\s*=\s*("(?:[^"\\]|\\.)*")'
_LABEL = re.compile(_PAIR)
_SERIES = re.compile(
    rf"(?P<name>{_NAME})(?:\s*\{{\s*(?P<labels>(?:{_PAIR}\s*(?:,\s*|(?=\}})))*)\}}\s*|\s+)"
    r"(?P<value>[^\s{]\S*)(?P<timestamp>\s+-?\d+)?"
)
_TYPE = re.compile(rf"#\s*TYPE\s+({_NAME})\s+(\w+)")
_DISTRIBUTIONS = ("histogram", "summary")


class Series(NamedTuple):
    """Values by feature name. A counter is named after the rate that it will become."""

    gauges: dict[str, float]
    counters: dict[str, float]


def parse_exposition(text: str) -> Series:
    r"""Raises ValueError, naming the line, for what node_exporter would refuse.

    >>> parse_exposition('queue{b="2",a="1"} 7\njobs_total 3\n')
    Series(gauges={'queue{a="1",b="2"}': 7.0}, counters={'jobs_per_second': 3.0})
    """
    series = Series({}, {})
    types: dict[str, str] = {}
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if declaration := _TYPE.match(line):
            types[declaration[1]] = declaration[2].lower()
        elif line and not line.startswith("#"):
            try:
                _add(line, types, series)
            except ValueError as error:
                raise ValueError(f"line {number}: {error}") from None
    return series


def _add(line: str, types: dict[str, str], series: Series) -> None:
    match = _SERIES.fullmatch(line)
    if not match:
        raise ValueError('expected `name value` or `name{label="text"} value`')
    if match["timestamp"]:
        raise ValueError("a value takes no timestamp or second number")
    name, value = match["name"], float(match["value"])
    family, _, suffix = name.rpartition("_")
    in_distribution = types.get(family) in _DISTRIBUTIONS
    if suffix == "created" and (in_distribution or "counter" in (types.get(family), types.get(f"{family}_total"))):
        return  # a start time, which client libraries write beside each counter
    if suffix == "bucket" and in_distribution:
        return
    kind = types.get(name, "untyped")
    values = series.gauges
    if (
        kind == "counter"
        or (kind == "untyped" and suffix == "total")
        or (in_distribution and suffix in ("sum", "count"))
    ):
        name, values = f"{name.removesuffix('_total')}_per_second", series.counters
    if labels := [f"{key}={text}" for key, text in sorted(_LABEL.findall(match["labels"] or "")) if text != '""']:
        name += "{" + ",".join(labels) + "}"
    if name in series.gauges or name in series.counters:
        raise ValueError(f"{name[:80]} is given twice")
    values[name] = value
