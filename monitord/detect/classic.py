"""The `gaussian` and `multivariate` models: one density across a peer group, and an anomaly where p(x) < ε."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import chdtri

from monitord.config.detection import Detection
from monitord.detect.arrays import Floats, Ints, State
from monitord.detect.densities import DENSITIES, Fit
from monitord.detect.model import Block, Expectation, Scores
from monitord.detect.table import Table, per_feature
from monitord.detect.transforms import smallest_step
from monitord.features import Feature

_BLOCK_INTERVALS = 64
_BAND_DEVIATIONS = 3
_LARGEST_SCORE = 1e6


def deviation_floor(features: Sequence[Feature], mean: Floats) -> Floats:
    """[F]: the standard deviation below which a feature's own `min_deviation` takes over."""
    return np.array([smallest_step(feature, mean[index : index + 1])[0] for index, feature in enumerate(features)])


class _HostState(Table):
    latest: Floats = per_feature(np.float64, np.nan)
    accepted_shift: Floats = per_feature(np.float64)  # from the group's mean to an accepted new normal


class ClassicModel:
    def __init__(self, settings: Detection) -> None:
        self.hosts = self._state = _HostState()
        self.density = DENSITIES[settings.model](0)
        self._counts = np.zeros(0)  # samples learnt, which forgetting does not reduce
        self._learnt_at = 0.0

    def configure(self, settings: Detection, features: Sequence[Feature], sources: Ints) -> None:
        self._settings, self._features = settings, features
        self.fire_after = self.clear_after = 3 * settings.interval
        self.density.arrange(sources)
        self._counts = np.append(self._counts, 0.0)[sources]

    def horizon(self, start: float, first_seen: Floats) -> float:
        return start + _BLOCK_INTERVALS * self._settings.interval

    def step(self, block: Block) -> Scores:
        shape = block.seen.shape
        scores = Scores(np.full(shape, np.nan), np.full(shape, np.nan), np.full(shape, np.nan), np.zeros(shape, int))
        for step in np.flatnonzero(block.seen.any(axis=1)):
            rows = np.flatnonzero(block.seen[step])
            self._state.latest[:, rows] = block.values[step][:, rows]
            values = self._shifted(rows)
            log_p, score, leading = self._judge(values)
            scores.log_p[step, rows], scores.score[step, rows], scores.leading[step, rows] = log_p, score, leading
            scores.urgency[step, rows] = score / (2 + math.log10(len(rows)) / 2)
            self._forget(block.times[step])
            self._learn(values, score)
        return scores

    def learn_late(self, rows: Ints, times: Floats, values: Floats) -> None:
        self._learn(values, self._judge(values)[1])

    def expectation(self, rows: Ints) -> Expectation:
        mean = np.where(self._counts > 0, self.density.moments.mean, np.nan)
        usual = mean[:, None] + self._state.latest[:, rows] - self._shifted(rows).T
        usual = np.where(np.isnan(usual), mean[:, None], usual)
        reach = _BAND_DEVIATIONS * self.density.deviation(self._floor())[:, None]
        return Expectation(usual, usual - reach, usual + reach)

    def contributions(self, rows: Ints) -> Floats:
        return np.maximum(self.density.contributions(self._usable(self._shifted(rows)), self._floor()), 0).T

    def accept(self, rows: Ints) -> None:
        self._state.accepted_shift[:, rows] = np.nan_to_num(self._state.latest[:, rows].T - self.density.moments.mean).T

    def state(self) -> State:
        return {"density": self.density.state(), "counts": self._counts, "learnt_at": self._learnt_at}

    def restore(self, state: State) -> None:
        self.density.restore(state["density"])
        self._counts, self._learnt_at = np.array(state["counts"]), float(state["learnt_at"])

    def _floor(self) -> Floats:
        return deviation_floor(self._features, self.density.moments.mean)

    def _shifted(self, rows: Ints) -> Floats:
        """[n, F]: the latest values, less an accepted shift wherever that brings them nearer to the mean."""
        latest, shift = self._state.latest[:, rows].T, self._state.accepted_shift[:, rows].T
        if not shift.any():
            return latest
        offset = latest - self.density.moments.mean
        return np.where(np.abs(offset - shift) < np.abs(offset), latest - shift, latest)

    def _usable(self, values: Floats) -> Floats:
        """Leaves out a feature that is still being learnt, unless all are."""
        ready = self._counts >= self.density.samples_needed
        return np.where(ready if ready.any() else self._counts > 1, values, np.nan)

    def _judge(self, values: Floats) -> tuple[Floats, Floats, Ints]:
        values, floor = self._usable(values), self._floor()
        fit = self.density.fit(values, floor)
        known = fit.dimensions > 0
        ready = known & (self._counts >= self.density.samples_needed).any()
        leading = self.density.contributions(values, floor).argmax(axis=1)
        return np.where(known, fit.log_p, np.nan), np.where(ready, self._score(fit), np.nan), leading

    def _score(self, fit: Fit) -> Floats:
        """The distance from the mean as a multiple of the distance at which p(x) = ε."""
        log_epsilon = self._settings.log_epsilon
        if log_epsilon is None:
            limit = chdtri(np.arange(len(self._features) + 1), self._settings.tail_probability)[fit.dimensions]
        else:
            limit = 2 * (fit.peak - log_epsilon)
        ratio = np.divide(fit.distance, limit, out=np.full(len(limit), np.inf), where=limit > 0)
        score: Floats = np.minimum(np.sqrt(ratio), _LARGEST_SCORE)
        return score

    def _forget(self, now: float) -> None:
        if self._settings.half_life and now > self._learnt_at:
            self.density.forget(0.5 ** ((now - self._learnt_at) / self._settings.half_life))
        self._learnt_at = now

    def _learn(self, values: Floats, score: Floats) -> None:
        """An anomaly stays out of the baseline, but a feature that is still new learns from every sample."""
        ready = self._counts >= self.density.samples_needed
        values = np.where((score >= 1)[:, None] & ready, np.nan, values)
        self.density.learn(values)
        self._counts += (~np.isnan(values)).sum(axis=0)
