"""Targets that share a name or an address, in a real Prometheus and a real VictoriaMetrics."""

import time

import numpy as np
import pytest

from monitord.errors import UserError
from monitord.sources.prometheus.source import NODE_EXPORTER, Source
from tests.sources.prometheus.history import STORES, lines, node_series, store_with
from tests.sources.prometheus.reading import Table, configured

END = (time.time() // 3600 - 4) * 3600
START = END - 3600
TIMES = np.arange(START - 600 + 3, END, 60)


def texts():
    def node(labels, load, times=TIMES, name=None):
        more = {f"node_load1{{{labels}}}": times * 0 + load}
        more |= {f'node_uname_info{{nodename="{name}",release="6.1",{labels}}}': times * 0 + 1} if name else {}
        return lines(node_series(labels, times) | more, times)

    for load, name in enumerate(("ash", "elm", "oak"), 1):
        yield node(f'case="pushed",instance="localhost:9100",job="node",machine="m{load}"', load, name=name)
    yield node('case="clusters",cluster="prod.eu",instance="10.0.0.1:9100",role="db"', 1)
    yield node('case="clusters",cluster="prod.us",instance="10.0.0.1:9100",role="db"', 2, TIMES + 17)
    yield node('case="clusters",instance="10.0.0.2:9100",role="db"', 3)
    yield node('case="ports",instance="twin:9100"', 1)
    yield node('case="ports",instance="twin:9101"', 2, TIMES + 5)
    yield node('case="twice",instance="twice:9100",job="a"', 1, TIMES[TIMES < START + 1800])
    yield node('case="twice",instance="twice:9100",job="b"', 2, TIMES + 17)
    yield node('case="twice",instance="once:9100",job="a"', 3)
    for host, queue in (("once", "in"), ("once", "out"), ("twice", "x" * 500)):
        yield lines({f'waiting{{case="twice",instance="{host}:80",queue="{queue}"}}': TIMES % 7}, TIMES)


@pytest.fixture(scope="module", params=STORES)
def store(request, module_stack):
    return store_with(module_stack, request.param, texts())


def read(store, case, top=None, **settings):
    return Table(configured(store.url, top, selector=f'case="{case}"', **settings), START, END, 10)


def loads(table):
    return {host: set(table.column(host, "load_per_core")) for host in table.groups}


def test_machines_that_all_call_themselves_localhost_keep_their_node_names(store):
    assert loads(read(store, "pushed", host_label="nodename")) == {"ash": {1}, "elm": {2}, "oak": {3}}


def test_host_and_group_come_from_several_labels(store, caplog):
    labels = {"host_label": ["instance", "cluster"], "group_label": ["cluster", "role"]}
    table = read(store, "clusters", {"hosts": {"strip_domains": ["*"]}}, **labels, queries={"mine": "node_load1"})
    assert loads(table) == {"10.0.0.1@prod.eu": {1}, "10.0.0.1@prod.us": {2}}
    assert set(table.column("10.0.0.1@prod.us", "mine")) == {2}
    assert table.groups["10.0.0.1@prod.us"] == "prod.us/db"
    assert 'instance="10.0.0.2:9100", role="db"} has no label cluster' in caplog.text


def test_shards_share_out_groups_of_several_labels(store):
    labels = {"host_label": "nodename", "group_label": ["job", "machine"]}
    shards = [read(store, "pushed", **labels, shard={"index": index, "count": 2}) for index in range(2)]
    assert loads(shards[0]) | loads(shards[1]) == {"ash": {1}, "elm": {2}, "oak": {3}}


@pytest.mark.parametrize(
    ("case", "expected", "remedy"),
    [
        ("clusters", {"10.0.0.1": {1}, "10.0.0.2": {3}}, "prometheus.host_label: [instance, cluster]"),
        ("ports", {"twin": {1}}, "hosts.keep_port: true"),
    ],
)
def test_of_machines_with_one_name_one_is_used_and_the_remedy_is_told(store, caplog, case, expected, remedy):
    assert loads(read(store, case)) == expected
    assert caplog.text.count(remedy) == 1


def test_ports_can_tell_hosts_apart(store):
    assert loads(read(store, "ports", {"hosts": {"keep_port": True}})) == {"twin:9100": {1}, "twin:9101": {2}}


def test_a_host_that_is_scraped_twice_is_read_once_and_outlives_one_of_its_jobs(store, caplog):
    table = read(store, "twice", queries={"mine": "node_load1"})
    early = table.when("twice") < START + 1800
    assert table.when("twice")[early].tolist() == [when for when in table.when("once") if when < START + 1800]
    for feature in ("load_per_core", "mine"):
        assert set(table.column("twice", feature)[early]) == {1} and table.column("twice", feature)[-1] == 2
    assert caplog.text.count('1 host scraped twice: {job="a"} is used for twice') == 1


def test_one_hosts_unusable_label_leaves_the_others_their_series(store, caplog):
    assert 'mine{queue="out"}' in read(store, "twice", queries={"mine": "waiting"}).latest("once")
    assert "in the query for mine, the labels queue make" in caplog.text


def test_live_reads_keep_to_one_of_two_machines(store):
    source = Source(configured(store.url, selector='case="ports"'))
    chunks = [source.latest(START + 10 * step, 10) for step in range(20)][8:]
    samples = [chunk.samples for chunk in chunks if len(chunk.samples.times)]
    assert [one.values[0, one.features.index("load_per_core")] for one in samples] == [1, 1]
    assert all(NODE_EXPORTER in chunk.left_out for chunk in chunks)


def test_a_host_label_that_no_series_has_is_an_error(store):
    with pytest.raises(UserError, match="has no label hostname"):
        read(store, "ports", host_label="hostname")
