"""From counters, which reset and belong to devices that come and go, to how much happened."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

Counters = Mapping[str, Sequence[float]]  # device -> its counters


def growth(before: Counters, after: Counters) -> list[float] | None:
    """How far each counter moved, summed over the devices seen both times. None if one was reset, or none was seen.

    >>> growth({"eth0": (5, 1), "gone": (9, 9)}, {"eth0": (7, 1), "new": (1000, 1000)})
    [2, 0]
    """
    total = None
    for device, counters in after.items():
        if device in before:
            steps = [now - then for now, then in zip(counters, before[device], strict=True)]
            if min(steps) < 0:
                return None
            total = steps if total is None else [a + b for a, b in zip(total, steps, strict=True)]
    return total
