"""Keeps a case for each host that is over its threshold: when to ask for its activity, and what that showed.

It runs on the engine's thread. Of a healthy host it keeps only the kernel's release.
"""

import heapq
import math
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np
from msgspec import Struct

from monitord.detect.arrays import State
from monitord.detect.engine import Engine
from monitord.detect.views import NOT_JUDGED, SharedIncident
from monitord.durations import DAY, HOUR, MINUTE
from monitord.series_names import split_series
from monitord.server.storage.snapshot import paged, unpaged
from monitord.server.suspects.common import common_traits
from monitord.server.suspects.findings import (
    NOTHING_STANDS_OUT,
    Findings,
    Suspect,
    around_onset,
    clock_time,
    describe_event,
    is_oom_kill,
    suspect_of,
    victim_of,
)
from monitord.server.suspects.ranking import rank
from monitord.tables import printable
from monitord.wire import Activity

_ASKED_A_SECOND = 20  # hosts; the rest of a storm waits its turn
_FIRST_ASKED_AFTER = 20.0  # seconds over the threshold, so that a blip costs nothing
_LONGEST_PAUSE = 5 * MINUTE
_KEPT_INTERVALS = 3  # intervals under the threshold after which a case with no alert is dropped
_BOOT_BEFORE, _KERNEL_BEFORE = HOUR, DAY  # how long before the onset a boot or a new kernel is mentioned


class _Case(Struct):
    onset: float
    over_at: float  # when its score was last over the threshold
    asked_at: float = 0.0
    examined: bool = False  # the host has sent its activity
    suspects: list[Suspect] = []
    unit_notes: list[str] = []
    host_notes: list[str] = []
    stored: bool = False


class _Upgrade(Struct, array_like=True):
    time: float
    old: str
    new: str


class Investigator:
    def __init__(self, labels: Callable[[str], Mapping[str, str]]) -> None:
        self.due: list[str] = []  # the hosts whose activity the latest review wants
        self.kernels: dict[str, str] = {}  # of the hosts whose agents can be asked
        self._labels = labels
        self._cases: dict[str, _Case] = {}
        self._upgrades: dict[str, _Upgrade] = {}
        self._common: dict[int, tuple[tuple[int, float], str]] = {}  # by shared incident, with its size and minute

    def findings(self, host: str) -> Findings:
        if not (case := self._cases.get(host)):
            return Findings()
        nothing = [NOTHING_STANDS_OUT] if case.examined and not case.suspects else []
        return Findings(case.suspects, [*nothing, *case.host_notes, *case.unit_notes])

    def awaits(self, host: str) -> bool:
        """Whether its agent can name suspects, and has yet to answer."""
        return host in self.kernels and host in self._cases and not self._cases[host].examined

    def in_common(self, shared: SharedIncident) -> str:
        """Such as "rack=r12, suspect xmrig"; empty if there is nothing."""
        return self._common[shared.number][1] if shared.number in self._common else ""

    def onset(self, host: str) -> float | None:
        return self._cases[host].onset if host in self._cases else None

    def review(self, engine: Engine, now: float) -> None:
        """After each interval."""
        hosts, interval = engine.hosts, engine.config.interval
        over = (hosts.score >= 1) & (hosts.status > 0) & ~np.isin(hosts.status, NOT_JUDGED)
        before, waiting = self._cases, []
        self._cases = {
            host: case
            for host, case in before.items()
            if host in hosts.slots and not case.stored and 0 <= now - case.over_at <= _KEPT_INTERVALS * interval
        }
        for slot in np.flatnonzero(over | hosts.alert).tolist():
            host, flagged = hosts.names[slot], bool(hosts.alert[slot])
            onset = min(now - interval, float(hosts.alert_since[slot]) if flagged else math.inf)
            case = self._cases[host] = before.get(host) or _Case(onset, now)
            if over[slot]:
                case.over_at = now
            pause = max(min((case.asked_at - case.onset) / 2, _LONGEST_PAUSE), 2 * interval)
            is_due = abs(now - case.asked_at) >= pause and (over[slot] or not case.examined)
            if is_due and (flagged or now - case.onset >= _FIRST_ASKED_AFTER):
                waiting.append((case.asked_at, not flagged, -float(np.nan_to_num(hosts.score[slot])), host))
        self.due = [host for *_, host in heapq.nsmallest(math.ceil(_ASKED_A_SECOND * max(interval, 1)), waiting)]
        for host in self.due:
            self._cases[host].asked_at = now
            self._note_boot(engine, host, now)
        self._review_shared(engine, now)

    def examine(self, engine: Engine, host: str, activity: Activity, now: float) -> None:
        """`now` is when the activity's ages were taken."""
        case, slot = self._cases.get(host), engine.hosts.slots.get(host)
        if not case or slot is None:
            return
        reasons, onset_age = engine.explain(np.array([slot]))[slot], now - case.onset
        suspects = [suspect_of(one, now) for one in rank(activity, onset_age, reasons, _levels(engine, slot))]
        events = around_onset(activity.events, onset_age)
        if reasons and split_series(reasons[0].feature.name)[0] == "oom_kills_per_second":
            victims = [victim_of(event, now) for event in events if is_oom_kill(event)]
            killed = {(victim.name, victim.unit) for victim in victims}
            suspects = victims + [suspect for suspect in suspects if (suspect.name, suspect.unit) not in killed]
            events = [event for event in events if not is_oom_kill(event)]
        # Earlier suspects stay if none is found now, since a process that has ended may still be the cause.
        case.suspects, case.examined, case.stored = suspects or case.suspects, True, False
        named = {suspect.unit for suspect in case.suspects}
        news = [event for event in events if not (event.kind == "started" and event.unit in named)]
        case.unit_notes = [describe_event(event, now) for event in news] or case.unit_notes

    def note_kernels(self, releases: Mapping[str, str], now: float) -> None:
        for host, release in releases.items():
            if self.kernels.get(host, release) != release:
                self.note_upgrade(host, now, self.kernels[host], release)
            self.kernels[host] = sys.intern(release)

    def note_upgrade(self, host: str, time: float, old: str, new: str) -> None:
        self._upgrades[host] = _Upgrade(time, old, sys.intern(new))

    def take_unstored(self, engine: Engine) -> Iterator[tuple[str, Findings]]:
        """The findings of open alerts that are new since the last call."""
        hosts = engine.hosts
        for host, case in self._cases.items():
            if case.asked_at and not case.stored and hosts.alert[hosts.slots[host]]:
                case.stored = True
                if (findings := self.findings(host)).lines:
                    yield host, findings

    def drop(self, hosts: Iterable[str]) -> None:
        for host in hosts:
            for table in (self._cases, self.kernels, self._upgrades):
                table.pop(host, None)

    def state(self) -> State:
        return {"cases": paged(self._cases), "kernels": paged(self.kernels), "upgrades": paged(self._upgrades)}

    def restore(self, state: State) -> None:
        self._cases, self._upgrades = unpaged(state["cases"], _Case), unpaged(state["upgrades"], _Upgrade)
        self.kernels = {host: sys.intern(release) for host, release in unpaged(state["kernels"], str).items()}

    def _note_boot(self, engine: Engine, host: str, now: float) -> None:
        case, notes = self._cases[host], []
        booted = _levels(engine, engine.hosts.slots[host]).get("boot_time_seconds", -math.inf)
        if case.onset - _BOOT_BEFORE <= booted <= now + HOUR:
            notes.append(f"The host booted at {clock_time(booted, now)}")
        if (upgrade := self._upgrades.get(host)) and upgrade.time >= case.onset - _KERNEL_BEFORE:
            when = clock_time(upgrade.time, now)
            notes.append(printable(f"Its kernel changed from {upgrade.old} to {upgrade.new} at {when}"))
        if notes != case.host_notes:
            case.host_notes, case.stored = notes, False

    def _review_shared(self, engine: Engine, now: float) -> None:
        names, before, self._common = engine.hosts.names, self._common, {}

        def traits(slot: int) -> Iterator[str]:
            yield from (f"{label}={value}" for label, value in self._labels(names[slot]).items())
            if kernel := self.kernels.get(names[slot]):
                yield printable(f"kernel {kernel}")

        for shared in engine.shared:
            # Answers come in over the first intervals; later, little changes.
            key = (len(shared.slots), now if now - shared.since < 5 * MINUTE else now // MINUTE)
            if shared.number in before and before[shared.number][0] == key:
                self._common[shared.number] = before[shared.number]
                continue
            found = common_traits(shared.slots, engine.groups[shared.group].slots, traits)
            self._common[shared.number] = key, ", ".join([*found, *self._common_suspect(engine, shared)])

    def _common_suspect(self, engine: Engine, shared: SharedIncident) -> list[str]:
        """The one that comes first on most of the members that have answered."""
        cases = (self._cases.get(engine.hosts.names[slot]) for slot in shared.slots.tolist())
        answered = [case for case in cases if case and case.examined]
        firsts = Counter(case.suspects[0].name for case in answered if case.suspects)
        return [f"suspect {name}" for name, count in firsts.most_common(1) if count > max(len(answered) / 2, 1)]


def _levels(engine: Engine, slot: int) -> dict[str, float]:
    series, ids = engine.series, engine.series.of(slot)
    pairs = zip(series.name[ids].tolist(), series.latest[ids].tolist(), strict=True)
    return {series.names[name]: value for name, value in pairs if math.isfinite(value)}
