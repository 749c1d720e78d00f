"""The constants of the adaptive model. Durations are in seconds."""

from typing import NamedTuple

from monitord.durations import DAY, HOUR, MINUTE


class Tuning(NamedTuple):
    # The density. Evidence is twice the fall of log p(x) from its peak.
    threshold: float = 1.95  # the evidence at log ε in a calm group, at a budget of 1
    severe: float = 11.0  # the multiple of it that alerts whatever the budget; from a third of it, a change is grave
    alert_cost: float = 7 * HOUR  # what an alert takes from its group's budget
    tail: float = 30.0  # Student's degrees of freedom
    bare_tail: float = 2.5  # the same for a feature with no stated scale
    restlessness: float = 3.0  # how much a host's own usual evidence raises its threshold

    # The weight of each baseline's residual.
    recent_weight: float = 0.08
    bare_recent_weight: float = 0.6
    brief_weight: float = 0.28
    sustained_weight: float = 0.45
    trend_weight: float = 0.45
    schedule_weight: float = 0.2
    peer_weight: float = 1.5
    joint_weight: float = 1.0

    # Scales.
    log_floor: float = 0.24  # the smallest change of a logarithm that matters
    bare_floor: float = 0.045  # the same for a bare feature, as a share of its mean
    bare_range: float = 1.0  # and for a rise, as a share of the way from its mean to its edge
    jumpiness: float = 0.35  # the share of its usual jumps in the scale of a series' recent past
    surprise: float = 0.7  # the share of its usual excess over the hour's edge in a series' scale
    usual_distance: float = 6.0  # how much a host's usual distance from its peers widens the scale
    youth: float = 2.0  # extra scale at first, which shrinks to none over a day
    peer_radius: float = 4.0  # the farthest that a peer may be, in floors

    # Time constants.
    brief: float = MINUTE
    sustained: float = 12 * MINUTE
    half_life: float = 14 * DAY

    # Episodes.
    ready_age: float = 20 * MINUTE  # from which a series is judged by its own past
    share: float = 0.1  # of the threshold, from which a series takes part in its host's episode
    patience: float = 2 * HOUR  # after which a mild or shared change is absorbed
    material: float = 4.0  # in `min_deviation`s: a smaller change is soon absorbed, and never pages
    carry_over: float = 0.2  # how much of a first episode its series' extremes learn


DEFAULT = Tuning()
