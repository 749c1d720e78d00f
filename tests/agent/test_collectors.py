import logging
import math
import mmap
import os
import threading
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitord.agent.collectors.counters import DeviceRates
from monitord.features import BASIC_FEATURES, EVENT_WINDOW
from tests.agent.host import GIB, grow
from tests.support.waiting import eventually

RECEIVED, SENT = "network_receive_bytes_per_second", "network_transmit_bytes_per_second"
ACCESSES = "disk_accesses_per_second"
CPU = {"cpu_busy_ratio", "cpu_iowait_ratio", "cpu_steal_ratio"}
DISK = {name for name in BASIC_FEATURES if name.startswith("disk_")}
NETWORK = {name for name in BASIC_FEATURES if name.startswith("network_")}
RATIO = {"cpu_network_ratio"}


def work(host):
    grow(host.cpu, user=600, nice=100, system=200, irq=40, softirq=60, idle=2400, iowait=400, steal=200)
    grow(host.disks["sda"], reads=100, writes=300, read_sectors=2000, write_sectors=6000, read_ms=500, write_ms=1500)
    grow(host.interfaces["eth0"], received=3_000_000, sent=1_900_000, errors_in=20, errors_out=10, dropped=999)
    grow(vars(host), context_switches=50_000, swapped_in=10, swapped_out=30, retransmits=70)


def test_every_basic_feature_has_the_right_value(host):
    work(host.start())
    features = host.sample()
    assert {name: features[name] for name in BASIC_FEATURES} == pytest.approx(
        {
            "cpu_busy_ratio": 0.25,
            "cpu_iowait_ratio": 0.1,
            "cpu_steal_ratio": 0.05,
            "load_per_core": 0.5,
            "memory_used_ratio": 0.25,
            "swap_bytes_per_second": 4 * mmap.PAGESIZE,
            ACCESSES: 40,
            "disk_read_bytes_per_second": 102_400,
            "disk_write_bytes_per_second": 307_200,
            "disk_latency_seconds": 0.005,
            RECEIVED: 300_000,
            SENT: 190_000,
            "network_errors_per_second": 3,
            "tcp_retransmits_per_second": 7,
            "context_switches_per_second": 5000,
            "cpu_network_ratio": 0.5,
        }
    )


def add_disk_stack(host):
    host.add_disk("sda1", partition_of="sda")
    host.add_disk("cciss/c0d0")
    host.add_disk("md0", hardware=False, slaves=["sda1"])
    host.add_disk("dm-0", hardware=False, slaves=["md0"])
    host.add_disk("bcache0", slaves=["sda1"])
    host.add_disk("loop0", hardware=False)
    host.add_disk("zram0", hardware=False)


def accesses_when_every_disk_has_ten(host):
    for counters in host.disks.values():
        grow(counters, writes=100)
    return host.sample()[ACCESSES]


def test_only_whole_physical_disks_count(host):
    add_disk_stack(host)
    assert accesses_when_every_disk_has_ten(host.start()) == 20


def test_a_multipath_nvme_namespace_counts_once(host):
    for name in ("nvme0n1", "nvme0c0n1", "nvme1n1"):
        host.add_disk(name)
    assert accesses_when_every_disk_has_ten(host.start()) == 30


def test_patterns_override_the_choice_of_disks(host):
    add_disk_stack(host)
    assert accesses_when_every_disk_has_ten(host.start(disks=("dm-*", "loop0", "zram?"))) == 30


def test_a_pattern_that_matches_nothing_is_reported(host, caplog):
    work(host.start(disks=("sdz",)))
    assert not DISK & host.sample().keys()
    assert "no device matches sdz" in caplog.text


def test_an_idle_disk_has_no_latency_whatever_its_busy_time(host):
    grow(host.start().disks["sda"], busy_ms=10_000)
    features = host.sample()
    assert features[ACCESSES] == 0
    assert "disk_latency_seconds" not in features


def test_a_diskless_host_has_no_disk_features_and_no_complaint(host, caplog):
    host.disks.clear()
    assert not DISK & host.start().sample().keys()
    assert not caplog.text


def received_when_every_interface_has_ten(host):
    for counters in host.interfaces.values():
        grow(counters, received=100)
    return host.sample()[RECEIVED]


def test_only_network_cards_count(host):
    host.add_interface("bond0", card=False, master="br0", lower="eth1")
    host.add_interface("eth1", master="bond0")
    host.add_interface("br0", card=False, lower="bond0")
    host.add_interface("eth0.7", card=False, peer=2, lower="eth0")
    host.add_interface("cali12", card=False, peer=99)
    host.add_interface("enP1s1", master="eth0")
    (host.sys / "class/net/bonding_masters").write_text("bond0\n")
    assert received_when_every_interface_has_ten(host.start()) == 20
    assert received_when_every_interface_has_ten(host.start(network_interfaces=("br*",))) == 10


def test_a_container_falls_back_to_its_veth(host):
    host.remove_interface("eth0")
    host.add_interface("eth0", card=False, peer=41)
    host.add_interface("tunl0", card=False, peer=0)
    host.add_interface("docker0", card=False, lower="veth1")
    host.add_interface("veth1", card=False, peer=42, master="docker0")
    host.add_interface("eth0.7", card=False, peer=2, lower="eth0")
    assert received_when_every_interface_has_ten(host.start()) == 10


def test_a_card_that_goes_or_comes_moves_no_total(host):
    host.add_interface("eth1")
    host.start().remove_interface("eth1")
    assert received_when_every_interface_has_ten(host) == 10
    host.add_interface("eth2")
    assert received_when_every_interface_has_ten(host) == 10
    assert received_when_every_interface_has_ten(host) == 20


def test_a_hot_plugged_disk_starts_from_a_baseline(host):
    host.start().add_disk("sdb")
    assert [accesses_when_every_disk_has_ten(host) for _ in range(2)] == [10, 20]


def test_a_counter_that_dips_costs_one_interval_of_its_own_features(host):
    work(host.start())
    grow(host.interfaces["eth0"], received=-3_000_001)
    host.disks["sda"]["reads"] = 0
    assert BASIC_FEATURES.keys() - host.sample().keys() == NETWORK | DISK | RATIO
    work(host)
    assert host.sample()[RECEIVED] == 300_000


@given(st.lists(st.dictionaries(st.sampled_from("abc"), st.tuples(st.integers(0, 9))), min_size=2, max_size=2))
def test_a_rate_is_never_negative_and_a_device_seen_once_has_none(readings):
    before, after = readings
    rates = DeviceRates()
    rates.of(before, None)
    expected = {name: after[name][0] - before[name][0] for name in before.keys() & after.keys()}
    found = {name: rate for name, (rate,) in rates.of(after, 1).items()}
    assert found == pytest.approx({name: n if n >= 0 else math.nan for name, n in expected.items()}, nan_ok=True)


@pytest.mark.parametrize("mode", ["iowait", "idle", "steal"])
def test_cpu_time_that_runs_backwards_counts_as_none(host, mode):
    grow(host.start().cpu, **{"user": 100, "iowait": 100, "idle": 100, "steal": 100} | {mode: -5000})
    features = host.sample()
    assert features["cpu_busy_ratio"] == pytest.approx(1 / 3)
    assert all(0 <= features[name] <= 1 for name in CPU)


def test_guest_time_counts_once(host):
    grow(host.start().cpu, user=300, guest=300, nice=200, guest_nice=200, idle=500)
    assert host.sample()["cpu_busy_ratio"] == pytest.approx(0.5)


def test_a_cpu_going_offline_is_no_spike(host):
    host.start().online = "0,2"
    grow(host.cpu, user=100, idle=-20_000)
    features = host.sample()
    assert not CPU & features.keys()
    assert features["load_per_core"] == 1
    grow(host.cpu, user=500, idle=1500)
    assert host.sample()["cpu_busy_ratio"] == pytest.approx(0.25)


def test_cpu_ratios_are_measured_or_missing_never_a_first_zero(host):
    assert not CPU & host.start().sample().keys()


def arc(size, least):
    return f"13 1 0x01 123 5 6\nname type data\nc_min 4 {least * 1024}\nsize 4 {size * 1024}\nl2_size 4 7\n"


@pytest.mark.parametrize(
    ("available", "arcstats", "used"),
    [
        (4 * GIB, arc(9 * GIB, GIB), 0.25),
        (4 * GIB, arc(GIB, 2 * GIB), 0.75),
        (4 * GIB, arc(90 * GIB, GIB), 0.75),  # the machine's cache, seen from a container
        (64 * GIB, None, 0.875),  # LXC's figure is out of range, so free memory stands in
    ],
)
def test_memory(host, available, arcstats, used):
    host.memory["MemAvailable"] = available
    host.broken["spl/kstat/zfs/arcstats"] = arcstats
    assert host.start().sample()["memory_used_ratio"] == used


def test_impossible_memory_figures_are_missing(host):
    host.memory |= {"MemAvailable": 64 * GIB, "MemFree": 64 * GIB}
    assert "memory_used_ratio" not in host.start().sample()


def test_static_hugepages_are_no_part_of_memory(host):
    host.memory |= {"MemAvailable": GIB, "HugePages_Total": 6, "Hugepagesize": GIB, "Hugetlb": 12 * GIB}
    assert host.start().sample()["memory_used_ratio"] == 0.75


def test_the_short_lines_of_lxcfs_count(host):
    host.broken["diskstats"] = "8 0 sda 1 0 0 0 1 0 0 0 0 0 0 0 0 0\n"
    host.start().broken["diskstats"] = "8 0 sda 11 0 0 0 21 0 0 0 0 0 0 0 0 0\n"
    assert host.sample()[ACCESSES] == 3


def test_a_hung_mount_holds_up_neither_samples_nor_other_mounts(host, monkeypatch):
    host.mount("/a", "/dev/sdb")
    host.mount("/bb", "/dev/sdc")
    host.mount("/nfs", "filer:/", "nfs")
    answer, asked, statvfs = threading.Event(), [], os.statvfs

    def hanging(path):
        asked.append(path.removeprefix(str(host.root)))
        if asked[-1] == "/a":
            answer.wait()
        return statvfs(path)

    def measured():
        features = host.sample()
        return {at for at in ("/", "/a", "/bb") if f'filesystem_used_ratio{{mountpoint="{at}"}}' in features}

    monkeypatch.setattr(os, "statvfs", hanging)
    host.start()
    for _ in range(3):
        eventually(lambda: measured() == {"/", "/bb"})
    assert (asked.count("/a"), asked.count("/nfs")) == (1, 0)
    answer.set()
    eventually(lambda: measured() == {"/", "/a", "/bb"})


@pytest.mark.parametrize(("options", "read_only"), [("rw", 0), ("ro", 1), ("rw,errors=remount-ro,emergency_ro", 1)])
def test_read_only_is_the_file_systems_state_and_not_the_sandboxs(host, options, read_only):
    host.mount("/var", "/dev/sdb", options=options, mount_options="ro")
    assert host.start().sample()['filesystem_read_only{mountpoint="/var"}'] == read_only


def test_one_rare_event_lasts_for_the_window(host):
    host.start().oom_kills += 1
    rates = [host.sample()["oom_kills_per_second"] for _ in range(31)]
    assert rates == [1 / EVENT_WINDOW] * 30 + [0]


def test_what_the_kernel_does_not_offer_is_missing_without_a_word(host, caplog):
    optional = ("pressure/cpu", "net/netstat", "sys/net/netfilter/nf_conntrack_max", "self/mountinfo")
    host.broken |= dict.fromkeys(optional) | {"vmstat": "pswpin 1\npswpout 1\n"}
    work(host.start())
    features = host.sample()
    assert features.keys() >= BASIC_FEATURES.keys()
    assert not features.keys() & {"io_pressure_ratio", "conntrack_used_ratio", "oom_kills_per_second"}
    assert not caplog.text


def test_rates_follow_elapsed_time_and_ignore_the_wall_clock(host, monkeypatch):
    work(host.start())
    monkeypatch.setattr(time, "time", lambda: 0.0)
    assert host.sample(after=20)[RECEIVED] == 150_000


def test_no_rate_spans_a_suspend(host):
    work(host.start())
    assert host.sample(after=3600).keys() & BASIC_FEATURES.keys() == {"load_per_core", "memory_used_ratio"}
    work(host)
    assert host.sample()[RECEIVED] == 300_000


@pytest.mark.parametrize("content", [None, "", "what is this\nand this\nand this\n"], ids=["absent", "empty", "junk"])
@pytest.mark.parametrize(
    ("file", "lost"),
    [
        ("stat", CPU | RATIO | {"context_switches_per_second"}),
        ("loadavg", {"load_per_core"}),
        ("meminfo", {"memory_used_ratio"}),
        ("vmstat", {"swap_bytes_per_second"}),
        ("diskstats", DISK),
        ("net/dev", NETWORK | RATIO),
        ("net/snmp", {"tcp_retransmits_per_second"}),
    ],
)
def test_a_collector_fails_alone_and_recovers(host, file, lost, content):
    def sample():
        return {name: value for name, value in host.sample().items() if name in BASIC_FEATURES}

    work(host.start())
    expected = sample()
    host.broken[file] = content
    work(host)
    assert BASIC_FEATURES.keys() - host.sample().keys() == lost
    host.broken.clear()
    work(host)
    features = sample()
    assert features == pytest.approx({name: expected[name] for name in features})  # no rate over the gap
    work(host)
    assert sample() == pytest.approx(expected)


def test_a_failure_is_logged_once_and_so_is_its_end(host, caplog):
    caplog.set_level(logging.INFO)
    host.broken["vmstat"] = None
    host.start().sample()
    host.broken.clear()
    host.sample()
    assert [("Paging" in entry.message, entry.levelname) for entry in caplog.records] == [
        (True, "WARNING"),
        (True, "INFO"),
    ]
