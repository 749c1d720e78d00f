"""How far a feature is from Gaussian, and which transform brings it nearest."""

import math
from collections.abc import Iterator
from decimal import ROUND_UP, Context
from functools import cache
from statistics import NormalDist
from typing import Any

import numpy as np
from msgspec import structs

from monitord.detect.arrays import Floats
from monitord.detect.transforms import forward
from monitord.features import Feature

_QUANTILES = 1000
_GOOD_ENOUGH = 0.01
SAMPLING_MISFIT = 3  # over the number of values: what a truly Gaussian sample seldom exceeds
_WORTHWHILE = 0.7  # of the present misfit; a change of transform makes the daemon relearn the feature
_SIMPLER = 0.003  # the misfit that a plainer transform may have beyond the best one's


def quantiles(values: Floats) -> Floats:
    """Evenly spaced ones, which stand in for any number of values. NaN is left out."""
    ordered = np.sort(values[~np.isnan(values)])
    count = min(len(ordered), _QUANTILES)
    return ordered[((np.arange(count) + 0.5) * len(ordered) / max(count, 1)).astype(np.intp)]


def misfit(ordered: Floats) -> float:
    """1 − r² of the normal probability plot: Shapiro and Francia's statistic, turned so that 0 is Gaussian."""
    if len(ordered) < 3 or ordered[0] == ordered[-1]:
        return 1.0
    return float(1 - np.corrcoef((ordered - ordered[0]) / (ordered[-1] - ordered[0]), _normal(len(ordered)))[0, 1] ** 2)


def skew(values: Floats) -> float:
    if not len(values) or not (spread := values.std()):
        return math.nan
    return float(np.mean(((values - values.mean()) / spread) ** 3))


def best_transform(feature: Feature, ordered: Floats, lowest: float) -> Feature:
    """`feature` itself, unless another transform is clearly better. `lowest` is its least value of all."""
    present = misfit(forward(feature, ordered))
    if len(np.unique(ordered)) < 3 or present < _GOOD_ENOUGH + SAMPLING_MISFIT / len(ordered):
        return feature
    families = [
        min(((misfit(forward(each, ordered)), each) for each in family), key=lambda entry: entry[0])
        for family in _families(feature, ordered, lowest)
    ]
    least = min(score for score, _ in families)
    score, best = next(entry for entry in families if entry[0] <= least + _SIMPLER)
    return best if score < _WORTHWHILE * present else feature


def config_entry(feature: Feature) -> dict[str, Any]:
    """Names the offset even where it is 0, since a built-in feature brings one of its own."""
    keys = {"none": (), "log": ("offset",)}.get(feature.transform, ("offset", "power"))
    return {key: getattr(feature, key) for key in ("transform", *keys)}


def _families(feature: Feature, ordered: Floats, lowest: float) -> Iterator[list[Feature]]:
    """The plainest first."""

    def variant(transform: str, offset: float = 0.0, power: float = 1.0) -> Feature:
        return structs.replace(feature, transform=transform, offset=min(offset, 1e30), power=power)

    shift = max(0.0, -lowest)
    typical = float(np.median((ordered + shift)[ordered + shift > 0]))
    yield [variant("none")]
    # A logarithm magnifies what is near zero, so its offset must cover changes too small to matter.
    offsets = [max(typical * 10 ** (step / 4), feature.min_deviation) for step in range(-12, 5)]
    if lowest > typical / 1e4 and not feature.min_deviation:
        yield [variant("log")]
    yield [variant("power", _rounded_up(shift), power) for power in (0.5, 0.333, 0.25)]
    yield [variant("log", _rounded_up(shift + offset)) for offset in offsets]
    # Outside 0 to 2 the transform is bounded on one side, and would hide how far out a value is.
    yield [variant("yeo_johnson", power=step / 20) for step in range(41)]


def _rounded_up(value: float) -> float:
    """To three digits."""
    return float(Context(3, ROUND_UP).create_decimal(repr(value)))


@cache
def _normal(count: int) -> Floats:
    return np.array([NormalDist().inv_cdf((rank + 0.625) / (count + 0.25)) for rank in range(count)])
