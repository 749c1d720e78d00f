"""One file as a DuckDB view of checked, typed rows."""

import csv
import lzma
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb

from monitord.errors import UserError
from monitord.sources.files.columns import Columns, headings, lay_out
from monitord.sources.files.database import Database, literal
from monitord.sources.files.numerals import MISSING, read_numbers
from monitord.sources.files.options import TableOptions
from monitord.sources.files.sheet import Sheet, open_sheet
from monitord.sources.files.times import read_times

_TRUE, _FALSE = ("true", "yes", "anomaly", "anomalous", "abnormal"), ("false", "no", "normal")


@dataclass(frozen=True)
class ParsedFile:
    path: Path
    select: str  # gives `position`, `time`, `name`, `grp`, `label` and `series`; NULL where the file has no such column
    roles: frozenset[str]
    values: dict[str, str]  # the file's name for a column of numbers, to that column of `select`


def parse_file(
    database: Database, path: Path, table: str, options: TableOptions, spill_above: int | None
) -> ParsedFile:
    """Leaves the rows in `table`. With `spill_above`, in MiB, what does not fit goes to the scratch folder."""
    with reading(database, path):
        sheet, layout = open_file(database, path, options)
        if spill_above:
            database.run(f"SET memory_limit = '{spill_above + 5 * len(sheet.names)}MiB'")
        return _parse(database, sheet, layout, table, options)


def open_file(database: Database, path: Path, options: TableOptions) -> tuple[Sheet, Columns]:
    sheet = open_sheet(database, path, headings(options))
    try:
        return sheet, lay_out(sheet.names, options)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


@contextmanager
def reading(database: Database, path: Path) -> Iterator[None]:
    """Turns a failure to read `path` into a message that names it."""
    try:
        yield
    except (OSError, EOFError, lzma.LZMAError, csv.Error) as error:
        raise UserError(f"{path}: {getattr(error, 'strerror', None) or error}") from error
    except duckdb.Error as error:
        raise UserError(f"{path}: {database.reason(error)}") from error


def _parse(database: Database, sheet: Sheet, layout: Columns, table: str, options: TableOptions) -> ParsedFile:
    numbers = _load(database, sheet, layout, options)
    roles = layout.roles
    if not database.first("SELECT 1 FROM parsed WHERE NOT blank"):
        numbers = []
    values = {}
    for column in numbers:
        name = sheet.names[column].strip()
        if name:
            values[name] = f"v{column}"
        elif database.first(f"SELECT 1 FROM parsed WHERE NOT blank AND v{column} IS NOT NULL"):
            options.note(f"{sheet.path}: column {column + 1} has no name; left out")
    for role in ("host", "series"):
        nameless = f"SELECT rowid FROM parsed WHERE NOT blank AND {_filled(f'{role}::VARCHAR')} IS NOT TRUE"
        if role in roles and (found := database.first(nameless)):
            raise UserError(f"{sheet.where(found[0], roles[role])}: the {role} is missing")
    columns = {
        "position": "rowid + 1",
        "time": read_times(database, sheet, roles["time"], options) if "time" in roles else "NULL::DOUBLE",
        "name": "host::VARCHAR" if "host" in roles else "NULL::VARCHAR",
        "grp": '"group"::VARCHAR' if "group" in roles else "NULL::VARCHAR",
        "label": _read_labels(database, sheet, roles["label"]) if "label" in roles else "NULL::DOUBLE",
        "series": "trim(series::VARCHAR)" if "series" in roles else "NULL::VARCHAR",
    }
    database.run(f"ALTER TABLE parsed RENAME TO {table}")
    listed = ", ".join([*(f"{expression} AS {name}" for name, expression in columns.items()), *values.values()])
    return ParsedFile(sheet.path, f"SELECT {listed} FROM {table} WHERE NOT blank", frozenset(roles), values)


def _load(database: Database, sheet: Sheet, layout: Columns, options: TableOptions) -> list[int]:
    """Fills the table `parsed`, and returns the columns that hold numbers."""
    roles = {role: f"c{column}" for role, column in layout.roles.items()}
    if "date" in roles:
        roles["time"] = f"concat_ws(' ', nullif({roles.pop('date')}::VARCHAR, ''), {roles['time']})"
    # The first cell nearly always settles that a row is not blank, and the others are then not looked at.
    used = sorted([*layout.roles.values(), *layout.values])
    tests = (f"c{i} IS NOT NULL" if i in sheet.numeric else _filled(f"c{i}") for i in used)
    blank = f"CASE {' '.join(f'WHEN {test} THEN false' for test in tests)} ELSE true END" if used else "true"
    if "time" in roles:
        roles["moment"] = f"TRY_CAST({roles['time']} AS DOUBLE)"
        roles["time"] = f"CASE WHEN {roles['moment']} IS NULL THEN {roles['time']}::VARCHAR END"
    shared = [f'{cell} AS "{role}"' for role, cell in roles.items()] + ["blank", "fields"]
    cells = f"SELECT * REPLACE (fields::TINYINT AS fields), {blank} AS blank FROM ({sheet.select})"

    # Most files hold plain numbers and are done in one pass. The rest are read again, as text.
    texts = [column for column in layout.values if column not in sheet.numeric]
    if options.decimal != "," or not texts:
        casts = [f"TRY_CAST(c{column} AS DOUBLE) AS v{column}" for column in layout.values]
        odd = " OR ".join(f"(v{column} IS NULL AND c{column} <> '')" for column in texts) or "false"
        listed = ", ".join([*shared, *(f"v{column}" for column in layout.values), f"{odd} AS odd"])
        database.run(f"CREATE TABLE parsed AS SELECT {listed} FROM (SELECT {', '.join(['*', *casts])} FROM ({cells}))")
        if not database.first("SELECT 1 FROM parsed WHERE odd AND NOT blank"):
            _check_row_lengths(database, sheet, "parsed", options)
            return layout.values
        database.run("DROP TABLE parsed")
    database.run(f"CREATE TABLE cells AS {cells}")
    _check_row_lengths(database, sheet, "cells", options)
    numbers = read_numbers(database, sheet, layout.values, options)
    listed = ", ".join([*shared, *(f"{expression} AS v{column}" for column, expression in numbers.items())])
    database.run(f"CREATE TABLE parsed AS SELECT {listed} FROM cells; DROP TABLE cells")
    return list(numbers)


def _filled(cell: str) -> str:
    """Trimming is slow, and the first character nearly always settles it."""
    return f"CASE WHEN {cell} >= '!' THEN true ELSE ltrim({cell}, ' \t') <> '' END"


def _check_row_lengths(database: Database, sheet: Sheet, table: str, options: TableOptions) -> None:
    if not (found := database.first(f"SELECT rowid, fields FROM {table} WHERE fields <> 0 AND NOT blank")):
        return
    row, fields = found
    if fields < 0 and row > 0 and not sheet.line_of(row + 1):
        options.note(f"{sheet.where(row)}: the last row is cut short; left out")
        database.run(f"DELETE FROM {table} WHERE rowid = {row}")
        return
    amount = "more" if fields > 0 else "fewer"
    hint = "look for a stray separator or quote"
    raise UserError(f"{sheet.where(row)}: {amount} cells than the {len(sheet.names)} of the header; {hint}")


def _read_labels(database: Database, sheet: Sheet, column: int) -> str:
    """A label column has few different cells, so each is looked at once."""
    word = """lower(trim(cell, ' "'))"""
    meanings = database.rows(f"""
        SELECT cell, first_row, CASE
            WHEN {word} IN {_TRUE} THEN 1 WHEN {word} IN {_FALSE} THEN 0 WHEN {word} IN {MISSING} THEN NULL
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
