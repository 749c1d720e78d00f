"""Array types and helpers. Shapes are written with T intervals, H hosts, S series, F features and N samples."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
State = dict[str, Any]  # plain data: JSON values, arrays and more such dicts


def tick_of(times: Floats | float, interval: float) -> Ints:
    """Intervals since the Unix epoch. The slack is for a time on a boundary, when neither is exact in binary."""
    ticks: Ints = np.floor(np.divide(np.add(times, 1e-5), interval)).astype(np.int64)
    return ticks


def split_by(numbers: Ints) -> list[tuple[int, Ints]]:
    """Each distinct number, with its positions.

    >>> [(number, places.tolist()) for number, places in split_by(np.array([7, 3, 7]))]
    [(3, [1]), (7, [0, 2])]
    """
    order = np.argsort(numbers, kind="stable")
    starts = np.flatnonzero(np.diff(numbers[order])) + 1
    return [(int(numbers[places[0]]), places) for places in np.split(order, starts) if len(places)]


def spans(starts: Ints, ends: Ints) -> Ints:
    """The numbers from each start up to its end, in a row.

    >>> spans(np.array([5, 1]), np.array([7, 4])).tolist()
    [5, 6, 1, 2, 3]
    """
    lengths = ends - starts
    places: Ints = np.repeat(ends - np.cumsum(lengths), lengths) + np.arange(lengths.sum())
    return places
