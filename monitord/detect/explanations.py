"""Why a host scores as it does, and what is expected of its series, whatever its model."""

import numpy as np

from monitord.detect.arrays import Floats, Ints
from monitord.detect.fleet import Fleet
from monitord.detect.limits.records import PAGE
from monitord.detect.views import CLEAR_LEVEL, Expected, Reason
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
    severities, score = fleet.findings.severities(ids), fleet.hosts.score[slots][owners]
    findings = np.bincount(owners, severities > 0)[owners]
    their_part = np.where(score >= CLEAR_LEVEL, 0.5, 1.0) * (findings > 0)
    shares = (1 - their_part) * shares + their_part * (severities > 0) / np.maximum(findings, 1)
    # A finding that pages comes first, then what leads an alert of the model's, then the other findings.
    of_model, of_findings = (np.isin(ids, source.leading(slots)) for source in (fleet.adaptive, fleet.findings))
    of_findings &= (severities > 0) | fleet.hosts.alert[slots][owners] & ~(score >= CLEAR_LEVEL) & ~np.isin(
        owners, owners[of_model]
    )
    ranks = np.where(severities == PAGE, 6, 2 * (severities > 0)) + of_findings + 4 * (of_model & (score > 1))
    order = np.lexsort((-shares, ~of_model, -ranks, owners))
    if most is not None:
        order = order[np.arange(len(ids)) - (np.cumsum(counts) - counts)[owners] < most]
    numbers = np.stack([shares[order], series.latest[ids[order]], *expected(fleet, ids[order])], axis=1).tolist()
    details = {id: fleet.findings.finding(id) for id in ids[order][severities[order] > 0].tolist()}
    for id, slot, entry in zip(ids[order].tolist(), slots[owners[order]].tolist(), numbers, strict=True):
        found[slot].append(Reason._make([series.feature(id), *entry, details.get(id)]))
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
