"""The two textbook densities, fitted to rows of values [N, F] in which NaN is missing."""

import math
from typing import NamedTuple

import numpy as np

from monitord.detect.arrays import Floats, Ints, State
from monitord.detect.moments import Moments

LOG_TWO_PI = math.log(2 * math.pi)


class Fit(NamedTuple):
    """log p(x) = peak − distance / 2, over the features that a row has."""

    peak: Floats  # [N], the log density at the mean
    distance: Floats  # [N], squared Mahalanobis
    dimensions: Ints  # [N]

    @property
    def log_p(self) -> Floats:
        return self.peak - self.distance / 2


class Gaussian:
    """The product of independent Gaussians, one a feature."""

    def __init__(self, width: int) -> None:
        self.moments = Moments(np.zeros(width), np.zeros(width), np.zeros(width))

    @property
    def samples_needed(self) -> int:
        return 30

    def learn(self, values: Floats) -> None:
        self.moments.merge(Moments.of(values))

    def forget(self, keep: float) -> None:
        self.moments.forget(keep)

    def deviation(self, floor: Floats) -> Floats:
        """[F]: each standard deviation, no less than `floor` and never 0."""
        tiny = np.maximum(1e-12 * np.abs(self.moments.mean), 1e-30)
        return np.maximum(np.sqrt(self.moments.variance), np.maximum(floor, tiny))

    def fit(self, values: Floats, floor: Floats) -> Fit:
        deviation, present = self.deviation(floor), ~np.isnan(values)
        distance = np.nansum(np.square((values - self.moments.mean) / deviation), axis=1)
        return Fit(-(present @ (np.log(deviation) + LOG_TWO_PI / 2)), distance, present.sum(axis=1))

    def contributions(self, values: Floats, floor: Floats) -> Floats:
        """[N, F]: each feature's part of the distance; 0 where it is missing."""
        return np.nan_to_num(np.square((values - self.moments.mean) / self.deviation(floor)))

    def arrange(self, sources: Ints) -> None:
        """Feature i continues feature `sources[i]`, or starts anew where that is -1."""
        self.moments = Moments(*(np.append(array, 0.0)[sources] for array in vars(self.moments).values()))

    def state(self) -> State:
        return dict(vars(self.moments))

    def restore(self, state: State) -> None:
        self.moments = Moments(**{name: np.array(state[name]) for name in vars(self.moments)})


DENSITIES: dict[str, type[Gaussian]] = {"gaussian": Gaussian}
