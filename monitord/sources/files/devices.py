"""Finds the columns that tell a host's devices apart, in a table with a row for each device and time.

A *round* is the rows that a logger wrote for one host in one go. Where rounds have several different rows, the device
columns are those that tell these apart, with the same few values round after round. Devices that are each sampled at
a moment of their own show as text that takes turns.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from monitord.durations import HOUR
from monitord.sources.files.cadence import early_steps
from monitord.sources.files.database import Database

_LONGEST_PAUSE = 0.9  # seconds between the rows of a round
_ENOUGH_ROUNDS = 10
_CORRECTIONS_SHARE = 0.01  # of the rows that share a round, how many may be corrections and not devices
_IN_TURN_SHARE = 0.8
_BY_SERIES = "PARTITION BY name, series ORDER BY time"


class Devices(NamedTuple):
    columns: list[str]
    rows: str  # the query that was given; with one time for the rows of a round, if it has rounds


def find_devices(database: Database, rows: str, columns: Sequence[str], texts: Collection[str]) -> Devices:
    """Among `columns` of the query `rows`, the likeliest first. Those not in `texts` are numbers."""
    pause = _longest_pause(database, rows)
    texts = [column for column in texts if _varies(database, rows, column)]
    if pause is None and not texts:
        return Devices([], rows)
    rounds = _in_rounds(rows, pause or 0)
    database.run(f"""
        CREATE OR REPLACE TABLE crowded AS
        SELECT hash(name, series, time) AS round, {", ".join(columns)} FROM (
            SELECT DISTINCT name, series, time, {", ".join(columns)} FROM ({rounds})
        ) QUALIFY count(*) OVER (PARTITION BY name, series, time) > 1
    """)
    crowded = _count(database, ["round"])
    mostly = crowded > 1 and 2 * crowded >= _count(database, ["name", "series", "time"], f"({rounds})")
    found = _distinguishing(database, columns, texts) if mostly or crowded >= _ENOUGH_ROUNDS else []
    # Rounds of one size that nothing tells apart must not pass for one series with a very short step.
    even = "SELECT avg(size) >= 0.9 * max(size) FROM (SELECT count(*) AS size FROM crowded GROUP BY round)"
    if found or (mostly and database.value(even)):
        return Devices(found, rounds)
    return Devices([column for column in columns if column in texts and _take_turns(database, rows, column)][:1], rows)


def given_devices(database: Database, rows: str, columns: list[str]) -> Devices:
    pause = _longest_pause(database, rows)
    return Devices(columns, _in_rounds(rows, pause) if pause else rows)


def series_name_sql(name: str, labels: Mapping[str, str]) -> str:
    """`series_names.series_name` in SQL, from SQL for the name and for each label's text."""
    pairs = []
    for label, text in sorted((re.sub(r"\W+", "_", key).strip("_") or "device", text) for key, text in labels.items()):
        escaped = rf"""replace(replace(replace(nullif(trim({text}), ''), '\', '\\'), '"', '\"'), chr(10), '\n')"""
        pairs.append(f"""'{label}="' || {escaped} || '"'""")
    listed = f"nullif(concat_ws(',', {', '.join(pairs)}), '')"
    opened = f"""CASE WHEN ends_with({name}, '"}}') THEN {name}[:-2] || ',' ELSE {name} || '{{' END"""
    return f"coalesce({opened} || {listed} || '}}', {name})"


def _longest_pause(database: Database, rows: str) -> float | None:
    """Within a round; or None if no early round has two rows."""
    steps = early_steps(database, f"SELECT name AS host, series, time FROM ({rows})")
    pause = min(_LONGEST_PAUSE, float(np.quantile(steps, 0.99)) / 4) if len(steps) else 0
    return pause if (steps <= pause).any() else None


def _varies(database: Database, rows: str, column: str) -> bool:
    text = f"coalesce({column}, '')"
    return bool(database.first(f"SELECT 1 FROM ({rows}) GROUP BY name HAVING min({text}) <> max({text})"))


def _in_rounds(rows: str, pause: float) -> str:
    if not pause:
        return rows
    steps = f"SELECT *, time - lag(time) OVER ({_BY_SERIES}) AS step FROM ({rows})"
    start = f"max(CASE WHEN step IS NULL OR step > {pause} THEN time END) OVER ({_BY_SERIES})"
    return f"SELECT * EXCLUDE step REPLACE ({start} AS time) FROM ({steps})"


def _distinguishing(database: Database, columns: Sequence[str], texts: Collection[str]) -> list[str]:
    """As few of `columns` as tell apart the rows of each round in the table `crowded`, or none.

    Of two that do as well, the one with fewer values is kept, or else the earlier.
    """
    sizes = "SELECT count(*) AS size FROM crowded GROUP BY round"
    rounds, rows, largest = database.first(f"SELECT count(*), sum(size), max(size) FROM ({sizes})")
    counts = {}
    for column in columns:
        if column in texts:
            most = rows / 2
        else:  # a number is a measurement, unless it is whole and has no more values than a round has rows
            fraction = f"SELECT 1 FROM crowded WHERE (TRY_CAST({column} AS DOUBLE) % 1 = 0) IS NOT TRUE"
            most = 0 if database.first(fraction) else largest
        if most and 1 < (count := _count(database, [column])) <= most:
            counts[column] = count
    chosen, enough = sorted(counts, key=counts.__getitem__), rows - _CORRECTIONS_SHARE * (rows - rounds)
    if _count(database, ["round", *chosen]) < enough:
        return []
    for column in chosen[::-1]:
        others = [other for other in chosen if other != column]
        if _count(database, ["round", *others]) >= enough:
            chosen = others
    return chosen


def _take_turns(database: Database, rows: str, column: str) -> bool:
    """Whether each value of a host comes back after the same number of rows, and sooner than a weekday's name would."""
    numbered = f"SELECT name, series, time, {column}, row_number() OVER ({_BY_SERIES}) AS place FROM ({rows})"
    returns = f"""
        SELECT name, place - lag(place) OVER same AS turn, time - lag(time) OVER same AS wait FROM ({numbered})
        WINDOW same AS (PARTITION BY name, series, {column} ORDER BY place)
    """
    apart = f"turn > 1 AND median(wait) < {HOUR}"
    usual = f"SELECT name, count(*) AS count, {apart} AS apart FROM ({returns}) GROUP BY name, turn"
    return bool(
        database.first(f"""
            SELECT 1 FROM ({usual}) GROUP BY name
            HAVING max(count) FILTER (apart) >= greatest({_ENOUGH_ROUNDS}, {_IN_TURN_SHARE} * sum(count))
        """)
    )


def _count(database: Database, columns: Collection[str], table: str = "crowded") -> int:
    return int(database.value(f"SELECT count(*) FROM (SELECT DISTINCT {', '.join(columns)} FROM {table})"))
