"""A table of arrays must behave like a list of hosts with a list of features each."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitord.detect.table import Table, per_feature, per_host, per_pair

randoms = st.integers(0, 2**32).map(np.random.default_rng)


class Example(Table):
    name = per_host(np.int64, -1)
    single = per_feature(np.float64, -1, depth=(2,))
    pair = per_pair(np.float64)


def filled(size, width):
    table = Example()
    table.arrange_features(np.full(width, -1))
    table.grow(size)
    for array in table.state().values():
        array[...] = 1 + np.arange(array.size).reshape(array.shape)
    return table


def listed(table):
    return [[array[..., row].tolist() for array in table.state().values()] for row in range(table.size)]


def rearranged(host, sources):
    name, single, pair = host
    return [
        name,
        [[layer[source] if source >= 0 else -1 for source in sources] for layer in single],
        [[pair[one][other] if min(one, other) >= 0 else 0 for other in sources] for one in sources],
    ]


def some_sources(random, width):
    return random.permutation([*range(width), -1, -1])[: random.integers(width + 3)]


@given(st.integers(0, 12), randoms)
def test_removing_keeps_the_others_and_growing_adds_blanks(size, random):
    table = filled(size, 2)
    gone = random.permutation(size)[: random.integers(size + 1)]
    kept = [host for row, host in enumerate(listed(table)) if row not in gone]
    table.remove(gone)
    for _ in range(15):
        table.grow(table.size + 1)
    assert sorted(listed(table)[: len(kept)]) == kept
    assert listed(table)[len(kept) :] == [[-1, [[-1, -1]] * 2, [[0, 0]] * 2]] * 15


@given(st.integers(0, 4), randoms)
def test_arranging_features(width, random):
    table, sources = filled(3, width), some_sources(random, width)
    expected = [rearranged(host, sources) for host in listed(table)]
    table.arrange_features(sources)
    assert listed(table) == expected


@given(st.integers(0, 4), randoms)
def test_copying_hosts_between_tables_of_other_features(width, random):
    theirs, ours, sources = filled(5, width), Example(), some_sources(random, width)
    their_rows, rows = random.permutation(5)[:3], random.permutation(3)
    ours.arrange_features(np.full_like(sources, -1))
    ours.grow(3)
    ours.copy_from(theirs, their_rows, rows, sources)
    assert [listed(ours)[row] for row in rows] == [rearranged(listed(theirs)[row], sources) for row in their_rows]


@pytest.mark.parametrize(("size", "stride"), list(itertools.product([5, 20_000], [1, 2])))
def test_changes_to_pieces_reach_the_table(size, stride):
    table, rows = filled(size, 1), np.arange(0, size, stride)
    expected = table.single.copy()
    expected[..., rows] *= 2
    for first, piece in table.pieces(rows):
        np.testing.assert_array_equal(piece.name - 1, rows[first : first + piece.size])
        piece.single *= 2
    np.testing.assert_array_equal(table.single, expected)


def test_a_state_is_restored_only_at_its_own_shape():
    table, restored = filled(4, 2), Example()
    restored.restore(table.state(), 4, 2)
    assert listed(restored) == listed(table)
    with pytest.raises(ValueError, match="single has shape"):
        Example().restore(table.state(), 4, 3)
