"""Features, intervals and groups change under a running engine, which keeps what still holds."""

import numpy as np
import pytest

from monitord.analysis.simulator import MONDAY, Fault, Fleet
from monitord.detect.engine import Engine
from monitord.durations import DAY, HOUR, MINUTE
from tests.detect.driving import clone, configured, edited, feed, new_engine, play, reasons, table

NOW = MONDAY + 2 * DAY + 6 * HOUR
LATENCY, SWITCHES = "disk_latency_seconds", "context_switches_per_second"


def fleet(*faults, interval=60):
    return Fleet(6, interval, roles=["web"], faults=faults)


def usual(engine, host="web-1"):
    return {name: reason.usual for name, reason in reasons(engine, host).items()}


@pytest.fixture(scope="module")
def trained():
    engine = new_engine()
    feed(engine, edited(fleet().between(MONDAY, NOW), without=[SWITCHES]))
    engine.take_events()
    return engine


@pytest.fixture
def engine(trained):
    return clone(trained)


@pytest.mark.parametrize(
    ("settings", "missing"),
    [
        pytest.param({}, [], id="added"),
        pytest.param({}, [SWITCHES, LATENCY], id="removed"),
        pytest.param({f"features__{LATENCY}__transform": "none"}, [SWITCHES], id="redefined"),
        pytest.param({f"features__{LATENCY}__enabled": False}, [SWITCHES], id="disabled"),
    ],
)
def test_a_changed_feature_raises_no_alert_and_the_others_still_do(engine, settings, missing):
    engine.reconfigure(configured(**settings))
    fault = Fault("dead_nic", ["web-1"], NOW, 10 * MINUTE)
    story = feed(engine, edited(fleet(fault).between(NOW, NOW + DAY), without=missing))
    assert np.isfinite(story.score).all()
    assert story.flagged == {"web-1"}
    assert story.of("web-1").alert[2]
    assert not story.between(NOW + HOUR).flagged


@pytest.mark.parametrize("restart", [False, True])
def test_a_redefined_feature_alone_is_learnt_anew(engine, restart):
    before, config = usual(engine), configured(**{f"features__{LATENCY}__transform": "none"})
    if restart:
        engine = Engine.restore(config, engine.state())
    else:
        engine.reconfigure(config)
    after = usual(engine)
    assert np.isnan(after.pop(LATENCY))
    assert after == {name: value for name, value in before.items() if name != LATENCY}
    play(engine, fleet(), NOW, NOW + 3 * HOUR)
    assert usual(engine)[LATENCY] == pytest.approx(before[LATENCY], rel=0.2)


def test_a_retuned_feature_keeps_its_history(engine):
    before = usual(engine)
    engine.reconfigure(configured(**{f"features__{LATENCY}__min_deviation": 0.01}))
    assert usual(engine) == before


def test_an_added_feature_comes_to_alert(engine):
    story = play(engine, fleet(Fault("misconfigured", ["web-1"], NOW + DAY, HOUR)), NOW, NOW + DAY + HOUR)
    assert story.flagged == {"web-1"}
    assert set(story.leading[story.alert & (story.time >= NOW + DAY)]) == {SWITCHES}


def test_a_disabled_feature_never_alerts(engine):
    engine.reconfigure(configured(**{f"features__{SWITCHES}__enabled": False}))
    story = play(engine, fleet(Fault("misconfigured", ["web-1"], NOW + DAY, HOUR)), NOW, NOW + DAY + HOUR)
    assert not story.between(NOW + DAY).flagged
    assert SWITCHES not in usual(engine)


def test_a_feature_that_nobody_reports_is_dropped_in_time(engine):
    engine.reconfigure(configured(detection__forget_after="1h"))
    assert not feed(engine, edited(fleet().between(NOW, NOW + 2 * HOUR), without=[LATENCY])).flagged
    assert LATENCY not in usual(engine)


def test_a_ratio_is_derived_even_from_a_disabled_feature_unless_it_is_reported():
    engine = new_engine(
        features__miss_share__ratio__numerator=["misses"],
        features__miss_share__ratio__denominator=["hits", "misses"],
        features__hits__enabled=False,
    )
    hosts = [[3, 1, np.nan], [0, 0, np.nan], [np.nan, 1, np.nan], [3, 1, 0.9]]
    engine.add(table(np.array([hosts]), features=["hits", "misses", "miss_share"]))
    (results,) = engine.advance(MONDAY + 60)
    assert {engine.series.feature(series).name for series in results.series} == {"miss_share", "misses"}
    np.testing.assert_allclose(_latest(engine, results, "miss_share"), [0.25, 0, np.nan, 0.9])


def test_the_built_in_ratio_is_derived_for_a_source_that_lacks_it():
    engine, samples = new_engine(), fleet().between(NOW, NOW + 60)
    engine.add(edited(samples, without=["cpu_network_ratio"]))
    (results,) = engine.advance(NOW + 60)
    derived = _latest(engine, results, "cpu_network_ratio")
    np.testing.assert_allclose(derived, samples.values[:, samples.features.index("cpu_network_ratio")])


def _latest(engine, results, name):
    """By slot."""
    series, values = engine.series, np.full(engine.hosts.size, np.nan)
    named = series.name[results.series] == series.names.index(name)
    values[series.slot[results.series[named]]] = results.values[-1, named]
    return values


@pytest.mark.parametrize("interval", [10, 300])
def test_a_changed_interval_keeps_a_hosts_history(engine, interval):
    engine.reconfigure(configured(interval))
    story = play(engine, fleet(Fault("dead_nic", ["web-1"], NOW, DAY), interval=interval), NOW, NOW + 4 * HOUR)
    assert np.isfinite(story.score).all()
    assert story.flagged == {"web-1"}
    assert story.of("web-1").between(NOW + 2 * MINUTE).alert.all()


def test_a_changed_group_keeps_a_hosts_history_and_its_alert(engine):
    sick = fleet(Fault("dead_nic", ["web-1"], NOW, DAY))
    play(engine, sick, NOW, NOW + 10 * MINUTE)
    unmoved, samples = clone(engine), sick.between(NOW + 10 * MINUTE, NOW + 3 * HOUR)
    story = feed(engine, edited(samples, groups=["canary"] * 2 + ["web"] * 4))
    np.testing.assert_array_equal(story.alert, feed(unmoved, samples).alert)
    assert np.isfinite(story.score).all()
    assert usual(engine, "web-2") == pytest.approx(usual(unmoved, "web-2"), rel=0.2, abs=1)
    assert engine.hosts.groups[engine.hosts.slots["web-1"]] == "canary"
    assert story.of("web-1").alert.all()


def test_a_changed_model_starts_over_without_alerts(engine):
    engine.reconfigure(configured(detection__model="gaussian"))
    play(engine, fleet(), NOW, NOW + 5 * MINUTE)
    engine.reconfigure(configured())
    story = play(engine, fleet(), NOW + 5 * MINUTE, NOW + HOUR)
    assert np.isfinite(story.score[-6:]).all()
    assert not engine.take_events()
