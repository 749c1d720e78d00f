import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitord.detect.views import Reason
from monitord.features import CATALOGUE, Feature
from monitord.units import describe, explanation, format_value

LATENCY = CATALOGUE["disk_latency_seconds"]


def reason(feature, value, usual, peers=math.nan, share=1.0):
    return Reason(feature, share, value, usual, math.nan, math.nan, peers)


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (0, "seconds", "0 ms"),
        (0.00025, "seconds", "250 µs"),
        (0.99999, "seconds", "1 s"),
        (1, "ratio", "100%"),
        (-1e-12, "ratio", "0%"),
        (999_999, "bytes", "1 MB"),
        (12_345, "per_second", "12k/s"),
        (9.97, "none", "10"),
        (-2.5e9, "none", "-2.5G"),
        (3e-7, "none", "3e-07"),
        (math.nan, "ratio", "–"),
    ],
)
def test_values_read_as_people_write_them(value, unit, text):
    assert format_value(value, unit) == text


@given(st.floats(-1e30, 1e30), st.sampled_from(["none", "ratio", "seconds", "bytes", "per_second"]))
def test_every_value_is_short(value, unit):
    assert len(format_value(value, unit)) <= 13


def test_a_reason_leaves_out_what_is_unknown():
    assert describe(reason(LATENCY, 0.048, 0.002, 0.003)) == "disk latency 48 ms; usually 2 ms; peers 3 ms"
    assert describe(reason(LATENCY, math.nan, 0.002)) == "disk latency missing; usually 2 ms"


def test_close_values_get_the_digits_that_tell_them_apart():
    assert describe(reason(Feature("rpm", "rpm"), 3600.4, 3600)) == "rpm 3600.4; usually 3600"


def test_an_explanation_drops_features_that_hardly_count():
    reasons = [reason(LATENCY, 1, 2, share=share) for share in (0.8, 0.19, 0.01)]
    assert explanation(reasons).count("disk latency") == 2
