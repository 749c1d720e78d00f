import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from monitord.analysis.evaluate.splits import split_table
from monitord.sources.files.table import Table


def table(labels, times=None, hosts=1):
    count, names = len(labels), [f"h{index}" for index in range(hosts)]
    rows = np.arange(count)
    return Table(["x"], np.zeros((count, 1)), labels, times, names, ["default"] * hosts, rows % hosts, rows + 1, 60.0)


def test_a_seeded_split_is_60_20_20_with_the_anomalies_halved():
    rows = table((np.arange(1020) >= 1000) * 1.0)
    split = split_table(rows, seed=0)
    sets = split.train, split.validation, split.test
    assert [(len(each), split.truth[each].sum()) for each in sets] == [(600, 0), (210, 10), (210, 10)]
    assert sorted(np.concatenate(sets)) == list(range(1020))
    assert np.array_equal(split.test, split_table(rows, seed=0).test)
    assert not np.array_equal(split.test, split_table(rows, seed=1).test)


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(30, 299), st.integers(1, 60)), min_size=1, max_size=12))
def test_a_split_by_time_never_cuts_an_incident(incidents):
    labels = np.zeros((300, 3))
    for host, start, length in incidents:
        labels[start : start + length, host] = 1
    times = np.arange(300.0).repeat(3) * 60
    split = split_table(table(labels.ravel(), times, hosts=3), seed=0)
    part = np.zeros(900)
    part[split.validation], part[split.test] = 1, 2
    assert not np.diff(part.reshape(300, 3), axis=0)[(labels[1:] * labels[:-1]) > 0].any()
    assert (np.diff(part[~split.truth]) >= 0).all()
    assert split.truth[split.validation].any() and not split.truth[split.train].any()
    onsets = (np.diff(labels, axis=0) > 0).any(axis=1).sum()
    assert split.truth[split.test].any() == (onsets > 1)


def test_rows_without_a_label_train_but_are_never_judged():
    labels = np.r_[np.full(50, np.nan), np.zeros(100), np.ones(4)]
    split = split_table(table(labels), seed=0)
    assert set(range(50)) <= set(split.train)
    assert not np.isnan(labels[np.r_[split.validation, split.test]]).any()
