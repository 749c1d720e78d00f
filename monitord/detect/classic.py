"""The `gaussian` and `multivariate` models: one density across a peer group, and an anomaly where p(x) < ε.

An anomaly that is learnt hides itself, and one that is never learnt can stay an anomaly for ever. So:

- Before there is a baseline, a host far from its peers' median is left out of it.
- The first sample of an excursion is learnt as if it lay on the threshold; the rest are not learnt.
- When most of a group stays outside a baseline that is less than a day old, the baseline was too narrow, and learns.

New samples join the density after every interval at first, and later once they make up about 1/256 of it.
Between those moments intervals do not depend on each other, so a replay scores many at once.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import chdtri

from monitord.config.detection import Detection
from monitord.detect.arrays import Bools, Floats, Ints, State, carry_forward, streak
from monitord.detect.densities import CONSTANT_STEP, DENSITIES, Fit
from monitord.detect.model import Block, Expectation, Scores
from monitord.detect.table import Table, per_feature, per_host
from monitord.detect.transforms import smallest_step
from monitord.durations import DAY, MINUTE
from monitord.features import Feature

_LONGEST_BLOCK = 128  # intervals
_REFIT_SHARE = 1 / 256
_BAND_DEVIATIONS = 3
_LARGEST_SCORE = 1e6
_BURST = 80.0  # seconds; healthy servers spike for about a minute
_FEWEST_PEERS = 5
_SHORTEST_PATIENCE = 10 * MINUTE


class _HostState(Table):
    latest: Floats = per_feature(np.float64, np.nan)
    accepted_shift: Floats = per_feature(np.float64)  # from the group's mean to an accepted new normal
    outside: Bools = per_host(np.bool_)  # whether the latest sample was an anomaly


class ClassicModel:
    def __init__(self, settings: Detection) -> None:
        self.hosts = self._state = _HostState()
        self.density = DENSITIES[settings.model](0)
        self._waiting = DENSITIES[settings.model](0)  # learnt, but not yet part of the density
        self._counts = np.zeros(0)  # samples in the density, which forgetting does not reduce
        self._born = np.zeros(0)  # when each feature was first learnt
        self._outside_for = np.zeros(1)  # seconds for which most of the group has been anomalous
        self._intervals = 0  # since the last new feature
        self._fitted_at = self._refit_at = 0.0

    def configure(self, settings: Detection, features: Sequence[Feature], sources: Ints) -> None:
        self._settings, self._features = settings, features
        self.clear_after = 3 * settings.interval
        self.fire_after = min(max(_BURST, 3 * settings.interval), 8 * settings.interval)
        self.density.arrange(sources)
        self._waiting.arrange(sources)
        self._counts, self._born = np.append(self._counts, 0.0)[sources], np.append(self._born, 0.0)[sources]
        self._floor = self.density.floor(features)
        if (sources < 0).any():
            self._intervals, self._refit_at = 0, self._fitted_at

    def horizon(self, start: float) -> float:
        if self._is_current(start):
            return self._refit_at
        memory = min(self._intervals, (self._settings.half_life or math.inf) / self._settings.interval)
        return start + self._settings.interval * min(max(int(memory * _REFIT_SHARE), 1), _LONGEST_BLOCK)

    def step(self, block: Block) -> Scores:
        if not self._is_current(start := float(block.times[0])):
            self._refit(start)
        seen = block.seen
        steps, rows = np.nonzero(seen)
        latest = block.values.swapaxes(0, 1).reshape(len(self._features), -1)
        latest = latest if seen.all() else latest.compress(seen.ravel(), axis=1)
        values = self._shifted(latest.astype(np.float64, copy=False), rows).T
        fit, score = self._judge(values)
        levels = np.full((3, *seen.shape), np.nan)
        scores = Scores(levels[0], levels[1], levels[2], np.zeros(seen.shape, np.intp))
        scores.log_p[seen], scores.score[seen], scores.leading[seen] = fit.log_p, score, fit.parts.argmax(axis=1)
        scores.urgency[...] = scores.score / (2 + np.log10(np.maximum(seen.sum(axis=1, keepdims=True), 1)) / 2)

        self._learn(block, scores.score, values, steps)
        heard = np.flatnonzero(seen.any(axis=0))
        last = len(seen) - 1 - seen[::-1, heard].argmax(axis=0)
        self._state.latest[:, heard] = block.values[last, :, heard].T
        self._intervals += int(seen.any(axis=1).sum())
        return scores

    def learn_late(self, rows: Ints, times: Floats, values: Floats) -> None:
        values = self._shifted(values.T.astype(np.float64), rows).T
        score = self._judge(values)[1]
        self._waiting.learn(np.where((score >= 1)[:, None] & self._ready, np.nan, values))

    def expectation(self, rows: Ints) -> Expectation:
        mean, latest = np.where(self._counts > 0, self.density.moments.mean, np.nan), self._state.latest[:, rows]
        usual = mean[:, None] + np.nan_to_num(latest - self._shifted(latest, rows))
        deviation = self.density.deviation(self._floor)
        reach = _BAND_DEVIATIONS * np.where(deviation > 0, deviation, CONSTANT_STEP * np.abs(mean))[:, None]
        return Expectation(usual, usual - reach, usual + reach)

    def contributions(self, rows: Ints) -> Floats:
        return np.maximum(self._judge(self._shifted(self._state.latest[:, rows], rows).T)[0].parts, 0).T

    def accept(self, rows: Ints) -> None:
        mean = np.where(self._ready, self.density.moments.mean, np.nan)
        self._state.accepted_shift[:, rows] = np.nan_to_num(self._state.latest[:, rows] - mean[:, None])

    def state(self) -> State:
        return {
            "density": self.density.state(),
            "waiting": self._waiting.state(),
            "counts": self._counts,
            "born": self._born,
            "outside_for": self._outside_for,
            "intervals": self._intervals,
            "fitted_at": self._fitted_at,
            "refit_at": self._refit_at,
        }

    def restore(self, state: State) -> None:
        self.density.restore(state["density"])
        self._waiting.restore(state["waiting"])
        self._counts, self._born, self._outside_for = (
            np.array(state[key]) for key in ("counts", "born", "outside_for")
        )
        self._intervals = int(state["intervals"])
        self._fitted_at, self._refit_at = float(state["fitted_at"]), float(state["refit_at"])

    @property
    def _ready(self) -> Bools:
        return self._counts >= self.density.samples_needed

    def _is_current(self, time: float) -> bool:
        return self._fitted_at <= time < self._refit_at - self._settings.interval / 2

    def _refit(self, now: float) -> None:
        if self._settings.half_life and now > self._fitted_at:
            self.density.forget(0.5 ** ((now - self._fitted_at) / self._settings.half_life))
        self.density.merge(self._waiting)
        self._born[self._counts == 0] = now
        self._counts = self._counts + self._waiting.moments.weight
        self._waiting = type(self.density)(len(self._features))
        self._floor = self.density.floor(self._features)
        self._fitted_at, self._refit_at = now, self.horizon(now)

    def _shifted(self, values: Floats, rows: Ints) -> Floats:
        """[F, n], less an accepted shift wherever that brings a value nearer to the mean."""
        if not self._state.accepted_shift.any():
            return values
        shift, offset = self._state.accepted_shift[:, rows], values - self.density.moments.mean[:, None]
        return np.where(np.abs(offset - shift) < np.abs(offset), values - shift, values)

    def _judge(self, values: Floats) -> tuple[Fit, Floats]:
        """The score is the distance from the mean as a multiple of the distance at which p(x) = ε.

        A feature that is still being learnt is left out, unless all are: then there is a log p(x), but no score.
        """
        ready, settings = self._ready, self._settings
        if not ready.all():
            values = np.where(ready if ready.any() else self._counts > 1, values, np.nan)
        fit = self.density.fit(values, self._floor)
        if not ready.any():
            return fit, np.full(len(values), np.nan)
        if settings.log_epsilon is None:
            # Estimated moments have heavier tails than χ² says; this covers Student's t and Hotelling's T² alike.
            allowance = 1 + self.density.samples_needed / self.density.moments.weight[ready].min()
            limit = allowance * chdtri(np.arange(len(ready) + 1), settings.tail_probability)[fit.dimensions]
        else:
            limit = 2 * (fit.peak - settings.log_epsilon)
        ratio = np.divide(np.maximum(fit.distance, 0), limit, out=np.full(len(limit), np.inf), where=limit > 0)
        return fit, np.where(fit.dimensions > 0, np.minimum(np.sqrt(ratio), _LARGEST_SCORE), np.nan)

    def _learn(self, block: Block, scores: Floats, values: Floats, steps: Ints) -> None:
        """`values` [N, F] are those of the block's seen samples, and `steps` [N] their intervals."""
        seen, ready, outside = block.seen, self._ready, scores >= 1
        too_narrow = self._too_narrow(block, outside)
        if not ready.all():
            strays = self._strays(block, ~ready)
            values = np.where(strays[seen][:, None] & ~ready, np.nan, values)
            outside = outside | strays
        history = np.concatenate([self._state.outside[None], carry_forward(outside, seen, self._state.outside)])
        self._state.outside[:] = history[-1]
        if len(odd := np.flatnonzero((score := scores[seen]) >= 1)):
            mean, values = self.density.moments.mean, values.copy(order="K")
            tamed = mean + (values[odd] - mean) / np.where(history[:-1][seen][odd], np.nan, score[odd])[:, None]
            values[odd] = np.where(too_narrow[steps[odd]] | ~ready, values[odd], tamed)
        self._waiting.learn(values)

    def _too_narrow(self, block: Block, outside: Bools) -> Bools:
        """[T, F]: where most of the group has been outside a young baseline for a quarter of its age."""
        hosts = block.seen.sum(axis=1, keepdims=True)
        most = 2 * outside.sum(axis=1, keepdims=True) > hosts
        lasted = streak(most, ~most & (hosts > 0), block.seconds.max(axis=1, keepdims=True), self._outside_for)
        self._outside_for = lasted[-1]
        age = block.times[:, None] - lasted - self._born
        narrow: Bools = (age < DAY) & (lasted >= np.maximum(age / 4, _SHORTEST_PATIENCE))
        return narrow

    def _strays(self, block: Block, new: Bools) -> Bools:
        """[T, H]: in a `new` feature, three times as far from the median as nine tenths of the group are."""
        strays = np.zeros_like(block.seen)
        counts = (~np.isnan(block.values[:, new])).sum(axis=2)
        for step, index in zip(*np.nonzero(counts >= _FEWEST_PEERS), strict=True):
            feature, count = np.flatnonzero(new)[index], counts[step, index]
            values = block.values[step, feature]
            median = np.sort(values)[count // 2 : count // 2 + 1]
            distance = np.abs(values - median)
            typical = np.sort(distance)[count - 1 - max(count // 10, 1)]
            strays[step] |= distance > 3 * max(typical, smallest_step(self._features[feature], median)[0])
        return strays
