"""Whatever a store does for a while, a command gets the whole history or says that it did not."""

import random
import time

import numpy as np
import pytest

from monitord.errors import UserError
from monitord.sources.prometheus.chunk_size import ChunkSize
from monitord.sources.prometheus.client import Client
from monitord.sources.prometheus.source import Source
from tests.sources.prometheus.estate import past
from tests.sources.prometheus.history import import_into, lines
from tests.sources.prometheus.proxy import STORE_DOWN, FaultyProxy, refusal, without
from tests.sources.prometheus.reading import Table, configured
from tests.support.waiting import eventually

END = (time.time() // 3600 - 4) * 3600
START = END - 6 * 3600
FAULTS = {
    "isPartial": without("web-2"),
    "warnings": without("web-2", warnings=["receive series from Addr: store:10901: rpc error: code = Unavailable"]),
    "store down": refusal(STORE_DOWN),
    "store down in other words": refusal("the shard is being moved"),
    "store slow": refusal("rpc error: code = DeadlineExceeded desc = context deadline exceeded"),
    "gateway": refusal("", 504),
    "overloaded": refusal("", 503),
}


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(Client, "first_pause", 0.01)


@pytest.fixture(scope="module")
def prometheus(module_stack):
    return module_stack.prometheus(storage=past(module_stack.folder, dict.fromkeys(["web-1", "web-2"], (START, END))))


def read(server, **settings):
    return Table(configured(server.url, **settings), START, END, 60)


@pytest.fixture(scope="module")
def whole(prometheus):
    return read(prometheus)


def assert_same(table, whole):
    assert (table.hosts.tolist(), table.times.tolist()) == (whole.hosts.tolist(), whole.times.tolist())
    np.testing.assert_allclose(table.values[:, [table.features.index(name) for name in whole.features]], whole.values)


@pytest.mark.parametrize("fault", FAULTS)
def test_passing_trouble_loses_nothing(stack, prometheus, whole, fault):
    seen = set()

    def first_two_tries(form):
        tries = {(form["query"], 1), (form["query"], 2)} - seen
        return tries and not seen.add(min(tries)) and FAULTS[fault]

    assert_same(read(FaultyProxy(stack, prometheus, first_two_tries)), whole)


@pytest.mark.parametrize(
    ("fault", "message"),
    [("isPartial", "partial answers"), ("warnings", "partial answers"), ("store down", "cannot query")],
)
def test_lasting_trouble_stops_a_command(stack, prometheus, fault, message):
    with pytest.raises(UserError, match=message):
        read(FaultyProxy(stack, prometheus, lambda form: "node_load1" in form["query"] and FAULTS[fault]))


def test_partial_answers_can_be_allowed_and_are_then_told_of(stack, prometheus, caplog):
    table = read(FaultyProxy(stack, prometheus, lambda form: FAULTS["isPartial"]), allow_partial=True)
    assert set(table.hosts) == {"web-1"}
    assert "the answers for 6h of the history were partial" in caplog.text


def test_one_query_over_a_stores_limit_leaves_the_others(stack, prometheus):
    fault = refusal("proxy Series(): rpc error: code = ResourceExhausted desc = exceeded series limit")
    proxy = FaultyProxy(stack, prometheus, lambda form: "node_load1" in form["query"] and fault)
    chunk = Source(configured(proxy.url)).latest(END - 600, 10)
    assert "load_per_core" in chunk.refused and "memory_used_ratio" in chunk.samples.features


def test_a_second_of_gateway_timeouts_costs_few_requests(stack, prometheus, whole, monkeypatch):
    monkeypatch.undo()
    calm, ends = FaultyProxy(stack, prometheus), []
    read(calm)

    def one_second(form):
        if "start" in form and not ends:
            ends.append(time.monotonic() + 1)
        return ends and time.monotonic() < ends[0] and FAULTS["gateway"]

    troubled = FaultyProxy(stack, prometheus, one_second)
    assert_same(read(troubled), whole)
    assert len(troubled.requests) <= 3 * len(calm.requests)


@pytest.mark.parametrize("seed", range(5))
def test_chunks_settle_under_a_hard_limit_and_grow_back_without_it(seed):
    size, limit, failures = ChunkSize(10_000), random.Random(seed).randint(1, 5000), 0
    for _ in range(200):
        failures += (failed := size.steps > limit)
        size.shrink(size.steps) if failed else size.grow()
    assert failures < 25 and size.steps > limit / 2
    for _ in range(300):
        size.grow()
    assert size.steps == 10_000


def test_victoria_metrics_gives_its_newest_sample(stack):
    store, times = stack.victoria_metrics(), time.time() // 1 + np.arange(-120.0, 1, 5)
    import_into(store, [lines({'queue{instance="a"}': times - times[-1] + 1000}, times)])
    eventually(lambda: store.query("queue"), what="the import to show")
    source = Source(configured(store.url, built_in=False, queries={"queue": "queue"}))
    assert source.latest(times[-1], 1).samples.values.tolist() == [[1000]]
