"""Finds each host's peers within its group: by behaviour, or by name, labels and size while it has no past.

A host is compared with a bounded number of candidates: those next to it by name and labels, those next to it by size of
load, its peers, and theirs. In a small group that is everyone.
"""

import math
import re
import zlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from monitord.detect.arrays import Floats, Ints
from monitord.detect.compiled import Record, compiled, higher, kernel, single
from monitord.detect.state.table import Columns, Rows
from monitord.features import SIZES

NONE, BY_NAME, BY_BEHAVIOUR = range(3)
FEWEST, MOST = 3, 12
RADIUS = 4.0  # the farthest that a peer may be, in floors
_TRAITS = 10
_WINDOW = 48  # candidates to each side of a host, in each order
_LOYALTY = 0.6  # a newcomer must be this much nearer than a peer to take its place
_FARTHEST = 10.0  # floors; one series that differs counts for no more

PEERS: Columns = {
    "slots": ((np.int32, (MOST,)), -1),  # the nearest first
    "likeness": ((np.float32, (MOST,)), 0),
    "basis": (np.int8, NONE),
    "alike": (np.bool_, False),  # whether they are like each other just now
    "search_at_age": (np.float64, 0),
    "traits": (
        (np.uint32, (_TRAITS,)),
        0,
    ),  # hashes of its name's first word, of its name without numbers, and of labels
    "size": ((np.int8, (len(SIZES),)), 0),  # see `size_class`; 0 is unknown
    "name": (np.uint32, 0),  # a hash, which breaks ties alike on every shard and replica
}


class Profiles(NamedTuple):
    """By place in the engine's index of series."""

    starts: Ints
    keys: Ints
    ids: Ints
    levels: Floats  # [S, parts of the day], by id; NaN is unknown
    floors: Floats  # [S], by id; 0 for a series that says nothing


def traits_of(host: str, labels: Iterable[tuple[str, str]]) -> list[int]:
    """
    >>> traits_of("web01.ams", [])[:2] == traits_of("web7.ams", [])[:2]
    True
    """
    words = [word for word in re.split(r"[\W_]+", re.sub(r"\d\w*", "-", host)) if word] or [""]
    texts = [words[0], "-".join(words) + "/", *sorted(f"{name}={value}" for name, value in labels)][:_TRAITS]
    return [zlib.crc32(text.encode(errors="replace")) | 1 for text in texts] + [0] * (_TRAITS - len(texts))


def size_class(amounts: Floats) -> Ints:
    """In steps of √2, since machines of one kind differ a little in the memory that their kernels keep.

    >>> size_class(np.array([15.4e9, 16.7e9, 33e9, np.nan])).tolist()
    [69, 69, 71, 0]
    """
    return np.asarray(np.nan_to_num(1 + np.round(2 * np.log2(np.clip(amounts, 1, 2.0**60)))), np.int8)


def by_name(peers: Rows, groups: Ints, candidates: Ints, slots: Ints) -> None:
    """`slots` get the `candidates` with which they have most traits in common. `groups` is by slot."""
    if len(peers) <= FEWEST:  # nothing to find, and a table of one row would have the kernel compiled anew
        return
    order = _name_order(peers, groups, candidates)
    _search_by_name(peers, groups, order, _ranks(order, len(peers)), slots)


def by_behaviour(peers: Rows, groups: Ints, candidates: Ints, slots: Ints, profiles: Profiles) -> None:
    """`slots` get the nearest `candidates` within `RADIUS`, or none if there are too few."""
    if len(peers) <= FEWEST:
        return
    loads = _loads(profiles, candidates)
    orders = _name_order(peers, groups, candidates), candidates[np.lexsort((loads, groups[candidates]))]
    ranks = np.stack([_ranks(order, len(peers)) for order in orders])
    _search_by_behaviour(peers, peers["slots"].copy(), groups, np.stack(orders), ranks, slots, profiles)


def forget(peers: Rows, gone: Ints) -> None:
    """These hosts have no peers and are nobody's. Those who lose one look again."""
    lost = np.isin(peers["slots"], gone)
    lost[gone] = True
    losers = np.flatnonzero(lost.any(axis=1))
    order = np.argsort(lost[losers], axis=1, kind="stable")
    peers["slots"][losers] = np.take_along_axis(np.where(lost[losers], -1, peers["slots"][losers]), order, axis=1)
    peers["likeness"][losers] = np.take_along_axis(peers["likeness"][losers], order, axis=1)
    peers["search_at_age"][losers] = 0
    alone = losers[peers["slots"][losers, FEWEST - 1] < 0]
    peers["slots"][alone], peers["basis"][alone] = -1, NONE


def _name_order(peers: Rows, groups: Ints, candidates: Ints) -> Ints:
    traits, sizes = peers["traits"][candidates], peers["size"][candidates]
    keys = peers["name"][candidates], traits[:, 2], *sizes.T, traits[:, 1], traits[:, 0], groups[candidates]
    return candidates[np.lexsort(keys)]


def _ranks(order: Ints, size: int) -> Ints:
    ranks = np.full(size, -1)
    ranks[order] = np.arange(len(order))
    return ranks


@compiled
def _offer(found: Record, slot: int, likeness: float) -> None:
    """Keeps the likeliest, in order."""
    for rank in range(MOST):
        if slot >= 0 and (found.slots[rank] < 0 or likeness > found.likeness[rank]):
            found.slots[rank], slot = slot, found.slots[rank]
            found.likeness[rank], likeness = likeness, found.likeness[rank]


@compiled
def _keep(found: Record, least: float, basis: int) -> None:
    enough = found.slots[FEWEST - 1] >= 0 and found.likeness[FEWEST - 1] >= least
    found.basis = basis if enough else NONE
    for rank in range(MOST):
        if not enough or found.likeness[rank] < least:
            found.slots[rank] = -1


@kernel
def _search_by_name(peers: Rows, groups: Ints, order: Ints, ranks: Ints, slots: Ints) -> None:
    for slot in slots:
        found = peers[slot]
        for rank in range(MOST):
            found.slots[rank] = -1
        for step in range(2, 2 * _WINDOW):  # outwards, so that not all hosts of a kind get the same peers
            place = ranks[slot] + step // 2 * (1 - step % 2 * 2)
            if 0 <= place < len(order) and groups[order[place]] == groups[slot]:
                common = total = 0
                for own in found.traits:
                    total += own != 0
                    for theirs in peers[order[place]].traits:
                        common += own != 0 and own == theirs
                for index, own in enumerate(found.size):
                    total += own != 0
                    common += own != 0 and own == peers[order[place]].size[index]
                _offer(found, order[place], single((common + 1) / (total + 1)))
        _keep(found, found.likeness[FEWEST - 1], BY_NAME)
        # Hosts that share a first word which this one lacks are another role.
        first, second = peers[found.slots[0]].traits[0], peers[found.slots[1]].traits[0]
        if found.basis == BY_NAME and first == second != found.traits[0]:
            _keep(found, np.inf, NONE)


@kernel
def _loads(profiles: Profiles, slots: Ints) -> Floats:
    loads = np.zeros(len(slots))
    for index, slot in enumerate(slots):
        for place in range(profiles.starts[slot], profiles.starts[slot + 1]):
            id, total, count = profiles.ids[place], 0.0, 0
            for part in range(profiles.levels.shape[1]):
                if profiles.floors[id] > 0 and not np.isnan(profiles.levels[id, part]):
                    total, count = total + profiles.levels[id, part] / profiles.floors[id], count + 1
            loads[index] += total / max(count, 1)
    return loads


@kernel
def _search_by_behaviour(
    peers: Rows, before: Ints, groups: Ints, orders: Ints, ranks: Ints, slots: Ints, profiles: Profiles
) -> None:
    tried = np.full(len(peers), -1)
    for slot in slots:
        found, tried[slot] = peers[slot], slot
        loyalty = _LOYALTY if found.basis == BY_BEHAVIOUR else 1.0
        for rank in range(MOST):
            found.slots[rank] = -1
        for index in range(MOST * (MOST + 1) + 4 * _WINDOW):
            other = _candidate(before, orders, ranks, slot, index)
            if other >= 0 and tried[other] != slot and groups[other] == groups[slot]:
                tried[other], distance = slot, _distance(profiles, slot, other) / RADIUS
                if distance < 1:
                    _offer(found, other, 1 - distance * (loyalty if index < MOST else 1.0))
        # A host with a few close peers takes no distant ones, which would only widen their band.
        _keep(found, 1 - 2 * (1 - found.likeness[FEWEST - 1]) - 1 / RADIUS, BY_BEHAVIOUR)
        for rank in range(MOST):
            if found.slots[rank] >= 0:
                found.likeness[rank] = 1 - _distance(profiles, slot, found.slots[rank]) / RADIUS


@compiled
def _candidate(before: Ints, orders: Ints, ranks: Ints, slot: int, index: int) -> int:
    """Its peers, then theirs, then its neighbours in each order; -1 for none."""
    if index < MOST:
        return int(before[slot, index])
    index -= MOST
    if index < MOST * MOST:
        return int(before[before[slot, index // MOST], index % MOST]) if before[slot, index // MOST] >= 0 else -1
    which, step = divmod(index - MOST * MOST, 2 * _WINDOW)
    place = ranks[which, slot] + step - _WINDOW
    return int(orders[which, place]) if 0 <= place < orders.shape[1] else -1


@compiled
def _distance(profiles: Profiles, slot: int, other: int) -> float:
    """The root mean square, in floors, of the difference between two hosts' days.

    Only series that both have count, and of those not the ones that are the same, or a hundred flat ones would make any
    two hosts look alike.
    """
    place, end, total, count, common = profiles.starts[other], profiles.starts[other + 1], 0.0, 0.0, 0
    for own in range(profiles.starts[slot], profiles.starts[slot + 1]):
        while place < end and profiles.keys[place] < profiles.keys[own]:
            place += 1
        if place == end or profiles.keys[place] != profiles.keys[own]:
            continue
        ours, theirs, squares, parts = profiles.ids[own], profiles.ids[place], single(0), 0
        floor = higher(profiles.floors[ours], profiles.floors[theirs])
        for part in range(profiles.levels.shape[1] if floor > 0 else 0):
            difference = profiles.levels[ours, part] - profiles.levels[theirs, part]
            known = not np.isnan(difference)
            squares, parts = squares + (difference * difference if known else single(0)), parts + known
        if parts:
            squared = min(squares / parts / floor**2, _FARTHEST**2)
            total, count, common = total + squared, count + min(_FARTHEST**2 * squared, 1), common + 1
    return math.sqrt(total / max(count, 1)) if common else np.inf
