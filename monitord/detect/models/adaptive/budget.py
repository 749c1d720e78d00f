"""Each group's threshold: a floor, which rises while the group's alerts cost more than its budget.

Each alert puts its group in debt by the same few hours, however long it lasts, and each host pays
`false_alarm_budget` back in a week. A severe alert is likely to be real, and one of a host's first day will not return,
so neither costs anything; a shared one is paid for by many.
"""

import math

import numpy as np

from monitord.detect.compiled import Record, compiled
from monitord.detect.models.adaptive.tuning import Tuning
from monitord.detect.state.table import Rows
from monitord.durations import DAY, HOUR, WEEK

_FREE_ALERTS = 3  # that a group may owe besides a day's budget


def review(groups: Rows, tuning: Tuning) -> None:
    """The threshold grows in proportion to the debt, so it settles where the group spends just its budget."""
    allowance = _FREE_ALERTS * tuning.alert_cost / HOUR + groups["size"] * groups["false_alarm_budget"] * DAY / WEEK
    groups["debt"] = np.clip(groups["debt"], 0, tuning.severe * allowance)
    groups["strictness"] = np.maximum(groups["debt"] / allowance, 1)


@compiled
def lowest_threshold(group: Record, tuning: Tuning) -> float:
    return float(tuning.threshold / math.sqrt(group.false_alarm_budget))


@compiled
def charge(group: Record, host: Record, tuning: Tuning) -> None:
    if host.peak < tuning.severe and host.age > DAY:
        group.debt += tuning.alert_cost / HOUR * (tuning.share if host.shared else 1)


@compiled
def repay(group: Record, seconds: float) -> None:
    group.debt -= group.false_alarm_budget * seconds / WEEK
