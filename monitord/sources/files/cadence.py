"""The step at which a table's hosts were sampled."""

import numpy as np
from numpy.typing import NDArray

from monitord.sources.files.database import Database

_SAMPLE_ROWS = 10_000
_ROUND_CADENCES = np.array([1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30, *range(60, 360, 60), 600, 900, 1200, 1800, 3600])


def early_steps(database: Database, rows: str) -> NDArray[np.float64]:
    """From each of the earliest `rows` to the next of its `host` and `series`, in seconds."""
    # Any so many rows give an upper bound for the earliest, which saves sorting all rows.
    latest = database.value(f"SELECT max(time) FROM (FROM ({rows}) LIMIT {_SAMPLE_ROWS})")
    early = f"FROM ({rows}) WHERE time <= '{latest or 0}'::DOUBLE ORDER BY time, host, series LIMIT {_SAMPLE_ROWS}"
    steps = f"SELECT time - lag(time) OVER (PARTITION BY host, series ORDER BY time) AS step FROM ({early})"
    return np.asarray(database.columns(f"FROM ({steps}) WHERE step IS NOT NULL")["step"], np.float64)


def infer_cadence(database: Database, long: bool) -> float | None:
    """The usual step between one host's early samples in the view `readings`, made round if it nearly is."""
    # Of few enough hosts or series that each has many rows in the sample.
    some = (
        "(host, series) IN (SELECT DISTINCT (host, series) FROM readings ORDER BY 1 LIMIT 100)"
        if long
        else "host < 100"
    )
    steps = early_steps(database, f"SELECT host, series, time FROM readings WHERE {some}")
    steps = steps[steps > 0]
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
    A host that keeps to any other moment of the interval, or to none, or that samples faster, is left as it is.
    """
    phase = f"(time / {cadence} - floor(time / {cadence}))"
    if not database.first(f"SELECT 1 FROM readings WHERE {phase} > 0.6"):
        return "time"
    straddling = database.rows(f"""
        SELECT host FROM (SELECT DISTINCT host, series, time FROM readings) GROUP BY host
        HAVING bool_or({phase} > 0.6) AND bool_or({phase} < 0.4) AND NOT bool_or({phase} BETWEEN 0.4 AND 0.6)
            AND count(*) < 1.5 * count(DISTINCT (series, round(time / {cadence})))
    """)
    if not straddling:
        return "time"
    hosts = f"(SELECT unnest({[host for (host,) in straddling]}))"
    return f"CASE WHEN host IN {hosts} THEN round(time / {cadence}) * {cadence} ELSE time END"
