"""The scores file, and output that is either whole or absent."""

import gzip
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, cast

import msgspec
import numpy as np
from numpy.typing import NDArray

from monitord.errors import UserError

if TYPE_CHECKING:
    from monitord.analysis.replay.run import Replay, Rows

HEADER = "timestamp,host,log_p,score,alert,critical,leading_feature\n"
_DECIMALS = 6
_MARK = b"\xff"  # never part of UTF-8


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary file that becomes `path` if all goes well. An unwritable place is refused at once."""
    if path.is_dir():
        raise UserError(f"cannot write {path}: it is a folder")
    direct = path.exists() and not path.is_file()  # a pipe or a device
    target = path.resolve()
    temporary = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        if direct:
            yield path
            return
        temporary.touch(target.stat().st_mode & 0o777 if target.exists() else 0o666)
        try:
            yield temporary
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror or error}") from error


class ScoresFile:
    def __init__(self, file: IO[bytes], replay: "Replay", spellings: Mapping[str, str]) -> None:
        self._file, self._replay, self._spellings = file, replay, spellings
        self._hosts = _verbatim([])
        file.write(HEADER.encode())

    def write(self, rows: "Rows") -> None:
        """A flat JSON array is cells between commas, and msgspec writes one several times faster than `csv` could."""
        if not len(rows.times):
            return
        if len(self._hosts) < len(self._replay.hosts):
            self._hosts = _verbatim(as_cell(self._spellings.get(host, host)).encode() for host in self._replay.hosts)
        flags = [alert + _MARK + critical for alert in (b"0", b"1") for critical in (b"0,", b"1,")]
        endings = [flag + as_cell(name).encode() for name in self._replay.features for flag in flags]
        ending = 4 * rows.leading + 2 * rows.alert + rows.critical
        stamps = rows.times.astype(np.int64) if self._replay.interval % 1 == 0 else rows.times.round(3)
        cells: list[object] = [None] * (5 * len(rows.times))
        cells[0::5], cells[1::5] = stamps.tolist(), self._hosts[rows.host].tolist()
        for place, numbers in ((2, rows.log_p), (3, rows.score)):
            cells[place::5] = np.where(np.isfinite(numbers), numbers.round(_DECIMALS), _verbatim([b""])).tolist()
        cells[4::5] = _verbatim(endings)[ending].tolist()
        # Each mark stands in for a comma, and tells where its row ends: the array's comma there becomes a newline.
        text = np.frombuffer(msgspec.json.encode(cells), np.uint8)[1:].copy()
        marks = np.flatnonzero(text == ord(_MARK))
        text[marks], text[marks + np.array([len(each) - 1 for each in endings])[ending]] = b",\n"
        self._file.write(text.data)


def _verbatim(cells: Iterable[bytes]) -> NDArray[np.object_]:
    return np.fromiter(map(msgspec.Raw, cells), object)


@contextmanager
def open_output(path: Path) -> Iterator[IO[bytes]]:
    """Compressed if the name ends in `.gz`."""
    with replacing(path) as temporary:
        packed = path.suffix.lower() == ".gz"
        with gzip.open(temporary, "wb", 3) if packed else temporary.open("wb") as file:
            yield cast(IO[bytes], file)


def as_cell(text: str) -> str:
    """A name as a CSV cell that a spreadsheet will not run.

    >>> print(as_cell("web-1"), as_cell("=1+1"), as_cell("a,b"))
    web-1 '=1+1 "a,b"
    """
    if text.startswith(("=", "+", "-", "@", "\t", "\r")):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if any(mark in text for mark in ',;"\t\r\n') else text
