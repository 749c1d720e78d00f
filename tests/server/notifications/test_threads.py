from hypothesis import given
from hypothesis import strategies as st

from monitord.server.notifications.incidents import Incident
from monitord.server.notifications.messages import Message
from monitord.server.notifications.outbox import BACKLOG, KEPT_FOR, MOST_WAITING, Outbox
from monitord.server.notifications.threads import DIGEST_EVERY, LIMIT_PERIOD, Threads


def host(name, **fields):
    return Incident(name, "host", "db", [name], 0, **fields)


def silent(name):
    return Incident(f"silent {name}", "silent", "db", [name], 0)


def update(threads, now, *incidents, wait=0, limit=10):
    by_id = {one.id: one for one in incidents}
    changes = threads.update(by_id, lambda _: "recovered", lambda _: True, now, lambda _: wait, limit)
    return [(step, thread.key, len(thread.incidents)) for step, thread in changes]


def test_a_shared_incident_carries_on_its_first_members_thread():
    threads, shared = Threads(), Incident("both", "shared", "db", ["a", "b"], 0, number=1)
    [(_, key, _)] = update(threads, 0, host("a", number=1))
    members = host("a", number=1, folded=True), host("b", number=1, folded=True)
    assert update(threads, 1, shared, *members) == [("spread", key, 1)]
    assert update(threads, 2, shared._replace(critical=True), *members) == [("critical", key, 1)]
    [(step, own_key, _)] = update(threads, 3, shared, host("a", number=2), members[1])
    assert step == "opened" and own_key != key
    assert update(threads, 4) == [("ended", key, 0), ("ended", own_key, 0)]


def test_hosts_that_fall_silent_one_after_another_are_one_thread():
    threads, rack = Threads(), [silent(f"r-{number}") for number in range(3)]
    assert not any(update(threads, 10 * count, *rack[:count], wait=25) for count in (1, 2, 3, 4, 5))
    [(_, key, size)] = update(threads, 60, *rack, wait=25)
    assert size == 3
    assert update(threads, 70, rack[0]) == []
    assert update(threads, 80) == [("ended", key, 0)]


def test_a_storm_is_limited_and_does_not_hold_back_a_page():
    threads, storm = Threads(), [host(f"h-{number}") for number in range(501)]
    assert [size for _, _, size in update(threads, 0, *storm[:400])] == [1] * 9 + [391]
    assert [size for _, _, size in update(threads, 1, *storm, host("db", critical=True))] == [1]
    assert [size for _, _, size in update(threads, DIGEST_EVERY, *storm, host("db", critical=True))] == [101]


@given(st.lists(st.dictionaries(st.integers(0, 40), st.booleans()), max_size=30), st.integers(1, 5))
def test_every_thread_opens_and_ends_once_within_the_limit(moments, limit):
    threads, open_keys, openings = Threads(), set(), 0
    for number, moment in enumerate([*moments, {}]):
        incidents = [host(str(name), critical=critical) for name, critical in moment.items()]
        for step, key, _ in update(threads, 10 * number, *incidents, limit=limit):
            assert (key in open_keys) == (step != "opened")
            openings += step == "opened"
            open_keys = open_keys - {key} if step == "ended" else open_keys | {key}
        told = [one.id for thread in threads.open for one in thread.incidents]
        assert sorted([*told, *threads.noticed_at]) == sorted(one.id for one in incidents)
    assert not open_keys
    assert openings <= 2 * (limit + LIMIT_PERIOD / DIGEST_EVERY)


def message(key, step="opened", critical=False):
    return Message(key, step, critical, 0, "title", "body")


def test_a_refused_message_blocks_only_its_own_thread():
    outbox = Outbox([message("a"), message("a", "ended"), message("b"), message("c", critical=True)])
    order = []
    for _ in range(3):
        order.append((first := outbox.next(0)).key)
        first.failures += 1
    assert order == ["c", "a", "b"]
    assert outbox.next(KEPT_FOR) is None and outbox.dropped == 4


def test_a_long_backlog_keeps_each_threads_last_word_and_its_pages():
    outbox = Outbox([message("page", critical=True), *(message(str(number)) for number in range(BACKLOG))])
    outbox.add(message("0", "ended"))
    assert [one.step for one in outbox.waiting if one.key == "0"] == ["ended"]
    for number in range(MOST_WAITING):
        outbox.add(message(f"more-{number}"))
    assert (len(outbox.waiting), outbox.dropped, outbox.next(0).key) == (MOST_WAITING, BACKLOG + 1, "page")
