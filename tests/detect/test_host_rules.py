"""What holds for one host: its sensitivity, whether it may go, its name, and maintenance that closes nothing."""

import numpy as np
import pytest

from monitord.analysis.simulator import MONDAY
from monitord.detect.views import Maintenance, Status
from monitord.durations import HOUR
from tests.detect.driving import (
    MODELS,
    clone,
    configured,
    edited,
    feed,
    happenings,
    new_engine,
    rows_of,
    status,
    table,
)

HOSTS, LEARNT = 40, MONDAY + 12 * HOUR
every_model = pytest.mark.parametrize("model", MODELS)


def samples(start, minutes, **shifts):
    """`shifts` has the deviations of x0 and x1, as in host_3=(20, 0)."""
    values = np.random.default_rng(int(start)).normal(100, 1, (minutes, HOSTS, 2))
    for host, shift in shifts.items():
        values[:, int(host.removeprefix("host_"))] += shift
    return table(values, start)


def trained(model="adaptive", **keys):
    engine = new_engine(detection__model=model, **keys)
    feed(engine, samples(MONDAY, 12 * 60))
    engine.take_events()
    return engine


def without(all_samples, *hosts):
    return edited(all_samples, ~rows_of(all_samples, *hosts))


@every_model
def test_a_less_sensitive_host_or_feature_needs_a_larger_change(model):
    rules = [
        {"match": ["host-0", "host-1"], "sensitivity": 0.002},
        {"match": ["host-2", "host-3"], "features": "x0", "sensitivity": 0.002},
    ]
    engine, plain = clone(trained(model, hosts__rules=rules)), trained(model)
    shifts = {"host_0": (300, 0), "host_1": (1e6, 0), "host_2": (300, 0), "host_3": (0, 300), "host_4": (300, 0)}
    assert engine.peers(0) == plain.peers(0)
    assert feed(plain, samples(LEARNT, 30, **shifts)).flagged == {f"host-{number}" for number in range(5)}
    story = feed(engine, samples(LEARNT, 30, **shifts))
    assert story.flagged == {"host-1", "host-3", "host-4"}
    assert ((story.score > 1) == (story.log_p < story.log_epsilon)).all()


def test_a_reload_gives_and_takes_away_a_sensitivity():
    engine = trained()
    engine.reconfigure(configured(hosts__rules=[{"match": "host-0", "sensitivity": 0.002}]))
    assert not feed(engine, samples(LEARNT, 5, host_0=(300, 0))).flagged
    engine.reconfigure(configured())
    assert feed(engine, samples(LEARNT + 300, 10, host_0=(300, 0))).flagged == {"host-0"}


@pytest.mark.parametrize(
    "hosts",
    [
        {"rules": [{"match": "host-1", "ephemeral": True}]},
        {"rules": [{"match_labels": {"lifecycle": "sp*"}, "ephemeral": True}]},
        {"ephemeral": True, "rules": [{"match": "host-2", "ephemeral": False}]},
    ],
)
def test_an_ephemeral_host_goes_without_a_word(hosts):
    engine = trained(hosts=hosts)
    engine.describe("host-1", {"lifecycle": "spot"})
    feed(engine, without(samples(LEARNT, 10), "host-1", "host-2"))
    assert {(event.host, event.kind) for event in engine.take_events()} == {("host-1", "removed"), ("host-2", "silent")}


@every_model
def test_maintenance_that_closes_nothing_holds_an_incident_and_learns_nothing(model):
    engine = trained(model, detection__absorb_after="2h")
    feed(engine, without(samples(LEARNT, 10, host_0=(300, 0)), "host-2"))
    engine.take_events()
    start = LEARNT + 600
    engine.set_maintenance([Maintenance("host-[012]", None, start + 3 * HOUR, closes=False)], start)
    feed(engine, without(samples(start, 170, host_0=(300, 0), host_1=(300, 0)), "host-2"))
    assert not engine.take_events()
    assert engine.hosts.alert[:3].tolist() == [True, False, False] and status(engine, "host-2") == Status.SILENT
    feed(engine, samples(start + 170 * 60, 9))
    assert status(engine, "host-2") == Status.MAINTENANCE
    assert feed(engine, samples(start + 3 * HOUR, 60, host_1=(300, 0))).of("host-1").alert[10:].all()
    assert happenings(engine, "host-0") == ["recovered"]


@every_model
def test_a_renamed_host_is_judged_as_it_would_have_been(model):
    engine = trained(model)
    unchanged, later = clone(engine), samples(LEARNT, 30, host_0=(300, 0))
    engine.rename("host-0", "new", LEARNT)
    assert happenings(engine, "host-0") == ["removed"] and "host-0" not in engine.hosts.slots
    expected = feed(unchanged, later).of("host-0")
    later.hosts[0] = "new"
    story = feed(clone(engine), later).of("new")
    assert story.alert.any() and np.allclose(story.score, expected.score, rtol=0.05)


@every_model
def test_work_up_to_the_end_of_a_window_leaves_no_alert(model):
    engine = trained(model)
    engine.set_maintenance([Maintenance("host-0", None, LEARNT + HOUR)], LEARNT)
    feed(engine, samples(LEARNT, 60, host_0=(300, -90)))
    assert feed(engine, samples(LEARNT + HOUR, 60)).of("host-0").score.max() < 1
