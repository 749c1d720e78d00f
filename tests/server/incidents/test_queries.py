"""The incident table, on a fake clock."""

import pytest

from monitord.durations import DAY, HOUR
from monitord.server.incidents import actions, queries
from monitord.server.storage.database import Database


@pytest.fixture
def database(tmp_path):
    return Database(tmp_path / "operations.db")


def add(database, subject, started, ended=None):
    database.write(lambda connection: queries.begin(connection, subject, "web", started))
    if ended:
        database.write(lambda connection: queries.end(connection, subject, "recovered", ended))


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
    assert queries.parse_id(queries.incident_id(subject, 1e9)) == (subject, 1e9)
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


def test_a_group_events_verdict_labels_the_members_that_have_none(database):
    add(database, "Group:web", HOUR, 2 * HOUR)
    for host, started in (("with", HOUR + 10), ("own", HOUR + 20), ("later", 3 * HOUR)):
        add(database, host, started)
    judge(database, "Group:web", None)
    judge(database, "own", None, "false")
    labels = database.read(lambda connection: [(row[0], row[3]) for row in queries.labels(connection, 0)])
    assert labels == [("with", "real"), ("own", "false"), ("later", None)]
