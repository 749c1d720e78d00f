"""A file of any supported format as a grid of cells under a header, before any cell has a meaning."""

import bz2
import csv
import lzma
import re
import shutil
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from monitord.errors import UserError
from monitord.sources.files.columns import name_key
from monitord.sources.files.database import Database, literal

MAX_COLUMNS = 2000
_HEAD_LINES = 100
_SEPARATORS = "\t;,|"  # on a tie the earlier wins: a file with semicolons may have decimal commas too
_FORMATS = {".parquet": "parquet", ".pq": "parquet", ".jsonl": "json", ".ndjson": "json", ".json": "json"}
_NATIVE_COMPRESSION = {".gz": "gzip", ".zst": "zstd"}
_UNPACKERS: dict[str, Callable[[Any], Any]] = {".bz2": bz2.open, ".xz": lzma.open}
_UNSUPPORTED = (".xlsx", ".xls", ".ods", ".zip", ".7z", ".tar", ".tgz")
_NUMERIC_TYPE = re.compile(r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|FLOAT|DOUBLE|BOOLEAN|DECIMAL\(.*\)")
_NUMBER = re.compile(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?")
_CSV = """auto_detect = false, header = false, strict_mode = false, null_padding = true, parallel = false,
    buffer_size = 2100000"""  # just above the longest line that DuckDB takes; a larger buffer is slower


@dataclass(frozen=True)
class Sheet:
    path: Path
    names: list[str]
    select: str  # a query with a column c0, c1, ... for each name, and `fields`: -1 too few, 0 right, 1 too many
    numeric: frozenset[int] = frozenset()  # the columns that the format itself types as numbers; the rest are text
    line_of: Callable[[int], int] = lambda row: row + 1  # 0 past the end
    parsing: Callable[[Collection[int]], str] | None = None  # a faster `select`, if these columns hold only numbers

    def where(self, row: int, column: int | None = None) -> str:
        """For messages. `row` counts data rows from 0; users see the number that their editor shows."""
        place = f"{self.path}, row {self.line_of(row)}"
        return place if column is None else f"{place}, column {self.names[column]!r}"


def is_table(path: Path) -> bool:
    return not path.name.startswith(".") and _suffixes(path)[0] in (".csv", ".tsv", *_FORMATS)


def open_sheet(database: Database, path: Path, headings: Collection[str]) -> Sheet:
    """`headings` are the keys of names that mark a row as the header."""
    kind, packing = _suffixes(path)
    if kind in _UNSUPPORTED:
        raise UserError(f"{path}: cannot read {kind} files; unpack it, or save it as CSV, Parquet or JSON Lines")
    with path.open("rb") as file:
        if packing in _UNPACKERS or not file.seekable():  # DuckDB reads a file more than once, and only gzip or zstd
            with (local := database.new_file()).open("wb") as copy:
                shutil.copyfileobj(_UNPACKERS.get(packing, lambda plain: plain)(file), copy)
        else:
            local = database.link(path)
    source = f"{literal(str(local))}, hive_partitioning = false"
    compression = f"compression = '{_NATIVE_COMPRESSION.get(packing, 'uncompressed')}'"
    if kind not in _FORMATS:
        return _delimited(database, path, f"{source}, {compression}, {_CSV}", headings)
    if _FORMATS[kind] == "parquet":
        return _typed(database, path, f"read_parquet({source})")
    keys = database.rows(f"DESCRIBE FROM read_json({source}, {compression}, sample_size = -1, maximum_depth = 1)")
    as_text = ", ".join(f"{literal(key[0])}: 'VARCHAR'" for key in keys)
    return _typed(database, path, f"read_json({source}, {compression}, columns = {{{as_text}}})")


def _suffixes(path: Path) -> tuple[str, str]:
    *_, inner, outer = ["", "", *map(str.lower, path.suffixes)]
    return (inner, outer) if outer in (*_NATIVE_COMPRESSION, *_UNPACKERS) else (outer, "")


def _typed(database: Database, path: Path, reader: str) -> Sheet:
    columns = [(name, kind) for name, kind, *_ in database.rows(f"DESCRIBE FROM {reader}")]
    _check_width(path, len(columns))
    numeric = frozenset(i for i, (_, kind) in enumerate(columns) if _NUMERIC_TYPE.fullmatch(kind))
    cells = (f"#{i + 1}{'' if i in numeric else '::VARCHAR'} AS c{i}" for i in range(len(columns)))
    return Sheet(path, [name for name, _ in columns], f"SELECT {', '.join(cells)}, 0 AS fields FROM {reader}", numeric)


def _delimited(database: Database, path: Path, source: str, headings: Collection[str]) -> Sheet:
    whole_lines = "delim = '\x02', quote = '', escape = '', columns = {'line': 'VARCHAR'}"
    lines = f"read_csv({source}, {whole_lines})"
    head = [line or "" for (line,) in database.rows(f"FROM {lines} LIMIT {_HEAD_LINES}")]
    if not any(line.strip() for line in head):
        raise UserError(f"{path}: the file is empty")
    grids = {separator: [_split(line, separator) for line in head] for separator in _SEPARATORS}
    separator = max(grids, key=lambda candidate: _regularity(grids[candidate]))
    skip, names = _find_header(grids[separator], headings)
    _check_width(path, len(names))
    width = len(names)
    last_named = max(i for i, name in enumerate(names) if name)
    # Short rows are padded with NULL and an empty cell is '', so that the two can be told apart.
    dialect = f"nullstr = '\x01', delim = '{separator}', quote = '\"', escape = '\"'"
    fields = f"CASE WHEN trim(c{width}) <> '' THEN 1 WHEN c{last_named} IS NULL THEN -1 ELSE 0 END AS fields"

    def select(numbers: Collection[int] = ()) -> str:
        columns = ", ".join(f"'c{i}': '{'DOUBLE' if i in numbers else 'VARCHAR'}'" for i in range(width + 1))
        reader = f"read_csv({source}, {dialect}, skip = {skip}, columns = {{{columns}}})"
        return f"SELECT * EXCLUDE c{width}, {fields} FROM {reader}"

    def line_of(row: int) -> int:
        numbered = f"SELECT line, row_number() OVER () AS n FROM {lines}"
        return int(
            database.value(f"FROM (SELECT n FROM ({numbered}) WHERE n > {skip} AND line <> '' OFFSET {row})") or 0
        )

    return Sheet(path, names, select(), line_of=line_of, parsing=select)


def _split(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def _regularity(grid: list[list[str]]) -> int:
    """How many rows share the commonest width above one cell."""
    return max(Counter(len(row) for row in grid if len(row) > 1).values(), default=0)


def _find_header(grid: list[list[str]], headings: Collection[str]) -> tuple[int, list[str]]:
    """The number of lines before the data, and the column names. Titles above a header fill fewer cells than it."""
    width = Counter(len(row) for row in grid if any(row)).most_common(1)[0][0] if any(map(any, grid)) else 1
    best: tuple[int, bool, int] | None = None
    for index, row in enumerate(grid):
        filled = [cell for cell in row if cell]
        marked = any(name_key(cell) in headings for cell in filled)
        numbered = len(filled) > 2 and filled == [str(i) for i in range(len(filled))]  # as pandas names columns
        if marked or numbered or not any(map(_NUMBER.fullmatch, filled)):
            if filled and len(filled) * 2 >= width:
                best = max(best or (0, False, 0), (len(filled), marked, -index))
        elif len(filled) >= width and (width > 2 or _NUMBER.fullmatch(filled[0])):
            break  # data has begun; a narrower row such as `Rows,180` may still be part of a title
    if best is None:
        first = next((index for index, row in enumerate(grid) if len(row) == width), 0)
        return first, [f"column{i + 1}" for i in range(width)]
    return 1 - best[2], grid[-best[2]]


def _check_width(path: Path, width: int) -> None:
    if width > MAX_COLUMNS:
        raise UserError(f"{path}: {width:,} columns are more than the {MAX_COLUMNS:,} that a table may have")
