"""Columns that a density cannot use as they are: counters, and those that others determine."""

from collections.abc import Sequence

import numpy as np

from monitord.detect.arrays import Floats, Ints
from monitord.sources.files.table import Table

_UNEXPLAINED = 0.002  # a feature is redundant when others leave less than this share of its variance
_FEWEST_RISES = 10
_RESETS_PER_RISE = 0.05


def host_order(table: Table) -> Ints:
    """The rows by host, and within a host by time, or else as in the file."""
    order = np.arange(len(table.rows)) if table.times is None else np.argsort(table.times, kind="stable")
    hosts = table.host_index[order].astype(np.min_scalar_type(len(table.hosts)))  # narrow integers sort in linear time
    return order[np.argsort(hosts, kind="stable")]


def is_counter(values: Floats, hosts: Ints) -> bool:
    """Whether `values`, in host order, keep rising but for the odd reset."""
    present = ~np.isnan(values)
    steps = np.diff(values[present])[np.diff(hosts[present]) == 0]
    rises = np.count_nonzero(steps > 0)
    return bool(rises >= _FEWEST_RISES and np.count_nonzero(steps < 0) <= _RESETS_PER_RISE * rises)


def redundancies(correlation: Floats, names: Sequence[str]) -> dict[str, list[str]]:
    """Each feature that is all but a linear function of earlier ones, with those.

    >>> redundancies(np.array([[1.0, 0, -1], [0, 1, 0], [-1, 0, 1]]), "abc")
    {'c': ['a']}
    """
    kept: list[int] = []
    found, residual = {}, correlation.copy()
    for index, name in enumerate(names):
        if residual[index, index] > _UNEXPLAINED:
            residual -= np.outer(residual[index], residual[index]) / residual[index, index]
            kept.append(index)
        else:
            weights = np.abs(np.linalg.solve(correlation[np.ix_(kept, kept)], correlation[kept, index]))
            found[name] = [names[kept[place]] for place in np.flatnonzero(weights > 0.05 * weights.max())]
    return found
