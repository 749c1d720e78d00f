"""Past samples together with the windows that were in force."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from monitord.config.root import Config
from monitord.detect.arrays import Bools, Ints, tick_of
from monitord.detect.views import Maintenance
from monitord.errors import UserError
from monitord.features import BOOT_TIME
from monitord.samples import Samples
from monitord.sources.labelled import LabelledSamples
from monitord.sources.maintenance.queries import load_queries
from monitord.sources.maintenance.schedules import load_schedules
from monitord.sources.maintenance.windows import Window
from monitord.sources.prometheus.answers import Grid
from monitord.sources.prometheus.client import Unreachable


def with_windows(
    config: Config, chunks: Iterable[Samples], interval: float
) -> Iterator[tuple[Samples, float, list[Maintenance]]]:
    """Cuts the chunks wherever a window begins. Each part comes with its start, and the windows in force then."""
    schedules, queries = load_schedules(config), load_queries(config)
    for chunk in (chunk for chunk in chunks if len(chunk.times)):
        ticks = tick_of(chunk.times, interval)
        grid = _grid(ticks, interval)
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


def without_maintenance(config: Config, samples: Samples, step: float) -> Samples:
    """For an engine that must keep the windows of the present. The boot time stays, to show that the host was up."""
    if not len(samples.times):
        return samples
    ticks = tick_of(samples.times, step)
    grid = _grid(ticks, step)
    windows = [window for schedule in load_schedules(config) for window in schedule.windows(grid.start, grid.last)]
    for query in load_queries(config):
        try:
            windows += query.history(grid)
        except Unreachable:
            raise
        except UserError:
            continue  # the daemon reports a faulty query, which must not hold up the history
    if not windows:
        return samples
    covered = _covered(windows, samples, grid)[samples.host_index, ticks - grid.first]
    blank = np.outer(covered, [name != BOOT_TIME for name in samples.features])
    return replace(samples, values=np.where(blank, np.nan, samples.values))


def _covered(windows: Sequence[Window], samples: Samples, grid: Grid) -> Bools:
    """[H, steps]."""
    places = list(zip(samples.hosts, samples.groups, strict=True))
    hosts = {target: [target.matches(*place) for place in places] for target in {one.target for one in windows}}
    covered = np.zeros((len(places), grid.steps), np.bool_)
    for window in windows:
        covered[hosts[window.target]] |= (grid.times + grid.step > window.started) & (grid.times < window.until)
    return covered


def _grid(ticks: Ints, step: float) -> Grid:
    return Grid(int(ticks.min()), int(np.ptp(ticks)) + 1, step)


def _part(samples: Samples, rows: Ints) -> Samples:
    part = replace(samples, host_index=samples.host_index[rows], times=samples.times[rows], values=samples.values[rows])
    return replace(part, labels=part.labels[rows]) if isinstance(part, LabelledSamples) else part
