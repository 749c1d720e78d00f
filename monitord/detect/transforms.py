"""Maps between a feature's own unit and the scale on which it is modelled."""

import numpy as np

from monitord.detect.arrays import Floats
from monitord.features import Feature

_SMALLEST = 1e-30  # stands in for the zero or negative argument of a logarithm


def forward(feature: Feature, values: Floats) -> Floats:
    """Increasing in `values`; NaN stays NaN."""
    if feature.transform == "none":
        return values
    shifted = values + feature.offset
    if feature.transform == "log":
        np.log(np.maximum(shifted, _SMALLEST, out=shifted), out=shifted)
        return shifted
    if feature.transform == "power":
        np.copysign(np.abs(shifted) ** feature.power, shifted, out=shifted)
        return shifted
    magnitude = np.log1p(np.abs(shifted))
    return np.where(shifted >= 0, _box_cox(magnitude, feature.power), -_box_cox(magnitude, 2 - feature.power))


def backward(feature: Feature, values: Floats) -> Floats:
    """The inverse of `forward`."""
    with np.errstate(over="ignore", divide="ignore"):
        if feature.transform == "none":
            return values
        if feature.transform == "log":
            return np.exp(values) - feature.offset
        if feature.transform == "power":
            return np.copysign(np.abs(values) ** (1 / feature.power), values) - feature.offset
        size = np.abs(values)
        magnitude = np.where(values >= 0, _undo_box_cox(size, feature.power), _undo_box_cox(size, 2 - feature.power))
        return np.copysign(np.expm1(magnitude), values) - feature.offset


def smallest_step(feature: Feature, at: Floats) -> Floats:
    """The feature's `min_deviation` on the modelled scale, around the modelled values `at`."""
    if feature.transform == "none" or not feature.min_deviation:
        return np.full_like(at, feature.min_deviation)
    return np.abs(forward(feature, backward(feature, at) + feature.min_deviation) - at)


def _box_cox(logarithm: Floats, power: float) -> Floats:
    return np.expm1(power * logarithm) / power if power else logarithm


def _undo_box_cox(values: Floats, power: float) -> Floats:
    return np.log1p(np.maximum(power * values, -1)) / power if power else values
