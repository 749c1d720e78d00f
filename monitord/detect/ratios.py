"""Features that are derived from others, where a source lacks them."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from monitord.detect.arrays import Floats
from monitord.features import Ratio
from monitord.samples import MAX_MAGNITUDE


def derivable(ratios: Mapping[str, Ratio], names: Iterable[str]) -> dict[str, Ratio]:
    """Those whose inputs are among `names` or derivable themselves, in the order in which to work them out."""
    known, waiting, found = set(names), dict(ratios), dict[str, Ratio]()
    while ready := [name for name, ratio in waiting.items() if known.issuperset(ratio.inputs)]:
        found |= {name: waiting.pop(name) for name in ready}
        known.update(ready)
    return found


def with_ratios(ratios: Mapping[str, Ratio], names: Sequence[str], values: Floats) -> tuple[Sequence[str], Floats]:
    """`values` [N, F], or a copy in which each ratio that a sample lacks is filled in."""
    columns, ratios = dict(zip(names, values.T, strict=True)), derivable(ratios, names)
    if all(name in columns and not np.isnan(columns[name]).any() for name in ratios):
        return names, values
    for name, ratio in ratios.items():
        derived = np.clip(ratio.of(columns), -MAX_MAGNITUDE, MAX_MAGNITUDE)
        columns[name] = np.where(np.isnan(columns[name]), derived, columns[name]) if name in columns else derived
    return list(columns), np.stack(list(columns.values()), axis=1)
