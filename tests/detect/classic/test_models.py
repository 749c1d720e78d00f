"""Both classic models, through the engine."""

import msgspec
import numpy as np
import pytest
from scipy import stats

from monitord.analysis.simulator import MONDAY, Fault, Fleet
from monitord.config.loader import load_config
from monitord.detect.engine import Engine
from monitord.samples import Samples
from tests.detect.driving import reasons


@pytest.fixture(params=["gaussian", "multivariate"])
def model(request):
    return request.param


def configured(model, **detection):
    return load_config(None, {"detection.model": model} | {f"detection.{key}": v for key, v in detection.items()})


def judged(engine, samples):
    """log p(x), score and alert, each [T, H]."""
    engine.add(samples)
    blocks = list(engine.advance(samples.times.max() + engine.config.interval))
    return [np.concatenate([getattr(block, name) for block in blocks]) for name in ("log_p", "score", "alert")]


def feed(engine, values):
    """Continues with `values` [T, H, F]."""
    steps, hosts, width = values.shape
    times = (engine.closed_until or MONDAY) + 10.0 * np.repeat(np.arange(steps), hosts)
    names, features = [f"host-{index}" for index in range(hosts)], [f"x{index}" for index in range(width)]
    index = np.tile(np.arange(hosts), steps)
    return judged(engine, Samples(names, ["default"] * hosts, features, index, times, values.reshape(-1, width)))


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def test_log_p_is_scipys_on_what_came_before(model):
    values = 1e6 + noise(60, 4, 3) @ noise(3, 3, seed=1)
    log_p, _, _ = feed(Engine(configured(model)), values)
    past = values[:-1].reshape(-1, 3)
    covariance = np.cov(past.T, bias=True) if model == "multivariate" else np.diag(past.var(axis=0))
    np.testing.assert_allclose(log_p[-1], stats.multivariate_normal(past.mean(axis=0), covariance).logpdf(values[-1]))


def test_epsilon_from_the_config_is_the_threshold(model):
    log_p, score, _ = feed(Engine(configured(model, epsilon=0.001)), noise(50, 40, 2))
    assert (score[1:] >= 1).any()
    np.testing.assert_array_equal(score[1:] >= 1, log_p[1:] < np.log(0.001))


def test_epsilon_from_a_tail_probability_flags_that_share(model):
    _, score, _ = feed(Engine(configured(model, tail_probability=0.01)), noise(100, 500, 4) * [1, 1e6, 1e-6, 3])
    assert (score[1:] >= 1).mean() == pytest.approx(0.01, rel=0.2)


@pytest.mark.parametrize("healthy_for", [0, 1200])
@pytest.mark.parametrize("seed", range(3))
def test_of_fifty_peers_only_the_busy_one_without_traffic_is_flagged(model, healthy_for, seed):
    start = MONDAY + 12 * 3600
    fleet = Fleet(50, roles=["web"], seed=seed, faults=[Fault("cpu_hog", ["web-7"], start + healthy_for, 3600)])
    log_p, _, alert = judged(Engine(configured(model)), fleet.between(start, start + 2400))
    sick = fleet.hosts.index("web-7")
    assert log_p[-1].argmin() == sick
    assert alert[healthy_for // 10 + 12 :, sick].all()
    assert np.flatnonzero(alert[-1]).tolist() == [sick]
    assert np.delete(alert, sick, axis=1).mean() < 0.01


def test_a_lone_host_alerts_and_recovers(model):
    values = noise(200, 1, 3)
    values[60:100, :, 0] += 30
    log_p, score, alert = feed(Engine(configured(model)), values)
    assert np.isfinite(log_p[2:]).all() and np.isnan(score[:30]).all()
    assert alert[67:100].all() and not alert[:60].any() and not alert[105:].any()


def test_a_lone_host_outgrows_a_baseline_that_was_too_narrow(model):
    values = noise(400, 1, 3)
    values[:40] *= 0.001
    values[40:] += 5
    _, _, alert = feed(Engine(configured(model)), values)
    assert not alert[130:].any()


def test_a_mature_baseline_does_not_learn_a_long_fault(model):
    values = noise(14_000, 1, 2)
    values[9000:] += 20
    assert feed(Engine(configured(model)), values)[2][9008:].all()


def test_one_twitch_of_a_constant_raises_no_alert_in_any_unit(model):
    values = noise(100, 6, 2) * [1, 0]
    values[50, 2, 1] = 1
    results = [feed(Engine(configured(model)), values * [1, unit]) for unit in (1e-6, 1e9)]
    np.testing.assert_allclose(results[0][1], results[1][1], rtol=1e-6)
    assert np.isfinite(results[0][0][1:]).all() and not results[0][2].any()


def test_accept_ends_the_alert_and_keeps_watching(model):
    engine, shifted = Engine(configured(model)), noise(60, 20, 3, seed=1)
    shifted[:, 4, 1] += 40
    feed(engine, noise(30, 20, 3))
    assert feed(engine, shifted[:10])[2][-1, 4]
    assert engine.explain(np.array([engine.hosts.slots["host-4"]]))[4][0].feature.name == "x1"
    engine.accept(["host-4"], engine.closed_until)
    assert not feed(engine, shifted[10:50])[2].any()
    shifted[:, 4, 1] += 40
    assert np.flatnonzero(feed(engine, shifted[50:])[2][-1]).tolist() == [4]


def test_a_new_or_redefined_feature_is_relearnt_alone(model):
    engine = Engine(configured(model))
    load = 50 + np.concatenate([10 * noise(200, 10, 1), noise(30, 10, 1) - 15, 10 * noise(100, 10, 1, seed=2)])
    values = load * [1, 2, 1e6] + noise(330, 10, 3, seed=3) * [0.1, 0.1, 1e5]
    feed(engine, values[:200, :, :2])
    assert not feed(engine, values[200:210])[2].any()
    before = reasons(engine, "host-0")
    redefined = load_config(None, {"features.x1.transform": "log"}).features
    engine.reconfigure(msgspec.structs.replace(engine.config, features=redefined))
    after = reasons(engine, "host-0")
    assert after["x0"].usual == pytest.approx(before["x0"].usual)
    assert np.isnan(after["x1"].usual)
    assert not feed(engine, values[210:230])[2].any()


def test_forgetting_follows_a_drift(model):
    values = noise(1500, 4, 2) + np.linspace(0, 30, 1500)[:, None, None]
    means = []
    for detection in ({}, {"half_life": "5m"}):
        feed(engine := Engine(configured(model, **detection)), values)
        means.append(reasons(engine, "host-0")["x0"].usual)
    assert means == pytest.approx([15, 29.1], abs=0.5)


def test_neither_blocks_nor_a_restart_change_a_result(model):
    values = noise(1200, 3, 3)
    values[1000:1100, 1] += 9
    values[noise(1200, 3, 3, seed=1) > 2] = np.nan
    config = configured(model, half_life="1d")
    whole = feed(Engine(config), values)
    engine, pieces = Engine(config), []
    for piece in np.array_split(values, 171):
        pieces.append(feed(engine, piece))
        engine = Engine.restore(config, engine.state())
    for expected, parts in zip(whole, zip(*pieces, strict=True), strict=True):
        np.testing.assert_allclose(np.concatenate(parts), expected)
