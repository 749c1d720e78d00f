import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import f1_score

from monitord.analysis.evaluate.thresholds import judge, sweep

levels = st.integers(-6, 0).map(float) | st.floats(-1e200, 1e3) | st.just(np.nan)


@given(st.lists(st.tuples(levels, st.booleans()), min_size=1, max_size=12))
def test_no_threshold_beats_the_one_found(rows):
    level, truth = map(np.array, zip(*rows, strict=True))
    best = max(judge(level <= limit, truth).f1 for limit in level)
    assert f1_score(truth, level < sweep(level, truth).best, zero_division=0) == pytest.approx(best)


def test_a_gross_anomaly_does_not_drag_the_threshold_down():
    assert sweep(np.array([-1e9, -20, -11, -10, -9]), np.arange(5) == 0).best == -47


def test_intervals_are_wilsons_and_widen_for_rows_of_one_incident():
    truth = np.arange(300) < 9
    flagged = (np.arange(300) >= 2) & (np.arange(300) < 12)
    outcome = judge(flagged, truth)
    assert outcome.recall_range == pytest.approx(stats.binomtest(7, 9).proportion_ci(method="wilson"))
    assert outcome.precision_range == pytest.approx(stats.binomtest(7, 10).proportion_ci(method="wilson"))
    assert judge(flagged.repeat(50), truth.repeat(50), 50).f1_range == pytest.approx(outcome.f1_range)


def test_the_f1_interval_covers_the_truth():
    random, truth = np.random.default_rng(0), np.arange(1015) < 15
    ranges = [judge(random.random(1015) < np.where(truth, 0.7, 0.005), truth).f1_range for _ in range(400)]
    assert np.mean([low <= 21 / 30.5 <= high for low, high in ranges]) > 0.92
