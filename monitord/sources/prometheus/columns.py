"""From answers to named series. Hosts have different devices, so each name holds only the hosts that have it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from monitord.series_names import series_name
from monitord.sources.prometheus.answers import Floats, Grid, Labels, Matrix
from monitord.sources.prometheus.built_in import LOOKBACK, Topic
from monitord.sources.prometheus.hosts import Ints, shared_rows
from monitord.sources.prometheus.requests import PART
from monitord.wire import MAX_FEATURE_NAME

MOST_SERIES_NAMES = 1000  # of one query, over all hosts; each is a column in a table of samples


class Column(NamedTuple):
    rows: Ints  # [n]: distinct hosts
    values: Floats  # [n, steps]

    def dense(self, hosts: int) -> Floats:
        values = np.full((hosts, self.values.shape[1]), np.nan)
        values[self.rows] = self.values
        return values


def built_in_columns(topic: Topic, answer: Matrix, rows: Ints) -> dict[str, Column]:
    """From one topic's answer. `rows` has each series' host, or -1."""
    parts, hosts = topic.parts, int(rows.max(initial=-1)) + 1
    members: defaultdict[tuple[str, str], list[int]] = defaultdict(list)  # by expression and device
    for index in _counted(topic, answer.labels, rows):
        labels = answer.labels[index]
        members[parts[int(labels[PART])], labels.get(topic.label, "")].append(index)
    # A device has several series where a label changes, or where a GPU is split.
    by_device: defaultdict[str, dict[str, Column]] = defaultdict(dict)
    for (part, name), some in sorted(members.items()):
        by_device[part][name] = _combined(rows[some], answer.values[some], _greatest)

    def total(expressions: Iterable[str], device: str | None) -> Column:
        """Of one device, or of all."""
        found = (by_device[expression] for expression in expressions)
        some = [one for each in found for name, one in each.items() if device in (None, name)]
        return _total(some, answer.values.shape[1])

    columns = {}
    for feature, expression, over, each in topic.definitions:
        for device in list(by_device[expression]) if each else [None]:
            column = total([expression], device)
            if not len(column.rows):
                continue
            if over:
                below = total(over, device).dense(hosts)[column.rows]
                column = Column(column.rows, column.values / np.where(below > 0, below, np.nan))
            columns[series_name(feature, {topic.label: device or ""})] = column
    return {name: column for name, column in columns.items() if _is_usable(name)}


def own_columns(
    feature: str, answer: Matrix, rows: Ints, grid: Grid, naming: set[str]
) -> tuple[dict[str, Column], str | None]:
    """From a user's query; and what is wrong, if some series are left out.

    `naming` holds the labels that name its series, and gains those in which two of one host differ. Series that follow
    each other, as after relabelling, are one.
    """
    ours = {index: answer.labels[index] for index in np.flatnonzero(rows >= 0).tolist()}
    while True:
        by_name = _by_name(
            {i: series_name(feature, {key: one.get(key, "") for key in naming}) for i, one in ours.items()}
        )
        differing: set[str] = set()
        for some in map(np.array, by_name.values()):
            for _, same_host in shared_rows(rows[some]):
                differing |= _differing_labels(answer, some[same_host], grid)
        if differing <= naming:
            break
        naming |= differing
    usable = {name: some for name, some in by_name.items() if _is_usable(name)}
    if len(by_name) > MOST_SERIES_NAMES:
        usable = {}
    problem = None
    if len(usable) < len(by_name):
        problem = (
            f"the labels {', '.join(sorted(naming))} make over {MOST_SERIES_NAMES} names, or one of over "
            f"{MAX_FEATURE_NAME} printable characters; keep fewer, as in sum without ({max(naming, default='')}) (...)"
        )
    return {name: _combined(rows[some], answer.values[some], _only) for name, some in usable.items()}, problem


def _differing_labels(answer: Matrix, same_host: Ints, grid: Grid) -> set[str]:
    """Of series that run side by side for longer than a replaced one lingers."""
    present = ~np.isnan(answer.values[same_host])
    together = np.flatnonzero(present.sum(axis=0) > 1)
    if len(together) < grid.steps and (len(together) - 1) * grid.step <= LOOKBACK:
        return set()
    first, *others = (answer.labels[index] for index in same_host[present[:, together[len(together) // 2]]])
    return {label for other in others for label, _ in first.items() ^ other.items()}


def _counted(topic: Topic, labels: Sequence[Labels], rows: Ints) -> Iterator[int]:
    """The series of this shard's hosts, and of the devices that the topic chooses."""
    if not topic.choose:
        yield from np.flatnonzero(rows >= 0).tolist()
        return
    measurements = len(topic.parts) - len(topic.descriptions)
    # For each host its measurements, and then its series of each description.
    hosts: defaultdict[int, list[list[int]]] = defaultdict(lambda: [[] for _ in range(1 + len(topic.descriptions))])
    for index, row in enumerate(rows.tolist()):
        if row >= 0:
            hosts[row][max(int(labels[index][PART]) - measurements + 1, 0)].append(index)
    for kinds in hosts.values():
        chosen = set(topic.choose(*([labels[index] for index in kind] for kind in kinds)))
        yield from (index for index in kinds[0] if labels[index].get(topic.label) in chosen)


def _total(columns: Sequence[Column], steps: int) -> Column:
    """A missing point adds nothing, and a negative one makes the sum missing."""
    rows = np.unique(np.concatenate([np.empty(0, np.intp), *(column.rows for column in columns)]))
    sums, seen = np.zeros((len(rows), steps)), np.zeros((len(rows), steps), np.bool_)
    for column in columns:
        places = np.searchsorted(rows, column.rows)
        sums[places] += np.where(column.values < 0, np.nan, np.nan_to_num(column.values))
        seen[places] |= ~np.isnan(column.values)
    return Column(rows, np.where(seen, sums, np.nan))


def _by_name(names: dict[int, str]) -> dict[str, list[int]]:
    found = defaultdict(list)
    for index, name in names.items():
        found[name].append(index)
    return dict(sorted(found.items()))


def _is_usable(name: str) -> bool:
    return len(name) <= MAX_FEATURE_NAME and name.isprintable()


def _combined(rows: Ints, values: Floats, combine: Callable[[Floats], Floats]) -> Column:
    distinct, first = np.unique(rows, return_index=True)
    column = Column(distinct, values[first])
    for row, several in shared_rows(rows):
        column.values[np.searchsorted(distinct, row)] = combine(values[several])
    return column


def _greatest(values: Floats) -> Floats:
    return np.asarray(np.fmax.reduce(values))


def _only(values: Floats) -> Floats:
    return np.where((~np.isnan(values)).sum(axis=0) > 1, np.nan, _greatest(values))
