"""The table of incidents. One is named by its subject and a time, so that the name also holds on a replica."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from sqlite3 import Connection
from typing import Literal

from msgspec import Struct

from monitord.durations import MINUTE
from monitord.server.incidents.folding import FOLD_LEAD

Verdict = Literal["real", "false"]

GROUP_PREFIX = "Group:"  # a host's name has no capitals
MOST_KEPT = 1_000_000
_REPLICA_SKEW = 15 * MINUTE  # how much later another daemon may have raised the same alert
_RESUME_WITHIN = 30 * MINUTE
_COLUMNS = "subject, peer_group, started, ended, outcome, critical, peak_score, explanation, verdict, note"


class Incident(Struct):
    id: str
    host: str | None  # None for a group event
    group: str
    started: float
    ended: float | None
    outcome: str | None
    critical: bool
    peak_score: float | None
    explanation: str
    verdict: Verdict | None
    note: str


def subject_of(host: str | None, group: str) -> str:
    return host or GROUP_PREFIX + group


def incident_id(subject: str, started: float) -> str:
    """
    >>> incident_id("web-1", 1_700_000_000)
    'web-1@2023-11-14T22:13:20Z'
    """
    return f"{subject}@{datetime.fromtimestamp(started, UTC):%Y-%m-%dT%H:%M:%SZ}"


def parse_id(text: str) -> tuple[str, float | None]:
    """The subject, and the time if there is one. A time without a zone is in UTC."""
    subject, _, when = text.rpartition("@")
    try:
        time = datetime.fromisoformat(when.removesuffix(" UTC"))
        return (subject, time.replace(tzinfo=time.tzinfo or UTC).timestamp()) if subject else (text, None)
    except ValueError:
        return text, None


def begin(database: Connection, subject: str, group: str, time: float) -> None:
    """An alert that a restart dropped, and that comes back soon after, is still the same incident."""
    resumed = database.execute(
        "UPDATE incidents SET ended = NULL, outcome = NULL WHERE subject = ?1 AND started ="
        " (SELECT max(started) FROM incidents WHERE subject = ?1)"
        " AND (ended IS NULL OR started = ?2 OR outcome = 'interrupted' AND ended >= ?3)",
        (subject, time, time - _RESUME_WITHIN),
    )
    if not resumed.rowcount:
        database.execute(
            "INSERT INTO incidents (subject, peer_group, started) VALUES (?, ?, ?)"
            " ON CONFLICT DO UPDATE SET ended = NULL, outcome = NULL",
            (subject, group, time),
        )


def end(database: Connection, subject: str, outcome: str, time: float) -> None:
    sql = "UPDATE incidents SET ended = max(started, ?), outcome = ? WHERE subject = ? AND +ended IS NULL"
    database.execute(sql, (time, outcome, subject))


def escalate(database: Connection, subject: str) -> None:
    database.execute("UPDATE incidents SET critical = 1 WHERE subject = ? AND +ended IS NULL", (subject,))


def describe(database: Connection, subject: str, score: float | None, explanation: str) -> None:
    """An incident keeps the words of its worst moment."""
    database.execute(
        "UPDATE incidents SET peak_score = ?1, explanation = ?2"
        " WHERE subject = ?3 AND +ended IS NULL AND coalesce(peak_score <= ?1, 1)",
        (score, explanation, subject),
    )


def reconcile(database: Connection, alerts: Mapping[str, tuple[str, float, bool]], time: float) -> None:
    """Makes the open incidents those of `alerts`: by subject, the group, the start and whether it is critical."""
    stored = {subject for (subject,) in database.execute("SELECT subject FROM incidents WHERE ended IS NULL")}
    for subject in stored - alerts.keys():
        end(database, subject, "interrupted", time)
    for subject, (group, started, critical) in alerts.items():
        if subject not in stored:
            begin(database, subject, group, started)
        if critical:
            escalate(database, subject)


def prune(database: Connection, before: float) -> None:
    database.execute("DELETE FROM incidents WHERE ended < ?", (before,))
    oldest_kept = "SELECT ended FROM incidents ORDER BY ended DESC LIMIT 1 OFFSET ?"
    database.execute(f"DELETE FROM incidents WHERE ended < ({oldest_kept})", (MOST_KEPT,))


def find(
    database: Connection,
    host: str | None = None,
    group: str | None = None,
    is_open: bool | None = None,
    since: float | None = None,
    limit: int = 50,
    offset: int = 0,
) -> list[Incident]:
    """Newest first. `since` keeps those that were open at that time or later."""
    tests = {"subject = ?": host, "peer_group = ?": group, "(ended IS NULL OR ended >= ?)": since}
    given = {test: value for test, value in tests.items() if value is not None}
    state = {None: "1", True: "ended IS NULL", False: "+ended IS NOT NULL"}[is_open]
    where = f"{' AND '.join([state, *given])} ORDER BY started DESC LIMIT ? OFFSET ?"
    return _select(database, where, *given.values(), limit, offset)


def judge(database: Connection, subject: str, at: float | None, verdict: Verdict, note: str) -> Incident | None:
    """Marks the subject's incident that was open at `at`, or else began nearest to it; with no time, its latest."""
    if at is None:
        found = _select(database, "subject = ? ORDER BY started DESC LIMIT 1", subject)
    else:
        nearest = (
            "subject = ?1 AND ?2 BETWEEN started - ?3 AND max(coalesce(ended, ?2), started + ?3)"
            " ORDER BY ?2 NOT BETWEEN started - 1 AND coalesce(ended, ?2), abs(started - ?2) LIMIT 1"
        )
        found = _select(database, nearest, subject, at, _REPLICA_SKEW)
    for incident in found:
        incident.verdict, incident.note = verdict, note or incident.note
        sql = "UPDATE incidents SET verdict = ?, note = ? WHERE subject = ? AND started = ?"
        database.execute(sql, (verdict, incident.note, subject, incident.started))
    return found[0] if found else None


def labels(database: Connection, since: float) -> Iterator[tuple[str, float, float | None, Verdict | None]]:
    """Each host's incidents with their verdicts. One that has none takes that of a group event which it overlaps."""
    return database.execute(
        "SELECT subject, started, ended, coalesce(verdict, ("
        "  SELECT event.verdict FROM incidents event WHERE event.subject = ?2 || own.peer_group"
        "  AND event.verdict IS NOT NULL AND own.started BETWEEN event.started - ?3 AND coalesce(event.ended, 9e99)))"
        " FROM incidents own WHERE (ended IS NULL OR ended >= ?1) AND subject NOT GLOB ?2 || '*' ORDER BY started",
        (since, GROUP_PREFIX, FOLD_LEAD),
    )


def _select(database: Connection, where: str, *values: object) -> list[Incident]:
    found = []
    for subject, group, started, ended, outcome, critical, *rest in database.execute(
        f"SELECT {_COLUMNS} FROM incidents WHERE {where}", values
    ):
        host = None if subject.startswith(GROUP_PREFIX) else subject
        found.append(
            Incident(incident_id(subject, started), host, group, started, ended, outcome, bool(critical), *rest)
        )
    return found
