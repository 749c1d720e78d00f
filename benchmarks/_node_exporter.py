"""The series that the built-in queries read, for a made-up host that has 48 of monitord's."""

import numpy as np

from tests.sources.prometheus.history import node_series

SERIES = 48
_MOUNTS = {"/": "sda1", "/boot": "sda2", "/var": "sdb1"}
_USE = {"size_bytes": 1e11, "free_bytes": 6e10, "avail_bytes": 5e10, "files": 6e6, "files_free": 5e6, "readonly": 0}
_CARD = {"carrier": 1, "up": 1, "address_assign_type": 0, "protocol_type": 1, "iface_id": 2, "iface_link": 2}
_STEADY = {
    "node_boot_time_seconds{": 1.6e9,
    "node_filefd_allocated{": 2000,
    "node_filefd_maximum{": 1e6,
    "node_nf_conntrack_entries{": 500,
    "node_nf_conntrack_entries_limit{": 262_144,
    "node_timex_offset_seconds{": 0.001,
    "node_timex_maxerror_seconds{": 0.1,
    "node_timex_sync_status{": 1,
    "node_vmstat_oom_kill{": 0,
    "node_netstat_TcpExt_ListenOverflows{": 0,
    "node_pressure_memory_waiting_seconds_total{": 0,
    'node_edac_correctable_errors_total{controller="0",': 0,
    'node_edac_uncorrectable_errors_total{controller="0",': 0,
    'node_cpu_package_throttles_total{package="0",': 0,
    'node_network_flags{device="eth0",': 4099,
    'node_network_info{address="02:00:00:00:00:01",device="eth0",': 1,
    **{f'node_network_{name}{{device="eth0",': value for name, value in _CARD.items()},
    **{
        f'node_filesystem_{name}{{device="/dev/{device}",fstype="ext4",mountpoint="{point}",': value
        for point, device in _MOUNTS.items()
        for name, value in _USE.items()
    },
}


def host_series(labels: str, times: np.ndarray, cores: int = 1) -> dict[str, np.ndarray]:
    """Two disks, a network card and three file systems."""
    series = node_series(labels, times)
    for name, values in list(series.items()):
        series |= {name.replace('cpu="0"', f'cpu="{core}"'): values for core in range(cores)}
        series[name.replace('device="sda"', 'device="sdb"')] = values
    moving = {
        "node_pressure_cpu_waiting_seconds_total": 'node_cpu_seconds_total{cpu="0",mode="nice",',
        "node_pressure_io_waiting_seconds_total": 'node_cpu_seconds_total{cpu="0",mode="iowait",',
        "node_vmstat_pgmajfault": "node_netstat_Tcp_RetransSegs{",
    }
    series |= {f"{name}{{{labels}}}": series[f"{source}{labels}}}"] for name, source in moving.items()}
    return series | {f"{start}{labels}}}": np.full(len(times), float(value)) for start, value in _STEADY.items()}
