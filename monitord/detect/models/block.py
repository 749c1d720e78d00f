"""What a model is given, and what it gives back."""

from typing import NamedTuple

import numpy as np

from monitord.detect.arrays import Bools, Floats, Ints


class Block(NamedTuple):
    """H hosts over T intervals. The daemon's blocks hold one; longer ones give the same results, sooner."""

    times: Floats  # [T], each interval's start
    slots: Ints  # [H]
    starts: Ints  # [H + 1]: host i has the columns from starts[i] up to starts[i + 1]
    series: Ints  # [S], each column's id
    values: Floats  # [T, S], in their own units; NaN is missing
    seconds: Floats  # [T, H], the time that a host's sample stands for; 0 where it has none
    gap: Floats  # [T, H], the time between this sample and the one that came before it
    in_service: Bools  # [T, H], whether it has a sample and is not in maintenance
    booting: Bools  # [T, H]
    rebooted: Bools  # [T, H], whether its boot time has just moved on


class Scores(NamedTuple):
    """All [T, H]. Numbers are NaN where a host is not judged."""

    log_p: Floats
    log_epsilon: Floats
    score: Floats  # 1 is the threshold
    urgency: Floats  # 1 pages
    leading: Ints  # the id of the series that contributes most, or -1
    shared: Bools  # whether its peers have changed in the same way
    learnt: Bools  # whether a low score means that a change was learnt, and not that it went away
    opened: Bools  # whether an anomaly has just begun, which replaces any that the host was still flagged for

    @classmethod
    def blank(cls, shape: tuple[int, ...]) -> "Scores":
        log_p, log_epsilon, score, urgency = np.full((4, *shape), np.nan)
        shared, learnt, opened = np.zeros((3, *shape), np.bool_)
        return cls(log_p, log_epsilon, score, urgency, np.full(shape, -1), shared, learnt, opened)
