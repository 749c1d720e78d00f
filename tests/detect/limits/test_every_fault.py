"""An estate of mixed roles with no groups and no configuration: cycles, backups, a deploy, reboots and every fault."""

import numpy as np
import pytest

from monitord.analysis.simulator import MONDAY, Fault, Fleet
from monitord.analysis.simulator.system import SYSTEM_KINDS
from monitord.durations import DAY, HOUR, MINUTE
from tests.detect.driving import feed, in_group, joined, new_engine

ROLES = ("web", "db", "cache", "storage", "batch")
EACH, LIVE = 12, MONDAY + 3 * DAY
TICKETS = {
    *("busy_core", "major_faults", "link_down", "bond_member_lost", "degraded_array", "lost_disk"),
    *("corrected_errors", "throttling", "clock_skew", "failed_unit", "crash_loop"),
}
_ON_GPUS = [kind for kind in SYSTEM_KINDS if "gpu" in SYSTEM_KINDS[kind].leading[0]]
_HOSTS = {kind: f"batch-{index + 1}" for index, kind in enumerate(_ON_GPUS)} | {
    kind: f"{ROLES[index % 4]}-{index // 4 + 1}"
    for index, kind in enumerate(kind for kind in SYSTEM_KINDS if kind not in _ON_GPUS)
}
_HOSTS["one_slow_disk"] = "storage-9"
FAULTS = {
    kind: Fault(kind, [host], LIVE + 10 * HOUR + index * 25 * MINUTE, 90 * MINUTE)
    for index, (kind, host) in enumerate(_HOSTS.items())
}
DEPLOY = Fault("regression", ["web"], LIVE + 6 * HOUR, DAY, strength=0.3)
REBOOTS = [
    Fault("reboot", [f"{role}-{number + 1}"], LIVE + HOUR + (number * len(ROLES) + index) * 4 * MINUTE, 20 * MINUTE)
    for number in range(EACH)
    for index, role in enumerate(ROLES)
]


@pytest.fixture(scope="module")
def story():
    fleet = Fleet(EACH * len(ROLES), 60, roles=ROLES, faults=[*FAULTS.values(), DEPLOY, *REBOOTS], system=True)
    engine, ungrouped = new_engine(), in_group("default")
    for chunk in fleet.chunks(MONDAY, LIVE):
        feed(engine, ungrouped(chunk), alerting=False)
    return joined([feed(engine, ungrouped(chunk)) for chunk in fleet.chunks(LIVE, LIVE + DAY)])


@pytest.mark.parametrize("kind", FAULTS)
def test_each_fault_is_flagged_and_only_harm_pages(story, kind):
    during = story.of(_HOSTS[kind]).during(FAULTS[kind])
    assert during.alert.any()
    assert during.time[during.alert.argmax()] - FAULTS[kind].start <= (HOUR if kind == "disk_fills" else 20 * MINUTE)
    assert np.isin(during.leading[during.alert], SYSTEM_KINDS[kind].leading).mean() > 0.75
    assert during.critical.any() == (kind not in TICKETS)


def test_healthy_hosts_are_quiet(story):
    sick = np.zeros(len(story.time), bool)
    for fault in FAULTS.values():
        sick |= (story.host == fault.hosts[0]) & (story.time >= fault.start)
    healthy = story.where(~sick)
    assert not healthy.paged
    assert len(healthy.incidents) <= 5  # the budget of 60 hosts is 8 hours a day
