"""Finds the columns that tell a host's devices apart, in a table with a row for each device and time.

A *round* is the rows that a logger wrote for one host in one go. Where rounds have several different rows, the device
columns are those that tell these apart, with the same few values round after round.
"""

import re
from collections.abc import Collection, Mapping

import numpy as np

from monitord.sources.files.cadence import early_steps
from monitord.sources.files.database import Database

_ENOUGH_ROUNDS = 10
_UNTOLD_SHARE = 0.01  # of the rows that share a round: those that may be corrections, and not of another device
_LONGEST_PAUSE = 0.9  # seconds between the rows of a round


def in_rounds(database: Database, rows: str, texts: Collection[str]) -> str | None:
    """`rows`, with the time of each round's first row; or None if no round has two rows.

    The earliest rows decide, unless a host has several values in one of the columns `texts`.
    """
    gap = "time - lag(time) OVER (PARTITION BY name, series ORDER BY time)"
    gaps = early_steps(database, f"SELECT name AS host, series, time FROM ({rows})")
    pause = min(_LONGEST_PAUSE, float(np.quantile(gaps, 0.99)) / 4) if len(gaps) else 0
    varies = " OR ".join(f"min({column}) <> max({column})" for column in texts) or "false"
    if not (gaps <= pause).any() and not (
        texts and database.first(f"SELECT 1 FROM ({rows}) GROUP BY name HAVING {varies}")
    ):
        return None
    start = f"max(CASE WHEN gap IS NULL OR gap > {pause} THEN time END) OVER (PARTITION BY name, series ORDER BY time)"
    return f"SELECT * EXCLUDE gap REPLACE ({start} AS time) FROM (SELECT *, {gap} AS gap FROM ({rows}))"


def find_device_columns(
    database: Database, rounds: str, columns: Collection[str], numbers: Collection[str]
) -> list[str]:
    """As few of `columns` as tell apart the rows of a round, or none. Those not in `numbers` are text.

    Of two that do as well, the one with fewer values is kept, or else the earlier.
    """
    database.run(f"""
        CREATE OR REPLACE TABLE crowded AS
        SELECT hash(name, series, time) AS round, {", ".join(columns)} FROM (
            SELECT DISTINCT name, series, time, {", ".join(columns)} FROM ({rounds})
        ) QUALIFY count(*) OVER (PARTITION BY name, series, time) > 1
    """)
    sizes = "SELECT count(*) AS size FROM crowded GROUP BY round"
    crowded, rows, largest = database.first(f"SELECT count(*), sum(size), max(size) FROM ({sizes})")
    if crowded < 2 or (
        crowded < _ENOUGH_ROUNDS and 2 * crowded < _count(database, ["name", "series", "time"], f"({rounds})")
    ):
        return []
    counts = {}
    for column in columns:
        if column in numbers and database.first(f"SELECT 1 FROM crowded WHERE ({column} % 1 = 0) IS NOT TRUE"):
            continue
        # A number is a measurement, unless it has no more values than a round has rows.
        if 1 < (count := _count(database, [column])) <= (largest if column in numbers else rows / 2):
            counts[column] = count
    chosen = sorted(counts, key=counts.__getitem__)
    enough = rows - _UNTOLD_SHARE * (rows - crowded)
    if _count(database, ["round", *chosen]) < enough:
        return []
    for column in chosen[::-1]:
        others = [other for other in chosen if other != column]
        if _count(database, ["round", *others]) >= enough:
            chosen = others
    return chosen


def series_name(name: str, labels: Mapping[str, str]) -> str:
    """SQL for `NAME{label="value"}`, from SQL for the name and for each label's text. Empty labels are left out."""
    pairs = []
    for label, text in sorted(
        (re.sub(r"\W+", "_", label).strip("_") or "device", text) for label, text in labels.items()
    ):
        escaped = rf"""replace(replace(replace(nullif(trim({text}), ''), '\', '\\'), '"', '\"'), chr(10), '\n')"""
        pairs.append(f"""'{label}="' || {escaped} || '"'""")
    listed = f"nullif(concat_ws(',', {', '.join(pairs)}), '')"
    opened = f"""CASE WHEN ends_with({name}, '"}}') THEN {name}[:-2] || ',' ELSE {name} || '{{' END"""
    return f"coalesce({opened} || {listed} || '}}', {name})"


def _count(database: Database, columns: Collection[str], table: str = "crowded") -> int:
    return int(database.value(f"SELECT count(*) FROM (SELECT DISTINCT {', '.join(columns)} FROM {table})"))
