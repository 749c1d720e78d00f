"""What one server has yet to be sent, and what to do about each of its answers. No I/O and no clock.

Samples leave in order, and only once the server has taken them. The exceptions are those older than the buffer and
those that the server refuses for their content: a refused batch is halved until the bad sample stands alone, which is
then tried with fewer of its features, and dropped if that fails too.
"""

from __future__ import annotations

import random
from collections import deque
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

from monitord.durations import MINUTE
from monitord.features import BASIC_FEATURES, CATALOGUE
from monitord.series_names import split_series

LARGEST_BATCH = 120  # with a hundred disks and the longest custom names, a body stays under the daemon's limit
BAD_CONTENT = (400, 413, 422)
FIRST_BACKOFF = 1.0
LONGEST_RETRY_AFTER = 10 * MINUTE
FEWER_FEATURES_FOR = 5 * MINUTE


def _is_built_in(name: str) -> bool:
    return split_series(name)[0] in CATALOGUE


def _suits_first_release(name: str) -> bool:
    """Release 0.1.0 takes 128 series a host, and would judge newer built-in ones, even the boot time, as a user's."""
    return name in BASIC_FEATURES or not _is_built_in(name)


# What is tried, in turn, when a sample is refused.
_FALLBACKS: tuple[tuple[str, Callable[[str], bool]], ...] = (
    ("built-in features", _is_built_in),
    ("basic and custom features", _suits_first_release),
    ("basic features", BASIC_FEATURES.__contains__),
)


class Reading(NamedTuple):
    seq: int
    taken_at: float  # uptime
    features: dict[str, float]


class Outbox:
    def __init__(self, keep: float, longest_backoff: float) -> None:
        self.keep, self.longest_backoff = keep, longest_backoff
        self.readings: deque[Reading] = deque()
        self.due = 0.0  # nothing is to be sent before
        self.dropped = 0
        self._backoff = FIRST_BACKOFF
        self._batch_size = LARGEST_BATCH
        self._fallback = -1  # into _FALLBACKS
        self._fallback_until = 0.0
        self._first_release = False

    def add(self, reading: Reading) -> None:
        self.readings.append(reading)
        while self.readings[0].taken_at < reading.taken_at - self.keep:
            self.readings.popleft()
            self.dropped += 1

    def batch(self, now: float) -> list[Reading]:
        batch = list(islice(self.readings, self._batch_size))
        if self._first_release:
            batch = _only(_suits_first_release, batch)
        return _only(_FALLBACKS[self._fallback][1], batch) if now < self._fallback_until else batch

    def delivered(self, batch: list[Reading], first_release: bool = False) -> None:
        self._first_release = first_release
        self._remove(batch)
        self._backoff = FIRST_BACKOFF
        self._batch_size = min(2 * self._batch_size, LARGEST_BATCH)

    def refused(self, batch: list[Reading], now: float) -> str:
        """The server will never take this batch as it is. Returns what is done about it."""
        if len(batch) > 1:
            self._batch_size = len(batch) // 2
            return "trying fewer samples at a time"
        refused = batch[0].features.keys() if batch else set()
        whole = self.readings[0].features if self.readings else {}
        for index in range(self._fallback + 1 if now < self._fallback_until else 0, len(_FALLBACKS)):
            what, keep = _FALLBACKS[index]
            if (fewer := set(filter(keep, whole))) and not fewer >= refused:
                self._fallback, self._fallback_until = index, now + FEWER_FEATURES_FOR
                return f"sending {what} only for a while"
        self._remove(batch)
        self.dropped += len(batch)
        self._fallback_until = 0.0  # the features that were left out were not the cause
        self.failed(now)  # a server that refuses everything must not empty the buffer in a moment
        return "dropping that sample"

    def failed(self, now: float, retry_after: float = 0.0) -> None:
        """The random part keeps a fleet from returning all at once."""
        wait = min(self._backoff, self.longest_backoff)
        self._backoff = 2 * wait
        self.due = now + min(retry_after, LONGEST_RETRY_AFTER) + wait * random.uniform(0.25, 1)

    def _remove(self, batch: list[Reading]) -> None:
        # By number, since the oldest may have expired while the batch was on its way.
        while batch and self.readings and self.readings[0].seq <= batch[-1].seq:
            self.readings.popleft()


def _only(keep: Callable[[str], bool], batch: list[Reading]) -> list[Reading]:
    kept = set(filter(keep, {name for reading in batch for name in reading.features}))
    return [
        reading._replace(features={name: value for name, value in reading.features.items() if name in kept})
        for reading in batch
    ]
