"""What the catalogue says of each feature, as arrays that broadcast over hosts."""

from collections.abc import Sequence

import numpy as np

from monitord.detect.adaptive import tuning
from monitord.detect.arrays import Floats
from monitord.detect.transforms import smallest_step
from monitord.features import Feature

_FARTHEST = 1e4  # scales; far past every cap, and its square is finite


class Scales:
    def __init__(self, features: Sequence[Feature]) -> None:
        self.features = features
        self.logged = np.array([feature.transform == "log" for feature in features], np.bool_)[:, None]
        self.stated = self.logged | np.array([feature.min_deviation > 0 for feature in features], np.bool_)[:, None]
        self.breadth = max(len(features) / tuning.FEATURES_AT_PAR, 1) ** -tuning.BREADTH_POWER
        self.at_par = np.where(self.stated, 1, tuning.BARE_NOVELTY).astype(np.float32)
        blame = [1 if feature.ratio else tuning.RISE_BLAME for feature in features]
        self.rise_blame = np.array(blame, np.float32)[:, None]
        # A rate that only matters when it rises is a symptom, such as latency, and has no daily cycle to learn.
        symptom = self.logged & np.array([feature.direction == "up" for feature in features], np.bool_)[:, None]
        self.cyclic = np.where(symptom, 0.3, 1).astype(np.float32)
        watched = [[feature.direction != ignored for feature in features] for ignored in ("down", "up")]
        self.watched = np.array(watched, np.float32)[..., None]  # [2, F, 1]
        self.fall = np.where(self.stated, tuning.STATED_FALL, tuning.BARE_FALL).astype(np.float32)
        self._known_limits: dict[tuning.Question, Floats] = {}

    def steps(self, at: Floats) -> Floats:
        """[..., F, H]: each feature's `min_deviation` around the modelled values `at`."""
        steps = np.zeros_like(at)
        for index, feature in enumerate(self.features):
            if feature.min_deviation:
                steps[..., index, :] = smallest_step(feature, at[..., index, :])
        return steps

    def floors(self, top: Floats, mean: Floats, variance: Floats | float) -> Floats:
        """[2, ..., F, H]: the squared scales below which a rise from `top`, and a fall, cannot go.

        A logarithm must rise by `min_deviation` to matter, but may fall to nothing from any level.
        """
        steps = self.steps(top)
        linear = np.where(self.stated, steps, tuning.MEAN_FLOOR * mean) ** 2 + tuning.SPREAD_FLOOR**2 * variance
        rise = np.where(self.logged, (tuning.LOG_FLOOR + steps) ** 2, linear)
        return np.stack([rise, np.where(self.logged, tuning.LOG_FLOOR**2, linear)])

    def evidence(self, question: tuning.Question, rise: Floats, fall: Floats) -> Floats:
        """[T, F, H], from how many scales each value lies past its two edges. Overwrites both."""
        deepest, cap, most = self._limits(question, rise.shape[-1])
        z = np.clip(np.maximum(rise, np.minimum(fall, deepest, out=fall), out=rise), 0, _FARTHEST, out=rise)
        z *= z
        z /= np.add(z, cap, out=fall)
        z *= most
        return z

    def _limits(self, question: tuning.Question, hosts: int) -> Floats:
        """[3, F, H]: the deepest fall, the squared cap and the most evidence. Numpy is slow to broadcast a column."""
        if question not in self._known_limits or self._known_limits[question].shape[-1] < hosts:
            cap = np.where(self.stated, question.cap, question.bare_cap) ** 2
            most = np.where(self.stated, question.weight, question.bare_weight) * cap
            columns = np.stack([np.where(self.logged, tuning.DEEPEST_FALL, _FARTHEST), cap, most])
            self._known_limits[question] = np.repeat(columns.astype(np.float32), hosts, axis=-1)
        return self._known_limits[question][..., :hosts]


def gain_of(squared_scale: Floats) -> Floats:
    """1 / scale. A value that has only ever been 0 has no scale, and its first move says nothing."""
    gain: Floats = (squared_scale > 1e-36) / np.sqrt(np.maximum(squared_scale, 1e-36))
    return gain
