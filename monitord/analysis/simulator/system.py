"""The features beyond the basic ones: stalls, capacity, single devices and hardware, and the faults that they show."""

import numpy as np
from numpy.typing import NDArray

from monitord.analysis.simulator import faults as f
from monitord.analysis.simulator.faults import Kind, Moment
from monitord.analysis.simulator.noise import Floats, Noise
from monitord.durations import DAY
from monitord.features import BOOT_TIME, EVENT_WINDOW

CORE, OOM = "cpu_busiest_core_ratio", "oom_kills_per_second"
CPU_STALLS, MEMORY_STALLS, IO_STALLS = (f"{name}_pressure_ratio" for name in ("cpu", "memory", "io"))
SPACE, INODES, READ_ONLY = (
    f'filesystem_{name}{{mountpoint="/var"}}' for name in ("used_ratio", "inodes_used_ratio", "read_only")
)
LATENCIES, QUEUES = (
    [f'{name}{{device="sd{letter}"}}' for letter in "abcd"] for name in (f.LATENCY, "disk_queue_length")
)
CLOCKS, TEMPERATURES = (
    [f'{name}{{gpu="{number}"}}' for number in range(4)] for name in ("gpu_clock_megahertz", "gpu_temperature_celsius")
)

_FIRST_BOOT = 1.7e9

# Faults that put one series at one level: the series, its healthy value and its sick one.
_LEVELS = {
    "inodes_run_out": (INODES, 0.1, 1),
    "read_only": (READ_ONLY, 0, 1),
    "descriptors_run_out": ("file_descriptors_used_ratio", 0.02, 0.99),
    "conntrack_full": ("conntrack_used_ratio", 0.1, 1),
    "process_ids_run_out": ("process_ids_used_ratio", 0.01, 0.99),
    "oom_kills": (OOM, 0, 3 / EVENT_WINDOW),
    "memory_stalls": (MEMORY_STALLS, 0, 0.3),
    "major_faults": ("major_faults_per_second", 1, 3000),
    "listen_overflows": ("listen_overflows_per_second", 0, 50),
    "link_down": ('network_link_down{device="eth1"}', 0, 1),
    "bond_member_lost": ('bond_members_down{device="bond0"}', 0, 1),
    "degraded_array": ('raid_missing_disks{device="md0"}', 0, 1),
    "corrected_errors": ("memory_corrected_errors_per_second", 0, 0.5),
    "uncorrected_errors": ("memory_uncorrected_errors_per_second", 0, 1 / EVENT_WINDOW),
    "throttling": ("cpu_throttles_per_second", 0, 10),
    "clock_skew": ("clock_offset_seconds", 0.001, 0.4),
    "failed_unit": ("systemd_failed_units", 0, 1),
    "crash_loop": ("systemd_restarts_per_second", 0, 0.1),
    "xid_error": ('gpu_xid_error{gpu="1"}', 0, 79),
}


def system_features(
    basic: dict[str, Floats], noise: Noise, ticks: Floats, times: Floats, gpus: NDArray[np.bool_]
) -> dict[str, Floats]:
    """They follow the `basic` features. `gpus` says which hosts have them."""

    def rough(stream: str, spread: float) -> Floats:
        return np.asarray(np.exp(spread * noise.white(stream, ticks)))

    cpu, own = basic[f.CPU], noise.uniform("space", np.zeros(1))[0]
    columns = {name: np.full_like(cpu, level) for name, level, _ in _LEVELS.values()} | {
        BOOT_TIME: np.full_like(cpu, _FIRST_BOOT),
        CORE: np.minimum((cpu + 0.03) * 1.15 * rough("core", 0.04), 1),
        CPU_STALLS: 0.1 * cpu**2 * rough("cpu stalls", 0.2),
        IO_STALLS: basic[f.IOWAIT] * rough("io stalls", 0.1),
        SPACE: 0.4 + 0.3 * own + 0.12 * ((times[:, None] / DAY + own) % 1),  # logs are rotated daily
    }
    for latency, queue in zip(LATENCIES, QUEUES, strict=True):
        columns[latency] = basic[f.LATENCY] * rough(latency, 0.1)
        columns[queue] = columns[latency] * basic[f.ACCESSES] / len(QUEUES)
    for clock, temperature in zip(CLOCKS, TEMPERATURES, strict=True):
        columns[clock], columns[temperature] = 1400 * rough(clock, 0.005), (50 + 30 * cpu) * rough(temperature, 0.01)
    return {name: np.where(gpus, column, np.nan) if "gpu" in name else column for name, column in columns.items()}


def _at_level(name: str, level: float) -> Kind:
    return Kind(lambda now: {name: np.full_like(now.jitter, level)}, (name,))


def _disk_fills(now: Moment) -> dict[str, Floats]:
    return {SPACE: 0.8 + 0.2 * now.elapsed / now.duration}


SYSTEM_KINDS = {kind: _at_level(name, level) for kind, (name, _, level) in _LEVELS.items()} | {
    "disk_fills": Kind(_disk_fills, (SPACE,)),
    "io_stalls": Kind(lambda now: {IO_STALLS: now.around(0.6)}, (IO_STALLS,)),
    "cpu_stalls": Kind(lambda now: {CPU_STALLS: now.around(0.6)}, (CPU_STALLS,)),
    "busy_core": Kind(lambda now: {CORE: np.ones_like(now.jitter)}, (CORE,)),
    "one_slow_disk": Kind(lambda now: now.scaled(5, LATENCIES[2], QUEUES[2]), (LATENCIES[2],)),
    "lost_disk": Kind(lambda now: now.scaled(np.nan, LATENCIES[2], QUEUES[2]), (QUEUES[2],)),
    "slow_gpu": Kind(lambda now: now.scaled(0.5, CLOCKS[2]), (CLOCKS[2],)),
    "lost_gpu": Kind(lambda now: now.scaled(np.nan, CLOCKS[2], TEMPERATURES[2]), (TEMPERATURES[2],)),
}
