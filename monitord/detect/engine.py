"""The one detector behind the daemon and `replay`: samples and a time go in, results and events come out.

    engine.add(samples)
    for results in engine.advance(now):
        ...
    events = engine.take_events()

Results do not depend on how samples are split between calls. The engine is not thread-safe.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from monitord.config.root import Config
from monitord.detect import explanations
from monitord.detect.alerting import lifecycle
from monitord.detect.arrays import Ints, State, tick_of
from monitord.detect.fleet import Fleet
from monitord.detect.models.adaptive.tuning import DEFAULT, Tuning
from monitord.detect.models.block import Block, Scores
from monitord.detect.state.inbox import Due, note_scores
from monitord.detect.views import Event, Expected, Maintenance, Peers, Reason, Results, SharedIncident, Status
from monitord.durations import DAY, Duration
from monitord.samples import DEFAULT_GROUP, Samples

_BLOCK_VALUES = 500_000  # bounds the memory of a block
_TIDY_SHARE = 1 / 100  # of `forget_after`, after which stale series are looked for again
_SECTIONS = "interval", "detection", "features", "groups", "hosts"  # all that the engine reads of the config


class Engine:
    def __init__(self, config: Config, tuning: Tuning = DEFAULT) -> None:
        self.config = config
        self._fleet = Fleet(config, tuning)
        self.hosts, self.groups, self.series = self._fleet.hosts, self._fleet.groups, self._fleet.series
        self._incidents = self._fleet.incidents
        self._closed_until: float | None = None
        self._tidied_at = -np.inf

    @property
    def closed_until(self) -> float | None:
        """A sample from before this time is late."""
        return self._closed_until

    @property
    def shared(self) -> list[SharedIncident]:
        return self._incidents.shared

    def add(self, samples: Samples, heard_at: float | None = None) -> None:
        """Queues samples. `heard_at` is when they arrived, so that a host that sends a backlog is not silent."""
        if len(samples.times):
            slots, rows = self._fleet.add(samples, self._closed_until or 0.0), self.hosts.rows
            np.minimum.at(rows["first_seen"], slots, samples.times)
            if heard_at is not None:
                rows["last_heard"][slots], rows["unwatched"][slots] = heard_at, 0

    def advance(self, now: float, alerting: bool = True) -> Iterator[Results]:
        """Closes every interval that has ended by `now`. Consume it whole.

        While a block's results are in hand, `explain` and `expected` speak of that block's end.
        Without `alerting`, as for history, no flag changes and no host falls silent or is forgotten.
        """
        interval, start = self.config.interval, self._closed_until
        end, first = int(tick_of(now, interval)), None if start is None else int(tick_of(start, interval))
        if self.hosts.slots:
            due = self._fleet.inbox.take(first, end, interval, self.groups.setting("silent_after"))
            for block in self._blocks(
                [batch.between(-np.inf, -np.inf if first is None else first) for batch in due], False
            ):
                self._score(block, late=True)
            for block in self._blocks(
                [batch.between(-np.inf if first is None else first, np.inf) for batch in due], alerting
            ):
                yield self._judge(block, self._score(block, late=False), alerting)
            self._review(end * interval, alerting)
        self._closed_until = max(end * interval, start or -np.inf)

    def take_events(self) -> list[Event]:
        events, self._incidents.events = self._incidents.events, []
        return events

    def reconfigure(self, config: Config) -> None:
        if config.interval != self.config.interval:
            self.hosts.rows["pace"] = np.inf  # a longer interval is no break in a host's samples
        before, self.config = self.config, config
        if any(getattr(config, name) != getattr(before, name) for name in _SECTIONS):  # it visits every series
            self._fleet.configure(config)

    def resume(self, now: float, score_waiting: bool = False) -> None:
        """After a stop, a pause or a step of the clock: goes on from `now`, and gives hosts time to be heard again."""
        interval = self.config.interval
        boundary = int(tick_of(now, interval)) * interval
        lifecycle.resume(
            self.hosts, self.groups, now, max(boundary - (self._closed_until or boundary), 0), boundary - interval
        )
        if not score_waiting:
            self._closed_until = boundary

    def excuse(self, names: Iterable[str], until: float) -> None:
        """These hosts do not fall silent before `until`, which replaces an earlier excuse."""
        slots = self._slots(names)
        self.hosts.rows["excused_until"][slots[self.hosts.status[slots] != Status.SILENT]] = until

    def discard_scores(self, names: Iterable[str]) -> None:
        """These hosts have no score until their next sample. What is learnt stays."""
        rows, slots = self.hosts.rows, self._slots(names)
        rows["score"][slots] = rows["log_p"][slots] = rows["log_epsilon"][slots] = np.nan
        rows["scored"][slots] = False
        self._update_status(self._closed_until or 0.0)

    def accept(self, names: Iterable[str], now: float) -> None:
        """Takes what has changed on these hosts as normal, and closes their alerts."""
        if len(slots := self._slots(names)):
            self._fleet.adaptive.accept(slots, now)
            self._fleet.classic.accept(slots)
            self._fleet.findings.accept(slots)
            self._incidents.close(slots, "accepted", now)
            self._update_status(now)

    def forget(self, names: Iterable[str], now: float) -> None:
        if len(slots := self._slots(names)):
            self._fleet.remove(slots, now)

    def rename(self, old: str, new: str, now: float) -> None:
        """A host keeps its slot and all that is learnt, and replaces any host of the new name. Its alert closes."""
        self.forget([new], now)
        slot = self.hosts.slots[old]
        self._incidents.close(np.array([slot]), "forgotten", now)
        self._incidents.events.append(Event("removed", now, self.hosts.groups[slot], old))
        self.hosts.rename(slot, new)
        self.hosts.rows["last_heard"][slot], self.hosts.rows["unwatched"][slot] = now, 0
        self._fleet.describe(slot, {})
        self._update_status(now)

    def set_maintenance(self, windows: Sequence[Maintenance], now: float) -> None:
        """Replaces all windows. A covered host neither alerts nor is learnt from."""
        until, closing = self.hosts.rows["maintenance_until"], self.hosts.rows["closing_until"]
        self._fleet.maintenance, until[until > now], closing[closing > now] = windows, now, now
        lifecycle.cover(self.hosts, windows, np.flatnonzero(self.hosts.status))
        self.hosts.rows["judged"][until > now] = False
        self._incidents.close(np.flatnonzero(closing > now), "maintenance", now)
        self._update_status(now)

    def describe(self, host: str, labels: Mapping[str, str]) -> None:
        """A host's labels, by which it finds its peers while it has no past, and which host rules may match."""
        if host in self.hosts.slots:
            self._fleet.describe(self.hosts.slots[host], labels)

    def explain(self, slots: Ints, most: int | None = None) -> dict[int, list[Reason]]:
        """By slot, the `most` series that contribute most to the host's score, the leading one first."""
        return explanations.reasons(self._fleet, slots, most)

    def expected(self, ids: Ints) -> Expected:
        return explanations.expected(self._fleet, ids)

    def peers(self, slot: int) -> Peers:
        group = self.groups[self.hosts.groups[slot]]
        if group.settings.model == "adaptive":
            return self._fleet.adaptive.peers(slot)
        return Peers("group" if len(group.slots) > 1 else "none", [])

    def open_alerts(self) -> State:
        """Small enough to be saved at each change, where a snapshot may be minutes old."""
        return self._incidents.open_alerts()

    def restore_alerts(self, state: State) -> None:
        self._incidents.restore_alerts(state)
        self._fleet.adaptive.keep_alerts()
        self._update_status(self._closed_until or 0.0)

    def adopt(self, other: "Engine", groups: Iterable[str], features: Iterable[str] = ()) -> None:
        """Takes over what `other` has learnt of these groups and these features, and uses it up."""
        other.reconfigure(self.config)
        self._fleet.adopt(other._fleet, set(groups), set(features))
        self._fleet.adaptive.keep_alerts()

    def state(self) -> State:
        """All that is learnt, and the samples that wait. The arrays are the engine's own, not copies."""
        return {"closed_until": self._closed_until, **self._fleet.state()}

    @classmethod
    def restore(cls, config: Config, state: State) -> "Engine":
        """Takes over the arrays of `state`, which may have been saved under another config."""
        engine = cls(config)
        engine._fleet.restore(state, config)
        engine._closed_until = state["closed_until"] if engine.hosts.slots else None
        return engine

    @classmethod
    def compile(cls) -> None:
        """Puts a few made-up hosts through every kernel, so that no interval has to wait for one to be compiled."""
        engine, hosts, times = cls(Config(interval=Duration(DAY))), list("abcd"), np.repeat(np.arange(3) * DAY, 4)
        engine.add(Samples(hosts, [DEFAULT_GROUP] * 4, ["x"], np.arange(12) % 4, times, np.ones((12, 1))))
        list(engine.advance(3 * DAY))
        engine.explain(np.arange(4))
        engine.accept(hosts, 3 * DAY)

    def _blocks(self, due: list[Due], expiring: bool) -> Iterator[Block]:
        interval, fleet = self.config.interval, self._fleet
        while due := [batch for batch in due if len(batch.ticks)]:
            first = min(int(batch.ticks[0]) for batch in due)
            end = first + 1
            if expiring:
                self._expire(first * interval)
            if any(batch.ticks[-1] > first for batch in due):
                until = fleet.adaptive.horizon(first * interval, interval)
                if expiring:
                    until = min(until, lifecycle.next_deadline(self.hosts, self.groups, first * interval))
                end = max(
                    end, min(-int(tick_of(-until, interval)), first + _BLOCK_VALUES // max(len(self.series.ids), 1))
                )
            block = fleet.inbox.block(
                [part for batch in due if len((part := batch.between(first, end)).ticks)], interval
            )
            due = [batch.between(end, np.inf) for batch in due]
            yield block

    def _expire(self, now: float) -> None:
        """Within a long advance, a host that would have been forgotten by `now` starts anew, but keeps its slot."""
        gone = lifecycle.overdue(self.hosts, self.groups, now)
        if len(gone := gone[np.isfinite(self.hosts.last_seen[gone])]):
            self._incidents.close(gone, "forgotten", now)
            self._fleet.relearn(gone)
            self.hosts.rows["last_seen"][gone] = self.hosts.rows["sampled_at"][gone] = -np.inf

    def _score(self, block: Block, late: bool) -> Scores:
        scores = Scores.blank(block.seconds.shape)
        self._fleet.adaptive.step(block, scores, late)
        self._fleet.classic.step(block, scores, late)
        return scores

    def _judge(self, block: Block, scores: Scores, alerting: bool) -> Results:
        rows, slots, seen = self.hosts.rows, block.slots, block.in_service
        raised = self._fleet.findings.step(block, scores)
        flagging = raised if alerting else raised._replace(score=raised.score * np.nan)
        alert, critical, incident = self._incidents.record(block, flagging, self._fleet.adaptive.peer_slots)
        note_scores(rows, block, scores)
        ids = np.where(alert, raised.leading, scores.leading)
        leading = np.where(ids >= 0, self.series.name[ids], -1) if self.series.size else ids
        numbers = scores.log_p, scores.log_epsilon, scores.score
        return Results(
            block.times, slots, seen, *numbers, alert, critical, leading, incident, block.series, block.values
        )

    def _review(self, now: float, alerting: bool) -> None:
        if alerting:
            lifecycle.rest(self.hosts, now if self._closed_until is None else self._closed_until, now)
            self._absorb(now)
            if len(gone := lifecycle.overdue(self.hosts, self.groups, now)):
                self._fleet.remove(gone, now)
            limits = self.groups.table.rows["forget_series_after"]
            if abs(now - self._tidied_at) >= _TIDY_SHARE * limits.min(where=limits > 0, initial=np.inf):
                self._tidied_at = now
                self._fleet.drop_stale_series()
        self._update_status(now, alerting)

    def _absorb(self, now: float) -> None:
        """For classic models: the adaptive one absorbs series by series. A silent host's change may have ended."""
        hosts, groups = self.hosts, self.groups
        if len(
            slots := np.flatnonzero(
                ~groups.setting("adaptive") & (now - hosts.alert_since >= groups.setting("absorb_after"))
            )
        ):
            slots = slots[now - hosts.last_heard[slots] < groups.setting("silent_after")[slots]]
            slots = slots[hosts.limited[slots] == 0]
            slots = slots[hosts.maintenance_until[slots] <= now]
            self._fleet.classic.accept(slots)
            self._incidents.close(slots, "absorbed", now)

    def _update_status(self, now: float, may_fall_silent: bool = False) -> None:
        if self.hosts.slots:
            self._incidents.announce(
                "silent", now, lifecycle.update_status(self.hosts, self.groups, now, may_fall_silent)
            )

    def _slots(self, names: Iterable[str]) -> Ints:
        return np.array(sorted({self.hosts.slots[name] for name in names if name in self.hosts.slots}), np.intp)
