"""Past samples together with the windows that were in force, for `replay`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from monitord.config.root import Config
from monitord.detect.arrays import Ints, tick_of
from monitord.detect.views import Maintenance
from monitord.samples import Samples
from monitord.sources.labelled import LabelledSamples
from monitord.sources.maintenance.queries import load_queries
from monitord.sources.maintenance.schedules import load_schedules
from monitord.sources.prometheus.answers import Grid


def with_windows(
    config: Config, chunks: Iterable[Samples], interval: float
) -> Iterator[tuple[Samples, float, list[Maintenance]]]:
    """Cuts the chunks wherever a window begins. Each part comes with its start, and the windows in force then."""
    schedules, queries = load_schedules(config), load_queries(config)
    for chunk in (chunk for chunk in chunks if len(chunk.times)):
        ticks = tick_of(chunk.times, interval)
        grid = Grid(int(ticks.min()), int(np.ptp(ticks)) + 1, interval)
        windows = [window for schedule in schedules for window in schedule.windows(grid.start, grid.last)]
        windows += [window for query in queries for window in query.history(grid)]
        if not windows:
            yield chunk, grid.start, []
            continue
        # As in the daemon, a window takes in the interval in which it begins.
        begins, ends = tick_of(np.array([one.started for one in windows]), interval), [one.until for one in windows]
        cuts = np.unique(np.append(begins.clip(min=grid.first), grid.first))
        order = np.argsort(ticks, kind="stable")
        for tick, rows in zip(cuts.tolist(), np.split(order, np.searchsorted(ticks[order], cuts[1:])), strict=True):
            if tick < grid.first + grid.steps:
                in_force = np.flatnonzero((begins <= tick) & np.greater(ends, tick * interval))
                yield _part(chunk, rows), tick * interval, [windows[index].for_engine() for index in in_force]


def _part(samples: Samples, rows: Ints) -> Samples:
    part = replace(samples, host_index=samples.host_index[rows], times=samples.times[rows], values=samples.values[rows])
    return replace(part, labels=part.labels[rows]) if isinstance(part, LabelledSamples) else part
