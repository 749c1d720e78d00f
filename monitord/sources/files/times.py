"""A table's time column as Unix seconds, and the cadence at which its hosts were sampled."""

import numpy as np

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
_UNMISTAKABLE = ("%d.%m.%y", "%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%y", "%d-%b-%Y", "%b %d %Y", "%B %d %Y")
_ROUND_CADENCES = np.array([1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30, *range(60, 360, 60), 600, 900, 1200, 1800, 3600])


def read_times(database: Database, sheet: Sheet, column: int, options: TableOptions) -> str:
    """An SQL expression for the time in the table `parsed`. One spelling must fit every row."""
    if options.time_format:
        readings = [f"epoch(try_strptime({_TEXT}, {literal(options.time_format)})::TIMESTAMPTZ)"]
    elif _holds_spreadsheet_days(database):
        options.note(f"{sheet.path}: column {sheet.names[column]!r} is read as a spreadsheet's day numbers")
        readings = [f"epoch(make_timestamp(round(({_DAYS} - 25569) * 86400)::BIGINT * 1000000)::TIMESTAMPTZ)"]
    else:
        readings = [_COMPACT, _EPOCH, _YEAR_FIRST, *map(_spelt, (_UNMISTAKABLE, _DAY_FIRST, _MONTH_FIRST))]
    failures = []
    for reading in readings:
        failure = _first_failure(database, reading)
        if failure:
            failures.append(failure)
            continue
        if reading == _spelt(_DAY_FIRST) and not _first_failure(database, readings[-1]):
            _refuse_ambiguity(database, sheet, column, reading, readings[-1])
        if reading == _EPOCH:
            return reading
        database.run(f"UPDATE parsed SET moment = {reading} WHERE NOT blank")  # text is too slow to parse at each use
        return "moment"
    row, cell = max(failures)  # under the spelling that got furthest
    problem = f"{cell[:60]!r} cannot be read as a time" if cell else "the time is missing"
    raise UserError(
        f"{sheet.where(row, column)}: {problem}; use ISO dates or epoch seconds, or see --time-format and --time-column"
    )


def _holds_spreadsheet_days(database: Database) -> bool:
    """Days since 1900 with the time as a fraction; the range is 1982 to 2064."""
    other = database.first(f"SELECT 1 FROM parsed WHERE NOT blank AND ({_DAYS} BETWEEN 3e4 AND 6e4) IS NOT TRUE")
    return not other and bool(database.first(f"SELECT 1 FROM parsed WHERE {_DAYS} % 1 <> 0"))


def _spelt(dates: tuple[str, ...]) -> str:
    formats = ", ".join(literal(date + clock) for date in dates for clock in _CLOCKS)
    return f"epoch(try_strptime(replace({_TEXT}, ', ', ' '), [{formats}])::TIMESTAMPTZ)"


def _first_failure(database: Database, reading: str) -> tuple[int, str]:
    unread = f"({reading} BETWEEN 0 AND {_YEAR_2200}) IS NOT TRUE"
    return database.first(f"SELECT rowid, {_CELL} FROM parsed WHERE NOT blank AND {unread}")


def _refuse_ambiguity(database: Database, sheet: Sheet, column: int, day_first: str, month_first: str) -> None:
    if found := database.first(f"SELECT rowid, time FROM parsed WHERE {day_first} <> {month_first}"):
        raise UserError(
            f"{sheet.where(found[0], column)}: {found[1]!r} may have the day or the month first; "
            "say which, as in --time-format '%d/%m/%Y %H:%M:%S'"
        )


def infer_cadence(database: Database) -> float | None:
    """The usual step between one host's early samples in the view `readings`, made round if it nearly is."""
    steps = database.run("""
        SELECT step FROM (
            SELECT time - lag(time) OVER (PARTITION BY host, series ORDER BY time) AS step
            FROM (SELECT time, host, series FROM readings WHERE host < 100 ORDER BY time, host, series LIMIT 20000)
        ) WHERE step > 0
    """).fetchnumpy()["step"]
    if not len(steps):
        return None
    middle = np.quantile(steps, 0.5, method="lower")
    near = steps[(steps > 0.4 * middle) & (steps < 1.6 * middle)]
    if (near == middle).mean() > 0.9:
        return round(float(middle), 3) or None
    usual = float(near.mean())  # jitter cancels in a mean
    nearest = float(_ROUND_CADENCES[np.abs(np.log(_ROUND_CADENCES / usual)).argmin()])
    return nearest if abs(nearest / usual - 1) < 0.08 else float(f"{usual:.2g}")


def steady_times(database: Database, cadence: float) -> str:
    """An SQL expression for `time` in `readings`, without jitter across the starts of intervals.

    A host that samples on the minute, give or take, would otherwise fill some intervals twice and leave others empty.
    A host that keeps to any other moment of the interval, or to none, is left as it is.
    """
    phase = f"(time / {cadence} - floor(time / {cadence}))"
    if not database.first(f"SELECT 1 FROM readings WHERE {phase} > 0.6"):
        return "time"
    straddling = database.rows(f"""
        SELECT host FROM readings GROUP BY host
        HAVING bool_or({phase} > 0.6) AND bool_or({phase} < 0.4) AND NOT bool_or({phase} BETWEEN 0.4 AND 0.6)
    """)
    if not straddling:
        return "time"
    hosts = f"(SELECT unnest({[host for (host,) in straddling]}))"
    return f"CASE WHEN host IN {hosts} THEN round(time / {cadence}) * {cadence} ELSE time END"
