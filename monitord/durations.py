"""Durations as people write them: `10s`, `1h30m`, `14d`."""

import re

MINUTE, HOUR, DAY, WEEK = 60.0, 3600.0, 86_400.0, 604_800.0
_UNITS = {"w": WEEK, "d": DAY, "h": HOUR, "m": MINUTE, "s": 1.0, "ms": 0.001}
_PART = re.compile(r"(\d{1,12}(?:\.\d{1,9})?) ?(ms|[wdhms]) ?")


class Duration(float):
    """Seconds. As a config field's type, it makes the loader accept `10s` and the like."""


def parse_duration(text: str) -> Duration:
    """
    >>> parse_duration("1h30m")
    5400.0
    """
    if text == "0":
        return Duration(0)
    if not text or _PART.sub("", text):
        raise ValueError(f"{text!r} is not a duration; write a number and a unit, such as 10s, 5m, 2h or 14d")
    return Duration(sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(text)))


def format_duration(seconds: float) -> str:
    """The two largest units.

    >>> format_duration(5430), format_duration(0.25)
    ('1h30m', '250ms')
    """
    if 0 < seconds < 1:
        return f"{seconds * 1000:.0f}ms"
    left = round(seconds)
    parts: list[str] = []
    for unit in "dhms":
        count, left = divmod(left, int(_UNITS[unit]))
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return "".join(parts[:2]) or "0s"
