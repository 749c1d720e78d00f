"""From the history of a host's consumers to those whose growth explains its alert. No I/O and no clock.

For each resource, the daemon knows by how much the host is above its usual level. The search goes back from the onset
to the latest period since which consumers have grown by half of that. So a large and steady process is never named,
and a leak of days is not hidden by the last minute's noise.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from monitord.detect.arrays import Floats
from monitord.detect.views import Reason
from monitord.durations import MINUTE
from monitord.series_names import split_series
from monitord.wire import Activity, Usage

# The excess is the host's use of a resource above its usual level.
_EXPLAINS = 0.5  # the share of the excess that the suspects must explain together
_LEAST_SHARE = 0.15  # the share that each must explain
_LEAST_RISE = 0.25  # each must also have grown by this fraction, unless it alone explains enough
_NEARLY_FULL, _WORTH_FREEING = 0.85, 0.2  # above 85% of memory used, the excess counts as at least 20%
_LEAST_WEIGHT = 0.05
_MOST = 5


class _Resource(NamedTuple):
    total: str  # the host's feature
    size: str  # the feature that turns a share into the resource's unit
    floor: float  # no smaller growth is named
    reach: float  # how long before the onset a growth that explains little may have begun
    signs: str  # the other features that its use can raise


_CPU_SIGNS = """cpu_busiest_core_ratio cpu_pressure_ratio cpu_network_ratio cpu_throttles_per_second load_per_core
    context_switches_per_second"""
_MEMORY_SIGNS = "memory_pressure_ratio swap_bytes_per_second major_faults_per_second oom_kills_per_second"
_DISK_SIGNS = "disk_accesses_per_second disk_latency_seconds disk_queue_length io_pressure_ratio cpu_iowait_ratio"
_WRITE_SIGNS = f"{_DISK_SIGNS} filesystem_used_ratio filesystem_inodes_used_ratio"
_RESOURCES = {
    "cpu": _Resource("cpu_busy_ratio", "cpu_cores", 0.1, 15 * MINUTE, _CPU_SIGNS),
    "memory": _Resource("memory_used_ratio", "memory_total_bytes", 16e6, math.inf, _MEMORY_SIGNS),
    "disk_read": _Resource("disk_read_bytes_per_second", "", 1e5, 15 * MINUTE, _DISK_SIGNS),
    "disk_write": _Resource("disk_write_bytes_per_second", "", 1e5, 15 * MINUTE, _WRITE_SIGNS),
    "disk_wait": _Resource(
        "", "", 0.003, 15 * MINUTE, f"{_DISK_SIGNS} disk_read_bytes_per_second disk_write_bytes_per_second"
    ),
}


class Growth(NamedTuple):
    usage: Usage
    value: float
    before: float
    age: float  # of the start of the rise
    over: bool  # it has fallen back, and `value` is its peak
    share: float  # of the host's excess


def rank(activity: Activity, onset_age: float, reasons: Sequence[Reason], levels: dict[str, float]) -> list[Growth]:
    """Likeliest first. `reasons` are all of the host's, and `levels` its latest values by name."""
    by_resource = defaultdict(list)
    for usage in activity.usage:
        by_resource[usage.resource].append(usage)
    found: list[tuple[float, Growth]] = []
    for name, resource in _RESOURCES.items():
        # Victims wait for the disk too, so waiting counts only if no reader or writer was found.
        movers = (growth.usage for _, growth in found if growth.usage.resource.startswith("disk"))
        if name == "disk_wait" and any(not usage.unit.endswith(".slice") for usage in movers):
            continue
        if by_resource[name] and (weight := _weight(resource, reasons)):
            grown = _grown(by_resource[name], activity.edges, onset_age, resource, _excess(resource, reasons, levels))
            found += [(weight * growth.share, growth) for growth in grown]
    likeliest: dict[tuple[str, str], Growth] = {}
    for _, growth in sorted(found, key=lambda pair: -pair[0]):
        likeliest.setdefault((growth.usage.unit, growth.usage.process), growth)
    return list(likeliest.values())[:_MOST]


def _weight(resource: _Resource, reasons: Sequence[Reason]) -> float:
    """The share of the score that more use of the resource could cause; a little, if it is only above its band."""
    signs = {resource.total, *resource.signs.split()}
    raised = [one for one in reasons if split_series(one.feature.name)[0] in signs and not one.value < one.usual]
    share = sum(one.share for one in raised if one.share > 0)
    if share >= _LEAST_WEIGHT:
        return share
    return _LEAST_WEIGHT / 2 * any(one.feature.name == resource.total and one.value > one.high for one in raised)


def _excess(resource: _Resource, reasons: Sequence[Reason], levels: dict[str, float]) -> float:
    """Over its own past, or over its peers if that is more: what is usual for a host follows a slow leak."""
    total = next((one for one in reasons if one.feature.name == resource.total), None)
    if total is None:
        return 0
    excess = total.value - total.usual
    if total.value > total.peers and not total.value > total.high:
        excess = np.fmax(excess, total.value - total.peers)
    if resource.size == "memory_total_bytes" and total.value > _NEARLY_FULL and not total.value > total.high:
        excess = np.fmax(excess, _WORTH_FREEING)
    return float(np.fmax(excess * levels.get(resource.size, 0 if resource.size else 1), 0))


def _grown(
    usages: list[Usage], edges: list[float], onset_age: float, resource: _Resource, excess: float
) -> Iterator[Growth]:
    values, ages = np.array([usage.values for usage in usages]), np.array(edges)
    lengths = -np.diff(ages)
    first = min(int(np.count_nonzero(ages > onset_age)), len(lengths) - 1)  # the first period that began after it
    if not first:
        return
    during = np.average(values[:, first:], axis=1, weights=lengths[first:])
    if resource.reach == math.inf:  # a level, not a rate
        during = values[:, first:].max(axis=1)
    before = _baselines(values, ages, first)
    rises = during[:, None] - before
    stands_out = rises >= max(resource.floor, _LEAST_SHARE * excess)
    stands_out &= (rises >= _LEAST_RISE * before) | (rises >= (_EXPLAINS * excess or math.inf))
    explained = np.where(stands_out, rises, 0).sum(axis=0)
    within_reach = ages[1 : first + 1] <= onset_age + resource.reach
    enough = (explained >= _EXPLAINS * excess) & (within_reach | (excess > resource.floor))
    periods = np.flatnonzero((explained > 0) & enough)
    if not len(periods := periods if len(periods) else np.flatnonzero((explained > 0) & within_reach)):
        return
    period = periods[-1]
    for row in np.flatnonzero(stands_out[:, period]).tolist():
        own, rise, start = values[row], float(rises[row, period]), period
        while start and own[start] - own[start - 1] > 0.02 * rise:  # back to where the rise began
            start -= 1
        over = bool(own[-1] < during[row] - rise / 2 and own[-1] < own[start] + rise / 4)
        value = own[first:].max() if over else max(own[-1], during[row])
        share = rise / max(excess, float(explained[period]))
        if not resource.total:  # disk waits rise for all units, so prefer the one that did not wait before
            share = float(rise / (rise + 100 * (before[row, period] + resource.floor)))
        yield Growth(usages[row], float(value), float(own[start]), float(ages[start + 1]), over, share)


def _baselines(values: Floats, ages: Floats, count: int) -> Floats:
    """[consumers, count]: for a period that ended at age a, max(its value, the mean over the ages a to 2a).

    The mean keeps a job that comes and goes from looking new after each of its pauses.
    """
    starts, ends = ages[:count, None], ages[1 : count + 1, None]
    window_ends = ages[1 : count + 1]
    overlaps = np.clip(np.minimum(starts, 2 * window_ends) - np.maximum(ends, window_ends), 0, None)
    means = values[:, :count] @ overlaps / overlaps.sum(axis=0)
    baselines: Floats = np.maximum(values[:, :count], means)
    return baselines
