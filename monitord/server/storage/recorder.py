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
from monitord.detect.arrays import Floats
from monitord.detect.engine import Engine
from monitord.detect.verdicts import Verdicts
from monitord.server.incidents.queries import Verdict

log = logging.getLogger(__name__)

_KEYS = ("timestamp", "host", "group")
_MOST_WAITING_BYTES = 128e6
_LARGEST_FILE = 16e6
_ROWS_AT_ONCE = 500  # a piece holds the interpreter's lock for about a millisecond
_STILL_OPEN = 32_503_680_000  # the year 3000
_LABELS = {"real": 1, "false": 0, None: ""}


class _Rows(NamedTuple):
    group: str
    features: list[str]
    hosts: list[str]
    times: Floats  # [N]
    values: Floats  # [N, F]


class Recorder:
    """`add` is for the engine's thread; the rest blocks."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.problem: str | None = None
        self.dropped = 0
        self.waiting: deque[_Rows] = deque()
        self._queued_bytes = self._taken_bytes = self._lost = self._overflowed = 0
        self._file: Path | None = None
        self._columns: dict[str, int] = {}
        self._mended = False
        self._lock = threading.Lock()

    def add(self, engine: Engine, verdicts: Verdicts) -> None:
        steps, rows = np.nonzero(verdicts.seen)
        if self._queued_bytes - self._taken_bytes > _MOST_WAITING_BYTES:
            self._overflowed += len(rows)
            return
        hosts = [engine.hosts.names[slot] for slot in verdicts.slots[rows].tolist()]
        values = verdicts.values[steps, :, rows]
        self._queued_bytes += values.nbytes
        features = [feature.name for feature in verdicts.features]
        self.waiting.append(_Rows(verdicts.group, features, hosts, verdicts.times[steps], values))

    def flush(self, settings: OperationsConfig) -> None:
        """What cannot be written is dropped and counted: the recording must not cost the daemon its memory."""
        with self._lock:
            batches = [self.waiting.popleft() for _ in range(len(self.waiting))]
            self._taken_bytes += sum(batch.values.nbytes for batch in batches)
            unwritten, problem = sum(len(batch.hosts) for batch in batches), None
            try:
                self._mend_once()
                self._widen(name for batch in batches for name in batch.features)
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

    def _widen(self, features: Iterable[str]) -> None:
        """A file has one header, so a new feature begins a new file."""
        if not (names := set(features)) <= self._columns.keys():
            self._file = None
            self._columns = {name: index for index, name in enumerate(sorted(names))}

    def _texts(self, batches: Sequence[_Rows], size: float) -> Iterator[bytes]:
        text = bytearray()
        for batch in batches:
            for at in range(0, len(batch.hosts), _ROWS_AT_ONCE):
                text += self._lines(batch, at)
                if len(text) > size:
                    yield bytes(text)
                    text.clear()
        if text:
            yield bytes(text)

    def _lines(self, batch: _Rows, at: int) -> bytes:
        part = slice(at, at + _ROWS_AT_ONCE)
        table = np.full((len(batch.hosts[part]), len(self._columns)), np.nan)
        table[:, [self._columns[name] for name in batch.features]] = batch.values[part]
        # A JSON encoder spells floats exactly, and many times faster than the csv module.
        numbers = msgspec.json.encode(table.tolist()).decode()[2:-2].replace("null", "").split("],[")
        group = _cell(batch.group)
        rows = zip(batch.times[part].tolist(), batch.hosts[part], numbers, strict=True)
        return "".join([f"{time:.15g},{_cell(host)},{group},{row}\n" for time, host, row in rows]).encode()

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
