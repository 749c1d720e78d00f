"""Records what the engine scored as gzipped CSV, with the verdicts beside it in labels.csv.

Each write appends one whole gzip member: a file can be read while it grows, and a crash spoils one write at most.
"""

import gzip
import logging
import os
import threading
import time
import zlib
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from monitord.config.operations import OperationsConfig
from monitord.detect.arrays import Floats, Ints
from monitord.detect.engine import Engine
from monitord.detect.views import Results
from monitord.durations import HOUR
from monitord.server.storage.database import Verdict

log = logging.getLogger(__name__)

_KEYS = ("timestamp", "host", "group")
_MOST_WAITING_BYTES = 128e6
_LARGEST_FILE = 16e6
_ROWS_AT_ONCE = 500  # a piece holds the interpreter's lock for about a millisecond
_COLUMN_KEPT = HOUR
_STILL_OPEN = 32_503_680_000  # the year 3000
_LABELS = {"real": 1, "false": 0, None: ""}


class _Batch(NamedTuple):
    """N rows from H hosts with S series, copied out of the engine."""

    times: Floats  # [T]
    hosts: list[str]
    groups: list[str]
    features: list[str]
    rows: Ints  # [N, 2]: each row's interval and host
    owners: Ints  # [S], into `hosts`
    feature: Ints  # [S], into `features`
    values: Floats  # [T, S]


class Recorder:
    """`add` is for the engine's thread; the rest blocks."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.problem: str | None = None
        self.dropped = 0
        self.waiting: deque[_Batch] = deque()
        self._queued_bytes = self._taken_bytes = self._lost = self._overflowed = 0
        self._file: Path | None = None
        self._columns: dict[str, int] = {}
        self._last_seen: dict[str, float] = {}  # by feature
        self._mended = False
        self._lock = threading.Lock()

    def add(self, engine: Engine, results: Results) -> None:
        rows, slots = np.argwhere(results.seen), results.slots.tolist()
        if self._queued_bytes - self._taken_bytes > _MOST_WAITING_BYTES:
            self._overflowed += len(rows)
            return
        hosts, series = engine.hosts, engine.series
        columns = np.zeros(hosts.size, np.int32)
        columns[slots] = np.arange(len(slots))
        numbers = series.name[results.series]
        used = np.bincount(numbers) > 0
        batch = _Batch(
            times=results.times.copy(),
            hosts=[hosts.names[slot] for slot in slots],
            groups=[hosts.groups[slot] for slot in slots],
            features=[series.names[number] for number in np.flatnonzero(used).tolist()],
            rows=rows,
            owners=columns[series.slot[results.series]],
            feature=(np.cumsum(used, dtype=np.int32) - 1)[numbers],
            values=results.values.copy(),
        )
        self._queued_bytes += batch.values.nbytes
        self.waiting.append(batch)

    def flush(self, settings: OperationsConfig) -> None:
        """What cannot be written is dropped and counted: the recording must not cost the daemon its memory."""
        with self._lock:
            batches = [self.waiting.popleft() for _ in range(len(self.waiting))]
            self._taken_bytes += sum(batch.values.nbytes for batch in batches)
            unwritten, problem = sum(len(batch.rows) for batch in batches), None
            try:
                self._mend_once()
                self._widen(batches)
                limit = settings.record_megabytes * 1e6
                for text in self._texts(batches, min(limit / 10, _LARGEST_FILE) / 2):
                    self._append(text, limit)
                    unwritten -= text.count(b"\n")
            except OSError as error:
                problem = f"cannot record samples in {self.folder}: {error.strerror}"
            self._lost += unwritten
            if self._lost + self._overflowed > self.dropped:
                problem = problem or "samples come faster than they can be recorded"
            self.dropped = self._lost + self._overflowed
            self._report(problem)

    def write_labels(self, incidents: Iterable[tuple[str, float, float | None, Verdict | None]]) -> bool:
        """An incident that nobody has judged gets an empty label: it is known to be neither sick nor healthy."""
        lines = (
            f"{_cell(host)},{start},{end or _STILL_OPEN},{_LABELS[said]}\n" for host, start, end, said in incidents
        )
        with self._lock:
            draft = self.folder / "labels.csv.tmp"
            try:
                draft.write_text("host,start,end,label\n" + "".join(lines), "utf-8")
                draft.replace(self.folder / "labels.csv")
            except OSError as error:
                self._report(f"cannot write the labels in {self.folder}: {error.strerror}")
                return False
            return True

    def oldest(self) -> float | None:
        """The time of the first row that is still kept."""
        with self._lock, suppress(OSError, EOFError, ValueError, zlib.error):
            for path in self._files():
                with gzip.open(path) as file:
                    file.readline()
                    return float(file.readline().partition(b",")[0])
        return None

    def prune(self, before: float) -> None:
        with self._lock, suppress(OSError):
            for path in self._files():
                if path.stat().st_mtime < before:
                    path.unlink()

    def _report(self, problem: str | None) -> None:
        if problem and not self.problem:
            log.error("%s; scoring goes on", problem)
        self.problem = problem

    def _files(self) -> list[Path]:
        return sorted(self.folder.glob("samples-*.csv.gz"))

    def _widen(self, batches: Sequence[_Batch]) -> None:
        """A file has one header, so a new feature begins a new file, which leaves out those that are long gone."""
        for batch in batches:
            self._last_seen |= dict.fromkeys(batch.features, float(batch.times[-1]))
        if not self._last_seen.keys() <= self._columns.keys():
            since = min(batch.times[0] for batch in batches) - _COLUMN_KEPT
            self._last_seen = {name: time for name, time in self._last_seen.items() if time >= since}
            self._file, self._columns = None, {name: index for index, name in enumerate(sorted(self._last_seen))}

    def _texts(self, batches: Sequence[_Batch], size: float) -> Iterator[bytes]:
        text = bytearray()
        for batch in batches:
            for lines in self._lines(batch):
                text += lines
                if len(text) > size:
                    yield bytes(text)
                    text.clear()
        if text:
            yield bytes(text)

    def _lines(self, batch: _Batch) -> Iterator[bytes]:
        by_host, counts = np.argsort(batch.owners, kind="stable"), np.bincount(batch.owners, minlength=len(batch.hosts))
        ends = np.cumsum(counts)
        columns = np.array([self._columns[name] for name in batch.features], np.intp)
        keys = [f"{_cell(host)},{_cell(group)}" for host, group in zip(batch.hosts, batch.groups, strict=True)]
        for at in range(0, len(batch.rows), _ROWS_AT_ONCE):
            steps, hosts = batch.rows[at : at + _ROWS_AT_ONCE].T
            # A cell for each series of each row's host. A host's series lie together in `by_host`.
            row = np.repeat(np.arange(len(hosts)), counts[hosts])
            series = by_host[np.arange(len(row)) + (ends[hosts] - np.cumsum(counts[hosts]))[row]]
            table = np.full((len(hosts), len(self._columns)), np.nan)
            table[row, columns[batch.feature[series]]] = batch.values[steps[row], series]
            # A JSON encoder spells floats exactly, and many times faster than the csv module.
            numbers = msgspec.json.encode(table.tolist()).decode()[2:-2].replace("null", "").split("],[")
            lines = zip(batch.times[steps].tolist(), hosts.tolist(), numbers, strict=True)
            yield "".join([f"{time:.15g},{keys[host]},{cells}\n" for time, host, cells in lines]).encode()

    def _append(self, text: bytes, limit: float) -> None:
        if not (self._file and self._file.exists() and self._file.stat().st_size < min(limit / 10, _LARGEST_FILE)):
            self.folder.mkdir(exist_ok=True)
            stamp = time.strftime("%Y%m%dT%H%M%S", time.gmtime(now := time.time()))
            self._file = self.folder / f"samples-{stamp}.{int(now % 1 * 1e6):06}Z.csv.gz"
            text = _header(list(self._columns)) + text
        member = gzip.compress(text, 1)
        sizes = {path: path.stat().st_size for path in self._files()}
        excess = sum(sizes.values()) + len(member) - limit
        for path, size in sizes.items():
            if excess > 0 and path != self._file:
                path.unlink()
                excess -= size
        try:
            with self._file.open("ab") as file:
                file.write(member)
        except OSError:
            _cut(self._file, sizes.get(self._file, 0))
            raise

    def _mend_once(self) -> None:
        """Cuts off the half of a write that a crash left."""
        for path in [] if self._mended else self._files()[-1:]:
            data, whole, position = memoryview(path.read_bytes()), 0, 0
            member = zlib.decompressobj(wbits=31)
            with suppress(zlib.error):
                while position < len(data):
                    member.decompress(piece := data[position : position + 16384])
                    position += len(piece) - len(member.unused_data)
                    if member.eof:
                        whole, member = position, zlib.decompressobj(wbits=31)
            if whole < len(data) or not whole:
                _cut(path, whole)
        self._mended = True


def _cut(path: Path, size: int) -> None:
    if size:
        os.truncate(path, size)
    else:
        path.unlink(missing_ok=True)


def _header(features: Sequence[str]) -> bytes:
    names = (f"{name}_value" if name.lower() in (*_KEYS, "label") else name for name in features)
    return (",".join([*_KEYS, *map(_cell, names)]) + "\n").encode()


def _cell(text: str) -> str:
    """Quoted, and with an apostrophe before what a spreadsheet would take for a formula."""
    return '"' + "'" * text.lstrip("'").startswith(("=", "+", "-", "@")) + text.replace('"', '""') + '"'
