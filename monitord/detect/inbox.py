"""A group's samples that wait for their interval to close."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monitord.detect.arrays import Floats, Ints, tick_of


class Arrivals(NamedTuple):
    slots: Ints  # [N]
    times: Floats  # [N]
    features: Sequence[str]
    values: Floats  # [N, F]

    def pick(self, which: Ints) -> "Arrivals":
        return Arrivals(self.slots[which], self.times[which], self.features, self.values[which])


class Averages(NamedTuple):
    """At most one sample per interval and host, in order of time."""

    ticks: Ints  # [N], intervals since the Unix epoch
    rows: Ints  # [N]
    values: Floats  # [N, F]

    def between(self, first: float, last: float) -> "Averages":
        """From tick `first` up to, but without, tick `last`."""
        begin, end = np.searchsorted(self.ticks, (first, last))
        return Averages(self.ticks[begin:end], self.rows[begin:end], self.values[begin:end])


def average(batches: Sequence[Arrivals], columns: dict[str, int], row_of_slot: Ints, interval: float) -> Averages:
    """Lays the batches out in the group's `columns` and averages each host's samples within an interval."""
    values = np.concatenate([_laid_out(batch, columns) for batch in batches])
    rows = row_of_slot[np.concatenate([batch.slots for batch in batches])]
    ticks = tick_of(np.concatenate([batch.times for batch in batches]), interval)
    keys = (ticks - ticks.min()) * (int(rows.max()) + 1) + rows
    if (keys[1:] > keys[:-1]).all():
        return Averages(ticks, rows, values)
    order = np.argsort(keys, kind="stable")
    keys, values = keys[order], values.take(order, axis=0)
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    if len(starts) < len(keys):
        present = ~np.isnan(values)
        with np.errstate(invalid="ignore"):
            values = np.add.reduceat(np.where(present, values, 0), starts) / np.add.reduceat(present, starts, dtype=int)
    return Averages(ticks[order[starts]], rows[order[starts]], values)


def _laid_out(batch: Arrivals, columns: dict[str, int]) -> Floats:
    position = {name: index for index, name in enumerate(batch.features)}
    sources = np.array([position.get(name, -1) for name in columns], np.intp)
    values = batch.values.take(sources, axis=1)
    values[:, sources < 0] = np.nan
    return values
