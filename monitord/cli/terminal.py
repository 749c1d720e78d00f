"""Tables and phrases for the operator's commands."""

import argparse
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from monitord.durations import format_duration, parse_duration
from monitord.units import format_time


def printable(text: str) -> str:
    """Users' text must not steer the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A head that starts with ">" has its column aligned to the right.

    >>> print(table(["HOST", ">SCORE"], [["web-10", 2]]))
    HOST    SCORE
    web-10      2
    """
    lines = [[head.lstrip(">") for head in heads], *([printable(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    formats = [f"{'>' if head.startswith('>') else '<'}{width}" for head, width in zip(heads, widths, strict=True)]
    return "\n".join("  ".join(map(format, line, formats)).rstrip() for line in lines)


def standing(host: Mapping[str, Any], now: float) -> str:
    """A host's state and how long it has been so."""
    if host["state"] == "maintenance" and host["maintenance_until"]:
        return f"maintenance until {format_time(host['maintenance_until'])}"
    state = "critical" if host["critical"] and host["state"] == "anomalous" else host["state"]
    since = {"silent": host["last_heard"], "learning": host["first_seen"], "anomalous": host["since"]}.get(
        host["state"]
    )
    lasted = f" for {format_duration(max(round(now - since), 0))}" if since else ""
    return f"{state}{lasted}{', was anomalous' * (state == 'silent' and host['anomalous'])}"


def target_words(target: Mapping[str, str]) -> str:
    return " in ".join(f"{kind} {name}" for kind, name in target.items())


def duration(text: str) -> float:
    """An argparse type."""
    try:
        return float(parse_duration(text))
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
