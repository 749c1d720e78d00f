"""The feature catalogue: what each built-in feature means, and how any feature is modelled."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta, Struct, structs

from monitord.durations import MINUTE

Direction = Literal["up", "down", "both"]
# How a change shows harm. A symptom, such as latency or errors, does whenever it moves in its direction; a saturation,
# which is a share of 1, when it is nearly full; a service, such as traffic, when it is lost.
Harm = Literal["none", "symptom", "saturation", "service"]
Severity = Literal["none", "ticket", "page"]
FindingKind = Literal["limit", "forecast", "vanished", "reboots"]
Transform = Literal["none", "log", "power", "yeo_johnson"]
Unit = Literal["none", "ratio", "seconds", "bytes", "bytes_per_second", "per_second"]
Names = Annotated[tuple[str, ...], Meta(min_length=1)]


class Ratio(Struct, frozen=True, forbid_unknown_fields=True):
    """scale × Σ numerator / (Σ denominator + floor). The floor keeps it finite when the denominator is idle."""

    numerator: Names
    denominator: Names
    floor: Annotated[float, Meta(gt=0)] = 1e-9
    scale: Annotated[float, Meta(gt=0)] = 1.0

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.numerator + self.denominator

    def of(self, values: Mapping[str, Any]) -> Any:
        """Works on numbers and on arrays alike."""
        above = sum(values[name] for name in self.numerator)
        below = sum(values[name] for name in self.denominator)
        return self.scale * above / (abs(below) + self.floor)


class Feature(Struct, frozen=True):
    """The defaults suit a feature of unknown unit: none of them depends on its scale."""

    name: str
    title: str
    unit: Unit = "none"
    transform: Transform = "none"  # log(x + offset), (x + offset) ** power, or Yeo-Johnson with λ = power
    offset: float = 0.0
    power: float = 1.0
    min_deviation: float = 0.0  # the smallest change that matters, in the feature's own unit
    direction: Direction = "both"
    ratio: Ratio | None = None  # derived when a source has the inputs and not the feature
    enabled: bool = True
    harm: Harm = "none"
    modelled: bool = True  # if not, it is kept and shown, and a limit may judge it, but it is no part of the density
    limits: bool = True  # whether the keys below apply
    limit: float | None = None  # a ticket above it, or below it if the direction is down
    critical_limit: float | None = None  # a page
    limit_after: float = MINUTE  # for how long it must be past either
    capacity: float | None = None  # where it runs out, which is forecast
    tolerant: bool = False  # whether the value at which a series is first seen is taken to be by design
    if_vanished: Severity = "none"  # for one device, while others of its host still report
    wording: str = ""  # of a finding, where the title and the value would read badly

    @property
    def definition(self) -> str:
        """What was learnt under one definition says nothing under another."""
        return repr((self.transform, self.offset, self.power, self.ratio))


class Finding(NamedTuple):
    """Why a series alerts whatever its host's score. NaN is what does not apply."""

    kind: FindingKind
    critical: bool
    limit: float  # the one that it is past
    seconds_left: float  # until it runs out


def _share(name: str, title: str, min_deviation: float, direction: Direction, harm: Harm = "none") -> Feature:
    return Feature(name, title, "ratio", min_deviation=min_deviation, direction=direction, harm=harm)


def _logged(
    name: str, title: str, unit: Unit, idle: float, min_deviation: float, direction: Direction, harm: Harm = "none"
) -> Feature:
    """Rates vary by factors, so they are modelled as logarithms; below `idle` a value is as good as 0."""
    return Feature(name, title, unit, "log", idle, min_deviation=min_deviation, direction=direction, harm=harm)


def _events(name: str, title: str, few: float, harm: Harm = "none") -> Feature:
    """Rare events, whose rate is taken over EVENT_WINDOW. About `few` of them in that time are worth a ticket."""
    rate = few / EVENT_WINDOW
    return _logged(name, title, "per_second", 3 * rate, rate / 6, "up", harm)


def _running_out(feature: Feature, limit: float, critical_limit: float, **more: Any) -> Feature:
    return structs.replace(feature, limit=limit, critical_limit=critical_limit, capacity=1.0, tolerant=True, **more)


def _limited(feature: Feature, **limits: Any) -> Feature:
    return structs.replace(feature, **limits)


def _capacity(name: str, title: str, limit: float, critical_limit: float, **more: Any) -> Feature:
    """The used share of something that runs out. Growth is normal, so only its limit and its trend can judge it."""
    return _running_out(_share(name, title, 0.03, "up", "saturation"), limit, critical_limit, modelled=False, **more)


def _state(name: str, title: str, harm: Harm = "none", **more: Any) -> Feature:
    """0 while all is well. Anything else is a ticket, or a page if it shows harm."""
    more["limit" if harm == "none" else "critical_limit"] = 0.0
    return Feature(name, title, min_deviation=1, direction="up", harm=harm, modelled=False, **more)


def _fact(name: str, title: str, unit: Unit = "none") -> Feature:
    return Feature(name, title, unit, modelled=False)


BOOT_TIME, READ_ONLY = "boot_time_seconds", "filesystem_read_only"
SIZES = "cpu_cores", "memory_total_bytes"
EVENT_WINDOW = 300  # seconds; over one interval, an event a minute would be spikes among zeros, and never last

CPU_NETWORK_RATIO = Ratio(
    numerator=("cpu_busy_ratio",),
    denominator=("network_receive_bytes_per_second", "network_transmit_bytes_per_second"),
    floor=1e4,
    scale=1e6,
)

# What every Linux host with a disk and a network has. Release 0.1.0 knows no others.
BASIC_FEATURES = {
    feature.name: feature
    for feature in (
        _share("cpu_busy_ratio", "CPU busy", 0.08, "both", "saturation"),
        _share("cpu_iowait_ratio", "CPU I/O wait", 0.03, "up", "symptom"),
        _share("cpu_steal_ratio", "CPU steal", 0.03, "up", "symptom"),
        _logged("load_per_core", "load per core", "none", 0.2, 0.2, "up"),
        _running_out(
            _share("memory_used_ratio", "memory used", 0.03, "up", "saturation"), 0.95, 0.98, limit_after=5 * MINUTE
        ),
        _logged("swap_bytes_per_second", "swap traffic", "bytes_per_second", 1e4, 1e5, "up", "symptom"),
        _logged("disk_accesses_per_second", "disk accesses", "per_second", 0.1, 5, "both"),
        _logged("disk_read_bytes_per_second", "disk reads", "bytes_per_second", 1e4, 7e4, "both"),
        _logged("disk_write_bytes_per_second", "disk writes", "bytes_per_second", 50, 4e4, "both"),
        _logged("disk_latency_seconds", "disk latency", "seconds", 0.0003, 0.0005, "up", "symptom"),
        _logged("network_receive_bytes_per_second", "network in", "bytes_per_second", 500, 5e4, "both", "service"),
        _logged("network_transmit_bytes_per_second", "network out", "bytes_per_second", 500, 1e4, "both", "service"),
        _logged("network_errors_per_second", "network errors", "per_second", 1, 1, "up", "symptom"),
        _logged("tcp_retransmits_per_second", "TCP retransmits", "per_second", 5, 5, "up", "symptom"),
        _logged("context_switches_per_second", "context switches", "per_second", 100, 500, "both"),
        Feature(
            "cpu_network_ratio",
            "CPU per MB/s of traffic",
            transform="log",
            offset=0.1,
            min_deviation=3.0,
            direction="up",
            ratio=CPU_NETWORK_RATIO,
        ),
    )
}

CATALOGUE = BASIC_FEATURES | {
    feature.name: feature
    for feature in (
        _fact(BOOT_TIME, "boot time"),
        _fact("cpu_cores", "CPU cores"),
        _fact("memory_total_bytes", "memory size", "bytes"),
        _share("cpu_busiest_core_ratio", "busiest core", 0.12, "up"),
        _share("cpu_pressure_ratio", "CPU stalls", 0.08, "up", "symptom"),
        _share("memory_pressure_ratio", "memory stalls", 0.02, "up", "symptom"),
        _share("io_pressure_ratio", "I/O stalls", 0.03, "up", "symptom"),
        _events("oom_kills_per_second", "OOM kills", 0.03, "symptom"),
        _logged("major_faults_per_second", "major faults", "per_second", 200, 60, "up"),
        _logged("listen_overflows_per_second", "listen queue overflows", "per_second", 2, 0.5, "up", "symptom"),
        _capacity(
            "filesystem_used_ratio", "space used", 0.95, 0.99, if_vanished="ticket", wording="{device} {value} full"
        ),
        _capacity("filesystem_inodes_used_ratio", "inodes used", 0.95, 0.99),
        _state(READ_ONLY, "read-only", "symptom", tolerant=True, wording="{device} has turned read-only"),
        _capacity("file_descriptors_used_ratio", "file descriptors used", 0.8, 0.95),
        _capacity("conntrack_used_ratio", "conntrack entries used", 0.8, 0.95),
        _capacity("process_ids_used_ratio", "process ids used", 0.8, 0.95),
        _limited(_logged("disk_queue_length", "disk queue", "none", 2, 1, "up"), if_vanished="ticket"),
        # A port that is not in use is always down.
        _state(
            "network_link_down", "link down", tolerant=True, if_vanished="ticket", wording="{device} has lost its link"
        ),
        _state("bond_members_down", "bond members down"),
        _state("raid_missing_disks", "RAID disks missing"),
        _state("raid_failed_disks", "RAID disks failed"),
        _events("memory_corrected_errors_per_second", "corrected memory errors", 10),
        _limited(
            _events("memory_uncorrected_errors_per_second", "uncorrected memory errors", 0.1, "symptom"),
            critical_limit=0.0,
        ),
        _events("cpu_throttles_per_second", "thermal throttling", 100),
        _limited(
            _logged("clock_offset_seconds", "clock offset", "seconds", 0.1, 0.015, "up"),
            limit=0.05,
            limit_after=10 * MINUTE,
        ),
        _state(
            "clock_unsynchronised",
            "clock unsynchronised",
            tolerant=True,
            limit_after=10 * MINUTE,
            wording="the clock is no longer synchronised",
        ),
        _state("systemd_failed_units", "failed systemd units", tolerant=True, limit_after=5 * MINUTE),
        _limited(
            _events("systemd_restarts_per_second", "systemd restarts", 3),
            limit=2.5 / EVENT_WINDOW,
            limit_after=15 * MINUTE,
        ),
        # A GPU swings between idle and flat out with its jobs. Its clock is taken only while it is busy.
        Feature("gpu_clock_megahertz", "GPU clock in MHz", min_deviation=75, direction="down", harm="symptom"),
        Feature(
            "gpu_temperature_celsius", "GPU temperature in °C", min_deviation=6, direction="up", if_vanished="page"
        ),
        _logged("gpu_power_watts", "GPU power in W", "none", 200, 100, "both"),
        _share("gpu_busy_ratio", "GPU busy", 0.25, "both"),
        _state("gpu_xid_error", "GPU XID error", "symptom", tolerant=True),
        _events("gpu_corrected_errors_per_second", "corrected GPU memory errors", 10),
        _limited(
            _events("gpu_uncorrected_errors_per_second", "uncorrected GPU memory errors", 0.1, "symptom"),
            critical_limit=0.0,
        ),
    )
}
