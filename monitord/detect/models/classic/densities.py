"""The two textbook densities, fitted to rows of values [N, F] in which NaN is missing.

Both are exact on well-behaved data. Where the textbook would divide by zero, they do this instead:

- No direction is narrower than the features' `min_deviation`, or than a thousandth of their own spread.
- A constant feature with no `min_deviation` has no scale, so it adds nothing to the peak of the density, and a
  departure from it is measured by its relative size. Neither depends on the feature's unit.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from monitord.detect.arrays import Bools, Floats, Ints, State
from monitord.detect.models.classic.moments import Comoments, Moments
from monitord.detect.transforms import smallest_step
from monitord.features import Feature

LOG_TWO_PI = math.log(2 * math.pi)
CONSTANT_STEP = 0.05  # the relative change of a constant feature that counts as one deviation
_ROUNDING = 1e-14  # a spread below this share of the mean is only rounding
_NARROWEST = 1e-3
_TINY = 1e-100  # keeps the square of any value over any deviation finite
_SOLVED_AT_ONCE = 1 << 20  # matrix entries


class Fit(NamedTuple):
    """log p(x) = peak − distance / 2, over the features that a row has."""

    peak: Floats  # [N], the log density at the mean
    distance: Floats  # [N], squared Mahalanobis
    dimensions: Ints  # [N]
    parts: Floats  # [N, F], summing to the distance; 0 where missing, and below 0 where a value explains another

    @property
    def log_p(self) -> Floats:
        """NaN for a row with no feature."""
        return np.where(self.dimensions > 0, self.peak - self.distance / 2, np.nan)


class Gaussian:
    """The product of independent Gaussians, one a feature."""

    _kind: type[Moments] = Moments

    def __init__(self, width: int) -> None:
        self.sums = self._kind.of(np.empty((0, width)))

    @property
    def moments(self) -> Moments:
        """[F]: each feature's own."""
        return self.sums

    @property
    def samples_needed(self) -> int:
        return 30

    def learn(self, values: Floats) -> None:
        self.sums.merge(self._kind.of(values))

    def merge(self, other: Self) -> None:
        self.sums.merge(other.sums)

    def forget(self, keep: float) -> None:
        """Stops at `samples_needed`, so that a long gap or incident leaves a baseline to judge by."""
        self.sums.forget(np.clip(self.samples_needed / np.maximum(self.sums.weight, 1), keep, 1))

    def floor(self, features: Sequence[Feature]) -> Floats:
        """[F]: each feature's `min_deviation`, on the modelled scale and around its mean."""
        mean = self.moments.mean
        return np.array([smallest_step(feature, mean[index : index + 1])[0] for index, feature in enumerate(features)])

    def deviation(self, floor: Floats) -> Floats:
        """[F]: each standard deviation, no less than `floor`; 0 for a constant feature without one."""
        deviation = np.maximum(np.sqrt(self.moments.variance), floor)
        return np.where(deviation > np.maximum(_ROUNDING * np.abs(self.moments.mean), _TINY), deviation, 0)

    def fit(self, values: Floats, floor: Floats) -> Fit:
        """A feature of which nothing is learnt counts as missing."""
        mean, deviation = self.moments.mean, self.deviation(floor)
        scale = np.where(deviation > 0, deviation, 1)
        z = values - np.where(self.moments.weight > 0, mean, np.nan)
        z /= scale
        if len(constant := np.flatnonzero(deviation == 0)):
            size = np.maximum(np.abs(values[:, constant]), np.maximum(np.abs(mean[constant]), _TINY))
            z[:, constant] /= CONSTANT_STEP * size
        log_height = np.where(deviation > 0, -np.log(scale) - LOG_TWO_PI / 2, 0)
        missing = np.isnan(z)
        if missing.any():
            z[missing] = 0
            peak, dimensions = ~missing @ log_height, len(mean) - missing.sum(axis=1)
        else:
            peak, dimensions = np.full(len(z), log_height.sum()), np.full(len(z), len(mean))
        parts, log_volume = self._weigh(z, missing, floor)
        return Fit(peak - log_volume / 2, parts.sum(axis=1), dimensions, parts)

    def arrange(self, sources: Ints) -> None:
        """Feature i continues feature `sources[i]`, or starts anew where that is -1."""
        index = np.ix_(*[sources] * self.sums.weight.ndim)
        self.sums = self._kind(*(np.pad(array, (0, 1))[index] for array in vars(self.sums).values()))

    def state(self) -> State:
        return dict(vars(self.sums))

    def restore(self, state: State) -> None:
        self.sums = self._kind(**{name: np.array(state[name], np.float64) for name in vars(self.sums)})

    def _weigh(self, z: Floats, missing: Bools, floor: Floats) -> tuple[Floats, Floats | float]:
        """Each row's parts of the distance, and the log determinant of its features' correlations."""
        return np.square(z, out=z), 0.0


class Multivariate(Gaussian):
    """One Gaussian with full covariance.

    With R the correlations, P = R⁻¹ and M the features that a row lacks, the marginal over the rest needs only P_MM:
    its distance is zᵀPz once z_M holds its conditional mean −P_MM⁻¹(Pz)_M, and its determinant is |R|·|P_MM|.
    """

    _kind = Comoments
    sums: Comoments
    _cached: tuple[list[bytes], Floats, float] | None = None  # the last `_precision`, after what it was made from

    @property
    def moments(self) -> Moments:
        return Moments(self.sums.weight.diagonal(), self.sums.mean.diagonal(), self.sums.squares.diagonal())

    @property
    def samples_needed(self) -> int:
        return max(super().samples_needed, 5 * len(self.sums.weight))

    def correlation(self) -> Floats:
        """[F, F], positive semi-definite. A constant feature is correlated with nothing.

        A pair seen in only some of its features' rows is weakened by how few and how untypical those rows are.
        Otherwise a feature added at night would be trusted to predict the day.
        """
        pairs, own = self.sums, self.moments
        deviation = self.deviation(np.zeros(len(own.mean)))[:, None]
        scale, spread = np.where(deviation > 0, deviation, np.inf), np.sqrt(pairs.variance)
        untypical = (np.abs(pairs.mean - own.mean[:, None]) + np.abs(spread - deviation)) / scale
        few = np.sqrt(np.maximum(1 / np.maximum(pairs.weight, 1) - 1 / np.maximum(own.weight, 1)[:, None], 0))
        doubt = untypical + few
        spread = np.where((deviation > 0) & (spread > _NARROWEST * deviation), spread, np.inf)
        correlation: Floats = np.clip(pairs.covariance / spread / spread.T, -1, 1) / (1 + doubt + doubt.T)
        np.fill_diagonal(correlation, 1)
        if (pairs.weight != pairs.weight[:1, :1]).any():  # pairs from different rows can contradict each other
            correlation /= 1 + 2 * max(-np.linalg.eigvalsh(correlation)[0], 0)
            np.fill_diagonal(correlation, 1)
        return correlation

    def _weigh(self, z: Floats, missing: Bools, floor: Floats) -> tuple[Floats, Floats | float]:
        absent = np.asarray(missing.all(axis=0))
        inputs = [array.tobytes() for array in (floor, absent, *vars(self.sums).values())]
        if not self._cached or self._cached[0] != inputs:
            self._cached = inputs, *self._precision(floor, absent)
        _, precision, log_determinant = self._cached
        pull = _times(z, precision)
        log_volume = np.full(len(z), log_determinant)
        if missing.any() and (missing := missing & ~absent).any():
            counts, filled = missing.sum(axis=1), z.copy()
            for count in np.unique(counts[counts > 0]).tolist():
                alike = np.flatnonzero(counts == count)
                for rows in np.array_split(alike, 1 + len(alike) * count * count // _SOLVED_AT_ONCE):
                    columns = np.nonzero(missing[rows])[1].reshape(-1, count)
                    blocks, cells = precision[columns[:, :, None], columns[:, None, :]], (rows[:, None], columns)
                    filled[cells] = -np.linalg.solve(blocks, pull[cells][..., None])[..., 0]
                    log_volume[rows] += np.linalg.slogdet(blocks).logabsdet
            pull = _times(filled, precision)
        return np.multiply(pull, z, out=pull), log_volume

    def _precision(self, floor: Floats, absent: Bools) -> tuple[Floats, float]:
        """Of the standardised features that are not `absent`, and the log determinant of their covariance."""
        deviation = self.deviation(floor)
        scale = np.where(deviation > 0, deviation, np.inf)
        least = np.where(deviation > 0, np.maximum(floor / scale, _NARROWEST), 1)
        spread = np.sqrt(self.moments.variance) / scale / least
        # In units of the least deviation allowed, widening a direction is raising an eigenvalue to 1.
        variances, axes = np.linalg.eigh(self.correlation() * np.outer(spread, spread))
        axes = axes * least[:, None]
        covariance = (axes * np.maximum(variances, 1)) @ axes.T
        covariance = np.where(absent | absent[:, None], np.eye(len(absent)), covariance)
        return np.linalg.inv(covariance), float(np.linalg.slogdet(covariance).logabsdet)


def _times(rows: Floats, symmetric: Floats) -> Floats:
    """The product in the memory layout of `rows`, since arithmetic across two layouts is several times slower."""
    product: Floats = np.matmul(rows, symmetric, out=np.empty_like(rows))
    return product


DENSITIES: dict[str, type[Gaussian]] = {"gaussian": Gaussian, "multivariate": Multivariate}
