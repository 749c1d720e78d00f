"""Decides what one receiver is told, and when. It reads no clock and does no I/O.

A thread is a run of messages under one key: it opens, may spread or turn critical, and ends. It is usually about one
incident. Hosts that fall silent together share one, and so do the incidents of a storm.
"""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Literal, NamedTuple

from msgspec import Struct

from monitord.durations import MINUTE
from monitord.server.notifications.incidents import Incident

LIMIT_PERIOD = 10 * MINUTE
DIGEST_EVERY = 2 * MINUTE
_LONGEST_GATHERING = 4  # times the usual wait, so that hosts that keep falling silent cannot delay it for ever

Step = Literal["opened", "spread", "critical", "ended"]


class Thread(Struct):
    key: str
    incidents: list[Incident]  # those that are still open
    critical: bool
    endings: dict[str, int] = {}  # how the others ended
    title: str = ""  # of its latest message, which the closing one repeats
    body: str = ""


class Change(NamedTuple):
    step: Step
    thread: Thread


class Threads(Struct):
    open: list[Thread] = []
    opened_at: dict[str, list[float]] = {}  # within the period; by severity, so that tickets never hold back a page
    noticed_at: dict[str, float] = {}  # the incidents that wait to be told

    def update(
        self,
        incidents: Mapping[str, Incident],
        ending: Callable[[Incident], str | None],
        takes: Callable[[Incident], bool],
        now: float,
        wait: Callable[[Incident], float],
        limit: int,
    ) -> list[Change]:
        """A new incident that the receiver `takes` waits, so that those with one cause can be told as one."""
        changes = list(self._follow(incidents, ending))
        told = {one.id for thread in self.open for one in thread.incidents}
        new = [one for one in incidents.values() if one.id not in told and not one.folded and takes(one)]
        self.noticed_at = {one.id: min(self.noticed_at.get(one.id, now), now) for one in new}
        due = [[one] for one in new if one.kind != "silent" and now - self.noticed_at[one.id] >= wait(one)]
        if silent := [one for one in new if one.kind == "silent"]:
            ages = [now - self.noticed_at[one.id] for one in silent]
            if min(ages) >= wait(silent[0]) or max(ages) >= _LONGEST_GATHERING * wait(silent[0]):
                due.append(silent)
        for critical in (True, False):
            for members in self._allow([own for own in due if own[0].critical == critical], critical, now, limit):
                self.open.append(Thread(self._new_key(members), members, critical))
                changes.append(Change("opened", self.open[-1]))
                for one in members:
                    del self.noticed_at[one.id]
        return changes

    def _follow(self, incidents: Mapping[str, Incident], ending: Callable[[Incident], str | None]) -> Iterator[Change]:
        told = {one.id for thread in self.open for one in thread.incidents}
        spread_to = {one.number: one for one in incidents.values() if one.kind == "shared" and one.id not in told}
        for thread in self.open:
            first = thread.incidents[0]
            if len(thread.incidents) == 1 and first.kind == "host" and first.number in spread_to:
                thread.incidents = [spread_to.pop(first.number)]
                thread.critical |= thread.incidents[0].critical
                yield Change("spread", thread)
                continue
            ended = {one.id: how for one in thread.incidents if one.id not in incidents and (how := ending(one))}
            thread.incidents = [incidents.get(one.id, one) for one in thread.incidents if one.id not in ended]
            thread.endings = dict(Counter(thread.endings) + Counter(ended.values()))
            if not thread.incidents:
                yield Change("ended", thread)
            elif not thread.critical and any(one.critical and not one.folded for one in thread.incidents):
                thread.critical = True
                yield Change("critical", thread)
        self.open = [thread for thread in self.open if thread.incidents]

    def _allow(self, due: list[list[Incident]], critical: bool, now: float, limit: int) -> list[list[Incident]]:
        """The threads to open now. What is over the limit goes into a digest, or waits for the next."""
        severity = "critical" if critical else "warning"
        recent = [time for time in self.opened_at.get(severity, ()) if 0 <= now - time < LIMIT_PERIOD]
        room = limit - len(recent)
        if len(due) > room:
            alone = max(room - 1, 0)
            digest = [one for members in due[alone:] for one in members]
            due = [*due[:alone], digest] if digest and (room > 0 or now - recent[-1] >= DIGEST_EVERY) else []
        self.opened_at[severity] = recent + [now] * len(due)
        return due

    def _new_key(self, incidents: list[Incident]) -> str:
        """Replicas that date an incident alike give it the same key."""
        key, taken = min(one.id for one in incidents), {thread.key for thread in self.open}
        while (key := "monitord-" + hashlib.sha256(key.encode()).hexdigest()[:24]) in taken:
            pass
        return key
