"""Ingest without sockets or a clock."""

import json
from contextlib import suppress

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitord.config.root import Config
from monitord.detect.engine import Engine
from monitord.sources.inventory import Inventory
from monitord.sources.push.decoding import MAX_SAMPLES
from monitord.sources.push.ingest import Ingest
from monitord.sources.refusals import Refusal

NOW = 1_800_000_005.0


def new_ingest(limits=None, **sections):
    config = msgspec.convert({"server": {"limits": limits or {}}, **sections}, Config)
    return Ingest(config, Inventory(config.hosts))


def report(host="web-1", features=None, seqs=(None,), timestamp=100.0, **fields):
    samples = [{"timestamp": timestamp, "features": features or {"x": 1}, "seq": seq} for seq in seqs]
    return {"host": host, "sent_at": 100.0, "samples": samples, **fields}


def post(ingest, body, only_host=None, now=NOW):
    ingest.accept(body if isinstance(body, bytes) else json.dumps(body).encode(), only_host, now)


def refusal(ingest, body, **options):
    with pytest.raises(Refusal) as caught:
        post(ingest, body, **options)
    return caught.value


def everything(ingest):
    inventory, delivery = ingest.inventory, ingest.delivery
    kept = (
        inventory.records,
        inventory.source_labels,
        inventory.places,
        inventory.cloned_until,
        ingest.capacity.groups,
    )
    return repr((*kept, delivery.entries, delivery.excuses, ingest.accepted, ingest.repeated))


def delivered(ingest):
    engine = Engine(Config())
    ingest.take().hand_to(engine, NOW)
    return engine


def times_of(ingest):
    return [time for batch in delivered(ingest).groups["default"].inbox for time in batch.times]


BAD = {
    "not json": (b"cpu=1", "malformed", "JSON"),
    "empty": (b"", "malformed", "JSON"),
    "not utf-8": (b'{"host": "\xff", "sent_at": 1, "samples": []}', "malformed", "UTF-8"),
    "deep": (b'{"extra": ' + b"[" * 200_000, "malformed", "deep"),
    "no host": ({"sent_at": 1, "samples": []}, "malformed", "`host`"),
    "text value": (report(features={"x": "1"}), "bad_value", "features"),
    "null value": (report(features={"x": None}), "bad_value", "leave out"),
    "nan": (report(features={"x": float("nan")}), "bad_value", "finite"),
    "infinity": (report(features={"x": -float("inf")}), "bad_value", "finite"),
    "overflow": (json.dumps(report(features={"x": 7})).replace("7", "1e999").encode(), "bad_value", "finite"),
    "absurd": (report(features={"x": 1e300}), "bad_value", "'x'"),
    "absurd share": (report(features={"cpu_busy_ratio": 5000}), "bad_value", "cpu_busy_ratio"),
    "negative seq": (report(seqs=[-1], agent_id="a"), "bad_value", "seq"),
    "milliseconds": (report(timestamp=100_000), "bad_time", "Unix seconds"),
    "ancient": (report(timestamp=-1e9), "bad_time", "30d"),
    "newline in host": (report("a\nb"), "bad_name", "one line"),
    "long host": (report("a" * 5000), "bad_name", "253"),
    "newline in group": (report(group="a\nb"), "bad_name", "group"),
    "reserved label": (report(labels={"job": "x"}), "bad_name", "reserved"),
    "reserved feature": (report(features={"Label": 1}), "bad_name", "reserved"),
    "newline in feature": (report(features={"a\nb": 1}), "bad_name", "feature"),
    "long agent id": (report(agent_id="a" * 200), "bad_name", "agent_id"),
    "many features": (report(features={f"f{n}": 1 for n in range(129)}), "too_many_features", "features_per_host"),
    "many samples": (report(seqs=range(MAX_SAMPLES + 1)), "too_large", str(MAX_SAMPLES)),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_request_is_named_and_counted_and_changes_nothing(case):
    body, reason, words = BAD[case]
    ingest = new_ingest()
    post(ingest, report("known"))
    before = everything(ingest)
    refused = refusal(ingest, body if isinstance(body, bytes) else [report("good", labels={"a": "b"}), body])
    assert (refused.reason, 400 <= refused.status < 500) == (reason, True)
    assert words in str(refused)
    assert len(str(refused)) < 400
    assert ingest.refused[reason] >= 1
    assert everything(ingest) == before


scalars = st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=5)
near_now = st.floats(90, 100)
samples = st.fixed_dictionaries(
    {"timestamp": near_now | st.floats(), "features": st.dictionaries(st.text(max_size=3), st.floats(), max_size=3)},
    optional={"seq": st.integers()},
)
reports = st.fixed_dictionaries(
    {"host": st.text(max_size=5), "sent_at": st.just(100), "samples": st.lists(samples, max_size=3)},
    optional={"group": scalars, "agent_id": st.text(), "labels": st.dictionaries(st.text(max_size=2), scalars)},
)
damaged = st.builds(
    lambda body, place, junk: body[:place] + junk + body[place + 1 :],
    st.just(json.dumps(report(seqs=[1], agent_id="a")).encode()),
    st.integers(0, 110),
    st.binary(max_size=2),
)


@given(st.lists(st.binary(max_size=40) | damaged | reports | st.lists(reports, max_size=2), max_size=6))
def test_any_body_is_either_refused_untouched_or_fit_for_the_engine(bodies):
    ingest = new_ingest()
    for body in bodies:
        before = everything(ingest)
        try:
            post(ingest, body)
        except Refusal:
            assert everything(ingest) == before
    batches = [batch for group in delivered(ingest).groups.values() for batch in group.inbox]
    assert sum(len(batch.times) for batch in batches) == ingest.accepted
    assert all(np.isfinite(batch.values).all() and (batch.times <= NOW).all() for batch in batches)
    msgspec.msgpack.encode(ingest.inventory.state())


@given(st.lists(st.tuples(st.sampled_from("ab"), st.lists(st.integers(0, 40), max_size=8)), max_size=20))
def test_each_numbered_sample_counts_once_in_any_order(requests):
    ingest = new_ingest()
    for agent_id, seqs in requests:
        post(ingest, report(seqs=seqs, agent_id=agent_id))
    assert ingest.accepted == len({(agent_id, seq) for agent_id, seqs in requests for seq in seqs})


def test_an_agent_with_endless_gaps_has_a_bounded_record():
    ingest = new_ingest()
    post(ingest, report(seqs=range(0, 2000, 2), agent_id="a"))
    assert ingest.accepted == 1000
    assert len(ingest.inventory.records["web-1"].streams[0].runs) <= 64


def test_without_numbers_a_repeat_has_the_same_time_and_values():
    ingest = new_ingest()
    backlog = {"host": "a", "sent_at": 500, "samples": [{"timestamp": t, "features": {"x": 1}} for t in range(300)]}
    for body in (backlog, backlog | {"sent_at": 510}, report("a", {"x": 2}), report("a", {"x": 2})):
        post(ingest, body)
    assert (ingest.accepted, ingest.repeated) == (301, 301)


def test_only_a_samples_age_matters_not_the_hosts_clock():
    ingest = new_ingest()
    post(ingest, [report("a", timestamp=97), report("b", timestamp=5e9 - 600, sent_at=5e9), report("c", timestamp=101)])
    assert times_of(ingest) == [NOW - 3, NOW - 600, NOW]


def test_a_live_sample_that_just_missed_its_interval_joins_the_open_one():
    ingest = new_ingest()
    ingest.open_since = NOW - 5
    post(ingest, [report("live", timestamp=92), report("backlog", timestamp=80)])
    assert times_of(ingest) == [NOW - 5, NOW - 20]


def test_the_config_names_and_places_hosts():
    rules = [{"match": "web-*", "group": "web", "labels": {"team": "shop"}}]
    ingest = new_ingest(hosts={"strip_domains": ["example.com"], "rules": rules})
    post(ingest, report("WEB-1.example.com", group="other", labels={"team": "own", "rack": "r1"}), only_host="web-1")
    hosts = delivered(ingest).hosts
    assert (hosts.names, hosts.groups) == (["web-1"], ["web"])
    assert ingest.inventory.labels("web-1") == {"team": "shop", "rack": "r1"}


def test_a_bound_token_cannot_speak_for_another_host_even_to_say_goodbye():
    ingest = new_ingest()
    post(ingest, report("web-2"))
    assert refusal(ingest, [report(), report("web-2", seqs=[], stopping=True)], only_host="web-1").status == 403
    assert not ingest.delivery.excuses


@pytest.mark.parametrize(("agents", "cloned"), [("aabb", False), ("abc", False), ("aba", True), ("abcdefghijkl", True)])
def test_clones_are_told_from_restarts(agents, cloned):
    ingest = new_ingest()
    for seq, agent_id in enumerate(agents):
        post(ingest, report(seqs=[seq], agent_id=agent_id))
    assert bool(ingest.inventory.clones(NOW)) == cloned
    assert not ingest.inventory.clones(NOW + 60)


@pytest.mark.parametrize(
    ("limits", "extra", "reason"),
    [
        ({"hosts": 2}, report("c"), "too_many_hosts"),
        ({"groups": 1}, report("a", {"x": 2}, group="new"), "too_many_groups"),
        ({"features_per_group": 2}, report("a", {"y": 1, "z": 1}), "too_many_features"),
        ({"series": 3}, report("a", {"y": 1}), "too_many_features"),
        ({"series": 2}, report("c"), "too_many_hosts"),
    ],
)
def test_limits_refuse_growth_and_spare_the_known_fleet(limits, extra, reason):
    ingest = new_ingest(limits)
    post(ingest, [report("a"), report("b")])
    ingest.interval_done(ingest.capacity.groups, [])
    refused = refusal(ingest, extra)
    assert refused.reason == reason
    assert f"server.limits.{next(iter(limits))}" in str(refused)
    post(ingest, report("a", {"x": 3}))
    assert ingest.accepted == 3


def test_backlogs_are_put_off_while_live_samples_pass():
    ingest = new_ingest({"backlog_values": 100})
    post(ingest, [report("b"), report("a", seqs=range(50), agent_id="a", timestamp=0)])
    backlog = report("b", seqs=range(50), agent_id="b", timestamp=0)
    waits = [int(refusal(ingest, backlog).headers["Retry-After"]) for _ in range(2)]
    assert 10 <= waits[0] < waits[1]
    assert ingest.delivery.excuses["b"] > NOW + waits[1]
    post(ingest, report("c"))
    ingest.interval_done({}, [])
    post(ingest, backlog)
    assert ingest.accepted == 102


def test_a_flood_of_live_samples_is_put_off_and_starves_no_other_host():
    ingest = new_ingest({"series": 100})
    post(ingest, report("calm"), now=NOW - 10)
    ingest.open_since = NOW - 5
    with suppress(Refusal):
        for seq in range(10_000):
            post(ingest, report(seqs=[seq], agent_id="a"))
    assert 10 < ingest.accepted < 1000
    post(ingest, report("calm", {"x": 2}))
    assert ingest.refused["overload"] == 1


@given(st.lists(st.dictionaries(st.sampled_from("abcd"), st.floats(-9, 9), min_size=1), min_size=1))
def test_hosts_with_different_features_each_keep_their_own(fleet):
    ingest = new_ingest()
    post(ingest, [report(str(number), features) for number, features in enumerate(fleet)])
    engine = delivered(ingest)
    (batch,) = engine.groups["default"].inbox
    for slot, row in zip(batch.slots, batch.values, strict=True):
        kept = {name: value for name, value in zip(batch.features, row, strict=True) if not np.isnan(value)}
        assert kept == fleet[int(engine.hosts.names[slot])]
