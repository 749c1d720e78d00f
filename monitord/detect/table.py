"""State kept as arrays with an entry per host, or per feature and host."""

import copy
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from monitord.detect.arrays import Ints, State

_GROWTH = 1.1  # spare room is resident memory, since hosts are the last axis
_PIECE = 2048  # hosts; work on this many stays near the CPU's cache


class _Column(NamedTuple):
    dtype: DTypeLike
    fill: float
    depth: tuple[int, ...]
    feature_axes: int


def per_host(dtype: DTypeLike, fill: float = 0, depth: tuple[int, ...] = ()) -> Any:
    """Declares a `Table` attribute of shape [*depth, H]."""
    return _Column(dtype, fill, depth, feature_axes=0)


def per_feature(dtype: DTypeLike, fill: float = 0, depth: tuple[int, ...] = ()) -> Any:
    """Declares a `Table` attribute of shape [*depth, F, H]."""
    return _Column(dtype, fill, depth, feature_axes=1)


def per_pair(dtype: DTypeLike) -> Any:
    """Declares a `Table` attribute of shape [F, F, H]."""
    return _Column(dtype, 0, (), feature_axes=2)


def _at(*last_axes: Any) -> tuple[Any, ...]:
    return (..., *last_axes)


class Table:
    """Hosts are the last axis, so that arithmetic runs along them. Attributes are views: update them in place."""

    def __init__(self) -> None:
        self.size = 0
        self.width = 0
        self._columns = {name: value for name, value in vars(type(self)).items() if isinstance(value, _Column)}
        self._storage = {name: self._blank(column, 0) for name, column in self._columns.items()}
        self._expose()

    def grow(self, size: int) -> None:
        for name, column in self._columns.items():
            if size > self._storage[name].shape[-1]:
                self._storage[name] = self._blank(column, max(size, int(self.size * _GROWTH)))
                self._storage[name][..., : self.size] = getattr(self, name)
                delattr(self, name)  # frees the old array before the next one is copied
        self.size = size
        self._expose()

    def clear(self, rows: Ints) -> None:
        for name, column in self._columns.items():
            self._storage[name][..., rows] = column.fill

    def remove(self, rows: Ints) -> None:
        """Drops `rows` and moves the last ones into their places."""
        size = self.size - len(rows)
        tail = np.arange(size, self.size)
        holes, movers = np.sort(rows[rows < size]), np.setdiff1d(tail, rows)
        for array in self._storage.values():
            array[..., holes] = array[..., movers]
        self.clear(tail)
        self.size = size
        self._expose()

    def arrange_features(self, sources: Ints) -> None:
        """Feature i becomes what feature `sources[i]` was, or starts blank where that is -1."""
        self.width = len(sources)
        kept = np.flatnonzero(sources >= 0)
        for name, column in self._columns.items():
            if column.feature_axes:
                old = self._storage[name]
                new = self._storage[name] = self._blank(column, old.shape[-1])
                for place in itertools.product(kept, repeat=column.feature_axes):
                    new[_at(*place, slice(None))] = old[_at(*sources[list(place)], slice(None))]
                delattr(self, name)
        self._expose()

    def copy_from(self, other: "Table", their_rows: Ints, rows: Ints, sources: Ints) -> None:
        """Takes over hosts of a table of the same kind; `sources` maps features as in `arrange_features`."""
        shared = np.flatnonzero(sources >= 0)
        for name, column in self._columns.items():
            ours = np.ix_(*[shared] * column.feature_axes, rows)
            theirs = np.ix_(*[sources[shared]] * column.feature_axes, their_rows)
            self._storage[name][_at(*ours)] = other._storage[name][_at(*theirs)]

    def pieces(self, rows: Ints) -> Iterator[tuple[int, Self]]:
        """Tables of a few of the ascending `rows` each, with their place in `rows`. Changes reach this table."""
        if len(rows) == self.size <= _PIECE:
            yield 0, self
            return
        for first in range(0, len(rows), _PIECE):
            some = rows[first : first + _PIECE]
            in_a_row = some[-1] - some[0] == len(some) - 1
            piece = copy.copy(self)
            piece.size = len(some)
            piece._storage = {
                name: array[..., some[0] : some[-1] + 1] if in_a_row else array.take(some, axis=-1)
                for name, array in self._storage.items()
            }
            piece._expose()
            yield first, piece
            if not in_a_row:
                for name, array in piece._storage.items():
                    self._storage[name][..., some] = array

    def state(self) -> State:
        return {name: getattr(self, name) for name in self._columns}

    def restore(self, state: State, size: int, width: int = 0) -> None:
        self.size, self.width = size, width
        for name, column in self._columns.items():
            array = np.require(state[name], column.dtype, ["C", "W"])
            if array.shape != self._shape(column, size):
                raise ValueError(f"{name} has shape {array.shape}, not {self._shape(column, size)}")
            self._storage[name] = array
        self._expose()

    def _shape(self, column: _Column, size: int) -> tuple[int, ...]:
        return (*column.depth, *[self.width] * column.feature_axes, size)

    def _blank(self, column: _Column, capacity: int) -> NDArray[Any]:
        return np.full(self._shape(column, capacity), column.fill, column.dtype)

    def _expose(self) -> None:
        for name, array in self._storage.items():
            setattr(self, name, array[..., : self.size])
