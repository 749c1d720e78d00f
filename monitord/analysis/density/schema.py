"""A group's features in a table: which it has, in what order, and how they become the model's input."""

from collections.abc import Sequence

import numpy as np

from monitord.config.detection import Detection
from monitord.detect.arrays import Floats
from monitord.detect.ratios import derivable, with_ratios
from monitord.detect.transforms import backward, forward
from monitord.samples import MAX_MAGNITUDE


class Schema:
    """In order of name, so that no result depends on the order in which a source lists them."""

    def __init__(self, settings: Detection, reported: Sequence[str]) -> None:
        self._ratios = derivable(settings.ratios(), reported)
        names = {*reported, *self._ratios}
        every = [settings.feature(name) for name in sorted(names)]
        self.features = [feature for feature in every if feature.enabled and feature.modelled]
        # A feature that is switched off may still feed a ratio, so it keeps a column behind the modelled ones.
        inputs = {name for ratio in self._ratios.values() for name in ratio.inputs}
        unmodelled = [feature for feature in every if feature not in self.features and feature.name in inputs]
        self.columns = {feature.name: index for index, feature in enumerate(self.features + unmodelled)}

    def complete(self, values: Floats) -> Floats:
        """From `columns` to `features`, [N, F]: fills in each ratio that a sample lacks."""
        return with_ratios(self._ratios, list(self.columns), values)[1][:, : len(self.features)]

    def modelled(self, values: Floats) -> Floats:
        """[..., F, n] from the features' own units to the scale on which they are modelled. It may be `values`."""
        transformed = [(index, feature) for index, feature in enumerate(self.features) if feature.transform != "none"]
        result = values.copy() if transformed else values
        for index, feature in transformed:
            result[..., index, :] = forward(feature, values[..., index, :])
        return result

    def natural(self, values: Floats) -> Floats:
        """[F, n] back in the features' own units, within what the unit allows."""
        result = values.astype(np.float64)
        for index, feature in enumerate(self.features):
            lowest = -MAX_MAGNITUDE if feature.unit == "none" and feature.transform != "log" else 0
            result[index] = np.clip(backward(feature, result[index]), lowest, MAX_MAGNITUDE)
        return result
