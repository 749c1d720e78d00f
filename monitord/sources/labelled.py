"""Samples that carry the truth about themselves."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from monitord.samples import Samples


@dataclass(frozen=True, slots=True)
class LabelledSamples(Samples):
    labels: NDArray[np.float64]  # [N]: 1 in an incident, 0 outside, NaN where nobody has said
