"""Opens and closes alerts, folds those that hosts share into one incident, and says so in events."""

from dataclasses import dataclass, field

import numpy as np

from monitord.detect.alerting.flags import ALERT, CRITICAL, FLAG, raise_flags
from monitord.detect.arrays import Bools, Ints, State, split_by
from monitord.detect.models.block import Block, Scores
from monitord.detect.state.groups import Groups
from monitord.detect.state.hosts import Hosts
from monitord.detect.state.series import Series
from monitord.detect.state.table import Table
from monitord.detect.views import Ending, Event, EventKind, SharedIncident
from monitord.durations import MINUTE

WINDOW = 30 * MINUTE  # alerts that open this close together may have one cause
_GATHERING = 10 * MINUTE
_WIDESPREAD_HOSTS, _WIDESPREAD_SHARE = 3, 0.3  # so much of a group is one incident, whether or not they are peers


@dataclass
class _Shared:
    group: str
    since: float
    critical: bool = False
    ending: Ending = "recovered"  # unless members leave it in another way
    causes: list[str] = field(default_factory=list)  # the features that led its members' alerts


class Incidents:
    def __init__(self, hosts: Hosts, groups: Groups, series: Series) -> None:
        self.flags = Table(FLAG, (2,))
        self.events: list[Event] = []
        self._hosts, self._groups, self._series = hosts, groups, series
        self._shared: dict[int, _Shared] = {}
        self._issued = 0

    @property
    def shared(self) -> list[SharedIncident]:
        folded = np.flatnonzero(self._hosts.folded)
        return [
            SharedIncident(
                number, one.group, one.since, folded[places], bool(self._hosts.critical[folded[places]].any())
            )
            for number, places in split_by(self._hosts.incident[folded])
            for one in [self._shared[number]]
        ]

    def announce(self, kind: EventKind, time: float, slots: Ints) -> None:
        if not len(slots):
            return
        hosts = self._hosts
        pairs = zip(slots.tolist(), hosts.incident[slots].tolist(), strict=True)
        self.events += [
            Event(kind, time, hosts.groups[slot], hosts.names[slot], slot, number) for slot, number in pairs
        ]

    def record(self, block: Block, scores: Scores, peers: Ints) -> tuple[Bools, Bools, Ints]:
        """Takes a block's scores, and returns its alerts, pages and incident numbers, all [T, H]."""
        rows, slots = self._hosts.rows, block.slots
        raised = np.empty((3, *scores.score.shape), np.bool_)
        raise_flags(self.flags.rows, rows, self._groups.table.rows, block, scores, raised)
        numbers = np.zeros(scores.score.shape, np.int64)
        columns = np.flatnonzero(raised[ALERT].any(axis=0) | rows["alert"][slots])
        if not len(columns):
            return raised[ALERT], raised[CRITICAL], numbers
        own, flags = slots[columns], raised[..., columns]
        # A host that is not judged in an interval is still part of what it was.
        latest = np.maximum.accumulate(
            ~np.isnan(scores.score[:, columns]) * np.arange(1, len(block.times) + 1)[:, None]
        )
        flags[2] = np.take_along_axis(np.vstack([rows["shared"][own], scores.shared[:, columns]]), latest, axis=0)
        before = np.stack([rows[name][own] for name in ("alert", "critical", "shared")])[:, None]
        numbers[:, columns] = rows["incident"][own]
        opened = scores.opened[:, columns] & flags[ALERT]
        for step in np.flatnonzero(np.diff(flags, axis=1, prepend=before).any(axis=(0, 2)) | opened.any(axis=1)):
            leading, series = scores.leading[step, columns], self._series
            names = np.where(leading >= 0, series.rows["name"][leading], -1).tolist()
            cause = [series.names[name] if name >= 0 else "" for name in names]
            time, learnt = float(block.times[step]), scores.learnt[step, columns]
            ended = rows["alert"][own] & (~flags[ALERT, step] | opened[step])
            self._end(own[ended & learnt], "absorbed", time)
            self._end(own[ended & ~learnt], "recovered", time)
            self._change(own, flags[:, step], cause, peers, time)
            numbers[step:, columns] = rows["incident"][own]
        return raised[ALERT], raised[CRITICAL], numbers

    def close(self, slots: Ints, ending: Ending, time: float) -> None:
        self.flags.clear(slots)
        self._end(slots[self._hosts.alert[slots]], ending, time)
        self._review(time)

    def unfold(self, slots: Ints, time: float) -> None:
        """These hosts' alerts are their own again."""
        rows = self._hosts.rows
        if len(slots := slots[rows["folded"][slots]]):
            rows["folded"][slots], rows["incident"][slots] = False, self._issue(len(slots))
            self._review(time)

    def open_alerts(self) -> State:
        hosts, flagged = self._hosts, np.flatnonzero(self._hosts.alert)
        return {
            "hosts": [hosts.names[slot] for slot in flagged.tolist()],
            **{name: hosts.rows[name][flagged] for name in _SAVED},
            "shared": [[number, *vars(one).values()] for number, one in self._shared.items()],
            "issued": self._issued,
        }

    def restore_alerts(self, state: State) -> None:
        """Replaces all alerts."""
        hosts, rows = self._hosts, self._hosts.rows
        slots = np.array([hosts.slots.get(name, -1) for name in state["hosts"]], np.intp)
        slots, known = slots[slots >= 0], slots >= 0
        rows["alert"] = rows["critical"] = rows["folded"] = rows["incident"] = 0
        rows["alert_since"], rows["alert"][slots] = np.nan, True
        for name in _SAVED:
            rows[name][slots] = state[name][known]
        self.flags.rows["on"] = np.stack([rows["alert"], rows["critical"]], axis=1)
        self._issued = max(self._issued, state["issued"])
        self._shared = {number: _Shared(*fields) for number, *fields in state["shared"] if number in rows["incident"]}
        for slot in np.flatnonzero(rows["folded"]).tolist():  # a host may have moved since the snapshot
            if self._shared[rows["incident"][slot]].group != hosts.groups[slot]:
                rows["folded"][slot], rows["incident"][slot] = False, self._issue(1)[0]
        self._shared = {number: one for number, one in self._shared.items() if number in rows["incident"]}

    def _change(self, slots: Ints, flags: Bools, causes: list[str], peers: Ints, time: float) -> None:
        """`flags` [3, n] are the hosts' alerts, pages and whether their peers share their change."""
        rows, (alert, critical, shared) = self._hosts.rows, flags
        opened = ~rows["alert"][slots] & alert
        escalated, parted = ~rows["critical"][slots] & critical, rows["shared"][slots] & ~shared & alert
        rows["alert"][slots], rows["critical"][slots], rows["shared"][slots] = flags
        rows["alert_since"][slots[opened]], rows["incident"][slots[opened]] = time, self._issue(int(opened.sum()))
        self.unfold(slots[parted], time)
        known = set(self._shared)
        folded = self._fold(dict(zip(slots.tolist(), causes, strict=True)), slots[opened | shared], peers, time)
        self.announce("alert", time, slots[opened])
        self.events += [
            Event("alert", one.since, one.group, incident=n) for n, one in self._shared.items() if n not in known
        ]
        self.announce("folded", time, folded)
        self.announce("critical", time, slots[escalated])
        self._review(time)

    def _fold(self, causes: dict[int, str], changed: Ints, peers: Ints, time: float) -> Ints:
        """Returns the hosts that have become part of a shared incident."""
        rows, folded = self._hosts.rows, [np.empty(0, np.intp)]
        flagged = np.flatnonzero(rows["alert"])
        for number in np.unique(rows["group_number"][changed]).tolist():
            group, own = self._groups.by_number[number].name, flagged[rows["group_number"][flagged] == number]
            fresh = time - rows["alert_since"][own] <= WINDOW
            if len(own) < 2 or not (fresh & ~rows["folded"][own]).any():
                continue
            widespread = fresh.sum() >= max(
                _WIDESPREAD_HOSTS, _WIDESPREAD_SHARE * self._groups.table.rows["size"][number]
            )
            alike = self._has_alike_peer(own, own[fresh], causes, peers)
            loose = own[fresh & ~rows["folded"][own] & (rows["shared"][own] | alike | widespread)]
            loose = np.array(
                sorted(loose, key=lambda slot: (rows["alert_since"][slot], self._hosts.names[slot])), np.intp
            )
            for incident in [incident for incident, one in self._shared.items() if one.group == group and len(loose)]:
                members = own[rows["incident"][own] == incident]
                joining = self._linked(self._shared[incident], members, loose, causes, peers, widespread, time)
                rows["incident"][loose[joining]], rows["folded"][loose[joining]] = incident, True
                folded.append(loose[joining])
                loose = loose[~joining]
            while len(loose) > 1:
                # Its group and its start name an incident, so two that start together are a second apart.
                since = max([time, *(other.since + 1 for other in self._shared.values() if other.group == group)])
                one = _Shared(group, since, causes=[causes.get(int(loose[0]), "")])
                joining = self._linked(one, loose[:1], loose, causes, peers, widespread, time)
                joining[0] = True
                if joining.sum() > 1:
                    incident = int(rows["incident"][loose[0]])  # people have been told under the first host's number
                    rows["incident"][loose[joining]], rows["folded"][loose[joining]] = incident, True
                    self._shared[incident] = one
                    folded.append(loose[joining])
                loose = loose[~joining]
        return np.concatenate(folded)

    @staticmethod
    def _has_alike_peer(slots: Ints, fresh: Ints, causes: dict[int, str], peers: Ints) -> Bools:
        """Whether each is a peer of one of `fresh` that has the same cause, or has such a peer."""
        cause_of = {slot: cause for slot in fresh.tolist() if (cause := causes.get(slot))}
        alike: set[int] = set()
        for slot, cause in cause_of.items():
            if same := [peer for peer in peers[slot].tolist() if cause_of.get(peer) == cause]:
                alike.update((slot, *same))
        return np.array([slot in alike for slot in slots.tolist()], np.bool_)

    @staticmethod
    def _linked(
        one: _Shared, members: Ints, loose: Ints, causes: dict[int, str], peers: Ints, widespread: bool, time: float
    ) -> Bools:
        """Which of `loose` belong to it: peers of its members, or anyone while it is new, that have one of its causes.

        In its first minutes it gathers its causes, since one change may be led by another feature on each host.
        """
        age, own = time - one.since, np.array([causes.get(slot, "") for slot in loose.tolist()], object)
        linked = np.zeros(len(loose), np.bool_)
        while True:
            near = np.isin(peers[loose], np.append(members, loose[linked])).any(axis=1)
            alike = np.isin(own, one.causes) & (own != "")
            more = alike & (near | (age <= WINDOW)) | (near | widespread) & (age <= _GATHERING)
            if not (more & ~linked).any():
                return linked
            linked |= more
            one.causes = sorted({*one.causes, *own[linked]})

    def _end(self, slots: Ints, ending: Ending, time: float) -> None:
        if not len(slots):
            return
        rows = self._hosts.rows
        self.announce(ending, time, slots)
        if ending != "recovered":
            for number in set(rows["incident"][slots[rows["folded"][slots]]].tolist()):
                one = self._shared[number]
                if ending in ("absorbed", "accepted") or not len(
                    np.setdiff1d(np.flatnonzero(rows["incident"] == number), slots)
                ):
                    one.ending = ending
        for name in ("alert", "critical", "folded", "shared", "incident"):
            rows[name][slots] = 0
        rows["alert_since"][slots] = np.nan

    def _review(self, time: float) -> None:
        """A shared incident turns critical with its first member, and ends with its last."""
        rows = self._hosts.rows
        folded = np.flatnonzero(rows["folded"]) if self._shared else np.empty(0, np.intp)
        open_, paging = (set(rows["incident"][slots].tolist()) for slots in (folded, folded[rows["critical"][folded]]))
        for number, one in list(self._shared.items()):
            if number not in open_:
                self.events.append(Event(self._shared.pop(number).ending, time, one.group, incident=number))
            elif number in paging and not one.critical:
                one.critical = True
                self.events.append(Event("critical", time, one.group, incident=number))

    def _issue(self, count: int) -> Ints:
        self._issued += count
        return np.arange(self._issued - count, self._issued) + 1


_SAVED = "alert_since", "critical", "score", "incident", "folded"
