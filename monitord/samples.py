"""The shape in which every source hands samples to the engine."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from monitord.wire import DEFAULT_GROUP as DEFAULT_GROUP
from monitord.wire import MAX_MAGNITUDE as MAX_MAGNITUDE

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


@dataclass(frozen=True, slots=True)
class Samples:
    """N samples of F features, in any order. Names are final: the source has applied the config's host rules."""

    hosts: Sequence[str]
    groups: Sequence[str]  # the group of each of `hosts`
    features: Sequence[str]
    host_index: NDArray[np.intp]  # [N], into `hosts`
    times: NDArray[np.float64]  # [N], Unix seconds
    values: NDArray[np.float64]  # [N, F], in the features' own units; NaN is missing
