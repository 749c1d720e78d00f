"""A change that peers share is one incident, soon learnt unless it does harm. A host that differs stands out."""

import pytest

from monitord.analysis.simulator import Fault
from monitord.durations import DAY, HOUR, MINUTE, WEEK
from tests.detect.driving import THURSDAY, Watch, assert_caught, in_group

START = THURSDAY + 11 * HOUR
SOON = 6 * HOUR
ROLES = ["web", "db", "batch", "cache", "storage"]
WEB, CACHE = ([f"{role}-{number}" for number in range(1, 9)] for role in ("web", "cache"))
with_and_without_a_group = pytest.mark.parametrize("group", ["production", "default"])


def mixed(group, *faults):
    """Forty hosts in one group, of which a role is a fifth."""
    return Watch(*faults, hosts=40, roles=ROLES, edit=in_group(group))


@with_and_without_a_group
@pytest.mark.parametrize("kind", ["shift", "exfiltration"])
def test_a_harmless_change_of_one_role_is_one_ticket_and_soon_learnt(kind, group):
    watch = mixed(group, Fault(kind, WEB, START, WEEK))
    story = watch.until(START + 2 * DAY).of(*WEB).between(START)
    assert story.flagged == set(WEB)
    assert len(story.between(START, START + HOUR).incidents) == 1
    assert not story.paged
    assert not story.between(START + SOON).lasting
    (number,) = story.between(START, START + HOUR).incidents
    assert [event.kind for event in watch.events if event.host is None and event.incident == number] == [
        "alert",
        "absorbed",
    ]


def test_a_harmless_change_of_a_whole_group_is_one_ticket_and_soon_learnt():
    watch = Watch(Fault("shift", WEB, START, WEEK), hosts=8)
    story = watch.until(START + 2 * DAY).between(START)
    assert watch.told(None, START) == ["alert", "absorbed"]
    assert len(story.between(START, START + HOUR).incidents) == 1
    assert not story.between(START + SOON).lasting


def test_a_rolling_deploy_is_one_shared_incident():
    watch = Watch(
        *(Fault("shift", [host], START + n * 2 * MINUTE, WEEK) for n, host in enumerate(WEB)), hosts=8, interval=60
    )
    story = watch.until(START + HOUR)
    assert watch.told(None, START).count("alert") == 1
    assert len(story.between(START + 20 * MINUTE).incidents) <= 1


@with_and_without_a_group
@pytest.mark.parametrize("kind", ["slow_disk", "packet_loss"])
def test_a_harmful_change_of_one_role_is_one_page_and_is_not_learnt(kind, group):
    watch = mixed(group, fault := Fault(kind, WEB, START, 3 * DAY))
    story = watch.through(fault).of(*WEB).between(START)
    assert_caught(story, fault, within=10 * MINUTE, held=1)
    assert len(story.incidents) == 1
    (incident,) = (each for each in watch.engine.shared if each.number in story.incidents)
    assert {watch.engine.hosts.names[slot] for slot in incident.slots} == set(WEB)
    watch.until(watch.now + HOUR)
    kinds = [event.kind for event in watch.events if event.host is None and event.incident == incident.number]
    assert kinds == ["alert", "critical", "recovered"]


def test_two_roles_that_change_in_different_ways_are_two_incidents():
    watch = mixed("production", Fault("slow_disk", WEB, START, DAY), Fault("packet_loss", CACHE, START + HOUR, DAY))
    story = watch.until(START + 2 * HOUR).between(START)
    assert len(story.of(*WEB).incidents) == len(story.of(*CACHE).incidents) == 1
    assert len(story.of(*WEB, *CACHE).incidents) == len(watch.engine.shared) == 2


def test_a_change_in_two_groups_is_an_incident_in_each():
    story = Watch(Fault("slow_disk", WEB + CACHE, START, DAY), hosts=16, roles=["web", "cache"]).until(START + HOUR)
    assert len(story.between(START).incidents) == 2


def test_a_hosts_own_fault_is_not_folded_into_old_news():
    fault = Fault("packet_loss", ["web-1"], START + 3 * HOUR, 2 * HOUR)
    story = Watch(Fault("slow_disk", WEB[1:], START, DAY), fault, hosts=8).through(fault).during(fault)
    assert_caught(story, fault, within=10 * MINUTE)
    assert story.of("web-1").incidents.isdisjoint(story.of(*WEB[1:]).incidents)


def test_a_fault_is_not_learnt_along_with_a_shared_change():
    fault = Fault("slow_disk", ["web-1"], START + 20 * MINUTE, DAY)
    story = Watch(Fault("shift", WEB, START, WEEK), fault, hosts=8).through(fault)
    assert story.of("web-1").during(fault, after=10 * MINUTE).alert.all()
    assert story.between(START + SOON).lasting == {"web-1"}


@with_and_without_a_group
def test_one_host_that_stays_behind_stands_out(group):
    story = mixed(group, Fault("shift", WEB[1:], START, WEEK)).until(START + SOON + 2 * HOUR).of(*WEB)
    assert story.of("web-1").between(START, START + SOON).alert.sum() >= 12  # it is mild, so soon absorbed
    assert story.of("web-1").incidents.isdisjoint(story.of(*WEB[1:]).incidents)


@with_and_without_a_group
def test_one_host_that_goes_ahead_alone_stands_out(group):
    """At night it takes twice its share of the work, which is still less than it does by day."""
    fault = Fault("surge", ["web-1"], THURSDAY + 21 * HOUR, 3 * HOUR)
    story = mixed(group, fault).through(fault).of(*WEB).during(fault, after=HOUR)
    assert story.of("web-1").alert.mean() > 0.5
    assert story.lasting == {"web-1"}


def test_more_traffic_for_all_is_at_most_one_ticket():
    fault = Fault("surge", WEB, START, 3 * HOUR)
    story = Watch(fault, hosts=8).through(fault).during(fault)
    assert len(story.between(START, START + HOUR).incidents) <= 1
    assert not story.paged


def test_two_peers_that_fall_ill_in_the_same_way_are_one_incident():
    fault = Fault("exfiltration", ["web-1", "web-2"], START, HOUR)
    story = Watch(fault, hosts=13).through(fault).of(*fault.hosts).during(fault, after=10 * MINUTE)
    assert story.alert.all()
    assert len(story.incidents) == 1
