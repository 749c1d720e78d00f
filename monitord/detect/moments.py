"""Streaming means and (co)variances: Welford's method, with Chan's merge for batches.

Merging weights a and b whose means differ by δ gives mean = mean_a + δ·b/(a+b) and M2 = M2_a + M2_b + δ²·ab/(a+b)
(Chan, Golub and LeVeque, 1979). No large sums of squares are subtracted, so a large mean does no harm.
"""

from dataclasses import dataclass

import numpy as np

from monitord.detect.arrays import Floats


@dataclass
class Moments:
    """Weight, mean and summed squared deviation, elementwise over any shape."""

    weight: Floats
    mean: Floats
    squares: Floats

    @classmethod
    def of(cls, values: Floats) -> "Moments":
        """Of a batch along the first axis; NaN is missing.

        >>> Moments.of(np.array([[1.0], [np.nan], [3.0]])).variance.tolist()
        [1.0]
        """
        present = ~np.isnan(values)
        weight = present.sum(axis=0, dtype=values.dtype)
        mean = np.where(present, values, 0).sum(axis=0) / np.maximum(weight, 1)
        return cls(weight, mean, np.square(np.where(present, values - mean, 0)).sum(axis=0))

    @property
    def variance(self) -> Floats:
        """Over the weight, not the weight less one; 0 where nothing is learnt."""
        return self.squares / np.maximum(self.weight, np.finfo(self.weight.dtype).tiny)

    def merge(self, other: "Moments") -> None:
        """In place, so that the arrays may be views of a larger store."""
        total = self.weight + other.weight
        share = other.weight / np.maximum(total, np.finfo(total.dtype).tiny)
        delta = other.mean - self.mean
        self.squares += other.squares + delta * delta * self.weight * share
        self.mean += delta * share
        self.weight[...] = total

    def forget(self, keep: float | Floats) -> None:
        """Scales the weight of all that is learnt so far."""
        self.weight *= keep
        self.squares *= keep
