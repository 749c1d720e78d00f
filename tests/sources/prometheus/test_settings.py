"""The `prometheus` section, and how its text gets into PromQL."""

import re
from collections import Counter
from urllib.request import urlopen

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitord.errors import UserError
from monitord.features import CATALOGUE
from monitord.promql import narrow, quote, selectors
from monitord.sources.prometheus.answers import Grid
from monitord.sources.prometheus.client import Client
from monitord.sources.prometheus.hosts import shard_of
from monitord.sources.prometheus.queries import built_in_topics, own_queries
from tests.sources.prometheus.reading import configured
from tests.support.waiting import eventually

URL = "http://localhost:9090"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"url": "localhost:9090"}, "not a Prometheus URL"),
        ({"url": "http://prometheus.example", "token_file": "t"}, "in clear"),
        ({"username": "sre"}, "both username and password_file"),
        ({"selector": 'job="node"} or vector(1) or up{a="b"'}, "not a selector"),
        ({"selector": "job=node"}, "not a selector"),
        ({"host_label": "a) or (b"}, "label's name"),
        ({"tenant": "a\r\nX-Other: b"}, "one line"),
        ({"shard": {"index": 2, "count": 2}}, "0 to 1"),
        ({"queries": {"hits": "sum by (instance) (http_requests_total)"}}, r"rate\(http_requests_total\[5m\]\)"),
        ({"queries": {"host": "up"}}, "cannot name a feature"),
        ({"selector": 'a="b"', "queries": {"q": "WITH (x = up) x"}}, "write it out"),
        ({"built_in": False}, "at least one"),
    ],
)
def test_a_bad_setting_is_refused(settings, message):
    with pytest.raises(UserError, match=message):
        configured(**{"url": URL} | settings)


@pytest.mark.parametrize(
    "settings", [{"url": "https://sre:hunter2@localhost"}, {"url": URL, "headers": {"Authorization": "hunter2"}}]
)
def test_a_misplaced_password_is_refused_and_not_repeated(settings):
    with pytest.raises(UserError, match="password_file") as refusal:
        configured(**settings)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    "template",
    [
        "sum by (a, b) (rate(hits_total<>[5m] offset 1h)) / ON (a) group_left (c) job:cores:sum<> > bool 1e3",
        "sum(order<>) without (x) or android<> unless offset_seconds<> @ end()",
        'label_replace(max_over_time(x<>[1h:5m]), "a", "y{b}", "c", `z{`) * Inf',
        "a<> * on (instance) group_left b<>",
        "a<> default 0 if b<> ifnot (c<>) DEFAULT default<> + limit<>",
        "sum(rate(a<>) keep_metric_names) by (x) limit 3 default .5",
        "disk.used<> * on (a) group_left (*) prefix 'x_' température<>",
        "a<> + fill(0) b<> > Inf if c<>[5i]",
    ],
)
def test_the_selector_reaches_every_series_and_nothing_else(template):
    assert narrow(template.replace("<>", ""), [("k", 'k="v"')]) == template.replace("<>", '{k="v"}')


@pytest.mark.parametrize(
    ("written", "narrowed"),
    [
        ('a{x="or" or k="w" OR or="1"}', 'a{x="or",k="v" or k="w" or or="1",k="v"}'),
        ('a or {"b.c"} if {"k"="w"}', 'a{k="v"} or {"b.c",k="v"} if {"k"="w"}'),
    ],
)
def test_alternatives_and_quoted_names_are_narrowed(written, narrowed):
    assert narrow(written, [("k", 'k="v"')]) == narrowed


def test_metricsql_is_narrowed_on_a_real_victoria_metrics(stack):
    store = stack.victoria_metrics()
    rows = 'a{instance="x",env="prod"} 1 1700000000000\na{instance="y",env="test"} 2 1700000000000\n'
    urlopen(f"{store.url}/api/v1/import/prometheus", rows.encode()).close()
    urlopen(f"{store.url}/internal/force_flush").close()
    written = ["a default 0", "a if a > 0", "a ifnot b", "max(a) by (instance) limit 5", "abs(a) keep_metric_names"]
    config = configured(store.url, selector='env="prod"', queries={f"q{n}": text for n, text in enumerate(written)})
    client, grid = Client(config.prometheus), Grid(170_000_001, 1, 10)
    eventually(lambda: client.query("a", grid, 1).labels)
    for query in own_queries(config).values():
        assert client.query(query.expression, grid, 1).values.tolist() == [[1]]
        assert client.query(query.clock, grid, 1).values.tolist() == [[1_700_000_000]]


@given(st.text(), st.text())
def test_any_label_value_stays_one_string(theirs, ours):
    matchers = configured(URL, selector=f"team={quote(ours)}").prometheus.matchers
    narrowed = narrow(f"up{{rack={quote(theirs)},}}", matchers)
    assert selectors(narrowed) == [narrowed] == [f"up{{rack={quote(theirs)},team={quote(ours)}}}"]


def test_a_feature_that_nothing_uses_is_not_asked_for():
    off = {name: {"enabled": False} for name in ("cpu_busy_ratio", "cpu_steal_ratio", "load_per_core")}
    top = {"features": off, "groups": {"db": {"features": {"load_per_core": {"enabled": True}}}}}
    top["features"] = off | {
        "disk_queue_length": {"enabled": False},
        'disk_queue_length{device="a"}': {"enabled": True},
    }
    asked = {one.feature for topic in built_in_topics(configured(URL, top)).values() for one in topic.definitions}
    assert CATALOGUE.keys() - asked == {"cpu_steal_ratio", "cpu_network_ratio"}


def test_the_default_device_names_cover_common_hardware():
    settings = configured(URL).prometheus
    assert all(re.fullmatch(settings.disks, name) for name in ("sdaa", "xvda", "nvme10n2", "mmcblk0"))
    cards = ("eth0", "eno1", "ens5", "enX0", "enp65s0f1np1", "enP2p1s0f0", "em1", "p2p1", "ib0", "wlp2s0")
    assert all(re.fullmatch(settings.network_interfaces, name) for name in cards)


def test_an_added_shard_takes_its_share_and_moves_nothing_else():
    moves = Counter((shard_of(f"group-{n}", 3), shard_of(f"group-{n}", 4)) for n in range(1000))
    assert all(after in (before, 3) for before, after in moves)
    assert 200 < sum(count for (_, after), count in moves.items() if after == 3) < 300


@given(st.lists(st.floats(1.7e9, 1.7e9 + 1000), min_size=3, max_size=3), st.sampled_from([0.1, 1, 7, 300]))
def test_neighbouring_grids_neither_overlap_nor_leave_a_gap(times, step):
    start, seam, end = sorted(times)
    parts = [*Grid.between(start, seam, step).times, *Grid.between(seam, end, step).times]
    assert parts == Grid.between(start, end, step).times.tolist()
