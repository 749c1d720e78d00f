"""The vectorised recurrences, against plain loops."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from monitord.detect import alerts
from monitord.detect.arrays import carry_forward, follow, last_known, scan, streak

# One step, few hosts and many hosts each take a path of their own.
shapes = st.tuples(st.integers(1, 20), st.sampled_from([1, 3, 250]))
randoms = st.integers(0, 2**32).map(np.random.default_rng)


def looped(step, carry, *inputs):
    """[T, H]: `step(previous, *entries)` down each column in turn."""
    result = []
    for row in zip(*inputs, strict=True):
        carry = [step(*entries) for entries in zip(carry, *row, strict=True)]
        result.append(carry)
    return np.array(result)


@given(shapes, randoms, st.sampled_from([np.add, np.maximum]))
def test_scan(shape, random, operation):
    steps, carry = random.integers(-9, 9, shape), random.integers(-9, 9, shape[1])
    expected = looped(operation, carry, steps)
    np.testing.assert_array_equal(scan(operation, steps, carry), expected)


@given(shapes, randoms)
def test_carry_forward(shape, random):
    values, known, carry = random.normal(size=shape), random.random(shape) < 0.3, random.normal(size=shape[1])
    expected = looped(lambda last, value, is_known: value if is_known else last, carry, values, known)
    np.testing.assert_array_equal(carry_forward(values, known, carry), expected)


@given(shapes, randoms, st.sampled_from([0, 0.2, 1]))
def test_last_known(shape, random, share):
    values, otherwise = random.normal(size=(shape[0], 2, shape[1])), random.normal(size=(2, shape[1]))
    known, expected = random.random(shape) < share, otherwise.copy()
    for step, host in np.argwhere(known):
        expected[:, host] = values[step, :, host]
    np.testing.assert_array_equal(last_known(values, known, otherwise), expected)


@given(shapes, randoms, st.booleans())
def test_follow(shape, random, drops):
    targets, carry = random.normal(size=shape), random.normal(size=shape[1])
    pull, before = random.choice([0, 0.01, 0.5, 1], shape), carry.copy()

    def step(level, target, share):
        return min(level + share * (target - level), target if drops else np.inf)

    np.testing.assert_allclose(follow(targets, pull, carry, drops), looped(step, before, targets, pull), atol=1e-12)
    np.testing.assert_array_equal(carry, before)


@given(shapes, randoms)
def test_streak(shape, random):
    change, seconds = random.choice([-1, 0, 1, 1], shape), random.choice([0.0, 10, 60], shape)
    carry = random.choice([0.0, 30], shape[1])
    expected = looped(lambda held, way, time: 0 if way < 0 else held + way * time, carry, change, seconds)
    np.testing.assert_array_equal(streak(change > 0, change < 0, seconds, carry), expected)


@given(shapes, randoms, st.sampled_from([0, 20, 35]), st.sampled_from([0, 20, 35]), st.integers(1, 20))
def test_flags_in_calls_of_any_length(shape, random, fire, clear, length):
    levels = random.choice([np.nan, 0.1, 0.1, alerts.CLEAR_LEVEL, 1, 3], shape)

    def step(state, level):
        on, high_for, low_for = state
        if level >= 1:
            return on or high_for + 10 >= fire, high_for + 10, 0
        if level < alerts.CLEAR_LEVEL:
            return on and low_for + 10 < clear, 0, low_for + 10
        return state if np.isnan(level) else (on, 0, 0)

    flags, streaks = np.zeros((1, shape[1]), bool), np.zeros((2, shape[1]))
    for some in np.split(levels, range(length, len(levels), length)):
        flags = np.vstack([flags, alerts.flag(some, np.full(some.shape, 10.0), flags[-1], streaks, fire, clear)])
    np.testing.assert_array_equal(flags[1:], looped(step, [(False, 0, 0)] * shape[1], levels)[..., 0])


@given(st.integers(1, 40), randoms, st.booleans())
def test_group_event(hosts, random, was_on):
    score = random.random((20, hosts)) * random.choice([0.5, 0.9, 1.1, 3], (20, 1))
    score[random.random(score.shape) < 0.1] = np.nan
    expected = [was_on]
    for row in score:
        alerting, affected, judged = (sum(value >= level for value in row) for level in (1, alerts.CLEAR_LEVEL, 0))
        starts = alerting > 0 and affected >= max(alerts.EVENT_HOSTS, alerts.EVENT_SHARE * judged)
        lasts = alerting > 1 and alerting >= alerts.EVENT_CLEAR_SHARE * judged
        expected.append(starts or (expected[-1] and lasts))
    assert alerts.group_event(score >= 1, score, was_on).tolist() == expected[1:]
