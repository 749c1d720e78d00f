"""The constants of the adaptive model. Durations are in seconds.

An *unscaled* series is one whose feature has no transform and no `min_deviation`, so that only its past can say how
large a change must be to matter.
"""

from typing import NamedTuple

from monitord.durations import HOUR, MINUTE


class Tuning(NamedTuple):
    # The density. Evidence is twice the fall of log p(x) from its peak.
    threshold: float = 10.5  # the evidence at log ε in a quiet group, at a budget of 1
    severe: float = 6.0  # the multiple of a threshold from which an alert is taken to be real
    alert_cost: float = 8 * HOUR  # what a milder alert takes from its group's budget
    tail: float = 44.0  # Student's degrees of freedom
    unscaled_tail: float = 8.0
    unscaled_limit: float = 14.0  # the largest residual of an unscaled series

    # The weights of residuals.
    recent_weight: float = 0.05
    unscaled_recent_weight: float = 0.41
    brief_weight: float = 1.25
    sustained_weight: float = 1.95
    schedule_weight: float = 0.66
    peer_weight: float = 2.4
    joint_weight: float = 3.7
    unscaled_weight: float = 0.41  # multiplies these five

    # Scales.
    log_floor: float = 0.42  # the smallest change of a logarithm that matters
    rise_margin: float = 8.0  # in `min_deviation`s: how far past its edge a rate must rise to count at all
    unscaled_floor: float = 0.016  # as a share of the series' size
    range: float = 0.28  # what a rise adds to a floor, as a share of the way from the mean to the edge
    unscaled_range: float = 0.75
    overshoot: float = 5000.0  # how much an unscaled series' habit of passing its edge widens the scale
    jumpiness: float = 0.4  # the share of a series' usual jump in the scale of its recent past
    volatility: float = 2.0  # how much a host's habit of jumping widens that further
    surprise: float = 1.7  # the share of a series' usual excess over the hour's edge in that edge's scale
    usual_distance: float = 3.0  # how much its usual distance from its peers widens their scale
    youth: float = 1.45  # extra scale at first, of which half is left after a day

    # Time and episodes.
    sustained: float = 30 * MINUTE  # the time constant of a sustained level; a distance from peers has half of it
    patience: float = 2 * HOUR  # after which a mild or shared change is absorbed
    share: float = 0.1  # of the threshold, from which a series takes part in its host's episode
    material: float = 4.0  # in `min_deviation`s: a smaller change is soon absorbed, and never pages
    carry_over: float = 0.16  # how far an edge moves towards a peak that only one day has seen


DEFAULT = Tuning()
