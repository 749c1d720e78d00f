"""Streaming means and (co)variances: Welford's method, with Chan's merge for batches.

Merging weights a and b whose means differ by δ gives mean = mean_a + δ·b/(a+b) and M2 = M2_a + M2_b + δ²·ab/(a+b)
(Chan, Golub and LeVeque, 1979). No large sums of squares are subtracted, so a large mean does no harm.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from monitord.detect.arrays import Bools, Floats


@dataclass
class Moments:
    """Weight, mean and summed squared deviation, elementwise over any shape."""

    weight: Floats
    mean: Floats
    squares: Floats

    @classmethod
    def of(cls, values: Floats) -> Self:
        """Of a batch along the first axis; NaN is missing.

        >>> Moments.of(np.array([[1.0], [np.nan], [3.0]])).variance.tolist()
        [1.0]
        """
        weight, centre, offsets, _ = _centred(values)
        drift = offsets.sum(axis=0) / np.maximum(weight, 1)
        squares = np.einsum("i...,i...->...", offsets, offsets) - drift * drift * weight
        return cls(weight, centre + drift, np.maximum(squares, 0))

    @property
    def variance(self) -> Floats:
        """Over the weight, not the weight less one; 0 where nothing is learnt."""
        return self.squares / np.maximum(self.weight, np.finfo(self.weight.dtype).tiny)

    def merge(self, other: Self) -> None:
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


@dataclass
class Comoments(Moments):
    """All [F, F]. Entry (i, j) describes feature i over the rows that also have feature j.

    So the diagonal holds each feature's own moments, and a missing value costs only the pairs that it is part of.
    """

    products: Floats  # summed products of the two features' deviations

    @classmethod
    def of(cls, values: Floats) -> Self:
        """Of rows [N, F]; NaN is missing.

        >>> Comoments.of(np.array([[1.0, 6.0], [3.0, 2.0], [9.0, np.nan]])).covariance[0, 1].item()
        -2.0
        """
        count, centre, offsets, present = _centred(values)
        products = offsets.T @ offsets
        if present is None:
            across = np.ones(len(count))
            weight, sums, squares = (np.outer(own, across) for own in (count, offsets.sum(axis=0), products.diagonal()))
        else:
            mask = present.astype(values.dtype)
            weight, sums, squares = mask.T @ mask, offsets.T @ mask, np.square(offsets).T @ mask
        drift = sums / np.maximum(weight, 1)
        return cls(weight, centre[:, None] + drift, np.maximum(squares - sums * drift, 0), products - sums * drift.T)

    @property
    def covariance(self) -> Floats:
        return self.products / np.maximum(self.weight, np.finfo(self.weight.dtype).tiny)

    def merge(self, other: Self) -> None:
        share = other.weight / np.maximum(self.weight + other.weight, np.finfo(self.weight.dtype).tiny)
        delta = other.mean - self.mean
        self.products += other.products + delta * delta.T * self.weight * share
        super().merge(other)

    def forget(self, keep: float | Floats) -> None:
        super().forget(keep)
        self.products *= keep


def _centred(values: Floats) -> tuple[Floats, Floats, Floats, Bools | None]:
    """The count, a centre that is the mean but for rounding, offsets from it (0 where missing), and what is present.

    Callers take the rounding out again with the offsets' own mean, which leaves a constant exactly constant.
    """
    total = values.sum(axis=0)
    if not np.isnan(total).any():
        centre = total / max(len(values), 1)
        return np.full_like(centre, len(values)), centre, values - centre, None
    present = ~np.isnan(values)
    count = present.sum(axis=0, dtype=values.dtype)
    centre = np.where(present, values, 0).sum(axis=0) / np.maximum(count, 1)
    return count, centre, np.where(present, values - centre, 0), present
