"""Reading history from a real Prometheus, whose blocks promtool made, and from a real VictoriaMetrics."""

import logging
import time

import numpy as np
import pytest

from monitord.errors import UserError
from monitord.features import BASIC_FEATURES
from tests.sources.prometheus.history import DAY, create_blocks, lines, node_series, store_with
from tests.sources.prometheus.reading import Table, configured

END = (time.time() // 3600 - 4) * 3600
START = END - 2 * DAY
HOUR_AGO = END - 3600
GAP = (HOUR_AGO + 600, HOUR_AGO + 1800)
MINUTES = np.arange(START + 7, END, 60)
RECENT = np.arange(HOUR_AGO - 600 + 3, END, 15)
AROUND_GAP = RECENT[(GAP[0] > RECENT) | (GAP[1] < RECENT)]
ODD_GROUP = 'a"b\\c|(.*'


def texts():
    def node(labels, times, **more):
        return lines(node_series(labels, times) | more, times)

    yield node('group="web",instance="WEB-1:9100",job="node",team="shop"', MINUTES)
    yield node('group="web",instance="web-2:9100",job="node"', RECENT)
    yield node('group="db",instance="db-1:9100",job="node"', AROUND_GAP)
    yield node(r'group="a\"b\\c|(.*",instance="odd:9100",job="node"', RECENT)
    yield node('group="old",instance="moved:9100",job="node"', RECENT[GAP[0] > RECENT])
    yield node('group="new",instance="moved:9100",job="node"', RECENT[GAP[0] < RECENT])
    web = 'group="web",instance="web-2:9100",job="node"'
    stacked = ("dm-0", "md0", "loop1", "zram0", "sda1", "nvme0n1p1", "nvme0n1", "vdb")
    virtual = ("lo", "bond0", "br0", "eth0.100", "veth1a2b", "docker0", "eni0a1b2c", "enP30832s1", "enp3s0f1")
    devices = {f'node_disk_read_bytes_total{{device="{name}",{web}}}': RECENT * 1e5 for name in stacked}
    devices |= {f'node_network_receive_bytes_total{{device="{name}",{web}}}': RECENT * 1e5 for name in virtual}
    devices |= {f"node_zfs_arc_size{{{web}}}": RECENT * 0 + 5e9, f"node_zfs_arc_c_min{{{web}}}": RECENT * 0 + 1e9}
    yield lines(devices | {f'node_uname_info{{nodename="shop-7",{web}}}': RECENT * 0 + 1}, RECENT)

    queue = np.arange(len(AROUND_GAP)) % 7.0
    yield lines({'queue_length{instance="app-1:80",job="app"}': queue}, AROUND_GAP)
    yield lines({'queue_length{instance="web-2:80",job="app"}': np.arange(len(MINUTES)) % 5.0}, MINUTES)
    yield lines({f'free_bytes{{instance="app-1:80",mount="{mount}"}}': queue for mount in ("/", "/var")}, AROUND_GAP)
    yield lines({'requests{instance="app-1:80"}': MINUTES - START}, MINUTES)


@pytest.fixture(scope="module")
def prometheus(module_stack):
    return store_with(module_stack, "prometheus", texts())


@pytest.fixture(scope="module")
def victoria_metrics(module_stack):
    return store_with(module_stack, "victoria_metrics", texts())


@pytest.fixture(params=["prometheus", "victoria_metrics"])
def store(request):
    return request.getfixturevalue(request.param)


def last_hour(store, step=10, top=None, **settings):
    return Table(configured(store.url, top, **{"selector": 'job="node"'} | settings), HOUR_AGO, END, step)


def own_query(store, expression, **settings):
    return last_hour(store, built_in=False, selector="", queries={"mine": expression}, **settings)


def test_every_built_in_feature_has_its_true_value(store):
    table = last_hour(store)
    assert set(table.features) >= set(BASIC_FEATURES) - {"cpu_network_ratio"}
    pace = 1 + 0.3 * np.cos(2 * np.pi * table.when("web-1") / DAY).mean()
    expected = {
        "cpu_busy_ratio": 0.28 * pace,
        "cpu_iowait_ratio": 0.02 * pace,
        "cpu_steal_ratio": 0.01 * pace,
        "memory_used_ratio": 0.4,
        "disk_accesses_per_second": 100 * pace,
        "disk_read_bytes_per_second": 4e5 * pace,
        "disk_write_bytes_per_second": 2e6 * pace,
        "disk_latency_seconds": 0.002,
        "network_receive_bytes_per_second": 1e6 * pace,
        "network_transmit_bytes_per_second": 3e6 * pace,
        "network_errors_per_second": 0,
        "swap_bytes_per_second": 0,
        "tcp_retransmits_per_second": pace,
        "context_switches_per_second": 5000 * pace,
        "load_per_core": 0.45 + (pace - 1) / 3,
    }
    assert {name: table.column("web-1", name).mean() for name in expected} == pytest.approx(expected, rel=0.03)


def test_only_physical_devices_count_and_the_zfs_cache_is_free_memory(store):
    table = last_hour(store)

    def extra(feature):
        return table.column("web-2", feature).mean() - table.column("odd", feature).mean()

    assert extra("disk_read_bytes_per_second") == pytest.approx(2e5, rel=0.05)
    assert extra("network_receive_bytes_per_second") == pytest.approx(1e5, rel=0.05)
    assert extra("memory_used_ratio") == pytest.approx(-0.25, rel=0.05)


def test_each_scrape_gives_one_sample_and_a_gap_gives_none(store):
    table = last_hour(store)
    for host, scrapes in (("web-1", MINUTES), ("web-2", RECENT), ("db-1", AROUND_GAP)):
        expected = np.ceil(scrapes / 10) * 10
        assert [t for t in table.when(host) if t > HOUR_AGO] == [t for t in expected if HOUR_AGO < t < END]


def test_a_coarse_step_keeps_the_spread_of_live_samples(store):
    def spread(step):
        table = Table(configured(store.url, selector='team="shop"'), START + 600, END, step)
        daily = 0.3 * np.cos(2 * np.pi * table.when("web-1") / DAY)
        return np.std(table.column("web-1", "context_switches_per_second") / 5000 - daily)

    assert spread(300) == pytest.approx(spread(60), rel=0.15)


def test_more_points_than_one_query_may_have_come_without_a_seam(store):
    table = Table(configured(store.url, selector='team="shop"'), START, END, 10)
    assert len(table.chunks) > 1
    assert table.when("web-1").tolist() == (MINUTES + 3).tolist()


def test_chunks_shrink_to_fit_the_servers_sample_limit(stack, prometheus):
    blocks = create_blocks(stack.folder / "blocks", [lines(node_series('instance="a"', RECENT), RECENT)])
    strict = stack.prometheus(None, "--query.max-samples=700", storage=blocks)
    table = last_hour(strict, selector="")
    assert len(table.chunks) > 3
    assert table.when("a").tolist() == last_hour(prometheus).when("web-2").tolist()


def test_a_relabelled_host_stays_one_host(store):
    table = last_hour(store)
    assert table.when("moved").tolist() == table.when("web-2").tolist()
    assert np.nanmax(table.column("moved", "disk_accesses_per_second")) < 200
    assert table.groups["moved"] == "new"


def test_labels_and_host_rules_name_the_hosts_and_groups(prometheus):
    rules = {"hosts": {"rules": [{"match": "db-*", "group": "postgres"}]}}
    groups = last_hour(prometheus, top=rules, selector='{job="node", group=~"web|db"}').groups
    assert groups == {"web-1": "web", "web-2": "web", "db-1": "postgres"}
    assert last_hour(prometheus, host_label="nodename", group_label="job").groups == {"shop-7": "node"}


def test_shards_by_hash_share_out_the_groups(store):
    whole = last_hour(store, selector='job="node",instance!="moved:9100"')
    shards = [
        last_hour(store, selector='job="node",instance!="moved:9100"', shard={"index": index, "count": 2})
        for index in range(2)
    ]
    assert sorted(host for shard in shards for host in shard.groups) == sorted(whole.groups)
    assert not set(shards[0].groups.values()) & set(shards[1].groups.values())
    assert whole.groups["odd"] == ODD_GROUP
    for shard in shards:
        ours = whole.values[np.isin(whole.hosts, list(shard.groups))]
        np.testing.assert_allclose(shard.values, ours[:, [whole.features.index(name) for name in shard.features]])


@pytest.mark.parametrize("expression", ["queue_length", "avg by (instance) (avg_over_time(queue_length[5m])) # why"])
def test_a_users_query_is_not_repeated_across_a_gap(store, expression):
    times = own_query(store, expression).when("app-1")
    assert len(times) >= 160
    assert not [t for t in times if GAP[0] + 10 < t < GAP[1]]


def test_a_users_feature_joins_the_hosts_other_features(store):
    table = last_hour(store, queries={"queue": 'queue_length{job="app"}'})
    assert len(table.when("web-2")) == len(table.when("odd"))
    assert set(table.column("web-2", "queue")) == {0, 1, 2, 3, 4}
    assert np.isnan(table.column("web-1", "queue")).all()


def test_a_users_query_keeps_the_labels_that_tell_a_hosts_series_apart(store):
    assert own_query(store, "free_bytes").features == ['mine{mount="/"}', 'mine{mount="/var"}']
    assert own_query(store, 'free_bytes{mount="/"}').features == ["mine"]


def test_series_that_follow_each_other_are_one(prometheus):
    assert own_query(prometheus, 'node_load1{instance="moved:9100"}').features == ["mine"]


def test_a_share_that_grows_steadily_is_no_counter(prometheus):
    assert len(own_query(prometheus, "1 - (1e9 - requests) / 1e9").when("app-1")) >= 60


def test_nan_and_infinity_are_missing_values(prometheus):
    assert set(own_query(prometheus, "queue_length / queue_length").column("app-1", "mine")) == {1}
    assert own_query(prometheus, "6 / queue_length").column("app-1", "mine").max() == 6


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("requests", r"mine looks like a raw counter.*rate\("),
        ("sum(queue_length)", "has no label instance"),
        ("rate(queue_length[5m]", "refuses the query for mine"),
        ("no_such_metric", "has no data in that time"),
    ],
)
def test_a_faulty_query_gets_a_clear_error(store, expression, message):
    with pytest.raises(UserError, match=message):
        own_query(store, expression)


def test_a_growing_gauge_can_be_vouched_for(prometheus):
    assert len(own_query(prometheus, "requests", gauges=["mine"]).when("app-1")) >= 60


def test_a_feature_without_series_is_named(prometheus, caplog):
    with caplog.at_level(logging.WARNING):
        last_hour(prometheus, network_interfaces="uplink", queries={"typo": "queue_lenght"})
    assert 'typo gives no series: queue_lenght{job="node"}' in caplog.text
    assert "network_errors_per_second" in caplog.text
