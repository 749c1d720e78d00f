"""The scores file."""

from collections.abc import Iterable, Mapping
from typing import IO, TYPE_CHECKING, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from monitord.detect.arrays import Floats
from monitord.detect.views import rounded
from monitord.units import incident_id

if TYPE_CHECKING:
    from monitord.analysis.replay.run import Replay, Rows

HEADER = "timestamp,host,log_p,score,alert,critical,leading_feature,log_epsilon,incident\n"
_ROW_END = b"\xff"  # never part of UTF-8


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
        replay = self._replay
        flags = [b"0,0,", b"0,1,", b"1,0,", b"1,1,"]
        middles = _verbatim(flag + as_cell(name).encode() for name in replay.features for flag in flags)
        numbers = np.union1d([0], rows.incident[rows.incident > 0])
        incidents = _verbatim(self._incident(number) + _ROW_END for number in numbers.tolist())
        log_p, log_epsilon, score = map(_or_empty, rounded(rows.log_p, rows.log_epsilon, rows.score))
        columns = (
            rows.times.astype(np.int64) if replay.interval % 1 == 0 else rows.times.round(3),
            self._hosts[rows.host],
            log_p,
            score,
            middles[4 * rows.leading + 2 * rows.alert + rows.critical],
            log_epsilon,
            incidents[np.searchsorted(numbers, rows.incident)],
        )
        cells: list[object] = [None] * (len(columns) * len(rows.times))
        for place, column in enumerate(columns):
            cells[place :: len(columns)] = column.tolist()
        self._file.write(msgspec.json.encode(cells)[1:-2].replace(_ROW_END + b",", b"\n"))
        self._file.write(b"\n")

    def _incident(self, number: int) -> bytes:
        return as_cell(incident_id(*self._replay.incidents[number])).encode() if number else b""


def _or_empty(numbers: Floats) -> NDArray[Any]:
    known = np.isfinite(numbers)
    return numbers if known.all() else np.where(known, numbers, _verbatim([b""]))


def _verbatim(cells: Iterable[bytes]) -> NDArray[np.object_]:
    return np.fromiter(map(msgspec.Raw, cells), object)


def as_cell(text: str) -> str:
    """A name as a CSV cell that a spreadsheet will not run.

    >>> print(as_cell("web-1"), as_cell("=1+1"), as_cell("a,b"))
    web-1 '=1+1 "a,b"
    """
    if text.startswith(("=", "+", "-", "@", "\t", "\r")):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if any(mark in text for mark in ',;"\t\r\n') else text
