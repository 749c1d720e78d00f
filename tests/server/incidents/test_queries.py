"""The incident table, on a fake clock."""

import sqlite3
from contextlib import closing

import pytest

from monitord.detect.views import Event
from monitord.durations import DAY, HOUR
from monitord.server.incidents import actions, queries
from monitord.server.incidents.queries import Key
from monitord.server.incidents.tracker import Tracker
from monitord.server.storage.database import _FIRST_SCHEMA, Database
from monitord.server.suspects.investigator import Investigator
from monitord.units import incident_id
from tests.support.staged import NOW, StagedEngine


@pytest.fixture
def database(tmp_path):
    return Database(tmp_path / "operations.db")


def add(database, subject, started, ended=None):
    key = Key(subject, started if subject.startswith("Group:") else None)
    database.write(lambda connection: queries.begin(connection, key, "web", started))
    if ended:
        database.write(lambda connection: queries.end(connection, key, "recovered", ended))


def judge(database, subject, at, verdict="real"):
    return database.write(lambda connection: queries.judge(connection, subject, at, verdict, ""))


@pytest.mark.parametrize(
    ("at", "started"),
    [
        (HOUR, HOUR),
        (HOUR - 30, HOUR),
        (HOUR + 590, HOUR),
        (HOUR + 690, HOUR + 700),
        (DAY, HOUR + 700),
        (None, HOUR + 700),
    ],
)
def test_a_time_names_the_incident_though_a_replica_began_it_a_little_apart(database, at, started):
    add(database, "web-1", HOUR, HOUR + 600)
    add(database, "web-1", HOUR + 700)
    assert judge(database, "web-1", at).started == started


def test_a_time_far_from_any_incident_names_none(database):
    add(database, "web-1", HOUR, 2 * HOUR)
    assert judge(database, "web-1", 0) is None
    assert judge(database, "web-1", 3 * HOUR) is None


@pytest.mark.parametrize("subject", ["web-1", "user@host", "2001:db8::1", "Group:a@b"])
def test_an_id_reads_back(subject):
    assert queries.parse_id(incident_id(subject, 1e9)) == (subject, 1e9)
    assert queries.parse_id(subject) == (subject, None)


def test_retention_spares_what_is_open_or_recent(database):
    add(database, "old", DAY, 2 * DAY)
    add(database, "open", DAY)
    add(database, "recent", DAY, 20 * DAY)
    database.write(lambda connection: queries.prune(connection, 10 * DAY))
    assert {incident.host for incident in database.read(queries.find)} == {"open", "recent"}


def test_retention_keeps_the_end_of_a_window_that_would_still_run(database):
    rows = [(1, DAY, "expired"), (2, 30 * DAY, "long window"), (3, 2 * DAY, "its end")]
    database.write(lambda connection: connection.executemany("INSERT INTO actions VALUES (?, ?, ?)", rows))
    database.write(lambda connection: actions.prune(connection, 10 * DAY))
    assert database.read(lambda connection: connection.execute("SELECT * FROM actions").fetchall()) == rows[1:]


def labels(database):
    return database.read(lambda connection: [(row[0], row[3]) for row in queries.labels(connection, 0)])


def test_two_shared_incidents_of_a_group_have_their_own_members_levels_verdicts_and_ends(database):
    tracker = Tracker(database, Investigator(lambda host: {}))
    for number, since, members in ((1, HOUR, "ab"), (2, HOUR + 10, "cd")):
        tracker.note([Event("alert", since + i, "web", host, 0, 10 + ord(host)) for i, host in enumerate(members)])
        tracker.note([Event("alert", since, "web", incident=number)])
        tracker.note([Event("folded", since + 1, "web", host, 0, number) for host in members])
    tracker.note([Event("alert", HOUR + 20, "web", "alone", 0, 3)])
    tracker.note([Event("critical", 2 * HOUR, "web", incident=2), Event("recovered", 2 * HOUR, "web", incident=1)])
    tracker.flush()
    second, first = (incident for incident in database.read(queries.find) if incident.host is None)
    assert [(one.critical, one.outcome) for one in (first, second)] == [(False, "recovered"), (True, None)]
    members = {incident.host: incident.shared_incident for incident in database.read(queries.find) if incident.host}
    assert members == {"a": first.id, "b": first.id, "c": second.id, "d": second.id, "alone": None}

    judge(database, *queries.parse_id(first.id))
    judge(database, "b", None, "false")
    assert labels(database) == [("a", "real"), ("b", "false"), ("c", None), ("d", None), ("alone", None)]


def test_a_start_keeps_the_shared_incidents_that_the_engine_still_has(database):
    engine, tracker = StagedEngine(dict.fromkeys("abcde", "web")), Tracker(database, Investigator(lambda host: {}))
    for started in (NOW - 900, NOW - 600):
        add(database, "Group:web", started)
    engine.share(1, "ab", NOW - 900)
    engine.share(2, "cd", NOW - 60, critical=True)
    tracker.review(engine, NOW)
    tracker.flush()
    found = database.read(queries.find)
    assert [(NOW - one.started, one.outcome, one.critical, one.explanation) for one in found if not one.host] == [
        (60, None, True, "2 of 5 hosts, mostly disk latency (c, d)"),
        (600, "interrupted", False, ""),
        (900, None, False, "2 of 5 hosts, mostly disk latency (a, b)"),
    ]
    assert len({one.shared_incident for one in found if one.host}) == 2


def test_schema_1_keeps_its_incidents_and_the_labels_of_a_group_events_members(database):
    rows = [("Group:web", HOUR, 2 * HOUR, "real"), ("before", HOUR - 61, None, None), ("with", HOUR - 60, None, None)]
    rows += [("own", HOUR + 20, None, "false"), ("later", 3 * HOUR, None, None)]
    with closing(sqlite3.connect(database.path)) as old, old:
        old.executescript(";".join([*_FIRST_SCHEMA, "PRAGMA user_version = 1"]))
        sql = "INSERT INTO incidents (peer_group, subject, started, ended, verdict) VALUES ('web', ?, ?, ?, ?)"
        old.executemany(sql, rows)
    Tracker(database, Investigator(lambda host: {})).flush()
    assert labels(database) == [("before", None), ("with", "real"), ("own", "false"), ("later", None)]
    assert len(database.read(queries.find)) == len(rows) and database.creations == 0
