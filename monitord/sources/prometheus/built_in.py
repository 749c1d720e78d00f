"""The built-in features in PromQL, from node_exporter and the DCGM exporter, by the agent's definitions.

Rates use `irate`, the rate between the last two scrapes. Whatever the scrape interval and the query's step, a point
then has the spread of a live sample; `rate` over a window that suits every scrape interval would smooth it away.
"""

import re
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from monitord.config.prometheus import DISKS, NETWORK_INTERFACES, PrometheusConfig
from monitord.devices import FILESYSTEM_TYPES, PASSING_MOUNTS, distinct_disks, distinct_mounts
from monitord.features import EVENT_WINDOW
from monitord.promql import quote
from monitord.sources.prometheus.answers import Labels

LOOKBACK = 300  # seconds for which Prometheus repeats a series' last value
GPUS = "GPUs"
_PAGE_BYTES = 4096
# These only spare the server the rates of each container's and guest's interface.
_NEVER_CARDS = "lo|(veth|cali|lxc|tap|vnet|azv|gke|br-|fwbr|fwln|fwpr).*|eni[0-9a-f]{11}"
_APPLICATION_XIDS = (13, 31, 43, 45, 68, 109)  # a job's own faults, which say nothing of the GPU


class Definition(NamedTuple):
    """`expression` / Σ `over`. Each is asked for once, however many features use it. A negative point is missing."""

    feature: str
    expression: str
    over: tuple[str, ...] = ()
    each: bool = False  # a series for each device, and not one of their sum


class Topic(NamedTuple):
    """Features that are worked out together, and fail together."""

    definitions: list[Definition]
    label: str = "device"  # names a device
    # The devices that count, from one host's series and then its series of each of `descriptions`. By default all.
    choose: Callable[..., Collection[str]] | None = None
    descriptions: tuple[str, ...] = ()  # of the devices
    facts: tuple[str, ...] = ()  # the expressions that change only with the hardware

    @property
    def parts(self) -> list[str]:
        """Every expression, once."""
        used = (part for one in self.definitions for part in (one.expression, *one.over))
        return [*dict.fromkeys(used), *self.descriptions]


def topics(settings: PrometheusConfig) -> dict[str, Topic]:
    return {
        "CPUs": _cpus(),
        "memory": Topic(_memory()),
        "the kernel": Topic(_kernel()),
        "disks": _disks(settings.disks),
        "the network": _network(settings.network_interfaces),
        "file systems": _filesystems(),
        "hardware and services": Topic(_hardware()),
        GPUS: Topic(_gpus(), "gpu"),
    }


def _rate(*counters: str) -> str:
    """For the kernel's own counters, which fall only at a boot, and then do start from 0."""
    return f"({' + '.join(f'irate({counter}[{LOOKBACK}s])' for counter in counters)})"


def _device_rate(*counters: str) -> str:
    """Negative where a counter fell, which `irate` takes for a restart from 0: a dip of a byte would be terabytes."""
    falls = " or ".join(f"idelta({counter}[{LOOKBACK}s]) < 0" for counter in counters)
    # A range ignores staleness: without `and`, a removed device would keep its last rate for the whole window.
    return f"(({falls} or {_rate(*counters)}) and {counters[0]})"


def _events(counter: str) -> str:
    return f"rate({counter}[{EVENT_WINDOW}s])"


def _cpus() -> Topic:
    """These are the server's most numerous series, so each expression reads as few modes as it can."""

    def time(modes: str, without: str = "cpu, mode") -> str:
        """Between the last two scrapes. Time that runs backwards counts as none."""
        return f"sum without ({without}) (idelta(node_cpu_seconds_total{{{modes}}}[{LOOKBACK}s]) >= 0)"

    not_busy = '"idle|iowait|steal"'
    busy, iowait, steal, _ = whole = tuple(
        map(time, (f"mode!~{not_busy}", 'mode="iowait"', 'mode="steal"', 'mode="idle"'))
    )
    moving = time('mode=~"idle|iowait|user|nice|system"', "mode")  # an offline CPU's counters stand still
    cores = f"count without (cpu) ({moving} > 0)"
    busy_by_core = f"sum without (mode) {_rate(f'node_cpu_seconds_total{{mode!~{not_busy}}}')}"
    definitions = [
        Definition("cpu_busy_ratio", busy, over=whole),
        Definition("cpu_iowait_ratio", iowait, over=whole),
        Definition("cpu_steal_ratio", steal, over=whole),
        Definition("cpu_busiest_core_ratio", f"clamp_max(max without (cpu) ({busy_by_core}), 1)"),
        Definition("load_per_core", "node_load1", over=(cores,)),
        Definition("cpu_cores", cores),
    ]
    return Topic(definitions, facts=(cores,))


def _memory() -> list[Definition]:
    total, available = "node_memory_MemTotal_bytes", "node_memory_MemAvailable_bytes"
    hugepages = "node_memory_Hugetlb_bytes or node_memory_HugePages_Total * node_memory_Hugepagesize_bytes"
    usable = f"({total} - ({hugepages}) or {total})"
    estimates = (
        f"{available} + clamp_min(node_zfs_arc_size - node_zfs_arc_c_min, 0)",
        available,
        "node_memory_MemFree_bytes + node_memory_Buffers_bytes + node_memory_Cached_bytes",
    )
    first_possible = " or ".join(f"{estimate} <= {total}" for estimate in estimates)
    return [
        Definition("memory_used_ratio", f"1 - ({first_possible}) / {usable} >= 0"),
        Definition("memory_total_bytes", total),
        Definition("swap_bytes_per_second", f"{_rate('node_vmstat_pswpin', 'node_vmstat_pswpout')} * {_PAGE_BYTES}"),
        Definition("major_faults_per_second", _rate("node_vmstat_pgmajfault")),
        Definition("oom_kills_per_second", _events("node_vmstat_oom_kill")),
    ]


def _kernel() -> list[Definition]:
    pids, threads = "node_processes_max_processes", "node_processes_max_threads"
    return [
        *(
            Definition(
                f"{name}_pressure_ratio", f"clamp_max({_rate(f'node_pressure_{name}_waiting_seconds_total')}, 1)"
            )
            for name in ("cpu", "memory", "io")
        ),
        Definition("context_switches_per_second", _rate("node_context_switches_total")),
        Definition("tcp_retransmits_per_second", _rate("node_netstat_Tcp_RetransSegs")),
        Definition("listen_overflows_per_second", _rate("node_netstat_TcpExt_ListenOverflows")),
        Definition("file_descriptors_used_ratio", "node_filefd_allocated / node_filefd_maximum"),
        Definition("conntrack_used_ratio", "node_nf_conntrack_entries / node_nf_conntrack_entries_limit"),
        Definition("process_ids_used_ratio", f"node_processes_threads / ({threads} < {pids} or {pids})"),
        Definition("boot_time_seconds", "node_boot_time_seconds"),
    ]


def _disks(names: str) -> Topic:
    def rate(*counters: str) -> str:
        return _device_rate(*(f"node_disk_{counter}_total{{device=~{quote(names)}}}" for counter in counters))

    accesses, waited = rate("reads_completed", "writes_completed"), rate("read_time_seconds", "write_time_seconds")
    definitions = [
        Definition("disk_accesses_per_second", accesses),
        Definition("disk_read_bytes_per_second", rate("read_bytes")),
        Definition("disk_write_bytes_per_second", rate("written_bytes")),
        Definition("disk_latency_seconds", waited, over=(accesses,)),
        Definition("disk_latency_seconds", waited, over=(accesses,), each=True),
        Definition("disk_queue_length", waited, each=True),
    ]
    return Topic(definitions, choose=(lambda series: distinct_disks(_devices(series))) if names == DISKS else None)


def _network(names: str) -> Topic:
    named, possible = f"{{device=~{quote(names)}}}", f"{{device!~{quote(_NEVER_CARDS)}}}"
    asked = possible if names == NETWORK_INTERFACES else named

    def rate(*counters: str) -> str:
        return _device_rate(*(f"node_network_{counter}_total{asked}" for counter in counters))

    errors = rate("receive_errs", "transmit_errs")
    definitions = [
        Definition("network_receive_bytes_per_second", rate("receive_bytes")),
        Definition("network_transmit_bytes_per_second", rate("transmit_bytes")),
        Definition("network_errors_per_second", errors),
        Definition("network_errors_per_second", errors, each=True),
        # A card that has been switched off has no carrier to show.
        Definition("network_link_down", f"1 - (node_network_carrier{asked} or node_network_up{asked})", each=True),
    ]
    if asked == named:
        return Topic(definitions)
    # Whatever its name, a card has a factory address, speaks Ethernet or InfiniBand, and is stacked on nothing.
    hardware = (
        f"node_network_address_assign_type{asked} == 0 and node_network_protocol_type{asked} <= 32"
        f" and node_network_iface_id{asked} == node_network_iface_link{asked}"
    )
    enslaved = f"node_network_flags{asked} % 4096 >= 2048"  # IFF_SLAVE
    descriptions = hardware, enslaved, f"node_network_info{asked}"
    return Topic(definitions, choose=_cards, descriptions=descriptions, facts=descriptions)


def _cards(
    series: Sequence[Labels], hardware: Sequence[Labels], enslaved: Sequence[Labels], info: Sequence[Labels]
) -> set[str]:
    cards = {name for name in _devices(series) if re.fullmatch(NETWORK_INTERFACES, name)} | _devices(hardware)
    # A virtual function is enslaved to a paravirtual card, has its address, and is counted by that card too.
    slaves, addresses = _devices(enslaved), {labels["device"]: labels.get("address") for labels in info}
    parents = {addresses.get(name) for name in cards - slaves} - {None}
    return cards - {name for name in slaves if addresses.get(name) in parents}


def _devices(series: Sequence[Labels]) -> set[str]:
    return {labels.get("device", "") for labels in series}


def _filesystems() -> Topic:
    size, free, available, files, free_files, read_only = (
        f"node_filesystem_{name}{{fstype=~{quote(FILESYSTEM_TYPES)},mountpoint!~{quote(PASSING_MOUNTS)}}}"
        for name in ("size_bytes", "free_bytes", "avail_bytes", "files", "files_free", "readonly")
    )
    usable = f"({size} - {free} + {available} or {size})"  # without what is kept for root
    definitions = [
        Definition("filesystem_used_ratio", f"1 - {available} / {usable}", each=True),
        Definition("filesystem_inodes_used_ratio", f"1 - {free_files} / ({files} > 0)", each=True),
        Definition("filesystem_read_only", read_only, each=True),
    ]
    return Topic(definitions, "mountpoint", _mounts)


def _mounts(series: Sequence[Labels]) -> list[str]:
    """Every tmpfs has a device of the same name, so each is taken for a file system of its own."""
    mounts = {(one.get("device") if one["fstype"] != "tmpfs" else None, one.get("mountpoint", "")) for one in series}
    return distinct_mounts((device or point, point) for device, point in mounts)


def _hardware() -> list[Definition]:
    def array(state: str) -> str:
        return f'sum without (state) (node_md_disks{{state="{state}"}})'

    def ecc(kind: str) -> str:
        return f"sum without (controller) ({_events(f'node_edac_{kind}_errors_total')})"

    throttles = " or ".join(_events(f"node_cpu_{part}_throttles_total") for part in ("core", "package"))
    bonds = "node_bonding_slaves - node_bonding_active"
    unbounded = "(node_timex_maxerror_seconds >= bool 16)"
    # node_systemd_units also counts the mounts and scopes that are left out of node_systemd_unit_state.
    failed = 'node_systemd_units{state="failed"}', 'node_systemd_unit_state{state="failed"}'
    return [
        Definition("bond_members_down", f'label_replace({bonds}, "device", "$1", "master", "(.+)")', each=True),
        Definition("raid_missing_disks", f"node_md_disks_required - {array('active')}", each=True),
        Definition("raid_failed_disks", array("failed"), each=True),
        Definition("memory_corrected_errors_per_second", ecc("correctable")),
        Definition("memory_uncorrected_errors_per_second", ecc("uncorrectable")),
        Definition("cpu_throttles_per_second", f"sum without (core, package) ({throttles})"),
        Definition("clock_offset_seconds", "abs(node_timex_offset_seconds)"),
        Definition("clock_unsynchronised", f"(1 - node_timex_sync_status) * {unbounded} or 1 - node_timex_sync_status"),
        Definition("systemd_failed_units", " or ".join(f"sum without (name, state, type) ({one})" for one in failed)),
        Definition(
            "systemd_restarts_per_second", f"sum without (name) ({_events('node_systemd_service_restart_total')})"
        ),
    ]


def _gpus() -> list[Definition]:
    def ecc(errors: str, rows: str) -> str:
        """The exporter's default list has only the rows that such errors have retired."""
        return f"{_events(f'DCGM_FI_DEV_ECC_{errors}_VOL_TOTAL')} or {_events(f'DCGM_FI_DEV_{rows}_REMAPPED_ROWS')}"

    xid = "DCGM_FI_DEV_XID_ERRORS"
    expressions = {
        "gpu_clock_megahertz": "DCGM_FI_DEV_SM_CLOCK unless DCGM_FI_DEV_GPU_UTIL < 50",
        "gpu_temperature_celsius": "DCGM_FI_DEV_GPU_TEMP",
        "gpu_power_watts": "DCGM_FI_DEV_POWER_USAGE",
        "gpu_busy_ratio": "DCGM_FI_DEV_GPU_UTIL / 100",
        "gpu_xid_error": f"{' != '.join(map(str, (xid, *_APPLICATION_XIDS)))} or 0 * {xid}",
        "gpu_corrected_errors_per_second": ecc("SBE", "CORRECTABLE"),
        "gpu_uncorrected_errors_per_second": ecc("DBE", "UNCORRECTABLE"),
    }
    return [Definition(feature, expression, each=True) for feature, expression in expressions.items()]
