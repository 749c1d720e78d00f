"""Carries the charts' history over a restart or a crash, without writing all of it with each snapshot.

Saves go round a ring of files. Each takes the steps that have changed, and those that only the file which it replaces
holds. So a damaged file costs a part of the history. Hosts and series go by name, so that the files suit any snapshot.
"""

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from monitord.detect.arrays import Floats, State
from monitord.detect.engine import Engine
from monitord.durations import MINUTE
from monitord.server.storage import snapshot
from monitord.server.storage.disk import Disk
from monitord.server.storage.folder import PATIENCE
from monitord.server.ui.history import BAND_ROWS, SAMPLE_ROWS, SCORE, TIME, ChartHistory, Step, take

log = logging.getLogger(__name__)

_FILES = 12
_UNUSABLE = (OSError, snapshot.Corrupt, snapshot.TooNew, LookupError, ValueError, TypeError)


class HistoryFiles:
    def __init__(self, folder: Path) -> None:
        self._paths = [folder / "charts", *(folder / f"charts.{number}" for number in range(1, _FILES))]
        self._disk, self._saves = Disk(PATIENCE), 0
        self._too_new = self._failing = False

    def load(self, engine: Engine) -> ChartHistory:
        history, files = ChartHistory(), []
        for number, path in enumerate(self._paths):
            try:
                with path.open("rb") as file:
                    state = snapshot.read(file, {1: [_from_groups]})
                files.append((state["save"], _restore(engine, state, number)))
            except FileNotFoundError:
                pass
            except _UNUSABLE as error:
                self._too_new |= isinstance(error, snapshot.TooNew)
                log.warning("the charts lack what %s held, since it cannot be used: %s", path, error)
        for save, (samples, bands) in sorted(files, key=lambda file: file[0]):
            history.samples, history.bands = _overlaid(history.samples, samples), _overlaid(history.bands, bands)
            self._saves = save + 1
        history.serials = engine.series.serial.copy()
        return history

    def save(self, history: ChartHistory, engine: Engine) -> None:
        number = self._saves % _FILES
        due = [[s for s in steps if s.saved_in in (None, number)] for steps in (history.samples, history.bands)]
        if not self._too_new and self._write(self._paths[number], _state(history, engine, self._saves, *due)):
            self._saves += 1
            for step in (*due[0], *due[1]):
                step.saved_in = number

    def copy(self, history: ChartHistory, engine: Engine, folder: Path) -> None:
        """All of the history, as one file."""
        self._write(folder / self._paths[0].name, _state(history, engine, 0, history.samples, history.bands))

    def _write(self, path: Path, state: State) -> bool:
        draft = path.with_name("charts.tmp")

        def write() -> None:
            try:
                with self._disk.create(draft) as file:
                    snapshot.write(file, state)
                draft.replace(path)
            finally:
                with suppress(OSError):
                    draft.unlink()

        try:
            self._disk.run(write)
        except OSError as error:
            if not self._failing:
                log.warning("cannot save the charts in %s: %s", path, error.strerror)
            self._failing = True
        else:
            self._failing = False
        return not self._failing


def _state(history: ChartHistory, engine: Engine, save: int, samples: Sequence[Step], bands: Sequence[Step]) -> State:
    series = engine.series
    return {
        "save": save,
        "hosts": list(engine.hosts.names),
        "names": list(series.names),
        "slot": np.where(history.holds(engine, np.arange(series.size)), series.slot, -1).astype(np.int32),
        "name": series.name.astype(np.int32),
        "samples": [[step.start, step.end, step.hosts, step.series] for step in samples],
        "bands": [[step.start, step.end, step.hosts, step.series] for step in bands],
    }


def _overlaid(older: Sequence[Step], newer: Sequence[Step]) -> list[Step]:
    """A step replaces its earlier versions, and the steps that it was joined from."""
    kept = [old for old in older if not any(new.start < old.end - 1e-3 and old.start < new.end - 1e-3 for new in newer)]
    return sorted([*kept, *newer], key=lambda step: step.start)


def _restore(engine: Engine, state: State, number: int) -> tuple[list[Step], list[Step]]:
    """The samples and the bands of one file."""
    series = engine.series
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
    restored: tuple[list[Step], list[Step]] = [], []
    for steps, stored in zip(restored, (state["samples"], state["bands"]), strict=True):
        while stored:  # one at a time, so that the history is never held twice
            start, end, hosts, values = stored.pop(0)
            steps.append(Step(start, end, take(hosts, slots), take(values, ids), number))
    return restored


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
        # Groups had steps of their own. They are put on one grid.
        fine, coarse, band = group["rings"]
        for (_, times, codes), steps, grid in ((coarse, samples, 5), (fine, samples, 1), (band, bands, 30)):
            for time, code in zip(times.tolist(), codes, strict=True):
                if codes is coarse[2] and ((fine[1] >= time) & (fine[1] < time + 5 * MINUTE)).any():
                    continue  # its value may be from after those fine points
                code = code[:, group["columns"]]
                numbers = np.where((code == -32768) | (time < group["since"]), np.nan, np.sinh(code / 390) * 1e-6)
                start, rows = time // (grid * MINUTE) * grid * MINUTE, SAMPLE_ROWS if steps is samples else BAND_ROWS
                if start not in steps:
                    steps[start] = [
                        np.full(shape, np.nan, np.float32) for shape in zip(rows, (len(hosts), size), strict=True)
                    ]
                levels, values = steps[start]
                levels[TIME, slots] = time - start
                if steps is samples:
                    levels[SCORE : SCORE + 2, slots], values[0, ids] = numbers[:2], numbers[2:].ravel()
                else:
                    values[:, ids] = numbers.reshape(2, -1)
    state = {"save": 0, "hosts": hosts, "names": names, "slot": slot, "name": name}
    return state | {"samples": _in_order(samples, 15 * MINUTE), "bands": _in_order(bands, 30 * MINUTE)}


def _in_order(steps: dict[float, list[Floats]], longest: float) -> list[list[object]]:
    """Each step lasts until the next, unless that leaves a gap."""
    starts = sorted(steps)
    return [
        [start, after if after - start <= longest else start + MINUTE, *steps[start]]
        for start, after in zip(starts, [*starts[1:], np.inf], strict=False)
    ]
