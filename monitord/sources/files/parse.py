"""One file as DuckDB tables of checked, typed rows: one for each header that it has."""

import lzma
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb

from monitord.errors import UserError
from monitord.sources.files.columns import ROLE_NAMES, Columns, assign_columns, name_key
from monitord.sources.files.database import Database, literal
from monitord.sources.files.delimited import DelimitedSheet
from monitord.sources.files.formats import open_sheet
from monitord.sources.files.numerals import MISSING_SQL, VALUE_WORDS, Words, read_numbers
from monitord.sources.files.options import TableOptions
from monitord.sources.files.sections import check_row_lengths, may_be_no_data, split_sections
from monitord.sources.files.sheet import Sheet
from monitord.sources.files.times import read_times

FILE_SHIFT = 40  # a row's `position` is its file's number, shifted by this, plus its place in the file
_TRUE, _FALSE = ("true", "yes", "anomaly", "anomalous", "abnormal"), ("false", "no", "normal")


@dataclass(frozen=True)
class ParsedSheet:
    path: Path
    table: str  # that holds the rows
    select: str  # gives `position`, `time`, `name`, `grp`, `label` and `series`; NULL where the file has no such column
    roles: frozenset[str]
    cells: dict[str, str]  # the file's name for each other column, to that column of `select`
    words: dict[str, Words]  # those of them that are text

    @property
    def values(self) -> dict[str, str]:
        return {name: cell for name, cell in self.cells.items() if name not in self.words}


def parse_file(
    database: Database, path: Path, number: int, options: TableOptions, spill_above: int | None
) -> list[ParsedSheet]:
    """With `spill_above`, in MiB, what does not fit goes to the scratch folder."""
    with _naming(database, path):
        sheet = open_sheet(database, path, options)
        columns = assign_columns(sheet, options)
        if spill_above:
            database.run(f"SET memory_limit = '{spill_above + 5 * len(sheet.names)}MiB'")
        if (words := _load_plain(database, sheet, columns, options)) is not None:
            return _check(database, sheet, columns, words, number, options)
        parsed = []
        for section in (
            split_sections(database, sheet, columns, options) if isinstance(sheet, DelimitedSheet) else [sheet]
        ):
            own = columns if section.names == sheet.names else assign_columns(section, options)
            parsed += _check(database, section, own, _load_text(database, section, own, options), number, options)
        database.run("DROP TABLE IF EXISTS grid")
        return parsed


@contextmanager
def _naming(database: Database, path: Path) -> Iterator[None]:
    """Turns a failure to read `path` into a message that names it."""
    try:
        yield
    except (OSError, EOFError, lzma.LZMAError) as error:
        raise UserError(f"{path}: {getattr(error, 'strerror', None) or error}") from error
    except duckdb.Error as error:
        raise UserError(f"{path}: {database.reason(error)}") from error


def _load_plain(database: Database, sheet: Sheet, columns: Columns, options: TableOptions) -> dict[int, Words] | None:
    """As `_load_text`, in one pass; or None, unless every row is data and each column all plain numbers or all text."""
    untyped = [column for column in columns.values if column not in sheet.numeric]
    if untyped and options.decimal == ",":
        return None
    words = {
        column: Words(cells[0][:40]) for column in untyped if _are_words(cells := sheet.first_cells(column), sheet)
    }
    odd = ["fields <> 0"]
    if isinstance(sheet, DelimitedSheet):
        sheet = sheet.with_numbers(frozenset(untyped).difference(words))
        odd.append(may_be_no_data(sheet, columns))
    texts = (i for i in untyped if i not in sheet.numeric)
    odd += [f"n{i} IS NOT NULL" if i in words else f"(n{i} IS NULL AND c{i} <> '')" for i in texts]
    casts = ["*", *(f"TRY_CAST(c{i} AS DOUBLE) AS n{i}" for i in columns.values)]
    values = [f"c{i} AS v{i}" if i in words else f"n{i} AS v{i}" for i in columns.values]
    listed = ", ".join([*_kept(columns), *values, f"{' OR '.join(odd)} AS odd"])
    try:
        database.run(
            f"CREATE TABLE parsed AS SELECT {listed} FROM (SELECT {', '.join(casts)} FROM ({_cells(sheet, columns)}))"
        )
    except (duckdb.ConversionException, duckdb.InvalidInputException):
        return None
    return None if database.first("SELECT 1 FROM parsed WHERE odd AND NOT blank") else words


def _are_words(cells: list[str], sheet: Sheet) -> bool:
    filled = len(cells) > max(1, len(sheet.head) / 2)  # and not just by a row of units
    return filled and all(cell[0].isalpha() and cell.lower() not in VALUE_WORDS for cell in cells)


def _load_text(database: Database, sheet: Sheet, columns: Columns, options: TableOptions) -> dict[int, Words]:
    """Fills the table `parsed`, and returns the columns of `values` that turn out to be text."""
    database.run(f"DROP TABLE IF EXISTS parsed; CREATE TABLE cells AS {_cells(sheet, columns)}")
    check_row_lengths(database, sheet, columns, options)
    numbers, words = read_numbers(database, sheet, columns.values, options)
    listed = [*_kept(columns), *(f"{numbers.get(column, f'c{column}')} AS v{column}" for column in columns.values)]
    database.run(f"CREATE TABLE parsed AS SELECT {', '.join(listed)} FROM cells; DROP TABLE cells")
    return words


def _cells(sheet: Sheet, columns: Columns) -> str:
    # The first cell nearly always settles that a row is not blank, and the others are then not looked at.
    used = sorted([*columns.roles.values(), *columns.values])
    tests = (f"c{i} IS NOT NULL" if i in sheet.numeric else _filled(f"c{i}") for i in used)
    blank = f"CASE WHEN skipped THEN true {' '.join(f'WHEN {test} THEN false' for test in tests)} ELSE true END"
    return f"SELECT *, {blank} AS blank FROM ({sheet.select})"


def _kept(columns: Columns) -> list[str]:
    """The columns of `parsed` besides the values."""
    roles = {role: f"c{column}" for role, column in columns.roles.items()}
    if "date" in roles:
        roles["time"] = f"concat_ws(' ', nullif({roles.pop('date')}::VARCHAR, ''), {roles['time']})"
    if "time" in roles:
        roles["moment"] = f"TRY_CAST({roles['time']} AS DOUBLE)"
        roles["time"] = f"CASE WHEN {roles['moment']} IS NULL THEN {roles['time']}::VARCHAR END"
    texts = (f"c{column}::VARCHAR AS v{column}" for column in columns.texts)
    return ["blank", *(f'{cell} AS "{role}"' for role, cell in roles.items()), *texts]


def _filled(cell: str) -> str:
    """Trimming is slow, and the first character nearly always settles it."""
    return f"CASE WHEN {cell} >= '!' THEN true ELSE ltrim({cell}, ' \t') <> '' END"


def _check(
    database: Database, sheet: Sheet, columns: Columns, words: dict[int, Words], number: int, options: TableOptions
) -> list[ParsedSheet]:
    """Reads the roles of the table `parsed`, and keeps it under a name of its own, unless it has no rows."""
    if not database.first("SELECT 1 FROM parsed WHERE NOT blank"):
        database.run("DROP TABLE parsed")
        return []
    roles, cells = columns.roles, {}
    words = words | dict.fromkeys(columns.texts, Words())
    for column in sorted([*columns.values, *columns.texts]):
        if sheet.names[column].strip():
            cells[sheet.names[column].strip()] = f"v{column}"
        elif database.first(f"SELECT 1 FROM parsed WHERE NOT blank AND v{column}::VARCHAR <> ''"):
            options.note(f"{sheet.path}: column {column + 1} has no name; left out")
    for role in ("host", "series"):
        nameless = f"SELECT rowid FROM parsed WHERE NOT blank AND {_filled(f'{role}::VARCHAR')} IS NOT TRUE"
        if role in roles and (found := database.first(nameless)):
            raise UserError(f"{sheet.where(found[0], roles[role])}: the {role} is missing")
    host = "host" if "host" in roles else _host_in_title(sheet, options)
    shared = {
        "position": f"rowid + {(number << FILE_SHIFT) + 1}",
        "time": read_times(database, sheet, roles["time"], options) if "time" in roles else "NULL::DOUBLE",
        "name": f"{host or 'NULL'}::VARCHAR",
        "grp": '"group"::VARCHAR' if "group" in roles else "NULL::VARCHAR",
        "label": _read_labels(database, sheet, roles["label"]) if "label" in roles else "NULL::DOUBLE",
        "series": "trim(series::VARCHAR)" if "series" in roles else "NULL::VARCHAR",
    }
    database.run(f"ALTER TABLE parsed RENAME TO {(table := database.new_name())}")
    listed = ", ".join([*(f"{expression} AS {name}" for name, expression in shared.items()), *cells.values()])
    named = {name: words[column] for column in words if (name := sheet.names[column].strip())}
    present = frozenset([*roles, "host"] if host else roles)
    return [ParsedSheet(sheet.path, table, f"SELECT {listed} FROM {table} WHERE NOT blank", present, cells, named)]


def _host_in_title(sheet: Sheet, options: TableOptions) -> str | None:
    """SQL for the name after `Host:`, or the like, in a line above the header."""
    if "host" not in options.columns and not options.hosts_in_columns:
        for key, name in re.findall(r"(\w+):\s+([\w.-]+)(?!\S)", "\n".join(map(" ".join, sheet.title))):
            if name_key(key) in ROLE_NAMES["host"]:
                return literal(name)
    return None


def _read_labels(database: Database, sheet: Sheet, column: int) -> str:
    """A label column has few different cells, so each is looked at once."""
    word = """lower(trim(cell, ' "'))"""
    meanings = database.rows(f"""
        SELECT cell, first_row, CASE
            WHEN {word} IN {_TRUE} THEN 1 WHEN {word} IN {_FALSE} THEN 0 WHEN {word} IN {MISSING_SQL} THEN NULL
            ELSE coalesce(TRY_CAST(replace({word}, ',', '.') AS DOUBLE), -1) END
        FROM (SELECT label::VARCHAR AS cell, min(rowid) AS first_row FROM parsed WHERE NOT blank GROUP BY label)
        WHERE cell IS NOT NULL ORDER BY first_row LIMIT 1000
    """)
    for cell, row, meaning in meanings:
        if meaning not in (0, 1, None):
            raise UserError(
                f"{sheet.where(row, column)}: {cell[:60]!r} is not a label; use 1 for an anomaly, 0 for normal "
                "and an empty cell for unknown, or pass --label-column none"
            )
    cases = " ".join(f"WHEN {literal(cell)} THEN {meaning}" for cell, _, meaning in meanings if meaning is not None)
    return f"(CASE label::VARCHAR {cases} END)::DOUBLE" if cases else "NULL::DOUBLE"
