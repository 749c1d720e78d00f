"""What must make no difference to a verdict: calls, restarts, shards and the order of samples."""

import itertools

import numpy as np
import pytest

from monitord.analysis.simulator import MONDAY, Fault, Fleet
from monitord.durations import DAY, HOUR, MINUTE
from tests.detect.driving import MODELS, advance, assert_same, clone, edited, feed, joined, new_engine, play, table

END = MONDAY + DAY + 8 * HOUR
FLEET = Fleet(
    14,
    120,
    roles=["web", "db"],
    faults=[
        Fault("misconfigured", ["web-7"], MONDAY, 2 * HOUR),
        Fault("gap", ["db-2"], MONDAY, DAY + 2 * HOUR + 10 * MINUTE),
        Fault("reboot", ["web-2"], MONDAY + 9 * HOUR, 15 * MINUTE),
        Fault("dead_disk", ["db-1"], MONDAY + 20 * HOUR, HOUR),
        Fault("cpu_hog", ["web-1"], MONDAY + DAY + 3 * HOUR, 3 * HOUR),
    ],
)
ROUNDING = 5e-3  # of 32-bit sums taken in another order


@pytest.fixture(params=MODELS)
def engine(request):
    return new_engine(120, detection__model=request.param)


def test_results_do_not_depend_on_how_samples_are_split_between_calls(engine):
    other, random = clone(engine), np.random.default_rng(0)
    single_steps = MONDAY + DAY + 3 * HOUR + 120.0 * np.arange(-5, 20)
    cuts = sorted({MONDAY, END, *single_steps, *random.uniform(MONDAY, END, 60)})
    pieces = joined([story for span in itertools.pairwise(cuts) if len((story := play(other, FLEET, *span)).time)])
    assert_same(pieces, play(engine, FLEET, MONDAY, END), ROUNDING)
    assert "web-1" in pieces.flagged
    told = [
        sorted(event[:4] for event in each.take_events() if event.host and event.kind != "silent")
        for each in (engine, other)
    ]
    assert told[0] == told[1]


def test_samples_may_come_in_any_order(engine):
    other, samples = clone(engine), FLEET.between(MONDAY, MONDAY + 6 * HOUR)
    for rows in np.array_split(np.random.default_rng(0).permutation(len(samples.times)), 7):
        other.add(edited(samples, rows))
    assert_same(advance(other, MONDAY + 6 * HOUR), feed(engine, samples), ROUNDING)


@pytest.mark.parametrize("saved_after", [6 * MINUTE, DAY + 3.5 * HOUR])
def test_a_restored_engine_gives_identical_verdicts(engine, saved_after):
    play(engine, FLEET, MONDAY, MONDAY + saved_after)
    engine.take_events()
    restored = clone(engine)
    assert_same(*(play(each, FLEET, MONDAY + saved_after, END) for each in (engine, restored)))
    assert restored.take_events() == engine.take_events()


def test_a_shard_gives_its_group_the_same_verdicts(engine):
    shard, samples = clone(engine), FLEET.between(MONDAY, END)
    part = feed(shard, edited(samples, samples.host_index % 2 == 1))
    assert_same(part, feed(engine, samples).of(*FLEET.hosts[1::2]))


def test_samples_within_an_interval_are_averaged_feature_by_feature(engine):
    engine.add(table(np.array([[[1, np.nan]], [[2, 10]], [[6, np.nan]], [[50, 50]]]), interval=40))
    assert not list(engine.advance(MONDAY + 119))
    assert [results.values.ravel().tolist() for results in engine.advance(MONDAY + 120)] == [[3, 10]]
    assert [results.values.ravel().tolist() for results in engine.advance(MONDAY + 240)] == [[50, 50]]


def test_a_host_scores_the_same_alone_and_among_thousands():
    """The last host is too unlike all the others to have peers."""
    random = np.random.default_rng(0)
    values = random.normal(1, 0.05, (40, 5000, 3)) * random.lognormal(0, 3, (5000, 3))
    values[:, -1] *= [1e9, 1e-9, 1e12]
    values[30:, -1] *= 30
    alone, crowd = (feed(new_engine(300), table(some, interval=300)) for some in (values[:, -1:], values))
    np.testing.assert_allclose(crowd.of("host-4999").score, alone.score, ROUNDING, ROUNDING)
    assert "host-4999" in crowd.flagged
    assert len(crowd.flagged) <= 5
