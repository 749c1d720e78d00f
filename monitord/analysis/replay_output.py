"""The scores file, and output that is either whole or absent."""

import gzip
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy as np

from monitord.errors import UserError

if TYPE_CHECKING:
    from monitord.analysis.replay import Replay, Rows

HEADER = "timestamp,host,log_p,score,alert,critical,leading_feature\n"
# By which of log_p and score are unknown; `%.0s` swallows a value.
_ROW_FORMATS = np.array([f"%s%s{p},{s}%s" for p in ("%.7g", "%.0s") for s in ("%.6g", "%.0s")], object)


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
    def __init__(self, file: IO[str], replay: "Replay", spellings: Mapping[str, str]) -> None:
        self._file, self._replay, self._spellings = file, replay, spellings
        self._hosts = np.empty(0, object)
        file.write(HEADER)

    def write(self, rows: "Rows") -> None:
        """What repeats from row to row is formatted once, and the rest in one call."""
        if len(self._hosts) < len(self._replay.hosts):
            self._hosts = np.array([f",{as_cell(self._spellings.get(h, h))}," for h in self._replay.hosts], object)
        flags = ("0,0", "0,1", "1,0", "1,1")
        endings = np.array([f",{flag},{as_cell(name)}\n" for name in self._replay.features for flag in flags], object)
        fresh = np.diff(rows.times, prepend=-np.inf) != 0
        stamps = np.array([f"{round(time, 3):.14g}" for time in rows.times[fresh].tolist()], object)
        cells = np.empty((len(rows.times), 5), object)
        cells[:, 0], cells[:, 1] = stamps[np.cumsum(fresh) - 1], self._hosts[rows.host]
        cells[:, 2], cells[:, 3] = rows.log_p, rows.score
        cells[:, 4] = endings[4 * rows.leading + 2 * rows.alert + rows.critical]
        formats = _ROW_FORMATS[2 * np.isnan(rows.log_p) + np.isnan(rows.score)]
        self._file.write("".join(formats.tolist()) % tuple(cells.ravel().tolist()))


@contextmanager
def open_text(path: Path) -> Iterator[IO[str]]:
    """Compressed if the name ends in `.gz`."""
    with replacing(path) as temporary:
        packed = path.suffix.lower() == ".gz"
        with gzip.open(temporary, "wt", 3, "utf-8") if packed else temporary.open("w", encoding="utf-8") as file:
            yield file


def as_cell(text: str) -> str:
    """A name as a CSV cell that a spreadsheet will not run.

    >>> print(as_cell("web-1"), as_cell("=1+1"), as_cell("a,b"))
    web-1 '=1+1 "a,b"
    """
    if text.startswith(("=", "+", "-", "@", "\t", "\r")):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if any(mark in text for mark in ',;"\t\r\n') else text
