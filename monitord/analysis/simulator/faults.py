"""What can happen to a simulated host, and what it does to the host's features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from monitord.analysis.simulator.noise import Floats
from monitord.durations import MINUTE

CPU, IOWAIT, STEAL, LOAD = "cpu_busy_ratio", "cpu_iowait_ratio", "cpu_steal_ratio", "load_per_core"
MEMORY, SWAP, SWITCHES = "memory_used_ratio", "swap_bytes_per_second", "context_switches_per_second"
ACCESSES, LATENCY = "disk_accesses_per_second", "disk_latency_seconds"
READS, WRITES = "disk_read_bytes_per_second", "disk_write_bytes_per_second"
RECEIVED, SENT = "network_receive_bytes_per_second", "network_transmit_bytes_per_second"
ERRORS, RETRANSMITS = "network_errors_per_second", "tcp_retransmits_per_second"
CPU_PER_TRAFFIC = "cpu_network_ratio"
REBOOT_DOWNTIME = 2 * MINUTE


@dataclass(frozen=True)
class Fault:
    kind: str  # a key of KINDS
    hosts: Sequence[str]  # host or group names
    start: float  # Unix seconds
    duration: float
    strength: float = 1.0  # below 1, only that share of the effect


class Moment(NamedTuple):
    """The stricken hosts while a fault lasts. Arrays broadcast to [intervals, hosts]."""

    values: dict[str, Floats]  # as they would have been
    elapsed: Floats  # seconds since the fault began
    duration: float
    cycle: Floats  # the daily and weekly factor on demand; 1 at a weekday's peak
    swing: Floats  # the random factor on demand, which work and traffic share
    trough: Floats  # `cycle` at night
    jitter: Floats  # a standard normal

    def scaled(self, factor: Floats | float, *names: str) -> dict[str, Floats]:
        return {name: self.values[name] * factor for name in names}

    def around(self, level: float, spread: float = 0.1) -> Floats:
        return level * np.exp(spread * self.jitter)


class Kind(NamedTuple):
    effect: Callable[[Moment], dict[str, Floats]]
    leading: tuple[str, ...] = ()  # the features that would rightly be blamed; none if it is harmless


_WORK, _TRAFFIC, _DISK = (CPU, LOAD, SWITCHES), (RECEIVED, SENT), (ACCESSES, READS, WRITES)


def _cpu_hog(now: Moment) -> dict[str, Floats]:
    return {CPU: now.around(0.97, 0.01), LOAD: now.around(1.6)} | now.scaled(0.01, *_TRAFFIC)


def _dead_nic(now: Moment) -> dict[str, Floats]:
    return now.scaled(0, *_TRAFFIC, RETRANSMITS)


def _slow_disk(now: Moment) -> dict[str, Floats]:
    return {LATENCY: now.values[LATENCY] + now.around(0.05, 0.2), IOWAIT: now.values[IOWAIT] + now.around(0.06)}


def _dead_disk(now: Moment) -> dict[str, Floats]:
    return now.scaled(0, *_DISK) | now.scaled(np.nan, LATENCY)


def _exfiltration(now: Moment) -> dict[str, Floats]:
    return {SENT: now.values[SENT] + now.around(8e7)}


def _memory_leak(now: Moment) -> dict[str, Floats]:
    return {MEMORY: now.values[MEMORY] + (0.97 - now.values[MEMORY]) * now.elapsed / now.duration}


def _missing_peak(now: Moment) -> dict[str, Floats]:
    return now.scaled(now.trough / now.cycle, *_WORK, *_TRAFFIC, ACCESSES, WRITES)


def _broken_correlation(now: Moment) -> dict[str, Floats]:
    """As much work as in a busy spell and as little traffic as in a slack one."""
    return now.scaled(1.35 / now.swing, *_WORK) | now.scaled(1 / 1.35 / now.swing, *_TRAFFIC)


def _misconfigured(now: Moment) -> dict[str, Floats]:
    return now.scaled(25, SWITCHES)


def _shift(now: Moment) -> dict[str, Floats]:
    return {CPU: now.values[CPU] + 0.35, LOAD: now.values[LOAD] + 0.5, MEMORY: now.values[MEMORY] + 0.25}


def _regression(now: Moment) -> dict[str, Floats]:
    """A release that takes 40% more CPU for the same traffic."""
    return now.scaled(1.4, CPU, LOAD)


def _cpu_creep(now: Moment) -> dict[str, Floats]:
    return {name: now.values[name] + 0.5 * now.elapsed / now.duration for name in (CPU, LOAD)}


def _slowing_disk(now: Moment) -> dict[str, Floats]:
    return now.scaled(1 + 19 * now.elapsed / now.duration, LATENCY, IOWAIT)


def _packet_loss(now: Moment) -> dict[str, Floats]:
    return {ERRORS: now.around(50), RETRANSMITS: now.values[RETRANSMITS] + now.around(300)}


def _surge(now: Moment) -> dict[str, Floats]:
    return now.scaled(2, *_WORK, *_TRAFFIC, ACCESSES, WRITES)


def _raid_check(now: Moment) -> dict[str, Floats]:
    extra = {READS: now.around(2e8), ACCESSES: now.around(1500), IOWAIT: now.around(0.04)}
    return {name: now.values[name] + amount for name, amount in extra.items()} | now.scaled(3, LATENCY)


def _provisioning(now: Moment) -> dict[str, Floats]:
    """Packages are fetched, unpacked and compiled."""
    levels = {LOAD: 2, RECEIVED: 6e7, WRITES: 1e8, ACCESSES: 3000, LATENCY: 0.04, IOWAIT: 0.08}
    return {name: now.around(level) for name, level in levels.items()} | {CPU: now.around(0.9, 0.03)}


def _reboot(now: Moment) -> dict[str, Floats]:
    """After the downtime, a minute of reading from disk, and caches that fill again."""
    up_for = np.maximum(now.elapsed - REBOOT_DOWNTIME, 0)
    starting = np.exp(-up_for / 30)
    extra = {CPU: 0.4, LOAD: 0.8, READS: 3e7, ACCESSES: 500}
    cold = now.scaled(1 - 0.5 * np.exp(-up_for / (3 * MINUTE)), MEMORY)
    return {name: now.values[name] + amount * starting for name, amount in extra.items()} | cold


KINDS = {
    "cpu_hog": Kind(_cpu_hog, (CPU, CPU_PER_TRAFFIC)),
    "dead_nic": Kind(_dead_nic, (*_TRAFFIC, CPU_PER_TRAFFIC)),
    "slow_disk": Kind(_slow_disk, (LATENCY,)),
    "dead_disk": Kind(_dead_disk, _DISK),
    "exfiltration": Kind(_exfiltration, (SENT,)),
    "memory_leak": Kind(_memory_leak, (MEMORY,)),
    "missing_peak": Kind(_missing_peak, (*_WORK, *_TRAFFIC, ACCESSES, WRITES)),
    "broken_correlation": Kind(_broken_correlation, (*_WORK, *_TRAFFIC, CPU_PER_TRAFFIC)),
    "misconfigured": Kind(_misconfigured, (SWITCHES,)),
    "shift": Kind(_shift, (CPU, LOAD, MEMORY, CPU_PER_TRAFFIC)),
    "regression": Kind(_regression, (CPU, LOAD, CPU_PER_TRAFFIC)),
    "cpu_creep": Kind(_cpu_creep, (CPU, LOAD, CPU_PER_TRAFFIC)),
    "slowing_disk": Kind(_slowing_disk, (LATENCY, IOWAIT)),
    "packet_loss": Kind(_packet_loss, (ERRORS, RETRANSMITS)),
    "surge": Kind(_surge),
    "raid_check": Kind(_raid_check),
    "provisioning": Kind(_provisioning),
    "reboot": Kind(_reboot),
    "gap": Kind(lambda now: {}),
    "twitch": Kind(lambda now: {SWAP: now.around(4096), ERRORS: now.around(0.1), STEAL: now.around(0.002)}),
    "chronic_errors": Kind(lambda now: {ERRORS: now.around(20), RETRANSMITS: now.around(60)}),
}
