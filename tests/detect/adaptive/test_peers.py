"""Peers are found without configuration, within a group, and count at every age."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from monitord.analysis.simulator import FEATURES, MONDAY, Fault
from monitord.durations import DAY, HOUR, MINUTE, WEEK
from tests.detect.driving import THURSDAY, Watch, advance, assert_caught, edited, in_group, rows_of

ROLES = ["web", "db", "batch"]
with_and_without_a_group = pytest.mark.parametrize("group", ["production", "default"])


def peers(watch, host):
    return watch.engine.peers(watch.engine.hosts.slots[host])


def names(watch, host):
    return {peer.host for peer in peers(watch, host).hosts}


def nameless(group):
    """An edit after which names say nothing: node-0 is of the first role, node-1 of the second, and so on in turn."""
    return lambda samples: replace(in_group(group)(samples), hosts=[f"node-{n}" for n in range(len(samples.hosts))])


def role(host):
    return ROLES[int(host.removeprefix("node-")) % len(ROLES)]


@with_and_without_a_group
def test_peers_are_found_by_behaviour_among_mixed_roles(group):
    watch = Watch(hosts=30, roles=ROLES, edit=nameless(group))
    watch.until(THURSDAY)
    for host in watch.engine.hosts.slots:
        found = peers(watch, host)
        assert found.basis == "behaviour"
        assert len(names(watch, host)) == len(found.hosts) >= 3
        assert host not in names(watch, host)
        assert {role(peer.host) for peer in found.hosts} == {role(host)}
        assert all(0 < peer.likeness <= 1 for peer in found.hosts)


def test_behaviour_overrules_a_misleading_name():
    def swap_names(samples):
        return replace(in_group("default")(samples), hosts=["db-1", "web-1", *samples.hosts[2:]])

    watch = Watch(hosts=20, roles=["web", "db"], edit=swap_names)
    watch.until(THURSDAY)
    assert {name.partition("-")[0] for name in names(watch, "db-1")} == {"web"}


def test_peers_are_stable_from_day_to_day():
    watch, days = Watch(hosts=90, roles=ROLES, edit=nameless("default")), []
    for day in range(6):  # over a weekend
        watch.until(THURSDAY + day * DAY)
        days.append([names(watch, host) for host in sorted(watch.engine.hosts.slots)])
    for before, after in itertools.pairwise(days):
        assert all(before)
        assert np.mean([len(old & new) / len(old) for old, new in zip(before, after, strict=True)]) >= 0.8


def test_a_sick_host_keeps_its_peers():
    fault = Fault("cpu_hog", ["web-1"], THURSDAY, 36 * HOUR)
    watch = Watch(fault, hosts=30, roles=ROLES, edit=in_group("default"))
    watch.through(fault)
    assert {name.partition("-")[0] for name in names(watch, "web-1")} == {"web"}


@with_and_without_a_group
def test_a_host_with_no_past_gets_peers_by_its_name_and_is_judged_by_them(group):
    fault = Fault("misconfigured", ["web-1"], THURSDAY + 10 * HOUR, HOUR)
    absent = Fault("gap", ["web-1", "db-1"], MONDAY, fault.start - MONDAY)
    watch = Watch(absent, fault, hosts=24, interval=60, roles=ROLES, edit=in_group(group))
    watch.until(fault.start)
    story = watch.until(fault.start + 10 * MINUTE)
    for host in absent.hosts:
        assert peers(watch, host).basis == "name"
        assert {name.partition("-")[0] for name in names(watch, host)} == {host.partition("-")[0]}
    assert_caught(story, fault, within=10 * MINUTE)
    assert "db-1" not in story.flagged | watch.through(fault).flagged


@pytest.mark.parametrize("label", ["job", "instance_type"])
def test_a_host_with_no_past_and_no_telling_name_gets_peers_by_its_labels(label):
    watch = Watch(Fault("gap", ["db-1"], MONDAY, 3 * DAY), hosts=24, roles=ROLES, edit=nameless("default"))
    watch.until(THURSDAY)
    watch.engine.add(nameless("default")(watch.fleet.between(THURSDAY, THURSDAY + 600)))
    for host in list(watch.engine.hosts.slots):
        watch.engine.describe(host, {label: role(host), "region": "north"})
    advance(watch.engine, THURSDAY + 600)
    assert peers(watch, "node-1").basis == "name"
    assert {role(name) for name in names(watch, "node-1")} == {"db"}


@with_and_without_a_group
def test_a_host_with_no_real_peers_is_judged_by_its_past_alone_and_says_so(group):
    fault = Fault("slow_disk", ["batch-12"], THURSDAY + 10 * HOUR, HOUR)
    others = Fault("gap", [f"batch-{n}" for n in range(1, 12)], MONDAY, WEEK)
    watch = Watch(others, fault, hosts=24, roles=["web", "batch"], edit=in_group(group))
    story = watch.through(fault).of("batch-12")
    assert peers(watch, "batch-12") == ("none", [])
    assert np.isnan([reason.peers for reason in watch.reasons("batch-12").values()]).all()
    assert "batch-12" not in set().union(*(names(watch, f"web-{n}") for n in range(1, 13)))
    assert not story.between(MONDAY, fault.start).flagged
    assert_caught(story, fault, within=10 * MINUTE)


def test_peers_never_cross_a_group():
    watch = Watch(hosts=16, edit=lambda samples: edited(samples, groups=["east", "west"] * 8))
    for end in (MONDAY + 10 * MINUTE, THURSDAY):
        watch.until(end)
        for side in (watch.fleet.hosts[::2], watch.fleet.hosts[1::2]):
            assert all(set() < names(watch, host) < set(side) for host in side)


def test_a_host_that_is_forgotten_or_changes_group_is_nobodys_peer():
    watch = Watch(hosts=8)
    watch.until(THURSDAY)
    watch.engine.forget(["web-1"], THURSDAY)
    samples = watch.fleet.between(THURSDAY, THURSDAY + 300)
    watch.engine.add(edited(samples, ~rows_of(samples, "web-1"), groups=["web", "canary", *["web"] * 6]))
    advance(watch.engine, THURSDAY + 300)
    assert not names(watch, "web-2")
    for host in watch.fleet.hosts[2:]:
        assert set() < names(watch, host) < set(watch.fleet.hosts[2:])


def test_a_host_that_is_always_busier_than_its_peers_is_no_stray_for_ever():
    def busier(samples):
        columns = [index for index, name in enumerate(FEATURES) if name.endswith("bytes_per_second")]
        samples.values[np.ix_(rows_of(samples, "web-1"), columns)] *= 2.5
        return samples

    assert not Watch(edit=busier).until(THURSDAY + 2 * DAY).of("web-1").between(THURSDAY).lasting
