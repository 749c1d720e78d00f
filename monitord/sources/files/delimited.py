"""Delimited text as a sheet: DuckDB finds the separator, and the shape of the first rows tells which is the header."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path

from monitord.errors import UserError
from monitord.sources.files.columns import ROLE_NAMES, is_date, is_number, name_key
from monitord.sources.files.database import Database, literal
from monitord.sources.files.options import TableOptions
from monitord.sources.files.sheet import HEAD_ROWS, MAX_COLUMNS, Sheet, check_width

# The buffer is just above the longest line that DuckDB takes; a larger one is slower.
_TEXT = "header = false, buffer_size = 2100000"
_STRICT = f"{_TEXT}, auto_detect = false, parallel = false"
_RAGGED = f"{_STRICT}, strict_mode = false, null_padding = true"
_QUOTES = """quote = '"', escape = '"'"""
_NO_QUOTES = "quote = '', escape = ''"
_LATER_NUMBER = re.compile(r'[,;|\t][ "]*[-+.]?\d')
# Quoted text, the comma in 1,5 and a separator between two words.
_WITHIN_A_CELL = re.compile(r'"[^"]*"?|(?<=\d),(?=\d)|\b[^\W\d]\w*[,;|](?=[^\d\s"+.-])')


@dataclass(frozen=True, kw_only=True)
class DelimitedSheet(Sheet):
    header: Sequence[str]  # as written; empty if there is none
    grid: Callable[[int], str]  # a query of the rows below the header, with this many columns c0, c1, ...
    plain: str  # the arguments of `read_csv` for those rows, if the first of them have no quotes; otherwise empty

    def with_numbers(self, numeric: frozenset[int]) -> Sheet:
        """A quicker reading. DuckDB raises at a word among `numeric` or an uneven row, and `fields` marks a quote."""
        if not self.plain or len(self.names) == 1:  # in a single column, an empty line would count as a row
            return self
        types = {f"c{i}": "DOUBLE" if i in numeric else "VARCHAR" for i in range(len(self.names))}
        texts = [name for name, kind in types.items() if kind == "VARCHAR"]
        settings = f"{self.plain}, columns = {types}" + f", force_not_null = {texts}" * bool(texts)
        quoted = " OR ".join(f"""contains({name}, '"')""" for name in texts) or "false"
        select = f"SELECT *, ({quoted})::INTEGER AS fields, false AS skipped FROM read_csv({settings})"
        return replace(self, select=select, numeric=numeric)


def open_delimited(database: Database, path: Path, source: str, options: TableOptions) -> DelimitedSheet:
    lines = f"read_csv({source}, {_RAGGED}, delim = '\x02', {_NO_QUOTES}, columns = {{'line': 'VARCHAR'}})"
    top = [line or "" for (line,) in database.rows(f"FROM {lines} LIMIT {HEAD_ROWS}")]
    if not (first_lines := [line for line in top if line.strip()]):
        raise UserError(f"{path}: the file is empty")
    separator = _separator(database, first_lines)

    def reader(width: int) -> str:
        columns = ", ".join(f"'c{i}': 'VARCHAR'" for i in range(width))
        # Short rows are padded with NULL and an empty cell is '', so that the two can be told apart.
        dialect = f"nullstr = '\x01', delim = {literal(separator)}, {_QUOTES}"
        return f"FROM read_csv({source}, {_RAGGED}, {dialect}, columns = {{{columns}}})"

    widest = max(line.count(separator) for line in first_lines) + 1
    check_width(path, widest if widest > 2 * MAX_COLUMNS else 0)  # before so many cells are read
    rows = list(map(tidy_row, database.rows(f"{reader(widest + 1)} LIMIT {HEAD_ROWS}")))
    width = Counter(len(row) for row in reversed(rows) if any(row)).most_common(1)[0][0] if any(map(any, rows)) else 1
    place = _find_header(rows, width, options)
    if place is None:
        start = next((index for index, row in enumerate(rows) if len(row) == width), 0)
        title, header, names = rows[:start], [], [f"column{i + 1}" for i in range(width)]
    else:
        start, title, header = place + 1, rows[:place], rows[place]
        names = _under_spanning_headings(header, title[-1] if title else [])
    check_width(path, len(names))

    def grid(width: int) -> str:
        return f"{reader(width)} OFFSET {start}"

    def line_of(row: int) -> int:
        numbered = f"SELECT line, row_number() OVER () AS n FROM {lines}"
        return int(database.value(f"FROM (SELECT n FROM ({numbered}) WHERE line <> '' OFFSET {start + row})") or 0)

    select = f"SELECT *, {count_fields(names)} AS fields, false AS skipped FROM ({grid(len(names) + 1)})"
    plain = ""
    if (skip := _lines_of_rows(top, start)) is not None and '"' not in "".join(top[skip:]):
        plain = f"{source}, {_STRICT}, {_NO_QUOTES}, skip = {skip}, delim = {literal(separator)}"
    return DelimitedSheet(
        path, names, select, rows[start:], title=title, line_of=line_of, header=header, grid=grid, plain=plain
    )


def tidy_row(cells: Sequence[str | None]) -> list[str]:
    return [cell.strip() for cell in cells if cell is not None]


def count_fields(names: Sequence[str]) -> str:
    """SQL for a sheet's `fields`, over a grid with a column more than `names`."""
    last_named = max(i for i, name in enumerate(names) if name)
    return f"CASE WHEN trim(c{len(names)}) <> '' THEN 1 WHEN c{last_named} IS NULL THEN -1 ELSE 0 END"


def _lines_of_rows(lines: list[str], rows: int) -> int | None:
    """How many lines the first `rows` take; None if that is in doubt, as when a quoted cell has a line break.

    >>> _lines_of_rows(["title", "", "a,b", "1,2"], 2), _lines_of_rows(['"a', 'b",c', "1,2"], 1)
    (3, None)
    """
    ends = [0, *(number for number, line in enumerate(lines, 1) if line)]
    known = rows < len(ends) and all(line.count('"') % 2 == 0 for line in lines[: ends[rows]])
    return ends[rows] if known else None


def _separator(database: Database, lines: list[str]) -> str:
    """DuckDB goes by the first line and prefers more columns, so it is shown rows of data, with their cells whole."""
    rows = sorted(lines, key=lambda line: len(_LATER_NUMBER.findall(line)))[::-1][len(lines) // 10 :][:3]
    (sample := database.new_file()).write_text("".join(_WITHIN_A_CELL.sub("0", row) + "\n" for row in rows), "utf-8")
    settings = f"{_TEXT}, {_QUOTES}, all_varchar = true, ignore_errors = true, comment = ''"
    return str(database.value(f"SELECT Delimiter FROM sniff_csv({literal(str(sample))}, {settings})"))


def _find_header(rows: list[list[str]], width: int, options: TableOptions) -> int | None:
    """Of the rows of words above the data, the one that names the time, or else fills most cells."""
    chosen = {role: name_key(name) for role, name in options.columns.items()}
    role_names = {*chosen.values(), *(name for names in ROLE_NAMES.values() for name in names)}
    ranks: dict[int, tuple[bool, int, bool]] = {}
    for index, row in enumerate(rows):
        filled = [cell for cell in row if cell]
        keys, values = set(map(name_key, filled)), [is_number(cell) or is_date(cell) for cell in filled]
        numbered = len(filled) > 2 and filled == [str(i) for i in range(len(filled))]  # as pandas names columns
        # Beside the name of a role, a number is a name too; but below a header, "anomaly" or "server" is data.
        fullest = max((count for _, count, _ in ranks.values()), default=0)
        named = len(filled) > fullest and (numbered or bool(keys & role_names)) and not any(map(is_date, filled))
        full = len(filled) >= width or any(timed and count >= width for timed, count, _ in ranks.values())
        if named or not any(values):
            if filled and len(filled) * 2 >= width:
                ranks[index] = bool(keys & {chosen.get("time"), *ROLE_NAMES["time"]}), len(filled), named
        elif full and any(map(is_number, filled)) and (width > 2 or values[0]):
            break  # data has begun; a narrower row such as `Rows,180` may still be part of a title
    return max(ranks, key=ranks.__getitem__, default=None)


def _under_spanning_headings(header: list[str], above: list[str]) -> list[str]:
    """A name that repeats takes the heading that spans it in the row above.

    >>> _under_spanning_headings(["time", "read", "write", "read"], ["", "disk", "", "swap"])
    ['time', 'disk read', 'write', 'swap read']
    """
    counts = Counter(header)
    spans: Iterable[str] = accumulate([*above, *[""] * len(header)], lambda left, cell: cell or left)
    return [
        f"{span} {name}".strip() if name and counts[name] > 1 else name
        for name, span in zip(header, spans, strict=False)
    ]
