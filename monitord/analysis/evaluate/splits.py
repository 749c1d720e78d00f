"""Which rows train, which choose the threshold, and which test it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from monitord.detect.arrays import Bools, Floats, Ints
from monitord.errors import UserError
from monitord.sources.files.table import Table, concatenate
from monitord.units import format_time

SETS = ("train", "validation", "test")
_TRAIN_END, _VALIDATION_END = 0.6, 0.8  # as shares of the normal rows
_LEAST_TRAIN = 0.05
_FEWEST_TIMES = 10  # with fewer, a table is a snapshot and not a history


@dataclass(frozen=True)
class Split:
    """Each set holds positions in `table`, in rising order. Training rows are normal or have no label."""

    table: Table
    truth: Bools  # [N]
    incident: Ints  # [N]: one number for the rows of an incident; meaningful where `truth`
    train: Ints
    validation: Ints
    test: Ints  # may be empty
    method: str
    chronological: bool

    def incident_sizes(self, rows: Ints) -> Ints:
        return np.unique(self.incident[rows[self.truth[rows]]], return_counts=True)[1]


def split_table(table: Table, seed: int) -> Split:
    labels = _labels(table, "the table")
    if not (truth := labels == 1).any():
        raise UserError("no row is labelled 1, so there is no anomaly to choose a threshold by")
    incident = _incidents(table, truth)
    if table.times is not None and len(np.unique(table.times)) >= _FEWEST_TIMES:
        part, cuts = _by_time(table.times, truth, incident)
        starts = ", ".join(f"{name} from {format_time(cut)}" for name, cut in zip(SETS[1:], cuts, strict=False))
        return _assemble(table, labels, incident, part, f"by time: {starts}", chronological=True)
    random, part = np.random.default_rng(seed), np.zeros(len(labels), np.int8)
    has_test = truth.sum() > 1
    for rows, ends in ((labels == 0, (_TRAIN_END, _VALIDATION_END if has_test else 1)), (truth, (0, 0.5))):
        sizes = np.diff((np.array([0, *ends, 1]) * rows.sum() + 0.5).astype(int))
        part[rows] = random.permutation(np.repeat(np.arange(3, dtype=np.int8), sizes))
    return _assemble(table, labels, incident, part, f"at random, with seed {seed}", chronological=False)


def join_tables(tables: Sequence[Table]) -> Split:
    """Of a training, a validation and perhaps a test table."""
    train, features = tables[0], tables[0].features
    for name, table in zip(SETS[1:], tables[1:], strict=False):
        if odd := sorted(set(features) ^ set(table.features)):
            raise UserError(
                f"column {odd[0]!r} is in only one of --train and --{name}; add it, or drop it with --ignore-column"
            )
    whole, part = concatenate(tables), np.repeat(np.arange(len(tables)), list(map(len, tables)))
    for number in (1, 0) if len(tables) == len(SETS) else ():
        if np.array_equal(whole.values[part == number], whole.values[part == 2], equal_nan=True):
            raise UserError(f"--test has the same rows as --{SETS[number]}; a test needs rows that chose nothing")
    labels = np.concatenate(
        [np.zeros(len(train)) if train.labels is None else train.labels]
        + [_labels(table, f"--{name}") for name, table in zip(SETS[1:], tables[1:], strict=False)]
    )
    stamps = [] if whole.times is None else [whole.times[part == number] for number in range(len(tables))]
    in_order = bool(stamps) and all(earlier.max() <= later.min() for earlier, later in pairwise(stamps))
    return _assemble(whole, labels, _incidents(whole, labels == 1), part, "as given", in_order)


def _labels(table: Table, name: str) -> Floats:
    if table.labels is None or np.isnan(table.labels).all():
        raise UserError(f"{name} has no labels: add a `label` column of 0 and 1, or see --label-column and --incidents")
    # Where only the anomalies are marked, the rest is what is normal.
    return table.labels if (table.labels == 0).any() else np.nan_to_num(table.labels)


def _assemble(table: Table, labels: Floats, incident: Ints, part: Ints, method: str, chronological: bool) -> Split:
    truth = labels == 1
    blank = np.flatnonzero(np.isnan(labels) & np.isnan(table.values[:, 0]))
    part[blank[np.isnan(table.values[blank]).all(axis=1)]] = -1
    train = np.flatnonzero((part == 0) & ~truth)
    validation, test = (np.flatnonzero((part == number) & ~np.isnan(labels)) for number in (1, 2))
    if len(train) < 2:
        raise UserError("fewer than 2 normal rows are left to train on")
    return Split(table, truth, incident, train, validation, test, method, chronological)


def _incidents(table: Table, truth: Bools) -> Ints:
    """An incident is a run of anomalies on one host; without times, each anomaly is its own."""
    if table.times is None:
        return np.arange(len(truth))
    order = table.host_order()
    marked, incident = truth[order], np.empty(len(truth), np.intp)
    continues = np.append(False, marked[:-1] & (np.diff(table.host_index[order]) == 0))
    incident[order] = np.cumsum(marked & ~continues) - 1
    return incident


def _by_time(times: Floats, truth: Bools, incident: Ints) -> tuple[Ints, list[float]]:
    """Cuts near 60% and 80% of the normal rows, with incidents on both sides of the second cut.

    A moment at which no host has an incident is preferred. An incident goes whole to the set in which it starts.
    """
    normal, numbers = np.sort(times[~truth]), incident[truth]
    starts, ends = np.full(numbers.max() + 1, np.inf), np.full(numbers.max() + 1, -np.inf)
    np.minimum.at(starts, numbers, times[truth])
    np.maximum.at(ends, numbers, times[truth])
    if not len(normal):
        raise UserError("every row is labelled 1, so there is nothing normal to train on")
    marks = (np.array([_TRAIN_END, _VALIDATION_END]) * len(normal)).astype(int)
    after = np.minimum(np.searchsorted(normal, ends, side="right"), len(normal) - 1)
    moments = np.unique(np.concatenate([normal[marks], starts, normal[after]]))
    share = np.searchsorted(normal, moments) / len(normal)
    begun = np.searchsorted(np.sort(starts), moments)
    crossing = 0.25 * (begun > np.searchsorted(np.sort(ends), moments))

    possible = (share >= _LEAST_TRAIN) & (begun < len(starts))
    if not possible.any():
        raise UserError(
            "every incident starts in the first 5% of the rows, which leaves nothing earlier to train on; "
            "give --train and --validation, or leave out the time column to split at random"
        )
    leaves_one = moments > np.unique(starts)[-2:][0]
    first = np.where(possible, 5 * np.abs(share - _TRAIN_END) + crossing + 100 * leaves_one, np.inf).argmin()
    cuts = [float(moments[first])]
    if (possible := (begun > begun[first]) & (begun < len(starts))).any():
        uneven = np.abs((begun - begun[first]) / (len(starts) - begun[first]) - 0.5)
        uneven += np.abs((share - share[first]) / max(1 - share[first], 1e-9) - 0.5)
        cuts.append(float(moments[np.where(possible, uneven + crossing, np.inf).argmin()]))
    part = np.searchsorted(cuts, times, side="right")
    part[truth] = np.searchsorted(cuts, starts, side="right")[numbers]
    return part, cuts
