"""What delimited text holds besides data: further headers, and rows of units, totals or remarks."""

import re
from collections import Counter
from dataclasses import replace

from monitord.errors import UserError
from monitord.sources.files.columns import ROLE_NAMES, Columns, is_number, name_key
from monitord.sources.files.database import Database, literal
from monitord.sources.files.delimited import DelimitedSheet, count_fields, tidy_row
from monitord.sources.files.numerals import VALUE_WORDS
from monitord.sources.files.options import TableOptions
from monitord.sources.files.sheet import MAX_COLUMNS, Sheet, check_width

_TOTALS = ("total", "totals", "grand total", "subtotal", "sum", "summary", "average", "avg", "mean")
_LIKE_A_TIME = r"^\s*\d|\d:\d\d|\b\d{4}\b"
_MOST_SECTIONS = 100
_MOST_ODD_ROWS = 10_000  # different ones; any beyond these are taken for data, and refused as such


def may_be_no_data(sheet: Sheet, columns: Columns) -> str:
    """SQL that is true for a row without a time, and for one that starts like a total or like the header."""
    time = columns.roles.get("time")
    words = ", ".join(map(literal, [*_TOTALS, *filter(None, [sheet.names[0].lower()])]))
    tests = {} if 0 in sheet.numeric else {0: f"lower(trim(c0, ' :')) IN ({words})"}
    if time is not None:
        tests[time] = f"NOT regexp_matches(coalesce(c{time}, ''), '{_LIKE_A_TIME}')"
    # Most cells start with a digit, which is quicker to see.
    cases = (f"CASE WHEN c{i} BETWEEN '0' AND ':' THEN false ELSE {test} END" for i, test in tests.items())
    return " OR ".join(cases) or "false"


def split_sections(database: Database, sheet: DelimitedSheet, columns: Columns, options: TableOptions) -> list[Sheet]:
    """A sheet for each different header, over the table `grid`. Each has every row, and skips those not its own."""
    width = len(sheet.names) + 1
    while True:
        odd = _odd_rows(database, sheet, columns, width)
        headers = {key: cells for key, (_, cells) in odd.items() if _is_header(cells, sheet, columns)}
        if all(len(cells) < width for cells in headers.values()):
            break
        check_width(sheet.path, width)
        width = min(2 * width, MAX_COLUMNS + 1)  # a later header is wider than the first

    skipped, starts = list(headers), Counter(cells[0] for _, cells in odd.values())
    reasons: dict[str, list[int]] = {}
    for key, (row, cells) in odd.items():
        if key not in headers and (reason := _why_no_data(row, cells, columns, starts[cells[0]] == 1)):
            skipped.append(key)
            reasons.setdefault(reason, []).append(row)
    for reason, rows in reasons.items():
        options.note(f"{sheet.where(rows[0])}{' and others like it' * (len(rows) > 1)}: {reason}; left out")

    names = {tuple(sheet.header): sheet.names}
    for cells in headers.values():
        names.setdefault(tuple(cells), cells)
    if len(names) > _MOST_SECTIONS:
        raise UserError(f"{sheet.path}: more than {_MOST_SECTIONS} different headers; split the file")
    skip = f"coalesce(odd IN (SELECT unnest({skipped}::UBIGINT[])), false)"
    if len(names) == 1:
        return [replace(sheet, select=f"SELECT *, {count_fields(sheet.names)} AS fields, {skip} AS skipped FROM grid")]
    numbers = " ".join(f"WHEN {key} THEN {list(names).index(tuple(cells))}" for key, cells in headers.items())
    section = f"coalesce(last_value(CASE odd {numbers} END IGNORE NULLS) OVER (ORDER BY rowid), 0)"
    database.run(f"CREATE OR REPLACE TABLE grid AS SELECT *, {section} AS section FROM grid ORDER BY rowid")
    return [
        Sheet(
            sheet.path,
            each,
            f"SELECT *, {count_fields(each)} AS fields, {skip} OR section <> {number} AS skipped FROM grid",
            head=sheet.head if number == 0 else (),
            title=sheet.title,
            line_of=sheet.line_of,
        )
        for number, each in enumerate(names.values())
    ]


def check_row_lengths(database: Database, sheet: Sheet, columns: Columns, options: TableOptions) -> None:
    """Of the table `cells`. A short row is left out if it has words in place of numbers, or is the last."""
    if not database.first("SELECT 1 FROM cells WHERE fields <> 0 AND NOT blank"):
        return
    after_time = ", ".join(f"c{i}" for i in range(columns.roles.get("time", -1) + 1, len(sheet.names))) or "NULL"
    text = f"concat_ws(chr(1), {after_time})"
    # A line break means that a stray quote has swallowed the rows below.
    number_or_break = rf"regexp_matches({text}, '(^|\x01)\s*[-+.]?\d|\n')"
    remark = rf"fields < 0 AND NOT blank AND regexp_matches({text}, '\pL') AND NOT {number_or_break}"
    first, count = database.first(f"SELECT min(rowid), count(*) FROM cells WHERE {remark}")
    if count:
        options.note(f"{sheet.where(first)}{' and others like it' * (count > 1)}: a remark; left out")
        database.run(f"UPDATE cells SET blank = true WHERE {remark}")
    if not (found := database.first("SELECT rowid, fields FROM cells WHERE fields <> 0 AND NOT blank")):
        return
    row, fields = found
    if fields < 0 and row > 0 and not sheet.line_of(row + 1):
        options.note(f"{sheet.where(row)}: the last row is cut short; left out")
        database.run(f"UPDATE cells SET blank = true WHERE rowid = {row}")
        return
    amount = "more" if fields > 0 else "fewer"
    hint = "look for a stray separator or quote"
    raise UserError(f"{sheet.where(row)}: {amount} cells than the {len(sheet.names)} of the header; {hint}")


def _odd_rows(
    database: Database, sheet: DelimitedSheet, columns: Columns, width: int
) -> dict[int, tuple[int, list[str]]]:
    """Fills `grid`. Gives the place and cells of each different row that may be no data, by its hash in `odd`."""
    cells = ", ".join(f"c{i}" for i in range(width))
    odd = f"CASE WHEN row_number() OVER () = 1 OR {may_be_no_data(sheet, columns)} THEN hash({cells}) END"
    database.run(f"CREATE OR REPLACE TABLE grid AS SELECT *, {odd} AS odd FROM ({sheet.grid(width)})")
    found = database.rows(f"""
        SELECT odd, rowid, [{cells}] FROM grid WHERE rowid IN (
            SELECT min(rowid) FROM grid WHERE odd IS NOT NULL GROUP BY odd ORDER BY 1 LIMIT {_MOST_ODD_ROWS}
        ) ORDER BY rowid
    """)
    rows = ((key, row, tidy_row(cells)) for key, row, cells in found)
    return {key: (row, cells) for key, row, cells in rows if any(cells)}


def _is_header(cells: list[str], sheet: DelimitedSheet, columns: Columns) -> bool:
    """The first header again, or another that also names the time."""
    if cells == sheet.header or "time" not in columns.roles:
        return cells == sheet.header
    names = {*ROLE_NAMES["time"], name_key(sheet.names[columns.roles["time"]])}
    return len(cells) > 1 and not any(map(is_number, cells)) and any(name_key(cell) in names for cell in cells if cell)


def _why_no_data(row: int, cells: list[str], columns: Columns, alone: bool) -> str | None:
    """`alone`: no other row starts as this one does, as those of a host named "total" would."""
    time = columns.roles.get("time")
    timed = time is not None and time < len(cells) and re.search(_LIKE_A_TIME, cells[time])
    if next(filter(None, cells)).lower().strip(" :") in _TOTALS and (alone or not timed):
        return "a row of totals"
    if timed or any(map(is_number, cells)):
        return None
    if time is not None:
        return "a row of units or remarks"
    # With no time to go by, only the first row can be units; and it is data if it has nothing but such words.
    values = {cells[i].lower() for i in columns.values if i < len(cells)}
    return "a row of units" if row == 0 and not values <= VALUE_WORDS - {"-"} else None
