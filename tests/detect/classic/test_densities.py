import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from monitord.detect.models.classic.densities import DENSITIES, Multivariate

every_density = pytest.mark.parametrize("name", DENSITIES)


def fitted(name, values):
    density = DENSITIES[name](values.shape[1])
    for batch in np.array_split(values, 3):
        density.learn(batch)
    return lambda rows, floor=0.0: density.fit(np.array(rows, float), np.full(values.shape[1], floor))


def correlated(random, rows, width=5):
    return random.normal(size=(rows, width)) + random.normal(size=(rows, 1)) * np.arange(width)


@every_density
@given(st.integers(0, 2**32), st.sampled_from([0.0, 0.4]))
def test_matches_scipy_on_the_features_that_a_row_has(name, seed, missing):
    random = np.random.default_rng(seed)
    train, rows = correlated(random, 100) + 1e3, correlated(random, 8) * 2 + 1e3
    rows[:, 1:][random.random((8, 4)) < missing] = np.nan
    covariance = np.cov(train.T, bias=True) if name == "multivariate" else np.diag(train.var(axis=0))
    exact = [
        stats.multivariate_normal(train.mean(axis=0)[has], covariance[np.ix_(has, has)]).logpdf(row[has])
        for row, has in zip(rows, ~np.isnan(rows), strict=True)
    ]
    fit = fitted(name, train)
    np.testing.assert_allclose(fit(rows).log_p, exact)
    np.testing.assert_allclose([fit([row]).log_p[0] for row in rows], exact)
    assert not fit(rows).parts[np.isnan(rows)].any()


@every_density
def test_far_from_the_mean_log_p_is_still_finite(name):
    log_p = fitted(name, correlated(np.random.default_rng(0), 100) * 1e-20)([[1e30] * 5, [np.nan] * 5]).log_p
    assert np.isfinite(log_p[0]) and np.isnan(log_p[1])


@every_density
@pytest.mark.parametrize(("level", "twitched", "distance"), [(0, 1, 400), (100, 101, 0.04), (100, 50, 100)])
def test_the_twitch_of_a_constant_does_not_depend_on_its_unit(name, level, twitched, distance):
    other = np.random.default_rng(0).normal(size=90)
    fits = [
        fitted(name, np.c_[other, np.full(90, level * unit)])([[0, level * unit], [0, twitched * unit]])
        for unit in (1e-9, 0.1, 1e12)
    ]
    for fit in fits:
        np.testing.assert_allclose(fit.log_p, fits[0].log_p)
        assert fit.parts[:, 1] == pytest.approx([0, distance], abs=0.001)


def test_collinear_features_are_calm_until_they_part():
    random = np.random.default_rng(0)
    a, b = random.normal(size=(2, 500))
    fit = fitted("multivariate", np.c_[a, b, a + b, 8 * a])
    calm, parted = fit([[1, 1, 2, 8], [1, 1, 3, 8]]).distance
    assert calm < 3 and 1e3 < parted < 1e7
    assert fit([[1, 1, 2.1, 8]], floor=0.1).distance[0] < 4


def test_the_feature_that_breaks_a_correlation_leads():
    fit = fitted("multivariate", correlated(np.random.default_rng(0), 2000))([[0, 1, 2, -3, 4]])
    assert fit.parts.argmax() == 3 and fit.distance[0] > 20


def test_missing_values_in_learning_keep_the_correlations():
    random = np.random.default_rng(0)
    values = correlated(random, 50_000)
    density = Multivariate(5)
    density.learn(np.where(random.random(values.shape) < 0.2, np.nan, values))
    np.testing.assert_allclose(density.correlation(), np.corrcoef(values.T), atol=0.03)


def test_pairs_that_contradict_each_other_still_give_a_density():
    x, gap = np.random.default_rng(0).normal(size=300), np.full(300, np.nan)
    fit = fitted("multivariate", np.r_[np.c_[x, x, gap], np.c_[gap, x, x], np.c_[x, gap, -x]])
    assert 0 < fit([[1, -1, 1]]).distance[0] < 30
