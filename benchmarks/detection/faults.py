"""A second set of faults for `fleet`, of other kinds and sizes than those it ships with, and other units for it."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from benchmarks.detection.data import DataSet
from monitord.durations import HOUR, MINUTE

CPU, MEMORY = "cpu_busy_ratio", "memory_used_ratio"
READS, WRITES = "disk_read_bytes_per_second", "disk_write_bytes_per_second"
RECEIVED, SENT = "network_receive_bytes_per_second", "network_transmit_bytes_per_second"
FAULTS_PER_KIND = 20
OTHER_UNITS = {
    CPU: ("cpu_pct", 100),
    MEMORY: ("ram_permille", 1000),
    READS: ("rd_kib", 1 / 1024),
    WRITES: ("wr_kib", 1 / 1024),
    RECEIVED: ("rx_mbit", 8e-6),
    SENT: ("tx_mbit", 8e-6),
}


class Kind(NamedTuple):
    features: tuple[str, ...]
    hours: tuple[float, float]
    sizes: tuple[float, float]
    effect: Callable[[np.ndarray, float, np.ndarray], np.ndarray]  # of the values, the size and the seconds elapsed
    suits: Callable[[np.ndarray], bool] = lambda values: True  # whether the fault would show on these healthy values


def _add(values: np.ndarray, size: float, elapsed: np.ndarray) -> np.ndarray:
    return values + size


def _flap(values: np.ndarray, size: float, elapsed: np.ndarray) -> np.ndarray:
    return values + size * (elapsed // (10 * MINUTE) % 2 == 0)


def _ramp(values: np.ndarray, size: float, elapsed: np.ndarray) -> np.ndarray:
    return values + size * elapsed / elapsed.max()


def _shrink(values: np.ndarray, size: float, elapsed: np.ndarray) -> np.ndarray:
    return values * size


def _has_room(values: np.ndarray) -> bool:
    return bool(np.median(values) < 0.5)


KINDS = {
    "stuck thread": Kind((CPU,), (1, 4), (0.2, 0.5), _add, _has_room),
    "crash loop": Kind((CPU,), (2, 6), (0.5, 0.9), _flap, _has_room),
    "CPU creep": Kind((CPU,), (12, 36), (0.3, 0.6), _ramp, _has_room),
    "memory step": Kind((MEMORY,), (3, 12), (0.2, 0.4), _add, _has_room),
    "inbound flood": Kind((RECEIVED,), (0.5, 3), (1e6, 2e7), _add),
    "log flood": Kind((WRITES,), (2, 8), (5e5, 1e7), _add),
    "disk scan": Kind((READS,), (1, 3), (5e6, 5e7), _add),
    "throttled link": Kind((RECEIVED, SENT), (2, 6), (0.02, 0.1), _shrink, lambda values: np.median(values) > 5e3),
    "stall": Kind((CPU, WRITES, SENT), (1, 3), (0.01, 0.05), _shrink, lambda values: np.median(values[:, 0]) > 0.03),
}


def with_new_faults(fleet: DataSet, seed: int = 0) -> tuple[DataSet, np.ndarray]:
    """The hosts that have no incident, some now with one fault each; and the kind of fault in each row."""
    data = fleet.only(~np.isin(fleet.host, fleet.host[fleet.labels == 1]))
    random, kinds = np.random.default_rng(seed), np.full(len(data.times), "", object)
    hosts = [rows[data.labels[rows] == 0] for rows in data.each_host() if np.isnan(data.labels[rows]).sum() > 1000]
    free = [hosts[index] for index in random.permutation(len(hosts)) if len(hosts[index]) > 1000]
    for name, kind in reversed(KINDS.items()):  # the choosiest kinds pick first
        columns = [data.features.index(feature) for feature in kind.features]
        chosen = [i for i, rows in enumerate(free) if kind.suits(data.values[np.ix_(rows, columns)])][:FAULTS_PER_KIND]
        for rows in [free.pop(index) for index in reversed(chosen)]:
            length = round(random.uniform(*kind.hours) * HOUR / data.interval)
            rows = rows[random.integers(len(rows) - length) :][:length]
            size, cells = np.exp(random.uniform(*np.log(kind.sizes))), np.ix_(rows, columns)
            healthy, elapsed = data.values[cells], (data.times[rows] - data.times[rows[0]])[:, None]
            sick = kind.effect(healthy, size * random.lognormal(0, 0.1, healthy.shape), elapsed)
            data.values[cells] = np.minimum(sick, [1 if each in (CPU, MEMORY) else np.inf for each in kind.features])
            data.labels[rows], kinds[rows] = 1, name
    return data, kinds


def in_other_units(fleet: DataSet) -> DataSet:
    """Under names that monitord does not know, so that it has no transform, direction or smallest change to go by."""
    names, factors = zip(*(OTHER_UNITS[feature] for feature in fleet.features), strict=True)
    return replace(fleet, features=list(names), values=fleet.values * factors)
