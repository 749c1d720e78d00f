"""A table's time column as Unix seconds."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime

from monitord.durations import DAY
from monitord.errors import UserError
from monitord.sources.files.database import Database, literal
from monitord.sources.files.options import TableOptions
from monitord.sources.files.sheet import Sheet

_YEAR_2200 = 7_258_118_400
# The table `parsed` holds a cell in `moment` if it is a number, and otherwise in `time`.
_CELL = "coalesce(time, regexp_replace(moment::VARCHAR, '[.]0$', ''), '')"
_TEXT = f"""trim({_CELL}, ' "')"""
_DAYS = "coalesce(moment, TRY_CAST(replace(time, ',', '.') AS DOUBLE))"
_EPOCH = """moment / CASE  -- seconds, milliseconds, microseconds or nanoseconds
    WHEN moment < 1e11 THEN 1 WHEN moment < 1e14 THEN 1e3 WHEN moment < 1e17 THEN 1e6 ELSE 1e9 END"""
_YEAR_FIRST = f"CASE WHEN regexp_matches({_TEXT}, '^[0-9]{{4}}') THEN epoch(TRY_CAST({_TEXT} AS TIMESTAMPTZ)) END"
_COMPACT = f"""CASE WHEN regexp_full_match({_TEXT}, '(19|20)[0-9]{{6}}([0-9]{{4}}|[0-9]{{6}})?')  -- not an epoch
    THEN epoch(try_strptime(rpad({_TEXT}, 14, '0'), '%Y%m%d%H%M%S')::TIMESTAMPTZ) END"""
_CLOCKS = (" %H:%M:%S", " %H:%M", " %H:%M:%S.%f", " %I:%M:%S %p", " %I:%M %p", "")
_DAY_FIRST, _MONTH_FIRST = ("%d/%m/%y", "%d/%m/%Y", "%d-%m-%Y"), ("%m/%d/%y", "%m/%d/%Y", "%m-%d-%Y")
_UNAMBIGUOUS = ("%d.%m.%y", "%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%y", "%d-%b-%Y", "%b %d %Y", "%B %d %Y")
_YEARLESS = (("%d-%m", "%d/%m", "%d.%m.", "%d %b", "%b %d", "%b-%d"), ("%m-%d", "%m/%d"))
_YEAR_CODES = re.compile(r"%-?[YyGcx]")
_TITLE_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d? [A-Za-z]{3} \d{4}")
_WINDOWS_BIAS = re.compile(r"\)\((-?\d{1,3})\)$")  # minutes behind UTC, after the zone's name
_UTC_OFFSET = re.compile(r"(?:UTC|GMT) ?([-+])(\d\d?):?(\d\d)?\b")
_ZONED = f"regexp_matches({_TEXT}, ':[0-9.]+ ?([A-Z]{{3,}}|Z|[-+][0-9:]+)$')"


def read_times(database: Database, sheet: Sheet, column: int, options: TableOptions) -> str:
    """An SQL expression for the time in the table `parsed`. One spelling must fit every row."""
    failures = []
    for spelling in _spellings(database, sheet, column, options):
        if failure := _first_failure(database, spelling):
            failures.append(failure)
            continue
        if spelling == _EPOCH:
            return spelling
        if spelling == _spelt(_DAY_FIRST) and not _first_failure(database, _spelt(_MONTH_FIRST)):
            _refuse_ambiguity(database, sheet, column, spelling, _spelt(_MONTH_FIRST))
        if not options.timezone and (offset := _offset_in(sheet.names[column])):
            spelling = f"{spelling} - CASE WHEN {_ZONED} THEN 0 ELSE {offset} END"
        database.run(f"UPDATE parsed SET moment = {spelling} WHERE NOT blank")  # text is too slow to parse at each use
        return "moment"
    row, cell = max(failures)  # under the spelling that got furthest
    problem = f"{cell[:60]!r} cannot be read as a time" if cell else "the time is missing"
    fix = "use ISO dates or epoch seconds, or see --time-format and --time-column"
    if database.first(
        f"SELECT 1 FROM parsed WHERE rowid = {row} AND {_in_year(_with_clocks(sum(_YEARLESS, ())), 2000)} > 0"
    ):
        problem, fix = (
            f"{cell!r} has no year",
            "put the day of the first row above the header, as in `Date: 2024-03-14`",
        )
    raise UserError(f"{sheet.where(row, column)}: {problem}; {fix}")


def _spellings(database: Database, sheet: Sheet, column: int, options: TableOptions) -> list[str]:
    """SQL for each way in which the column may be read, the likeliest first."""
    if form := options.time_format:
        yearless = [] if _YEAR_CODES.search(form) else _from_title(database, sheet, [form])
        return [*yearless, f"epoch(try_strptime({_TEXT}, {literal(form)})::TIMESTAMPTZ)"]
    if _holds_spreadsheet_days(database):
        options.note(f"{sheet.path}: column {sheet.names[column]!r} is read as a spreadsheet's day numbers")
        return [f"epoch(make_timestamp(round(({_DAYS} - 25569) * 86400)::BIGINT * 1000000)::TIMESTAMPTZ)"]
    # A heading with a Windows time zone is that of a performance log, which has the month first in every country.
    orders = [_MONTH_FIRST] if _WINDOWS_BIAS.search(sheet.names[column]) else [_DAY_FIRST, _MONTH_FIRST]
    yearless = [each for dates in _YEARLESS for each in _from_title(database, sheet, _with_clocks(dates))]
    return [_COMPACT, _EPOCH, _YEAR_FIRST, *map(_spelt, (_UNAMBIGUOUS, *orders)), *yearless]


def _from_title(database: Database, sheet: Sheet, formats: Sequence[str]) -> list[str]:
    """A spelling for dates without a year, if they start on a day that a title line gives. New Year may follow."""
    for date in _TITLE_DATE.findall(" ".join(map(" ".join, sheet.title))):
        if day := database.value(f"SELECT epoch(try_strptime('{date}', ['%Y-%m-%d', '%d %b %Y']))"):
            start = day - DAY  # the title may be in another zone
            year = datetime.fromtimestamp(start, UTC).year
            this_year, next_year = _in_year(formats, year), _in_year(formats, year + 1)
            spelling = f"CASE WHEN {this_year} >= {start} THEN {this_year} ELSE {next_year} END"
            if database.value(f"SELECT {spelling} < {day + 2 * DAY} FROM parsed WHERE NOT blank"):
                return [spelling]
    return []


def _in_year(formats: Sequence[str], year: int) -> str:
    listed = ", ".join(literal(f"%Y {form}") for form in formats)
    return f"epoch(try_strptime('{year} ' || {_TEXT}, [{listed}])::TIMESTAMPTZ)"


def _with_clocks(dates: Sequence[str]) -> list[str]:
    return [date + clock for date in dates for clock in _CLOCKS]


def _offset_in(heading: str) -> int:
    """Seconds ahead of UTC.

    >>> _offset_in("Time (UTC+05:30)"), _offset_in("(PDH-CSV 4.0) (Pacific Standard Time)(480)"), _offset_in("time")
    (19800, -28800, 0)
    """
    if offset := _UTC_OFFSET.search(heading):
        return int(f"{offset[1]}60") * (60 * int(offset[2]) + int(offset[3] or 0))
    return -60 * int(bias[1]) if (bias := _WINDOWS_BIAS.search(heading)) else 0


def _holds_spreadsheet_days(database: Database) -> bool:
    """Days since 1900 with the time as a fraction; the range is 1982 to 2064."""
    other = database.first(f"SELECT 1 FROM parsed WHERE NOT blank AND ({_DAYS} BETWEEN 3e4 AND 6e4) IS NOT TRUE")
    return not other and bool(database.first(f"SELECT 1 FROM parsed WHERE {_DAYS} % 1 <> 0"))


def _spelt(dates: tuple[str, ...]) -> str:
    formats = ", ".join(map(literal, _with_clocks(dates)))
    return f"epoch(try_strptime(replace({_TEXT}, ', ', ' '), [{formats}])::TIMESTAMPTZ)"


def _first_failure(database: Database, spelling: str) -> tuple[int, str]:
    unread = f"({spelling} BETWEEN 0 AND {_YEAR_2200}) IS NOT TRUE"
    return database.first(f"SELECT rowid, {_CELL} FROM parsed WHERE NOT blank AND {unread}")


def _refuse_ambiguity(database: Database, sheet: Sheet, column: int, day_first: str, month_first: str) -> None:
    if found := database.first(f"SELECT rowid, time FROM parsed WHERE {day_first} <> {month_first}"):
        raise UserError(
            f"{sheet.where(found[0], column)}: {found[1]!r} may have the day or the month first; "
            "say which, as in --time-format '%d/%m/%Y %H:%M:%S'"
        )
