"""What the engine asks of a model. A model sees one peer group, and values on their modelled scale."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from monitord.config.detection import Detection
from monitord.detect.arrays import Bools, Floats, Ints, State, any_feature, scan
from monitord.detect.table import Table
from monitord.features import Feature

_SLOWEST_PACE = 150.0  # a host that reports less often than the interval still counts for the seconds in between


class Block(NamedTuple):
    """Consecutive intervals. The daemon's blocks hold one; longer ones give the same results, sooner."""

    times: Floats  # [T], each interval's start
    values: Floats  # [T, F, H], NaN where missing
    seen: Bools  # [T, H], whether the host has any value
    gap: Floats  # [T, H], seconds since the host's previous sample; infinite before its first
    seconds: Floats  # [T, H], the time that the sample stands for; 0 where there is none

    @classmethod
    def of(cls, times: Floats, values: Floats, last_seen: Floats, interval: float) -> "Block":
        seen = any_feature(~np.isnan(values))
        sampled = scan(np.maximum, np.where(seen, times[:, None], -np.inf), last_seen)
        gap = np.maximum(times[:, None] - np.concatenate([last_seen[None], sampled[:-1]]), interval)
        return cls(times, values, seen, gap, np.where(gap <= _SLOWEST_PACE, gap, interval) * seen)

    def part(self, start: int, end: int | None) -> "Block":
        return Block._make(array[start:end] for array in self)

    def for_hosts(self, first: int, count: int) -> "Block":
        return Block._make([self.times, *(array[..., first : first + count] for array in self[1:])])


class Scores(NamedTuple):
    """All [T, H], and meaningful only where the host was seen."""

    log_p: Floats  # NaN until there is a density
    score: Floats  # 1 is the threshold; NaN while the host is learning
    urgency: Floats  # 1 is critical
    leading: Ints  # the feature that contributes most


class Expectation(NamedTuple):
    """All [F, n], for the latest interval; NaN where nothing is learnt."""

    usual: Floats
    low: Floats
    high: Floats


class Model(Protocol):
    fire_after: float  # the persistence and hysteresis that suit this model's score, in seconds
    clear_after: float

    @property
    def hosts(self) -> Table:
        """The group adds, removes and moves its rows."""

    def configure(self, settings: Detection, features: Sequence[Feature], sources: Ints) -> None:
        """Feature i continues what was learnt for feature `sources[i]`, or starts anew where that is -1."""

    def horizon(self, start: float) -> float:
        """The time before which a block that begins at `start` must end."""

    def step(self, block: Block) -> Scores:
        """Scores each interval before learning from it."""

    def learn_late(self, rows: Ints, times: Floats, values: Floats) -> None:
        """Learns samples [N, F] of intervals that have already been scored."""

    def expectation(self, rows: Ints) -> Expectation: ...

    def contributions(self, rows: Ints) -> Floats:
        """[F, n]: each feature's part of the latest score, in any positive unit."""

    def accept(self, rows: Ints) -> None:
        """Takes these hosts' present behaviour as normal."""

    def state(self) -> State:
        """What is learnt besides `hosts`."""

    def restore(self, state: State) -> None: ...
