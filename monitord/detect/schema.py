"""The features of one peer group: which it has, in what order, and how they become the model's input."""

from collections.abc import Iterable

import numpy as np

from monitord.config.detection import Detection
from monitord.detect.arrays import Floats, Ints
from monitord.detect.transforms import backward, forward
from monitord.features import Ratio
from monitord.samples import MAX_MAGNITUDE


class Schema:
    """In order of name, so that no result depends on the order in which a source lists them."""

    def __init__(self, settings: Detection, reported: Iterable[str]) -> None:
        self.reported = frozenset(reported)
        names = set(self.reported)
        self._ratios: dict[str, Ratio] = {}
        waiting = settings.ratios()
        while derivable := [name for name, ratio in waiting.items() if names.issuperset(ratio.inputs)]:
            self._ratios |= {name: waiting.pop(name) for name in derivable}
            names.update(derivable)
        every = [settings.feature(name) for name in sorted(names)]
        self.features = [feature for feature in every if feature.enabled]
        # A feature that is switched off may still feed a ratio, so it keeps a column behind the modelled ones.
        inputs = {name for ratio in self._ratios.values() for name in ratio.inputs}
        unmodelled = [feature for feature in every if not feature.enabled and feature.name in inputs]
        self.columns = {feature.name: index for index, feature in enumerate(self.features + unmodelled)}

    @property
    def definitions(self) -> dict[str, str]:
        return {feature.name: feature.definition for feature in self.features}

    def sources(self, definitions: dict[str, str]) -> Ints:
        """For each feature, its place among `definitions`, or -1 if it is new or has been redefined."""
        places = {entry: index for index, entry in enumerate(definitions.items())}
        return np.array([places.get(entry, -1) for entry in self.definitions.items()], np.intp)

    def complete(self, values: Floats) -> Floats:
        """From `columns` to `features`, [N, F]: fills in each ratio that a sample lacks."""
        for name, ratio in self._ratios.items():
            column = values[:, self.columns[name]]
            if (missing := np.isnan(column)).any():
                derived = ratio.of({source: values[:, self.columns[source]] for source in ratio.inputs})
                np.copyto(column, np.clip(derived, -MAX_MAGNITUDE, MAX_MAGNITUDE), where=missing)
        return values[:, : len(self.features)]

    def modelled(self, values: Floats) -> Floats:
        """[..., F, n] from the features' own units to the scale on which they are modelled."""
        result = values.copy()
        for index, feature in enumerate(self.features):
            if feature.transform != "none":
                result[..., index, :] = forward(feature, values[..., index, :])
        return result

    def natural(self, values: Floats) -> Floats:
        """[F, n] back in the features' own units, within what the unit allows."""
        result = values.astype(np.float64)
        for index, feature in enumerate(self.features):
            lowest = -MAX_MAGNITUDE if feature.unit == "none" and feature.transform != "log" else 0
            result[index] = np.clip(backward(feature, result[index]), lowest, MAX_MAGNITUDE)
        return result
