"""Randomness as a function of host and time, so that a simulation is the same however it is cut into chunks."""

import zlib

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
_TABLE_BITS = 15
_BURST_CELL = 600.0  # a host has at most one burst of a kind in each such stretch


class Noise:
    """Each `stream` is an independent source. Times have shape [T]; results have shape [T, hosts]."""

    def __init__(self, seed: int, hosts: int) -> None:
        random = np.random.default_rng(seed)
        self._normal = random.standard_normal(1 << _TABLE_BITS)
        self._uniform = random.uniform(1e-4, 1, 1 << _TABLE_BITS)
        self._keys = random.integers(1 << 32, size=hosts, dtype=np.uint32)

    def white(self, stream: str, cells: Floats) -> Floats:
        """A standard normal for each whole number in `cells`."""
        return self._normal[self._hash(stream, cells)]

    def uniform(self, stream: str, cells: Floats) -> Floats:
        return self._uniform[self._hash(stream, cells)]

    def wander(self, stream: str, times: Floats, period: float) -> Floats:
        """A standard normal that moves smoothly, and forgets its value within two periods."""
        cells, phase = np.divmod(times / period, 1)
        knots = self.white(stream, np.arange(cells[0], cells[-1] + 2))
        left, angle = (cells - cells[0]).astype(np.intp), phase[:, None] * np.pi / 2
        return np.asarray(knots[left] * np.cos(angle) + knots[left + 1] * np.sin(angle))

    def bursts(self, stream: str, times: Floats, interval: float, per_day: float) -> Floats:
        """Mostly 0. A burst lasts 5 to 45 seconds, has a Pareto height from 1 up, and is averaged over the interval."""
        cells = np.arange(times[0] // _BURST_CELL, (times[-1] + interval) // _BURST_CELL + 1)
        cell, host = np.nonzero(self.uniform(stream, cells) < per_day * _BURST_CELL / 86_400)
        draws = self._uniform[(self._hash(stream + " shape", cells)[cell, host] + np.arange(3)[:, None]) % 1024]
        length, height = 5 + 40 * draws[0], draws[1] ** -0.5
        begin = cells[cell] * _BURST_CELL + draws[2] * (_BURST_CELL - length)
        result = np.zeros((len(times), len(self._keys)))
        first = (begin // interval - round(times[0] / interval)).astype(np.intp)
        for step in range(int(45 / interval) + 2):
            inside = (first + step >= 0) & (first + step < len(times))
            row = first[inside] + step
            share = overlap(times[row], interval, begin[inside], length[inside])
            np.add.at(result, (row, host[inside]), share * height[inside])
        return result

    def _hash(self, stream: str, cells: Floats) -> NDArray[np.uint32]:
        salt = np.uint32(zlib.crc32(stream.encode()))
        mixed = _mix(_mix(cells.astype(np.int64).astype(np.uint32)) + salt)[:, None] ^ self._keys
        return _mix(mixed) >> np.uint32(32 - _TABLE_BITS)


def overlap(times: Floats, interval: float, begin: Floats | float, length: Floats | float) -> Floats:
    """The share of each interval that lies within [begin, begin + length)."""
    return np.asarray(np.maximum(np.minimum(times + interval, begin + length) - np.maximum(times, begin), 0) / interval)


def _mix(words: NDArray[np.uint32]) -> NDArray[np.uint32]:
    words = words * np.uint32(0x9E3779B1)
    words ^= words >> np.uint32(15)
    words *= np.uint32(0x85EBCA77)
    return words
