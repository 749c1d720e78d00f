"""No value that a source may send breaks a model."""

import numpy as np
import pytest

from monitord.analysis.simulator import FEATURES, MONDAY
from monitord.durations import DAY, HOUR
from monitord.samples import MAX_MAGNITUDE
from tests.detect.driving import MODELS, feed, new_engine, table

pytestmark = pytest.mark.filterwarnings("error")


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
    assert np.isnan(story.between(MONDAY + DAY / 2).log_p).sum() <= 1  # back from its gap, host-1 may be booting
    assert not story.flagged


def test_one_absurd_sample_does_not_blind_a_host_at_other_hours():
    values = np.random.default_rng(0).normal(50, 1, (1050, 1, 2))
    values[600, 0, 0], values[-12:, 0, 0] = MAX_MAGNITUDE, 500
    story = feed(new_engine(300), table(values, interval=300))
    assert not story.alert[650:-12].any()
    assert story.alert[-12:-6].all()
