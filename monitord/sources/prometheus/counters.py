"""Finds users' queries that give a raw counter, which no baseline can follow."""

from collections.abc import Container, Mapping

import numpy as np

from monitord.durations import DAY, MINUTE
from monitord.promql import selectors, words
from monitord.sources.prometheus.answers import Grid, TooMuch
from monitord.sources.prometheus.client import BadQuery, Client
from monitord.sources.prometheus.queries import Query

_COUNTER_STEPS = 36  # of 10 minutes


def find_counters(
    client: Client, queries: Mapping[str, Query], gauges: Container[str], now: float, live: bool
) -> dict[str, str]:
    """The problem with each query that did nothing but grow over the last day."""
    found, grid = {}, Grid.between(now - DAY, now, 10 * MINUTE)
    for name, query in queries.items():
        if name in gauges or not may_be_raw_counter(query.expression):
            continue
        try:
            changes = np.diff(client.query(f"({query.expression})", grid, live).values)
        except (BadQuery, TooMuch):
            continue  # reading it will tell
        known = ~np.isnan(changes)
        rises, falls, total = (changes > 0).sum(), (changes < 0).sum(), known.sum()
        if known.sum(axis=1).max(initial=0) >= _COUNTER_STEPS and rises >= 0.8 * total and falls <= 0.01 * total:
            found[name] = (
                f"the query for {name} looks like a raw counter: for hours it has only grown; "
                f"put it in rate(...[5m]), or list {name} under prometheus.gauges if it is no counter"
            )
    return found


def may_be_raw_counter(expression: str) -> bool:
    """A difference or a quotient of series is none, however steadily it grows.

    >>> may_be_raw_counter("sum(requests) / 1000"), may_be_raw_counter("size - free"), may_be_raw_counter("used / size")
    (True, False, False)
    """
    used = words(expression)
    return not ("-" in used or ("/" in used and len(selectors(expression)) > 1))
