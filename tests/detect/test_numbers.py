"""The adaptive model's log p(x) is a density, and no value that a source may send breaks a model."""

import numpy as np
import pytest
from scipy import stats

from monitord.analysis.simulator import FEATURES, MONDAY
from monitord.durations import DAY, HOUR
from monitord.samples import MAX_MAGNITUDE
from tests.detect.driving import MODELS, clone, feed, new_engine, table

pytestmark = pytest.mark.filterwarnings("error")


def log_p_after(past, points):
    """log p(x) of each of `points` [N, F], as the next sample of a host with this `past` [T, F]."""
    engine = new_engine(300)
    feed(engine, table(past[:, None], interval=300))
    futures = (table(point[None, None], engine.closed_until, 300) for point in points)
    return np.array([feed(clone(engine), future).log_p[0] for future in futures])


def test_log_p_of_one_feature_is_the_gaussian_of_its_past():
    past, points = np.random.default_rng(0).normal(50, 10, (600, 1)), np.linspace(20, 80, 7)
    expected = stats.norm(past.mean(), past.std()).logpdf(points)
    np.testing.assert_allclose(log_p_after(past, points[:, None]), expected, rtol=0.02)


def test_log_p_of_correlated_features_is_a_normalised_gaussian_close_to_their_own():
    random, covariance = np.random.default_rng(0), np.array([[100, 32], [32, 16]])
    past = random.multivariate_normal([50, 20], covariance, 900)
    offsets = random.multivariate_normal([0, 0], covariance, 15).clip(-20, 20)
    log_p = log_p_after(past, np.add([50, 20], offsets))
    x, y = offsets.T
    _, *slopes, xx, xy, yy = np.linalg.lstsq(np.stack([x**0, x, y, x * x, x * y, y * y], axis=1), log_p)[0]
    fitted = np.linalg.inv([[-2 * xx, -xy], [-xy, -2 * yy]])
    np.testing.assert_allclose(log_p, stats.multivariate_normal(fitted @ slopes, fitted).logpdf(offsets), atol=0.01)
    np.testing.assert_allclose(fitted, covariance, rtol=0.15)


EXTREMES = {
    "zero": [0],
    "constant": [7],
    "largest": [MAX_MAGNITUDE],
    "both ends": [-MAX_MAGNITUDE, MAX_MAGNITUDE],
    "denormal": [0, 5e-324, 1e-40, 1e-19],
    "large mean": [1e12, 1e12 + 1e-3],
    "anything": [np.nan, 0, -1, 5e-324, 1e-15, 1, MAX_MAGNITUDE],
}


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("name", list(EXTREMES))
def test_extreme_values_give_finite_results(model, name):
    """Built-in and unknown features hold such values from the start, and then meet all the other kinds."""
    random, features = np.random.default_rng(0), [*FEATURES[::3], "x", "y"]
    values = random.choice(EXTREMES[name], (132, 7, len(features))).astype(float)
    values[-24:] = np.stack([random.choice(kind, (24, len(features))) for kind in EXTREMES.values()], axis=1)
    engine = new_engine(300, detection__model=model)
    story = feed(engine, table(values, interval=300, features=features)).between(MONDAY + 5 * HOUR)
    assert np.isfinite([story.log_p, story.score]).all()
    for reasons in engine.explain(np.arange(7)).values():
        assert np.isfinite([(reason.share, reason.usual, reason.low, reason.high) for reason in reasons]).all()


@pytest.mark.parametrize("value", [0, 7, 1e-30, MAX_MAGNITUDE])
def test_constant_features_never_alert(value):
    story = feed(new_engine(300), table(np.full((400, 6, 2), value), interval=300)).between(MONDAY + HOUR)
    assert np.isfinite([story.log_p, story.score]).all()
    assert not story.flagged


@pytest.mark.parametrize("model", MODELS)
def test_a_sample_with_nothing_in_it_is_not_scored(model):
    engine, values = new_engine(300, detection__model=model), np.random.default_rng(0).normal(50, 1, (300, 3, 2))
    assert not len(feed(engine, table(values[:2] * np.nan, MONDAY - 600, 300)).time)
    values[:, 0] = values[200:250, 1] = values[:, 2, 0] = np.nan
    story = feed(engine, table(values, interval=300))
    assert [len(story.of(f"host-{index}").time) for index in range(3)] == [0, 250, 300]
    assert np.isfinite(story.between(MONDAY + DAY / 2).log_p).all()
    assert not story.flagged


def test_one_absurd_sample_does_not_blind_a_host_at_other_hours():
    values = np.random.default_rng(0).normal(50, 1, (1050, 1, 2))
    values[600, 0, 0], values[-12:, 0, 0] = MAX_MAGNITUDE, 500
    story = feed(new_engine(300), table(values, interval=300))
    assert not story.alert[650:-12].any()
    assert story.alert[-12:-6].all()  # caught, though the glitch has left the host quicker to learn it
