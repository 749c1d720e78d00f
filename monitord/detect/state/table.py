"""State as arrays of records, with a row for each host, group or series."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from monitord import buffers
from monitord.detect.arrays import Ints, State

# Each one's type and its value in a blank row; or the columns of a record within the record, and how many there are.
Columns = Mapping[str, "tuple[DTypeLike, float] | tuple[Columns, tuple[int, ...]]"]
Rows = NDArray[np.void]
_GROWTH = 1.25


class Table:
    """A row may itself be several records, in an array of this `shape`."""

    def __init__(self, columns: Columns, shape: tuple[int, ...] = ()) -> None:
        self._blank = np.full(shape, _blank(columns))
        self._storage = self.rows = np.zeros((0, *shape), self._blank.dtype)

    @property
    def size(self) -> int:
        return len(self.rows)

    def grow(self, size: int) -> None:
        if size <= (old := self.size):
            return
        if size > len(self._storage):  # spare rows are never touched, so they take no memory
            self._reserve(max(size, int(old * _GROWTH)))
        self.rows = self._storage[:size]
        self.clear(slice(old, size))

    def clear(self, which: Ints | slice) -> None:
        _bytes(self.rows)[which] = _bytes(self._blank[None])

    def state(self) -> State:
        """The rows' own bytes, and where in a record each column lies."""
        return {"layout": _layout(self.rows.dtype), "record": self.rows.itemsize, "bytes": _bytes(self.rows)}

    def restore(self, state: State) -> None:
        """A column that `state` lacks is blank, so only renaming or dropping one takes a migration.

        A migration may give plain `columns` instead, for all `rows` or some. A dot in a name leads into a record.
        """
        if (columns := state.get("columns")) is None:
            data = np.require(state["bytes"], np.uint8, ["C", "W"])
            if (state["layout"], state["record"]) == (_layout(self.rows.dtype), self.rows.itemsize):
                self._storage = self.rows = data.reshape(-1).view(self.rows.dtype).reshape(-1, *self._blank.shape)
                return
            columns = columns_of(state, self._blank.shape)
        self._storage = self.rows = self.rows[:0]
        for path, values in columns.items():
            rows = state.get("rows", np.arange(len(values)))
            self.grow(int(rows.max(initial=-1)) + 1)
            column: Any = self.rows
            for name in path.split("."):
                column = column[name]
            column[rows] = values

    def _reserve(self, capacity: int) -> None:
        memory, blank, size = _memory_of(self._storage), self._blank, self.size
        self._storage = self.rows = blank[None][:0]  # memory that an array uses cannot move
        try:
            memory = buffers.enlarge(memory, capacity * blank.nbytes)
        finally:
            records = np.frombuffer(memory, blank.dtype, len(memory) // blank.nbytes * blank.size)
            self._storage = records.reshape(-1, *blank.shape)
            self.rows = self._storage[:size]


class Viewed(Table):
    """Other code reads its columns as attributes, and cannot write to them."""

    def __getattr__(self, name: str) -> Any:
        if "rows" not in vars(self) or name not in (self.rows.dtype.names or ()):
            raise AttributeError(name)
        column = self.rows[name]
        column.flags.writeable = False
        return column


def columns_of(state: State, shape: tuple[int, ...] = ()) -> dict[str, NDArray[Any]]:
    """Those of a table's `state`, however its records were laid out when it was saved."""
    data, columns = np.ascontiguousarray(state["bytes"]), {}
    outer = (len(data), *shape), (data.shape[1], *[state["record"]] * len(shape))
    for path, kind, offset, sizes, strides in state["layout"]:
        if np.dtype(kind).kind not in "biuf":
            raise ValueError("a table holds something other than numbers")
        if len(data):
            columns[path] = np.ndarray((*outer[0], *sizes), kind, data.data, offset, (*outer[1], *strides))
    return columns


def _layout(record: np.dtype[Any]) -> list[list[Any]]:
    """For each column: its path, type and offset, and the sizes and strides of its array within a record."""

    def walk(column: NDArray[Any], path: list[str]) -> Iterator[list[Any]]:
        for name in column.dtype.names or ():
            yield from walk(column[name], [*path, name])
        if not column.dtype.names:
            offset = column.ctypes.data - whole.ctypes.data
            yield [".".join(path), column.dtype.str, offset, list(column.shape[1:]), list(column.strides[1:])]

    whole = np.zeros(1, record)
    return list(walk(whole, []))


def _blank(columns: Columns) -> NDArray[Any]:
    values = {
        name: np.full(detail, _blank(kind)) if isinstance(kind, Mapping) else np.full((), detail, kind)  # type: ignore[arg-type, type-var]
        for name, (kind, detail) in columns.items()
    }
    blank = np.zeros((), np.dtype([(name, value.dtype, value.shape) for name, value in values.items()], align=True))
    for name, value in values.items():
        blank[name] = value
    return blank


def _memory_of(rows: Rows) -> buffers.Buffer:
    """The buffer that starts with these rows, or else a copy of them."""
    base: object = rows
    while isinstance(base, np.ndarray):
        base = base.base
    memory = base.obj if isinstance(base, memoryview) else None
    if isinstance(memory, buffers.Buffer) and np.frombuffer(memory, np.uint8).ctypes.data == rows.ctypes.data:
        return memory
    return bytearray(rows.tobytes())


def _bytes(rows: Rows) -> NDArray[np.uint8]:
    """numpy copies records column by column, and bytes all at once."""
    return rows.reshape(-1).view(np.uint8).reshape(len(rows), rows.itemsize * int(np.prod(rows.shape[1:])))
