"""How a host's series move together, by one common factor such as its demand.

With u the standardised levels and l their loadings, the factor is f = Σ l·u / Σ l², and a series' residual |u − l·f|.
Each period moves a loading towards the correlation of u with f, which is a step of the power method.
"""

import math

import numpy as np

from monitord.detect.arrays import Ints
from monitord.detect.compiled import Record, compiled, single
from monitord.detect.models.adaptive import extremes
from monitord.detect.models.adaptive.density import evidence
from monitord.detect.models.adaptive.extremes import JOINT, SUSTAINED
from monitord.detect.models.adaptive.levels import FALL, RISE, SMALLEST, UNKNOWN, widening
from monitord.detect.models.adaptive.tuning import Tuning
from monitord.detect.state.table import Columns, Rows
from monitord.durations import DAY

FACTOR: Columns = {
    "precision": (np.float32, 0),  # 1 / its deviation
    "loading": (np.float32, 0.1),
    "products": (np.float32, 0),  # the open period's sum of u·f
    "covariance": (np.float32, 0),  # the mean of u·f
    "common": (np.float32, 0),  # the mean of f²
    "since": (np.float32, 0),  # the series' age when it last began anew
    "residual": (np.float32, 0),
}
_CHANGED = 5.0  # evidence
_FARTHEST = 3.0  # deviations; a series that is further out is a matter for the other baselines


@compiled
def standardised(series: Record) -> float:
    return float((series.level - series.mean) * series.factor.precision)


@compiled
def score(table: Rows, ids: Ints, seconds: float, pull: float, tuning: Tuning) -> float:
    """Returns the common factor of the host that has these `ids`."""
    common = _common(table, ids, _common(table, ids, 0.0))
    job = False
    for id in ids:
        factor, u = table[id].factor, min(max(standardised(table[id]), -_FARTHEST), _FARTHEST)
        factor.products += seconds * u * common
        factor.residual = abs(u - factor.loading * common)
        job |= abs(u) == _FARTHEST and table[id].held[SUSTAINED].level < table[id].bounds[RISE].hour
    for id in ids[: 0 if job else len(ids)]:  # a backup has a pattern of its own
        held, residual = table[id].held[JOINT], table[id].factor.residual
        # Capped near its bound, so that a break must last, however large it is.
        capped = min(residual, _FARTHEST * held.bound) if held.gain else residual
        squared = extremes.hold(held, single(capped), single(pull), table[id].age > DAY / 2)
        table[id].joint = evidence(table[id], squared, tuning)
    return common


@compiled
def _common(table: Rows, ids: Ints, guess: float) -> float:
    """Series that are far from what a first `guess` says of them, as in a backup, count for little."""
    total = norm = 0.0
    for id in ids:
        factor, u = table[id].factor, standardised(table[id])
        # The cube keeps many unrelated series from outvoting a few that go together.
        weight = (
            factor.loading**3
            * (factor.precision > 0 and table[id].own < _CHANGED)
            / (1 + (u - factor.loading * guess) ** 4)
        )
        total, norm = total + weight * u, norm + weight * factor.loading
    return total / norm if norm > 0 else 0.0


@compiled
def learn(factor: Record, series: Record, common_squares: float, share: float) -> None:
    share = min(4 * share, 1)  # the factor itself moves as the loadings settle, so old periods say less
    factor.covariance += share * (factor.products / series.seconds - factor.covariance)
    factor.common += share * (common_squares / series.seconds - factor.common)
    if factor.common > 0 and factor.covariance != 0:
        factor.loading = min(max(factor.covariance / math.sqrt(factor.common), -1), 1)


@compiled
def relearn(table: Rows, ids: Ints) -> None:
    """Once some series are at a new level, they may go with others, or with none, and the factor moves for all."""
    for id in ids:
        extreme, table[id].held[JOINT].gain, table[id].joint = table[id].extremes[JOINT], 0, 0
        table[id].factor.since = table[id].age
        extreme.confirmed = extreme.highest = extreme.today = extreme.withheld = UNKNOWN


@compiled
def prepare(series: Record, tuning: Tuning) -> None:
    factor, held = series.factor, series.held[JOINT]
    least = series.bounds[FALL].floor / 6
    deviation = math.sqrt(series.variance + least**2)
    factor.precision, factor.products = 1 / deviation if series.weight > 0 and deviation > SMALLEST else 0, 0
    held.bound = series.extremes[JOINT].confirmed
    ready = held.bound > UNKNOWN
    weight = (
        tuning.joint_weight
        * (tuning.unscaled_weight if series.unscaled else 1)
        * factor.loading**4
        / widening((series.age - factor.since) / 2, tuning)
    )  # loadings take days to settle
    held.gain = weight / (held.bound + tuning.share) if ready else 0
