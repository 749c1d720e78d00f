"""The built-in queries and the agent, on made-up hosts that a real node_exporter reads.

Its scrapes are given the made-up hosts' own times, so both see the same counters and must agree closely.
"""

import logging
import time

import numpy as np
import pytest

from monitord.features import CATALOGUE, EVENT_WINDOW
from monitord.series_names import split_series
from tests.agent.host import GIB, INTERVAL, Host, grow
from tests.sources.prometheus.history import STORES, store_with
from tests.sources.prometheus.reading import Table, configured

END = time.time() // 3600 * 3600 - 3600
TIMES = np.arange(END - EVENT_WINDOW - 2 * INTERVAL, END + 1, INTERVAL)
COLLECTORS = (
    "bonding conntrack cpu diskstats edac filefd filesystem loadavg mdadm meminfo netclass netdev netstat pressure "
    "processes stat timex vmstat zfs"
)
RECEIVED = "network_receive_bytes_per_second"


def server(host):
    host.hardware = True
    host.add_disk("sdb")
    host.add_disk("sda1", partition_of="sda")
    host.add_disk("md0", hardware=False, slaves=["sda1"])
    host.add_bond("bond0", eno1="up", eno2="down")
    host.add_interface("bond0.7", card=False, peer=3, lower="bond0", addr_assign_type=2)
    host.mount("/var", "/dev/sdb1", "xfs")
    host.mount("/var/my data", "/dev/sdb2", options="ro")
    host.mount("/srv/bound", "/dev/sdb1", "xfs")
    host.mount("/srv/nfs", "filer:/export", "nfs4")
    host.mount("/snap/core/1", "/dev/loop0", "squashfs", "ro")


def kubernetes(host):
    host.add_interface("cali0123456789a", card=False, peer=40)
    host.add_interface("flannel.1", card=False)
    host.mount("/var/lib/kubelet/pods/1/volumes/secret", "tmpfs", "tmpfs")
    host.mount("/var/lib/kubelet/pods/1/volumes/claim", "/dev/rbd0")
    host.mount("/run/user/1000", "login", "tmpfs")


def multipath(host):
    for name in ("nvme0n1", "nvme0c0n1", "nvme0c1n1", "nvme1n1"):
        host.add_disk(name)


def offline_cpus(host):
    host.online = "0-1"


def renamed_card(host):
    host.remove_interface("eth0")
    host.add_interface("uplink")
    host.add_interface("vmbr0", card=False)


def virtual_functions(host):
    for name in ("eth1", "enP30832s1"):
        host.add_interface(name, master="eth0", address="02:00:00:00:00:02")


def old_kernel(host):
    del host.memory["MemAvailable"]
    host.memory |= {"Cached": 9 * GIB, "Buffers": GIB}
    host.broken |= {f"pressure/{name}": None for name in host.waited}


def hugepages(host):
    host.memory |= {"MemAvailable": 2 * GIB, "HugePages_Total": 8, "Hugepagesize": GIB}


def dip(host):
    host.add_interface("eth1")


def no_card(host):
    host.remove_interface("eth0")


ODDITIES = {
    make.__name__.replace("_", "-"): make
    for make in (
        server,
        kubernetes,
        multipath,
        offline_cpus,
        renamed_card,
        virtual_functions,
        old_kernel,
        hugepages,
        dip,
        no_card,
    )
}


def work(host):
    for number, core in enumerate(host.cores[: int(host.online[-1]) + 1]):
        grow(core, user=100 + 200 * number, system=50, iowait=100, steal=40, idle=710 - 200 * number)
    for number, disk in enumerate(host.disks.values(), 1):
        grow(disk, reads=100, writes=300, read_sectors=2000, write_sectors=6000, read_ms=500 * number, write_ms=1500)
    for number, interface in enumerate(host.interfaces.values()):
        grow(interface, received=3_000_000, sent=1_900_000, errors_in=number, errors_out=10)
    grow(host.waited, cpu=10**6, memory=2 * 10**6, io=3 * 10**6)
    grow(vars(host), context_switches=50_000, swapped_in=10, swapped_out=30, retransmits=70, major_faults=80)
    grow(vars(host), oom_kills=1, overflows=20, ecc_errors=3, throttles=4)


def relabelled(scrape, name, at):
    """As Prometheus would store it, with the label that --collector.netdev.label-ifalias adds."""
    for line in scrape.splitlines():
        if line.startswith("node_"):
            series, value = line.rsplit(" ", 1)
            metric, _, labels = series.removesuffix("}").partition("{")
            alias = 'ifalias="uplink"' * (metric.startswith("node_network_") and metric.endswith("_total"))
            labels = ",".join(filter(None, [labels, alias, f'instance="{name}"']))
            yield f"{metric}{{{labels}}}", f"{value} {at}"


@pytest.fixture(scope="module")
def recorded(module_stack):
    """Each host's last sample by the agent, and all of node_exporter's scrapes."""
    samples, points = {}, {}
    for name, make_odd in ODDITIES.items():
        host = Host(module_stack.folder / name)
        make_odd(host)
        host.start()
        exporter = module_stack.node_exporter(
            *(f"--path.procfs={host.proc}", f"--path.sysfs={host.sys}", f"--path.rootfs={host.root}"),
            *("--web.disable-exporter-metrics", "--collector.disable-defaults", "--no-collector.netdev.netlink"),
            *(f"--collector.{collector}" for collector in COLLECTORS.split()),
        )
        for at in TIMES:
            work(host)
            if name == "dip" and at == END:
                grow(host.interfaces["eth0"], received=-3_000_001)
            samples[name] = host.sample()
            for series, point in relabelled(exporter.request("/metrics").text, name, at):
                points.setdefault(series, []).append(point)
        exporter.kill()
    for gpu, (busy, xid) in enumerate([(100, 79), (0, 31)]):
        labels = f'Hostname="server",UUID="GPU-{gpu}",gpu="{gpu}",instance="10.0.0.7:9400",job="dcgm"'
        fields = {"SM_CLOCK": 1410, "GPU_TEMP": 60, "POWER_USAGE": 300, "GPU_UTIL": busy, "XID_ERRORS": xid}
        fields |= {"ECC_SBE_VOL_TOTAL": (TIMES - TIMES[0]) * gpu, "UNCORRECTABLE_REMAPPED_ROWS": 2}
        for field, values in fields.items():
            points[f"DCGM_FI_DEV_{field}{{{labels}}}"] = [f"{v} {at}" for v, at in np.broadcast(values, TIMES)]
    return samples, [f"{series} {point}\n" for series, some in sorted(points.items()) for point in some]


@pytest.fixture(scope="module", params=STORES)
def store(request, module_stack, recorded):
    return store_with(module_stack, request.param, recorded[1])


def read(store, **settings):
    return Table(configured(store.url, **settings), END - 3 * INTERVAL, END + 1, INTERVAL)


@pytest.fixture(scope="module")
def table(store):
    return read(store)


def comparable(features):
    """The agent derives one ratio that the engine derives for queries, and systemd is this machine's own."""
    other = ("cpu_network_ratio", "systemd_", "gpu_", "clock_offset")
    return {name: value for name, value in features.items() if not name.startswith(other)}


@pytest.mark.parametrize("name", sorted(ODDITIES.keys() - {"dip"}))
def test_the_queries_give_the_agents_series_and_values(recorded, table, name):
    assert comparable(table.latest(name)) == pytest.approx(comparable(recorded[0][name]), rel=0.01)


def test_one_host_has_every_feature(table):
    found = {split_series(name)[0] for name in table.latest("server")}
    assert CATALOGUE.keys() - found == {"cpu_network_ratio", "systemd_failed_units", "systemd_restarts_per_second"}


@pytest.mark.parametrize(
    ("host", "feature", "value"),
    [
        ("server", RECEIVED, 900_000),
        ("server", 'bond_members_down{device="bond0"}', 1),
        ("server", 'network_link_down{device="eno2"}', 1),
        ("server", 'raid_missing_disks{device="md0"}', 1),
        ("server", 'raid_failed_disks{device="md0"}', 1),
        ("server", 'raid_missing_disks{device="md127"}', 0),
        ("server", 'disk_latency_seconds{device="sdb"}', 0.00625),
        ("server", 'disk_queue_length{device="sdb"}', 0.25),
        ("server", 'filesystem_read_only{mountpoint="/var/my data"}', 1),
        ("server", "cpu_busiest_core_ratio", 0.75),
        ("server", "io_pressure_ratio", 0.3),
        ("server", "oom_kills_per_second", 0.1),
        ("server", "memory_corrected_errors_per_second", 0.3),
        ("server", "cpu_throttles_per_second", 1.2),
        ("server", "process_ids_used_ratio", 0.2),
        ("server", "conntrack_used_ratio", 0.4),
        ("server", "file_descriptors_used_ratio", 0.3),
        ("server", 'gpu_clock_megahertz{gpu="0"}', 1410),
        ("server", 'gpu_clock_megahertz{gpu="1"}', None),
        ("server", 'gpu_busy_ratio{gpu="0"}', 1),
        ("server", 'gpu_xid_error{gpu="0"}', 79),
        ("server", 'gpu_xid_error{gpu="1"}', 0),
        ("server", 'gpu_corrected_errors_per_second{gpu="1"}', 1),
        ("multipath", "disk_accesses_per_second", 160),
        ("offline-cpus", "load_per_core", 1),
        ("offline-cpus", "cpu_iowait_ratio", 0.1),
        ("renamed-card", RECEIVED, 300_000),
        ("virtual-functions", RECEIVED, 300_000),
        ("old-kernel", "memory_used_ratio", 0.25),
        ("hugepages", "memory_used_ratio", 0.75),
        ("dip", RECEIVED, None),
    ],
)
def test_the_true_value(table, host, feature, value):
    assert table.latest(host).get(feature) == (None if value is None else pytest.approx(value, rel=0.01))


@pytest.mark.parametrize(("host", "points"), [("server", {"/", "/var", "/var/my data"}), ("kubernetes", {"/"})])
def test_only_lasting_local_file_systems_count_and_each_once(table, host, points):
    assert {split_series(name)[1].get("mountpoint") for name in table.latest(host)} - {None} == points


def test_a_host_that_lacks_a_basic_feature_is_named_and_one_that_lacks_hardware_is_not(store, caplog):
    with caplog.at_level(logging.WARNING):
        read(store)
    (warning,) = caplog.messages
    assert f"{RECEIVED}, network_transmit_bytes_per_second on no-card;" in warning


def test_a_selector_of_node_exporters_job_leaves_the_gpus_in(store):
    assert 'gpu_power_watts{gpu="0"}' in read(store, selector='job=""').features
