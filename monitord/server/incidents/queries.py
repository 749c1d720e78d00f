"""The table of incidents. One is named by its subject and a time, so that the name also holds on a replica."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from sqlite3 import Connection
from typing import NamedTuple

import msgspec
from msgspec import Struct

from monitord.durations import MINUTE
from monitord.server.storage.database import Verdict
from monitord.server.suspects.findings import Findings, Suspect
from monitord.units import GROUP_PREFIX, incident_id, subject_of

MOST_KEPT = 1_000_000
_REPLICA_SKEW = 15 * MINUTE  # how much later another daemon may have raised the same alert
_RESUME_WITHIN = 30 * MINUTE
_COLUMNS = """subject, peer_group, started, ended, outcome, critical, shared_started, findings,
    peak_score, explanation, verdict, note,
    iif(subject = 'Group:' || peer_group, (
        SELECT count(DISTINCT subject) FROM incidents WHERE peer_group = own.peer_group AND shared_started = own.started
    ), 0)"""
# A member that is still open when its shared incident has ended stands by itself again.
_STANDS_ALONE = """(shared_started IS NULL OR NOT EXISTS (
    SELECT 1 FROM incidents WHERE subject = 'Group:' || own.peer_group AND started = own.shared_started
    AND (ended IS NULL OR own.ended IS NOT NULL)))"""
# The + keeps SQLite from using the index on `ended`.
_IS_OPEN = "subject = ?1 AND +ended IS NULL AND started = coalesce(?2, started)"  # takes a `Key`


class Incident(Struct):
    id: str
    host: str | None  # None for a shared incident
    group: str
    started: float
    ended: float | None
    outcome: str | None
    critical: bool
    peak_score: float | None
    explanation: str
    verdict: Verdict | None
    note: str
    members: int  # of a shared incident: the hosts that have been part of it
    shared_incident: str | None  # the id of the one that it is part of
    suspects: list[Suspect]
    notes: list[str]  # what else happened as it began; `note` is the operator's

    @property
    def subject(self) -> str:
        return subject_of(self.host, self.group)


class Key(NamedTuple):
    """Names an open incident. A host has only one, but a group's shared ones are told apart by their start."""

    subject: str
    started: float | None = None


class Open(NamedTuple):
    group: str
    started: float
    critical: bool
    shared_started: float | None = None


def parse_id(text: str) -> tuple[str, float | None]:
    """The subject, and the time if there is one. A time without a zone is in UTC."""
    subject, _, when = text.rpartition("@")
    try:
        time = datetime.fromisoformat(when.removesuffix(" UTC"))
        return (subject, time.replace(tzinfo=time.tzinfo or UTC).timestamp()) if subject else (text, None)
    except ValueError:
        return text, None


def begin(database: Connection, key: Key, group: str, time: float) -> None:
    """A host's alert that a restart dropped, and that comes back soon after, is still the same incident."""
    resume = (
        "UPDATE incidents SET ended = NULL, outcome = NULL WHERE subject = ?1 AND started ="
        " (SELECT max(started) FROM incidents WHERE subject = ?1)"
        " AND (ended IS NULL OR started = ?2 OR outcome = 'interrupted' AND ended >= ?3)"
    )
    if key.started is not None or not database.execute(resume, (key.subject, time, time - _RESUME_WITHIN)).rowcount:
        database.execute(
            "INSERT INTO incidents (subject, peer_group, started) VALUES (?, ?, ?)"
            " ON CONFLICT DO UPDATE SET ended = NULL, outcome = NULL",
            (key.subject, group, time),
        )


def end(database: Connection, key: Key, outcome: str, time: float) -> None:
    sql = f"UPDATE incidents SET ended = max(started, ?3), outcome = ?4 WHERE {_IS_OPEN}"
    database.execute(sql, (*key, time, outcome))


def escalate(database: Connection, key: Key) -> None:
    database.execute(f"UPDATE incidents SET critical = 1 WHERE {_IS_OPEN}", key)


def fold(database: Connection, key: Key, shared_started: float) -> None:
    database.execute(f"UPDATE incidents SET shared_started = ?3 WHERE {_IS_OPEN}", (*key, shared_started))


def describe(database: Connection, key: Key, score: float | None, explanation: str) -> None:
    """Keeps the explanation with the highest score. One without a score always replaces it."""
    changes = "peak_score = coalesce(?3, peak_score), explanation = ?4"
    sql = f"UPDATE incidents SET {changes} WHERE {_IS_OPEN} AND coalesce(peak_score <= ?3, 1)"
    database.execute(sql, (*key, score, explanation))


def attach(database: Connection, key: Key, findings: Findings) -> None:
    sql = f"UPDATE incidents SET findings = ?3 WHERE {_IS_OPEN}"
    database.execute(sql, (*key, msgspec.json.encode(findings).decode()))


def reconcile(database: Connection, alerts: Mapping[Key, Open], time: float) -> None:
    """Makes the open incidents those of `alerts`."""
    stored = {
        Key(subject, started if subject.startswith(GROUP_PREFIX) else None)
        for subject, started in database.execute("SELECT subject, started FROM incidents WHERE ended IS NULL")
    }
    for key in stored - alerts.keys():
        end(database, key, "interrupted", time)
    for key, alert in alerts.items():
        if key not in stored:
            begin(database, key, alert.group, alert.started)
        if alert.critical:
            escalate(database, key)
        if alert.shared_started is not None:
            fold(database, key, alert.shared_started)


def prune(database: Connection, before: float) -> None:
    database.execute("DELETE FROM incidents WHERE ended < ?", (before,))
    oldest_kept = "SELECT ended FROM incidents ORDER BY ended DESC LIMIT 1 OFFSET ?"
    database.execute(f"DELETE FROM incidents WHERE ended < ({oldest_kept})", (MOST_KEPT,))


def find(
    database: Connection,
    *,
    host: str | None = None,
    group: str | None = None,
    is_open: bool | None = None,
    shared: bool | None = None,
    members: bool = True,
    part_of: Incident | None = None,
    since: float | None = None,
    until: float | None = None,
    by_end: bool = False,
    limit: int = 50,
    offset: int = 0,
) -> list[Incident]:
    """Newest first. `since` and `until` keep those that were open at some time between them.

    Without `members`, a shared incident stands for its hosts' incidents.
    """
    tests = {
        "subject = ?": host,
        "peer_group = ?": part_of.group if part_of else group,
        "shared_started = ?": part_of and part_of.started,
        "(subject = 'Group:' || peer_group) = ?": shared,
        "(ended IS NULL OR ended >= ?)": since,
        "started < ?": until,
    }
    given = {test: value for test, value in tests.items() if value is not None}
    state = {None: "1", True: "ended IS NULL", False: "+ended IS NOT NULL"}[is_open]
    where = " AND ".join([state, "1" if members else _STANDS_ALONE, *given])
    order = "ended DESC" if by_end else "started DESC, rowid DESC"
    return _select(database, f"{where} ORDER BY {order} LIMIT ? OFFSET ?", *given.values(), limit, offset)


def named(database: Connection, subject: str, at: float | None) -> Incident | None:
    """The subject's incident that began at `at`, or was open then, or began nearest to it; with no time, its latest."""
    if at is None:
        found = _select(database, "subject = ? ORDER BY started DESC LIMIT 1", subject)
    else:
        nearest = (
            "subject = ?1 AND ?2 BETWEEN started - ?3 AND max(coalesce(ended, ?2), started + ?3)"
            " ORDER BY ?2 NOT IN (started, cast(started AS INTEGER)),"
            " ?2 NOT BETWEEN started - 1 AND coalesce(ended, ?2), abs(started - ?2) LIMIT 1"
        )
        found = _select(database, nearest, subject, at, _REPLICA_SKEW)
    return found[0] if found else None


def judge(
    database: Connection, subject: str, at: float | None, verdict: Verdict | None, note: str | None
) -> Incident | None:
    """With no `note`, the old one stays as long as the verdict does."""
    if incident := named(database, subject, at):
        if note is None:
            note = incident.note if verdict == incident.verdict else ""
        incident.verdict, incident.note = verdict, note
        sql = "UPDATE incidents SET verdict = ?, note = ? WHERE subject = ? AND started = ?"
        database.execute(sql, (verdict, note, subject, incident.started))
    return incident


def labels(database: Connection, since: float) -> Iterator[tuple[str, float, float | None, Verdict | None]]:
    """Each host's incidents with their verdicts. One that has none takes that of its shared incident."""
    return database.execute(
        "SELECT subject, started, ended, coalesce(verdict, ("
        "  SELECT verdict FROM incidents WHERE subject = ?2 || own.peer_group AND started = own.shared_started))"
        " FROM incidents own WHERE (ended IS NULL OR ended >= ?1) AND subject NOT GLOB ?2 || '*' ORDER BY started",
        (since, GROUP_PREFIX),
    )


def _select(database: Connection, where: str, *values: object) -> list[Incident]:
    found = []
    for subject, group, started, ended, outcome, critical, shared_started, stored, *rest in database.execute(
        f"SELECT {_COLUMNS} FROM incidents own WHERE {where}", values
    ):
        host = None if subject.startswith(GROUP_PREFIX) else subject
        identity = incident_id(subject, started)
        shared = None if shared_started is None else incident_id(GROUP_PREFIX + group, shared_started)
        findings = msgspec.json.decode(stored, type=Findings)
        rest += [shared, findings.suspects, findings.notes]
        found.append(Incident(identity, host, group, started, ended, outcome, bool(critical), *rest))
    return found
