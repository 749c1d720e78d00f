"""What one server has yet to be sent, and what to do about each of its answers. No I/O and no clock.

Samples leave in order, and only once the server has taken them. The exceptions are those older than the buffer and
those that the server refuses for their content: a refused batch is halved until the bad sample stands alone, which is
then tried with its built-in features only, and dropped if that fails too.
"""

from __future__ import annotations

import random
from collections import deque
from itertools import islice
from typing import NamedTuple

from monitord.durations import MINUTE
from monitord.features import CATALOGUE

LARGEST_BATCH = 120  # with the most and longest feature names, a body stays under 4 MiB
BAD_CONTENT = (400, 413, 422)
FIRST_BACKOFF = 1.0
LONGEST_RETRY_AFTER = 10 * MINUTE
CUSTOM_FEATURES_PAUSE = 5 * MINUTE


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
        self._built_in_only_until = 0.0

    def add(self, reading: Reading) -> None:
        self.readings.append(reading)
        while self.readings[0].taken_at < reading.taken_at - self.keep:
            self.readings.popleft()
            self.dropped += 1

    def batch(self, now: float) -> list[Reading]:
        batch = list(islice(self.readings, self._batch_size))
        if now < self._built_in_only_until:
            return [reading._replace(features=_built_in(reading.features)) for reading in batch]
        return batch

    def delivered(self, batch: list[Reading]) -> None:
        self._remove(batch)
        self._backoff = FIRST_BACKOFF
        self._batch_size = min(2 * self._batch_size, LARGEST_BATCH)

    def refused(self, batch: list[Reading], now: float) -> str:
        """The server will never take this batch as it is. Returns what is done about it."""
        if len(batch) > 1:
            self._batch_size = len(batch) // 2
            return "trying fewer samples at a time"
        if batch and batch[0].features.keys() - CATALOGUE.keys():
            self._built_in_only_until = now + CUSTOM_FEATURES_PAUSE
            return "sending built-in features only for a while"
        self._remove(batch)
        self.dropped += len(batch)
        self._built_in_only_until = 0.0  # custom features were not the cause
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


def _built_in(features: dict[str, float]) -> dict[str, float]:
    return {name: value for name, value in features.items() if name in CATALOGUE}
