"""One classic density across a group, and an anomaly where p(x) < ε.

An anomaly that is learnt hides itself, and one that is never learnt can stay an anomaly for ever. So:

- Before there is a baseline, a host far from its peers' median is left out of it.
- The first sample of an excursion is learnt as if it lay on the threshold; the rest are not learnt.
- When most of a group stays outside a baseline that is less than a day old, the baseline was too narrow, and learns.

New samples join the density after every interval at first, and later once they make up about 1/256 of it.
Between those moments intervals do not depend on each other, so a replay scores many at once.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from monitord.config.detection import Detection
from monitord.detect.arrays import Bools, Floats, State
from monitord.detect.models.classic.densities import CONSTANT_STEP, DENSITIES, Fit
from monitord.detect.transforms import smallest_step
from monitord.durations import DAY, MINUTE
from monitord.features import Feature

_LONGEST_BLOCK = 128  # intervals
_REFIT_SHARE = 1 / 256
_BAND_DEVIATIONS = 3
_LARGEST_SCORE = 1e6
_FEWEST_PEERS = 5
_SHORTEST_PATIENCE = 10 * MINUTE


class Rows(NamedTuple):
    """A group's samples over consecutive intervals, on the modelled scale."""

    times: Floats  # [T]
    values: Floats  # [T, H, F], less any accepted shift
    seen: Bools  # [T, H]
    seconds: Floats  # [T, H]


class Judgement(NamedTuple):
    """All [N], for the samples that were seen."""

    fit: Fit
    score: Floats
    log_epsilon: Floats


class GroupDensity:
    def __init__(self, model: str) -> None:
        self.model, self.definitions = model, dict[str, str]()
        self.density = DENSITIES[model](0)
        self._waiting = DENSITIES[model](0)  # learnt, but not yet part of the density
        self._counts = np.zeros(0)  # samples in the density, which forgetting does not reduce
        self._born = np.zeros(0)  # when each feature was first learnt
        self._outside_for = 0.0  # seconds for which most of the group has been anomalous
        self._intervals = 0  # since the last new feature
        self._fitted_at = self._refit_at = 0.0

    def configure(self, settings: Detection, features: Sequence[Feature]) -> None:
        """Only a feature that is new or redefined starts over."""
        places = {entry: index for index, entry in enumerate(self.definitions.items())}
        self.definitions = {feature.name: feature.definition for feature in features}
        sources = np.array([places.get(entry, -1) for entry in self.definitions.items()], np.intp)
        self._settings, self.features = settings, features
        self.density.arrange(sources)
        self._waiting.arrange(sources)
        self._counts, self._born = np.append(self._counts, 0.0)[sources], np.append(self._born, 0.0)[sources]
        self._floor = self.density.floor(features)
        if (sources < 0).any():
            self._intervals, self._refit_at = 0, self._fitted_at

    def begin(self, start: float) -> float:
        """Makes the density ready for intervals from `start` on, and returns the time until which it holds."""
        if not self._fitted_at <= start < self._refit_at - self._settings.interval / 2:
            self._refit(start)
        return self._refit_at - self._settings.interval / 2

    def step(self, rows: Rows, was_outside: Bools, sensitivity: Floats) -> Judgement:
        """`was_outside` [H] says, before and after, whether each host's latest sample was an anomaly."""
        values = rows.values[rows.seen]
        damped = self.damped(values, sensitivity[np.nonzero(rows.seen)[1]])
        judgement, scores = self.judge(damped), np.full(rows.seen.shape, np.nan)
        scores[rows.seen] = judgement.score
        self._learn(rows, scores, values, was_outside)
        self._intervals += int(rows.seen.any(axis=1).sum())
        return judgement

    def damped(self, values: Floats, sensitivity: Floats) -> Floats:
        """With their deviations from the mean multiplied by `sensitivity`."""
        return values if (sensitivity == 1).all() else values - np.nan_to_num((1 - sensitivity) * (values - self.mean))

    def learn_late(self, values: Floats) -> None:
        self._waiting.learn(np.where((self.judge(values).score >= 1)[:, None] & self._ready, np.nan, values))

    @property
    def mean(self) -> Floats:
        return np.where(self._counts > 0, self.density.moments.mean, np.nan)

    @property
    def reach(self) -> Floats:
        """[F]: half the width of the band that charts show."""
        deviation = self.density.deviation(self._floor)
        return _BAND_DEVIATIONS * np.where(deviation > 0, deviation, CONSTANT_STEP * np.abs(self.mean))

    def judge(self, values: Floats) -> Judgement:
        """The score is the distance from the mean as a multiple of the distance at which p(x) = ε.

        A feature that is still being learnt is left out, unless all are: then there is a log p(x), but no score.
        """
        ready, settings, unknown = self._ready, self._settings, np.full(len(values), np.nan)
        if not ready.all():
            values = np.where(ready if ready.any() else self._counts > 1, values, np.nan)
        fit = self.density.fit(values, self._floor)
        if not ready.any():
            return Judgement(fit, unknown, unknown)
        if settings.log_epsilon is None:
            # Estimated moments have heavier tails than χ² says; this covers Student's t and Hotelling's T² alike.
            allowance = 1 + self.density.samples_needed / self.density.moments.weight[ready].min()
            limit = allowance * chdtri(np.arange(len(ready) + 1), settings.tail_probability)[fit.dimensions]
        else:
            limit = 2 * (fit.peak - settings.log_epsilon)
        ratio = np.divide(np.maximum(fit.distance, 0), limit, out=np.full(len(limit), np.inf), where=limit > 0)
        score = np.where(fit.dimensions > 0, np.minimum(np.sqrt(ratio), _LARGEST_SCORE), np.nan)
        return Judgement(fit, score, np.where(fit.dimensions > 0, fit.peak - limit / 2, np.nan))

    def state(self) -> State:
        return {
            "model": self.model,
            "definitions": [list(entry) for entry in self.definitions.items()],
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
        self.definitions = dict(state["definitions"])
        self.density.restore(state["density"])
        self._waiting.restore(state["waiting"])
        self._counts, self._born = np.array(state["counts"]), np.array(state["born"])
        self._outside_for, self._intervals = float(state["outside_for"]), int(state["intervals"])
        self._fitted_at, self._refit_at = float(state["fitted_at"]), float(state["refit_at"])

    @property
    def _ready(self) -> Bools:
        return self._counts >= self.density.samples_needed

    def _refit(self, now: float) -> None:
        settings = self._settings
        if settings.half_life and now > self._fitted_at:
            self.density.forget(0.5 ** ((now - self._fitted_at) / settings.half_life))
        self.density.merge(self._waiting)
        self._born[self._counts == 0] = now
        self._counts = self._counts + self._waiting.moments.weight
        self._waiting = type(self.density)(len(self.features))
        self._floor = self.density.floor(self.features)
        memory = min(self._intervals, (settings.half_life or math.inf) / settings.interval)
        self._fitted_at = now
        self._refit_at = now + settings.interval * min(max(int(memory * _REFIT_SHARE), 1), _LONGEST_BLOCK)

    def _learn(self, rows: Rows, scores: Floats, values: Floats, was_outside: Bools) -> None:
        """`values` [N, F] are those of the seen samples."""
        seen, ready, outside = rows.seen, self._ready, scores >= 1
        too_narrow = self._too_narrow(rows, outside)
        if not ready.all():
            strays = self._strays(rows, ~ready)
            values = np.where(strays[seen][:, None] & ~ready, np.nan, values)
            outside = outside | strays
        latest = np.maximum.accumulate(np.vstack([seen[:1] & False, seen]) * np.arange(len(seen) + 1)[:, None])
        history = np.take_along_axis(np.vstack([was_outside, outside]), latest, axis=0)
        was_outside[:] = history[-1]
        if len(odd := np.flatnonzero((score := scores[seen]) >= 1)):
            mean, values, steps = self.density.moments.mean, values.copy(), np.nonzero(seen)[0]
            tamed = mean + (values[odd] - mean) / np.where(history[:-1][seen][odd], np.nan, score[odd])[:, None]
            values[odd] = np.where(too_narrow[steps[odd]] | ~ready, values[odd], tamed)
        self._waiting.learn(values)

    def _too_narrow(self, rows: Rows, outside: Bools) -> Bools:
        """[T, F]: where most of the group has been outside a young baseline for a quarter of its age."""
        lasted, hosts = np.zeros((len(outside), 1)), rows.seen.sum(axis=1)
        for step, most in enumerate((2 * outside.sum(axis=1) > hosts).tolist()):
            if hosts[step]:
                self._outside_for = self._outside_for + float(rows.seconds[step].max()) if most else 0.0
            lasted[step] = self._outside_for
        age = rows.times[:, None] - lasted - self._born
        narrow: Bools = (age < DAY) & (lasted >= np.maximum(age / 4, _SHORTEST_PATIENCE))
        return narrow

    def _strays(self, rows: Rows, new: Bools) -> Bools:
        """[T, H]: in a `new` feature, three times as far from the median as nine tenths of the group are."""
        strays = np.zeros_like(rows.seen)
        counts = (~np.isnan(rows.values[..., new])).sum(axis=1)
        for step, index in zip(*np.nonzero(counts >= _FEWEST_PEERS), strict=True):
            feature, count = np.flatnonzero(new)[index], counts[step, index]
            values = rows.values[step, :, feature]
            median = np.sort(values)[count // 2 : count // 2 + 1]
            distance = np.abs(values - median)
            typical = np.sort(distance)[count - 1 - max(count // 10, 1)]
            strays[step] |= distance > 3 * max(typical, smallest_step(self.features[feature], median)[0])
        return strays
