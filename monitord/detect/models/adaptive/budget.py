"""Each group's threshold: a floor, which rises while the group's alerts cost more than its budget.

Alerts put their group in debt, and each host pays `false_alarm_budget` back in a week. Strictness grows in proportion
to the debt, so it settles where the group spends just its budget. Alerts against a host's past and against its peers
have a debt each, so that noise in one question does not deafen the other.
"""

import math

import numpy as np

from monitord.detect.compiled import Record, compiled
from monitord.detect.models.adaptive.tuning import Tuning
from monitord.detect.state.table import Rows
from monitord.durations import DAY, HOUR, WEEK

PAST, PEERS = range(2)
_FREE_ALERTS = 2  # that a group may owe besides a day's budget


def review(groups: Rows, tuning: Tuning) -> None:
    groups["allowance"] = (
        _FREE_ALERTS * tuning.alert_cost / HOUR + groups["size"] * groups["false_alarm_budget"] * DAY / WEEK
    )
    groups["strictness"] = np.maximum(groups["debt"] / groups["allowance"][:, None], 1)


@compiled
def lowest_threshold(group: Record, tuning: Tuning) -> float:
    return float(tuning.threshold / math.sqrt(group.false_alarm_budget))


@compiled
def threshold(group: Record, tuning: Tuning) -> float:
    """The evidence at log ε."""
    return float(lowest_threshold(group, tuning) * group.strictness[PAST])


@compiled
def peers_factor(group: Record) -> float:
    """What multiplies the squared residuals against peers, so that they answer to their own strictness."""
    return float(group.strictness[PAST] / group.strictness[PEERS])


@compiled
def charge(group: Record, host: Record, unscaled: bool, tuning: Tuning) -> None:
    """For an alert that has ended, and was perhaps led by an `unscaled` series.

    A mild one costs much, since it has interrupted someone for nothing, and a stronger one the clock hours that it
    touched, up to two. One that is severe even for this group is taken to be real, and is free.
    """
    cost, ceiling = min(host.sampled_at - host.since + HOUR, tuning.patience) / HOUR, tuning.severe
    if host.age <= DAY:  # it may be a first nightly job, and will at least not be the rule
        cost, ceiling = 0.0, unscaled * tuning.severe / 2
    if host.peak * group.strictness[host.question] < tuning.severe:  # many at once must not overshoot the `ceiling`
        cost = max(min(tuning.alert_cost / HOUR, ceiling * group.allowance - group.debt[host.question]), cost)
    if host.peak < tuning.severe:
        group.debt[host.question] += cost * (tuning.share if host.shared else 1)


@compiled
def repay(group: Record, seconds: float) -> None:
    owed = group.debt[PAST] + group.debt[PEERS]
    kept = max(1 - group.false_alarm_budget * seconds / WEEK / owed, 0) if owed else 0
    group.debt[PAST], group.debt[PEERS] = kept * group.debt[PAST], kept * group.debt[PEERS]
