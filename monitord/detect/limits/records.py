"""What is kept to judge limits: a rule for each kind of series, and a row for each series and host."""

import math
import zlib
from typing import get_args

import numpy as np

from monitord.detect.state.table import Columns
from monitord.durations import HOUR, MINUTE
from monitord.features import BOOT_TIME, READ_ONLY, Feature, Severity
from monitord.series_names import split_series

WELL, TICKET, PAGE = range(3)  # a finding's severity
LIMIT, FORECAST, VANISHED, REBOOTS = range(4)  # its kind, in the order of `FindingKind`
PERIODS = 3 * MINUTE, 15 * MINUTE, HOUR  # over which trends are taken
LOWS, BOOTS = 5, 4
_NEARLY_FULL = 0.99

# Values and limits are multiplied by `sign`, so that more is always worse.
RULE = np.dtype(
    [
        *((name, np.float64) for name in ("sign", "limit", "critical_limit", "capacity", "limit_after")),
        *((name, np.uint32) for name in ("feature", "device", "if_vanished")),
        *((name, np.bool_) for name in ("watched", "tolerant", "counts_boots", "read_only")),
    ],
    align=True,
)

SERIES: Columns = {
    "first_at": (np.float64, np.inf),
    "present_since": (np.float64, np.inf),
    "seen_at": (np.float64, -np.inf),
    "tolerated": (np.float64, -np.inf),  # where it was first seen, or accepted
    "absent": (np.float32, 0),  # these four count the seconds that its host's samples stand for
    "past_limit": (np.float32, 0),
    "past_critical": (np.float32, 0),
    "below_tolerated": (np.float32, 0),
    "lows": ((np.float32, (len(PERIODS), LOWS)), np.nan),  # the least share of capacity in each period, newest first
    "peak": (np.float32, 0),  # since it last fell
    "precedent": (np.float32, 0),  # the highest peak from which it has come down
    "precedent_age": (np.float32, 0),
    "seconds_left": (np.float32, np.inf),
    "severity": (np.int8, WELL),
    "kind": (np.int8, LIMIT),
    "accepted": (np.bool_, False),
    "gone": (np.bool_, False),
}

HOST: Columns = {
    "boots": ((np.float64, (BOOTS,)), -np.inf),  # the latest first
    "found_at": (np.float64, -np.inf),  # when it last had a finding
    "leading": (np.int64, -1),  # the series of its worst finding, then
    "shared": (np.bool_, False),  # whether another host of its group has had the same at the same time
}


def rule_of(feature: Feature) -> tuple[float, ...]:
    """A record of `RULE`."""
    name, sign = split_series(feature.name)[0], -1 if feature.direction == "down" else 1
    device = feature.name.removeprefix(name)
    limit, critical = (math.inf if one is None else sign * one for one in (feature.limit, feature.critical_limit))
    capacity = (sign > 0 and feature.capacity) or 0
    if capacity and feature.critical_limit is None:
        critical = _NEARLY_FULL * capacity
    if_vanished = get_args(Severity).index(feature.if_vanished) if device else WELL
    if not feature.limits:
        limit, critical, capacity, if_vanished = math.inf, math.inf, 0, WELL
    counts_boots = feature.limits and name == BOOT_TIME
    watched = bool(min(limit, critical) < math.inf or if_vanished or counts_boots)
    hashes = (zlib.crc32(text.encode(errors="replace")) for text in (name, device))
    numbers = sign, min(limit, critical), critical, capacity, feature.limit_after
    return *numbers, *hashes, if_vanished, watched, feature.tolerant, counts_boots, name == READ_ONLY
