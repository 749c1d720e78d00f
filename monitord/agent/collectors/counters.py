"""From counters, which reset and belong to devices that come and go, to how much happened."""

from collections import deque
from collections.abc import Mapping, Sequence

from monitord.features import EVENT_WINDOW


class Rates:
    """The growth per second of each counter that was seen both times. NaN, which no sample keeps, if it fell.

    >>> rates = Rates()
    >>> rates.of({"a": 5, "reset": 9, "gone": 1}, None), rates.of({"a": 25, "reset": 0, "new": 1000}, 10)
    ({}, {'a': 2.0, 'reset': nan})
    """

    def __init__(self) -> None:
        self._before: Mapping[str, float] = {}

    def of(self, counters: Mapping[str, float], seconds: float | None) -> dict[str, float]:
        before, self._before = self._before, counters
        if not seconds:
            return {}
        steps = {name: count - before[name] for name, count in counters.items() if name in before}
        return {name: step / seconds if step >= 0 else float("nan") for name, step in steps.items()}


class EventRate:
    """The growth of some counters together over the last EVENT_WINDOW, per second of it."""

    def __init__(self) -> None:
        self._before: Mapping[str, float] = {}
        self._now = 0.0
        self._events: deque[tuple[float, float]] = deque()  # when, and how many

    def of(self, counters: Mapping[str, float], seconds: float | None) -> float:
        before, self._before = self._before, counters
        if not seconds:
            self._events.clear()
            return float("nan")
        self._now += seconds
        if count := sum(max(count - before.get(name, count), 0) for name, count in counters.items()):
            self._events.append((self._now, count))
        while self._events and self._events[0][0] <= self._now - EVENT_WINDOW:
            self._events.popleft()
        return sum(count for _, count in self._events) / max(EVENT_WINDOW, seconds)


class DeviceRates:
    """`Rates` for devices that each have the same counters. One that falls makes all of its device's rates NaN."""

    def __init__(self) -> None:
        self._before: Mapping[str, Sequence[float]] = {}

    def of(self, devices: Mapping[str, Sequence[float]], seconds: float | None) -> dict[str, list[float]]:
        before, self._before = self._before, devices
        rates = {}
        for name, counters in devices.items():
            if seconds and name in before:
                steps = [(now - then) / seconds for now, then in zip(counters, before[name], strict=True)]
                rates[name] = steps if min(steps) >= 0 else [float("nan")] * len(steps)
        return rates


def totals(rates: Mapping[str, Sequence[float]]) -> list[float]:
    """Each counter's rate, summed over the devices."""
    return [sum(column) for column in zip(*rates.values(), strict=True)]
