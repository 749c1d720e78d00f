import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitord.detect.models.classic.moments import Comoments, Moments
from monitord.detect.transforms import backward, forward
from monitord.features import Feature

seeds = st.integers(0, 2**32)
cuts = st.lists(st.integers(0, 200), max_size=8).map(sorted)


def draw(seed, mean=0.0, missing=0.0):
    random = np.random.default_rng(seed)
    values = mean + random.normal(size=(200, 4)) @ random.normal(size=(4, 4))
    return np.where(random.random(values.shape) < missing, np.nan, values)


def stream(kind, batches, keep=1.0):
    moments = kind.of(batches[0])
    for batch in batches[1:]:
        moments.forget(keep)
        moments.merge(kind.of(batch))
    return moments


@given(seeds, cuts, st.sampled_from([0.0, 0.3]))
def test_any_split_gives_the_batch_result(seed, cuts, missing):
    values = draw(seed, missing=missing)
    own, pairs = (stream(kind, np.split(values, cuts)) for kind in (Moments, Comoments))
    np.testing.assert_allclose(own.mean, np.nanmean(values, axis=0), atol=1e-12)
    np.testing.assert_allclose(own.variance, np.nanvar(values, axis=0))
    unbiased = pairs.products / (pairs.weight - 1)
    np.testing.assert_allclose(unbiased, pd.DataFrame(values).cov(), atol=1e-12)


@given(seeds, cuts)
def test_a_large_mean_does_not_drown_a_tiny_variance(seed, cuts):
    values = 1e9 + draw(seed) * 1e-2
    exact = np.cov((values - 1e9).T, bias=True)
    np.testing.assert_allclose(stream(Moments, np.split(values, cuts)).variance, exact.diagonal(), rtol=1e-4)
    np.testing.assert_allclose(stream(Comoments, np.split(values, cuts)).covariance, exact, atol=1e-4 * exact.max())


@given(seeds, cuts, st.floats(0.1, 1))
def test_forgetting_is_a_weighted_batch(seed, cuts, keep):
    values = draw(seed)
    batches = np.split(values, cuts)
    weights = np.concatenate([np.full(len(batch), keep**-index) for index, batch in enumerate(batches)])
    exact = np.cov(values.T, aweights=weights, bias=True)
    np.testing.assert_allclose(stream(Moments, batches, keep).variance, exact.diagonal())
    np.testing.assert_allclose(stream(Comoments, batches, keep).covariance, exact, atol=1e-10)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_constant_stays_exactly_constant(dtype):
    moments = Moments.of(np.full((1000, 2), 0.1, dtype))
    assert moments.mean.dtype == moments.variance.dtype == dtype
    assert moments.mean.tolist() == [dtype(0.1)] * 2
    assert np.sqrt(moments.variance).max() < np.finfo(dtype).eps


@pytest.mark.parametrize(
    ("transform", "power"), [("log", 1), ("power", 0.5), ("yeo_johnson", 0), ("yeo_johnson", 0.4), ("yeo_johnson", 2)]
)
def test_transforms_increase_and_invert(transform, power):
    feature = Feature("x", "x", transform=transform, offset=6 if transform == "log" else 1, power=power)
    values = np.linspace(-5, 50, 111)
    assert (np.diff(forward(feature, values)) > 0).all()
    np.testing.assert_allclose(backward(feature, forward(feature, values)), values, atol=1e-9)
