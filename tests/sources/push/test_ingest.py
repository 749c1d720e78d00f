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
from monitord.sources.admission import Admission
from monitord.sources.push.decoding import MAX_BODY, MAX_SAMPLES
from monitord.sources.push.ingest import Ingest
from monitord.sources.refusals import Refusal

NOW = 1_800_000_005.0


def new_ingest(limits=None, **sections):
    config = msgspec.convert({"server": {"limits": limits or {}}, **sections}, Config)
    return Ingest(config, Admission(config))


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
    delivery = ingest.delivery
    kept = ingest._admission.hosts, ingest.streams, ingest.clones(NOW), delivery.rows, delivery.excuses
    return repr((*kept, ingest.accepted, ingest.repeated))


def delivered(ingest):
    return list(ingest.take().tables(NOW))


def times_of(ingest):
    return [time for table in delivered(ingest) for time in table.times]


def features_by_host(tables):
    return {
        table.hosts[index]: {name: value for name, value in zip(table.features, row, strict=True) if value == value}
        for table in tables
        for index, row in zip(table.host_index, table.values.tolist(), strict=True)
    }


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
    "absurd share of a device": (report(features={'cpu_busy_ratio{core="1"}': 5000}), "bad_value", "core"),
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
    "many features": (report(features={f"f{n}": 1 for n in range(1025)}), "too_many_features", "features_per_host"),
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
    tables, engine = delivered(ingest), Engine(Config())
    assert sum(len(table.times) for table in tables) == ingest.accepted
    for table in tables:
        assert np.isfinite(table.values).any(axis=1).all() and not np.isinf(table.values).any()
        assert (table.times <= NOW).all()
        engine.add(table)
    msgspec.msgpack.encode(ingest.streams)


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
    assert len(ingest.streams["web-1"][0].runs) <= 64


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
    (table,) = delivered(ingest)
    assert (table.hosts, table.groups) == (["web-1"], ["web"])
    assert ingest._admission.labels("web-1") == {"team": "shop", "rack": "r1"}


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
    assert bool(ingest.clones(NOW)) == cloned
    assert not ingest.clones(NOW + 60)


def test_a_hosts_series_add_up_over_its_samples():
    ingest = new_ingest({"features_per_host": 3})
    post(ingest, [report(features={name: 1}) for name in "abc"])
    assert refusal(ingest, report(features={"d": 1})).reason == "too_many_features"
    post(ingest, report(features={"a": 2, "c": 2}))
    assert ingest.accepted == 4


def test_a_host_that_hops_between_groups_reaches_the_engine_in_its_last():
    ingest = new_ingest({"groups": 2})
    post(ingest, [report(features={"x": number}, group=f"group-{number}") for number in range(50)])
    post(ingest, report("web-2"))
    assert {group for table in delivered(ingest) for group in table.groups} == {"group-49", "default"}


def test_one_host_cannot_spend_the_allowance_for_backlogs():
    ingest = new_ingest({"backlog_values": 1000})
    post(ingest, report("a", seqs=range(30), agent_id="a", timestamp=0))
    assert refusal(ingest, report("a", seqs=range(30, 60), agent_id="a", timestamp=0)).reason == "overload"
    post(ingest, report("b", seqs=range(30), agent_id="b", timestamp=0))
    assert ingest.accepted == 60


def test_one_host_cannot_swell_what_waits():
    ingest, features = new_ingest(), {f"f{number}": 1 for number in range(992)}
    with pytest.raises(Refusal, match="waiting"):
        for start in range(0, 2000, 100):
            post(ingest, report(features=features, seqs=range(start, start + 100), agent_id="a"))
    post(ingest, report("web-2", seqs=range(5), agent_id="a"))
    assert ingest.accepted == 1005


def test_one_host_cannot_keep_sending_other_sets_of_series():
    def subsets(numbers):
        return [report(features={f"f{bit}": 1 for bit in range(13) if number >> bit & 1}) for number in numbers]

    ingest = new_ingest()
    assert refusal(ingest, subsets(range(1, 3000))).reason == "too_large"
    post(ingest, subsets(range(1, 2000)))
    assert refusal(ingest, subsets(range(2000, 4000))).reason == "overload"


def test_a_bound_token_has_only_so_many_bytes_read_in_an_interval():
    ingest, junk = new_ingest(), b"x" * MAX_BODY
    assert [refusal(ingest, junk, only_host="web-1").reason for _ in range(3)] == ["malformed"] * 2 + ["overload"]
    ingest.renew_allowances()
    post(ingest, report(), only_host="web-1")


def test_backlogs_are_put_off_while_live_samples_pass():
    ingest = new_ingest({"backlog_values": 100})
    post(ingest, [report("b"), report("a", seqs=range(50), agent_id="a", timestamp=0)])
    backlog = report("b", seqs=range(50), agent_id="b", timestamp=0)
    waits = [int(refusal(ingest, backlog).headers["Retry-After"]) for _ in range(2)]
    assert 10 <= waits[0] < waits[1]
    assert ingest.delivery.excuses["b"] > NOW + waits[1]
    post(ingest, report("c"))
    ingest.renew_allowances()
    post(ingest, backlog)
    assert ingest.accepted == 102


def test_a_flood_of_live_samples_is_put_off_and_starves_no_other_host():
    ingest = new_ingest({"series": 100})
    post(ingest, report("calm"), now=NOW - 10)
    ingest.renew_allowances()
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
    assert features_by_host(delivered(ingest)) == {str(number): features for number, features in enumerate(fleet)}


def test_hosts_with_devices_of_their_own_make_few_tables_and_no_wide_one():
    ingest, common = new_ingest(), {f"f{number}": 1 for number in range(40)}
    fleet = {f"web-{number}": common for number in range(1000)}
    fleet |= {f"db-{n}": common | {f'used{{mountpoint="/{n}/{m}"}}': m for m in range(8)} for n in range(1000)}
    post(ingest, [report(host, features) for host, features in fleet.items()])
    tables = delivered(ingest)
    assert features_by_host(tables) == fleet
    assert len(tables) < 30
    assert sum(table.values.size for table in tables) < 6 * sum(map(len, fleet.values()))
