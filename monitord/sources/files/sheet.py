"""A grid of cells under a header, before any cell has a meaning."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from monitord.errors import UserError

MAX_COLUMNS = 2000
HEAD_ROWS = 100


@dataclass(frozen=True)
class Sheet:
    path: Path
    names: list[str]
    # A query with a column c0, c1, ... for each name, `skipped` for a row that is no data of this sheet,
    # and `fields`: -1 too few, 0 right, 1 too many.
    select: str
    head: Sequence[Sequence[str]]  # the first rows of data
    numeric: frozenset[int] = frozenset()  # the columns that the format itself types as numbers; the rest are text
    title: Sequence[Sequence[str]] = ()  # the rows above the header
    line_of: Callable[[int], int] = lambda row: row + 1  # 0 past the end

    def where(self, row: int, column: int | None = None) -> str:
        """For messages. `row` counts data rows from 0; users see the number that their editor shows."""
        place = f"{self.path}, row {self.line_of(row)}"
        return place if column is None else f"{place}, column {self.names[column]!r}"

    def first_cells(self, column: int) -> list[str]:
        return [row[column] for row in self.head if column < len(row) and row[column]]


def check_width(path: Path, width: int) -> None:
    if width > MAX_COLUMNS:
        raise UserError(f"{path}: {width:,} columns are more than the {MAX_COLUMNS:,} that a table may have")
