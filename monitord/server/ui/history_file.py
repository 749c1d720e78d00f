"""Carries the charts' history over a restart. It is written at a stop alone, to keep it out of every snapshot.

Hosts and series go by name, so that the file suits any snapshot.
"""

import logging
from contextlib import suppress
from pathlib import Path

import numpy as np

from monitord.detect.arrays import Floats, State
from monitord.detect.engine import Engine
from monitord.durations import MINUTE
from monitord.server.storage import snapshot
from monitord.server.ui.history import ChartHistory, Step, take

log = logging.getLogger(__name__)


class HistoryFile:
    def __init__(self, folder: Path) -> None:
        self._path, self._too_new = folder / "charts", False

    def load(self, engine: Engine) -> ChartHistory:
        try:
            with self._path.open("rb") as file:
                return _restore(engine, snapshot.read(file, {1: [_from_groups]}))
        except FileNotFoundError:
            pass
        except (OSError, snapshot.Corrupt, snapshot.TooNew, LookupError, ValueError, TypeError) as error:
            self._too_new = isinstance(error, snapshot.TooNew)
            log.warning("the charts start empty, since %s cannot be used: %s", self._path, error)
        return ChartHistory()

    def save(self, history: ChartHistory, engine: Engine) -> None:
        if self._too_new:
            return
        draft = self._path.with_suffix(".tmp")
        try:
            with draft.open("wb") as file:
                snapshot.write(file, _state(history, engine))
            draft.replace(self._path)
        except OSError as error:
            log.warning("cannot save the charts in %s: %s", self._path, error.strerror)
            with suppress(OSError):
                draft.unlink()


def _state(history: ChartHistory, engine: Engine) -> State:
    series = engine.series
    return {
        "hosts": list(engine.hosts.names),
        "names": list(series.names),
        "slot": np.where(history.holds(engine, np.arange(series.size)), series.slot, -1),
        "name": series.name,
        "samples": [[step.start, step.end, step.hosts, step.series] for step in history.samples],
        "bands": [[step.start, step.end, step.hosts, step.series] for step in history.bands],
    }


def _restore(engine: Engine, state: State) -> ChartHistory:
    history, series = ChartHistory(), engine.series
    saved_slots = {name: slot for slot, name in enumerate(state["hosts"]) if name}
    saved_names = {name: number for number, name in enumerate(state["names"])}
    slots = np.array([saved_slots.get(name, -1) for name in engine.hosts.names], np.intp)
    names = np.array([saved_names.get(name, -1) for name in series.names], np.intp)
    live, saved = np.flatnonzero(series.slot >= 0), np.flatnonzero(state["slot"] >= 0)
    live = live[(slots[series.slot[live]] >= 0) & (names[series.name[live]] >= 0)]
    width = len(state["names"])
    _, ours, theirs = np.intersect1d(
        slots[series.slot[live]] * width + names[series.name[live]],
        state["slot"][saved].astype(np.intp) * width + state["name"][saved],
        return_indices=True,
    )
    ids = np.full(series.size, -1)
    ids[live[ours]] = saved[theirs]
    for steps, stored in ((history.samples, state["samples"]), (history.bands, state["bands"])):
        while stored:  # one at a time, so that the history is never held twice
            start, end, hosts, values = stored.pop(0)
            steps.append(Step(start, end, take(hosts, slots), take(values, ids)))
    history.serials = series.serial.copy()
    return history


def _from_groups(groups: State) -> State:
    """Format 1 has three rings for each group, of 16-bit codes [points, rows, hosts]: fine, coarse, and bands."""
    hosts = [host for group in groups.values() for host in group["hosts"]]
    names = sorted({name for group in groups.values() for name in group["features"]})
    size = sum(len(group["hosts"]) * len(group["features"]) for group in groups.values())
    slot, name = np.empty((2, size), np.intp)
    samples: dict[float, list[Floats]] = {}
    bands: dict[float, list[Floats]] = {}
    first_slot = first_id = 0
    for group in groups.values():
        count, width = len(group["hosts"]), len(group["features"])
        slots, ids = slice(first_slot, first_slot + count), slice(first_id, first_id + count * width)
        first_slot, first_id = slots.stop, ids.stop
        slot[ids] = np.tile(np.arange(slots.start, slots.stop), width)
        name[ids] = np.repeat([names.index(feature) for feature in group["features"]], count)
        # Groups had steps of their own. They are put on one grid, on which a fine point replaces a coarse one.
        fine, coarse, band = group["rings"]
        for (_, times, codes), steps, grid in ((coarse, samples, 5), (fine, samples, 1), (band, bands, 30)):
            for time, code in zip(times.tolist(), codes, strict=True):
                code = code[:, group["columns"]]
                numbers = np.where((code == -32768) | (time < group["since"]), np.nan, np.sinh(code / 390) * 1e-6)
                start, rows = time // (grid * MINUTE) * grid * MINUTE, (3, 1) if steps is samples else (1, 2)
                if start not in steps:
                    steps[start] = [
                        np.full(shape, np.nan, np.float32) for shape in zip(rows, (len(hosts), size), strict=True)
                    ]
                levels, values = steps[start]
                if steps is samples:
                    levels[:2, slots], values[0, ids] = numbers[:2], numbers[2:].ravel()
                else:
                    levels[0, slots], values[:, ids] = time - start, numbers.reshape(2, -1)
    state = {"hosts": hosts, "names": names, "slot": slot, "name": name}
    return state | {"samples": _in_order(samples, 15 * MINUTE), "bands": _in_order(bands, 30 * MINUTE)}


def _in_order(steps: dict[float, list[Floats]], longest: float) -> list[list[object]]:
    """Each step lasts until the next, unless that leaves a gap."""
    starts = sorted(steps)
    return [
        [start, after if after - start <= longest else start + MINUTE, *steps[start]]
        for start, after in zip(starts, [*starts[1:], np.inf], strict=False)
    ]
