"""A series of points for many hosts. Numbers take 16 bits on a logarithmic scale, good to 0.13%."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitord.detect.arrays import Floats, Ints

_PEERS_SAMPLED = 500
_LINEAR_BELOW, _CODES_PER_NAT, _MISSING = 1e-6, 390, -32768


def encode(values: Floats) -> NDArray[np.int16]:
    with np.errstate(over="ignore"):
        codes = np.arcsinh(values.astype(np.float32) * np.float32(1 / _LINEAR_BELOW)) * np.float32(_CODES_PER_NAT)
    codes = np.clip(np.rint(codes, out=codes), _MISSING + 1, -_MISSING - 1, out=codes)
    return np.asarray(np.fmax(codes, _MISSING, out=codes), np.int16)


def decode(codes: NDArray[np.int16]) -> Floats:
    return np.where(codes == _MISSING, np.nan, np.sinh(codes / _CODES_PER_NAT) * _LINEAR_BELOW)


class Series(NamedTuple):
    """One host's points, oldest first."""

    times: Floats  # [T]
    values: Floats  # [T, rows]
    peers: Floats  # [T, rows]


class Ring:
    """The latest points of a series, with a column for each host. A full ring overwrites its oldest point."""

    __slots__ = ("codes", "count", "times")

    def __init__(self, points: int, rows: int, columns: int) -> None:
        self.times = np.empty(points, np.uint32)
        self.codes = np.empty((points, rows, columns), np.int16)  # takes memory only as it is written
        self.count = 0

    def places(self) -> Ints:
        """Oldest first."""
        return np.arange(max(self.count - len(self.times), 0), self.count) % len(self.times)

    def append(self, time: float, codes: NDArray[np.int16], columns: Ints) -> None:
        place = self.count % len(self.times)
        self.times[place], self.codes[place] = time, _MISSING
        self.codes[place][:, columns] = codes
        self.count += 1

    def fill_from(self, other: "Ring", rows: Ints, theirs: Ints, ours: Ints) -> None:
        """`rows` says where `other` has each row, or -1; its columns `theirs` become `ours`."""
        for place in other.places():
            codes = np.where(rows[:, None] < 0, _MISSING, other.codes[place][:, theirs][rows])
            self.append(other.times[place], codes, ours)

    def state(self) -> tuple[int, NDArray[np.uint32], NDArray[np.int16]]:
        return self.count, self.times[: self.count], self.codes[: self.count]

    def restore(self, count: int, times: NDArray[np.uint32], codes: NDArray[np.int16]) -> None:
        """A full ring's arrays are taken over, not copied."""
        if len(times) == len(self.times):
            self.count, self.times, self.codes = count, times, codes
        else:
            self.count, self.codes = len(times), np.empty((len(self.times), *codes.shape[1:]), np.int16)
            self.times[: self.count], self.codes[: self.count] = times, codes

    def read(self, column: int, rows: Ints, since: float, with_peers: bool) -> Series:
        places = self.places()
        places = places[self.times[places] >= since]
        times = self.times[places].astype(np.float64)
        onward = times > np.maximum.accumulate(np.append(-1, times[:-1]))  # the clock may have stepped back
        where = np.ix_(places[onward], rows)
        values = np.where(rows < 0, np.nan, decode(self.codes[:, :, column][where]))
        if not with_peers:
            return Series(times[onward], values, values * np.nan)
        some = np.sort(self.codes[:, :, :: 1 + self.codes.shape[2] // _PEERS_SAMPLED][where])
        ends = (some == _MISSING).sum(axis=2, keepdims=True) + some.shape[2] - 1  # missing codes sort first
        middle = np.minimum(np.dstack([ends // 2, (ends + 1) // 2]), some.shape[2] - 1)
        peers = decode(np.take_along_axis(some, middle, axis=2)).mean(axis=2)
        return Series(times[onward], values, np.where(rows < 0, np.nan, peers))

    def latest_is_blank(self) -> bool:
        some = self.codes[(self.count - 1) % len(self.times), :, :: 1 + self.codes.shape[2] // _PEERS_SAMPLED]
        return bool((some == _MISSING).all())
