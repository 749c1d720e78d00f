"""The limits, whichever source a host comes from."""

from collections import Counter
from contextlib import suppress

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitord.config.root import Config
from monitord.samples import Samples
from monitord.sources.admission import Admission, Admitted, Census
from monitord.sources.refusals import Refusal

CLASSIC = {"old": {"detection": {"model": "gaussian"}}}


def new_admission(**limits):
    return Admission(msgspec.convert({"server": {"limits": limits}, "groups": CLASSIC}, Config))


def host(series="x", group="web", labels=None):
    return Admitted(group, frozenset(series), labels)


def named(prefix, count):
    return [f"{prefix}{number}" for number in range(count)]


@pytest.mark.parametrize(
    ("limits", "wanted", "reason"),
    [
        ({"hosts": 2}, {"c": host()}, "too_many_hosts"),
        ({"groups": 1}, {"a": host(group="new")}, "too_many_groups"),
        ({"features_per_host": 2}, {"a": host("xyz")}, "too_many_features"),
        ({"features_per_group": 2}, {"c": host("x", "old"), "d": host("y", "old"), "a": host("z", "old")}, None),
        ({"series": 2}, {"a": host("xy")}, "too_many_features"),
        ({"series": 2}, {"c": host()}, "too_many_hosts"),
    ],
)
def test_a_limit_refuses_all_of_a_growth_and_spares_the_known_fleet(limits, wanted, reason):
    admission, fleet = new_admission(**limits), {"a": host(), "b": host()}
    admission.admit(fleet)
    with pytest.raises(Refusal, match=f"server.limits.{next(iter(limits))} ") as caught:
        admission.admit(wanted)
    assert (caught.value.reason, admission.hosts) == (reason or "too_many_features", fleet)
    admission.admit({"a": host(labels={"rack": "r1"})})
    assert admission.take_relabelled() == {"a"}


def test_lowered_limits_take_nothing_away():
    admission = new_admission()
    admission.admit({"a": host("xyz", "old"), "b": host("uvw", "db")})
    limits = dict.fromkeys(["hosts", "groups", "features_per_host", "features_per_group", "series"], 1)
    admission.configure(msgspec.convert({"server": {"limits": limits}, "groups": CLASSIC}, Config))
    admission.admit({"a": host("xyz", "old", {"rack": "r1"}), "b": host("uvw", "db", {"rack": "r2"})})
    assert admission.labels("a") == {"rack": "r1"}


def test_the_defaults_hold_a_large_fleet_and_a_host_with_a_hundred_disks():
    admission, usual = new_admission(), host(named("f", 48))
    admission.admit(dict.fromkeys(named("web-", 100_000), usual))
    disks = {f'disk{kind}{{device="sd{number}"}}' for kind in range(8) for number in range(100)}
    admission.admit({"storage-1": host(usual.series | disks)})
    assert len(admission.hosts["storage-1"].series) == 848


@pytest.mark.parametrize("group", ["web", "old"])
def test_a_host_that_invents_names_leaves_room_for_its_peers(group):
    admission = new_admission()
    with pytest.raises(Refusal):
        for count in range(100, 10_000, 100):
            admission.admit({"inventive": host(named("made_up_", count), group)})
    admission.admit({"peer": host(named("f", 200), group)})
    assert len(admission.hosts["inventive"].series) == (1000 if group == "web" else 200)


def test_a_host_that_hops_holds_one_group():
    admission = new_admission(groups=2)
    for group in named("group-", 50):
        admission.admit({"hopper": host(group=group)})
    admission.admit({"peer": host()})
    assert [one.group for one in admission.hosts.values()] == ["group-49", "web"]


def test_what_the_engine_has_dropped_makes_room():
    admission = new_admission(hosts=2, features_per_host=2)
    admission.admit({"a": host("xy"), "b": host()})
    with pytest.raises(Refusal):
        admission.admit({"a": host("xyz")})
    assert admission.take_full() == {"a"}
    admission.reconcile(Census(1, {"b"}, {"a": frozenset("x")}))
    assert admission.hosts == {"a": host("x")}
    admission.admit({"a": host("xz"), "c": host()})


def test_from_a_table_only_what_has_no_room_is_left_out():
    admission = new_admission(hosts=2, groups=1, features_per_host=2)
    admission.admit({"known": host("xy")})
    values = np.array([[1, 2, 3], [4, np.nan, np.nan], [5, np.nan, np.nan]])
    samples = Samples(["known", "new", "late"], ["db", "web", "web"], "xyz", np.arange(3), np.zeros(3), values)
    kept, problem = admission.admit_table(samples, {"new": {"rack": "r1"}})
    np.testing.assert_equal(kept.values, [[1, 2, np.nan], [4, np.nan, np.nan]])
    assert ([kept.groups[index] for index in kept.host_index], "features_per_host" in problem) == (["web"] * 2, True)
    assert admission.hosts == {"known": host("xy"), "new": host(labels={"rack": "r1"})}


wishes = st.builds(host, st.text("tuvwxyz", min_size=1), st.sampled_from(["web", "db", "old"]))


@given(st.lists(st.dictionaries(st.sampled_from("abcde"), wishes, max_size=3), max_size=20))
def test_no_order_of_requests_gets_past_a_limit(requests):
    admission = new_admission(hosts=4, groups=2, features_per_host=4, features_per_group=4, series=9)
    for wanted in requests:
        with suppress(Refusal):
            admission.admit(wanted)
        hosts = admission.hosts.values()
        assert len(hosts) <= 4 and len({one.group for one in hosts}) <= 2
        sizes = [len(one.series) for one in hosts]
        assert sum(sizes) <= 9 and max(sizes, default=0) <= 4
        assert len(Counter(name for one in hosts if one.group == "old" for name in one.series)) <= 4
