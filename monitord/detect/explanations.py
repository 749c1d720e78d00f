"""Why a host scores as it does, and what is expected of its series, whatever its model."""

import numpy as np

from monitord.detect.arrays import Floats, Ints
from monitord.detect.fleet import Fleet
from monitord.detect.views import Expected, Reason
from monitord.samples import MAX_MAGNITUDE


def reasons(fleet: Fleet, slots: Ints, most: int | None) -> dict[int, list[Reason]]:
    series, slots = fleet.series, np.asarray(slots, np.intp)
    found: dict[int, list[Reason]] = {slot: [] for slot in slots.tolist()}
    if not len(ids := series.of_all(slots := np.unique(slots))):
        return found
    counts = series.starts[slots + 1] - series.starts[slots]
    owners, parts = np.repeat(np.arange(len(slots)), counts), fleet.adaptive.contributions(ids).astype(np.float64)
    for theirs, their_parts, _ in fleet.classic.describe(slots):
        parts[_places(ids, theirs)] = their_parts
    parts += 1e-30 * series.per_series(ids, lambda feature: feature.modelled)  # with no evidence, shares are equal
    shares = parts / np.maximum(np.bincount(owners, parts), 1e-300)[owners]
    order = np.lexsort((-shares, ~np.isin(ids, fleet.adaptive.leading(slots)), owners))
    if most is not None:
        order = order[np.arange(len(ids)) - (np.cumsum(counts) - counts)[owners] < most]
    numbers = np.stack([shares[order], series.latest[ids[order]], *expected(fleet, ids[order])], axis=1).tolist()
    for id, slot, entry in zip(ids[order].tolist(), slots[owners[order]].tolist(), numbers, strict=True):
        found[slot].append(Reason(series.feature(id), *entry))
    return found


def expected(fleet: Fleet, ids: Ints) -> Expected:
    series, ids = fleet.series, np.asarray(ids, np.int64)
    found = fleet.adaptive.expected(ids)
    if len(ids):
        if not fleet.groups.table.rows["adaptive"].all():
            for theirs, _, numbers in fleet.classic.describe(np.unique(series.slot[ids])):
                wanted = np.isin(ids, theirs)
                found[:, wanted] = numbers[:, _places(theirs, ids[wanted])]
        signed = series.per_series(ids, lambda feature: feature.unit == "none" and feature.transform != "log")
        lowest: Floats = -MAX_MAGNITUDE * signed
        np.clip(found, lowest, MAX_MAGNITUDE, out=found)
    return Expected(*found)


def _places(among: Ints, ids: Ints) -> Ints:
    order = np.argsort(among)
    return order[np.searchsorted(among, ids, sorter=order)]
