"""One peer group: its members, its model, and the path from their samples to verdicts."""

from collections.abc import Iterable

import numpy as np

from monitord.config.detection import Detection
from monitord.detect import alerts
from monitord.detect.adaptive.model import AdaptiveModel
from monitord.detect.arrays import Floats, Ints, State, any_feature, carry_forward, last_known
from monitord.detect.hosts import Hosts
from monitord.detect.inbox import Arrivals, Averages
from monitord.detect.incidents import Incidents
from monitord.detect.model import Block, Model
from monitord.detect.schema import Schema
from monitord.detect.table import Table, per_feature, per_host
from monitord.detect.verdicts import Band, Verdicts
from monitord.detect.views import Ending, Event, Reason


class Members(Table):
    slots: Ints = per_host(np.intp)
    latest: Floats = per_feature(np.float32, np.nan)  # in the features' own units
    streaks: Floats = per_host(np.float64, depth=(2, 2))  # for the alert and the critical flag


def _new_model(settings: Detection) -> Model:
    if settings.model == "adaptive":
        return AdaptiveModel()
    from monitord.detect.classic import ClassicModel  # needs scipy, which a default daemon should not have to hold

    return ClassicModel(settings)


class PeerGroup:
    def __init__(self, name: str, number: int, settings: Detection, hosts: Hosts, events: list[Event]) -> None:
        self.name, self.number, self.settings = name, number, settings
        self.members = Members()
        self.model = _new_model(settings)
        self.incidents = Incidents(name, hosts, events)
        self.inbox: list[Arrivals] = []
        self.reported_at: dict[str, float] = {}  # when each feature last arrived
        self._hosts = hosts
        self._definitions: dict[str, str] = {}
        self.configure(settings)

    @property
    def slots(self) -> Ints:
        return self.members.slots

    def configure(self, settings: Detection) -> None:
        """Applies the settings to the features in `reported_at`. Only what is new or redefined starts over."""
        self.schema = Schema(settings, self.reported_at)
        sources = model_sources = self.schema.sources(self._definitions)
        if settings.model != self.settings.model:
            self.model, model_sources = _new_model(settings), np.full_like(sources, -1)
            self.model.hosts.grow(self.members.size)
        for table, mapping in ((self.members, sources), (self.model.hosts, model_sources)):
            if not np.array_equal(mapping, np.arange(table.width)):
                table.arrange_features(mapping)
        self.model.configure(settings, self.schema.features, model_sources)
        self.settings, self._definitions = settings, self.schema.definitions
        self._peers: Floats | None = None

    def note_features(self, names: Iterable[str], time: float) -> None:
        for name in names:
            self.reported_at[name] = max(time, self.reported_at.get(name, time))
        if len(self.reported_at) > len(self.schema.reported):
            self.configure(self.settings)

    def join(self, slots: Ints, previous: "PeerGroup | None") -> None:
        """Adds hosts, with all that their `previous` group has learnt of them."""
        rows = np.arange(self.members.size, self.members.size + len(slots))
        self.members.grow(self.members.size + len(slots))
        self.model.hosts.grow(self.members.size)
        if previous:
            their_rows = self._hosts.row[slots]
            had = ~np.all(np.isnan(previous.members.latest[:, their_rows]), axis=1)
            for feature, present in zip(previous.schema.features, had, strict=True):
                if present and feature.name in previous.reported_at:
                    self.note_features([feature.name], previous.reported_at[feature.name])
            sources = self.schema.sources(previous.schema.definitions)
            self.members.copy_from(previous.members, their_rows, rows, sources)
            if previous.settings.model == self.settings.model:
                self.model.hosts.copy_from(previous.model.hosts, their_rows, rows, sources)
            self.inbox += previous.leave(slots)
        self.members.slots[rows] = slots
        self._hosts.row[slots] = rows
        self._hosts.assign(slots, self.name, self.number)

    def leave(self, slots: Ints) -> list[Arrivals]:
        """Drops hosts, and returns their samples that were waiting."""
        rows = self._hosts.row[slots]
        self.members.remove(rows)
        self.model.hosts.remove(rows)
        self._hosts.row[self.members.slots] = np.arange(self.members.size)
        split = [(batch, np.isin(batch.slots, slots)) for batch in self.inbox]
        self.inbox = [batch.pick(np.flatnonzero(~theirs)) for batch, theirs in split if not theirs.all()]
        return [batch.pick(np.flatnonzero(theirs)) for batch, theirs in split if theirs.any()]

    def learn_late(self, late: Averages) -> None:
        times = late.ticks * self.settings.interval
        wanted = times >= self._hosts.maintenance_until[self.members.slots[late.rows]]
        values = self.schema.modelled(self.schema.complete(late.values)[wanted].T).T
        if values.size:
            self.model.learn_late(late.rows[wanted], times[wanted], values)

    def step(self, samples: Averages, alerting: bool) -> Verdicts:
        """Scores, judges and learns one block."""
        hosts, slots, settings = self._hosts, self.members.slots.copy(), self.settings
        values, block = self._block(samples, slots)
        scores = self.model.step(block)
        log_p, score, urgency = (np.where(block.seen, level, np.nan) for level in scores[:3])

        fire = self.model.fire_after if settings.fire_after is None else settings.fire_after
        clear = self.model.clear_after if settings.clear_after is None else settings.clear_after
        alert, critical = (
            alerts.flag(level if alerting else level * np.nan, block.seconds, was_on, streaks, fire, clear)
            for level, was_on, streaks in (
                (score, hosts.alert[slots], self.members.streaks[0]),
                (urgency, hosts.critical[slots], self.members.streaks[1]),
            )
        )
        critical = critical & alert
        log_epsilon = log_p + (score - 1) * np.maximum(np.abs(log_p), 1)
        event, numbers = self.incidents.record(slots, block.times, alert, critical, score)

        hosts.log_p[slots] = carry_forward(log_p, block.seen, hosts.log_p[slots])[-1]
        hosts.score[slots] = carry_forward(score, block.seen, hosts.score[slots])[-1]
        hosts.log_epsilon[slots] = carry_forward(log_epsilon, block.seen, hosts.log_epsilon[slots])[-1]
        self._peers = None
        judged = log_p, score, scores.leading, alert, critical, event, log_epsilon, numbers
        return Verdicts(self.name, self.schema.features, slots, block.times, values, block.seen, *judged)

    def close(self, slots: Ints, ending: Ending, time: float) -> None:
        self.incidents.close(slots, self.members.slots, ending, time)
        self.members.streaks[..., self._hosts.row[slots]] = 0

    def accept(self, slots: Ints, ending: Ending, time: float) -> None:
        self.model.accept(self._hosts.row[slots])
        self.close(slots, ending, time)

    def band(self, rows: Ints) -> Band:
        return Band(*map(self.schema.natural, self.model.expectation(rows)))

    def peers(self) -> Floats:
        """[F]: the members' median of each feature's latest value, in its own unit; NaN with fewer than two."""
        if self._peers is None:
            columns = (column[~np.isnan(column)] for column in self.members.latest)
            self._peers = np.array([np.median(column) if len(column) > 1 else np.nan for column in columns])
        return self._peers

    def explain(self, rows: Ints, most: int | None = None) -> list[list[Reason]]:
        """For each row, the `most` features that contribute most, the leading one first."""
        parts = self.model.contributions(rows).astype(np.float64)
        shares = parts / np.maximum(parts.sum(axis=0), 1e-300)
        peers = np.broadcast_to(self.peers()[:, None], shares.shape)
        order = np.argsort(-shares, axis=0, kind="stable")[:most]
        numbers = np.stack([shares, self.members.latest[:, rows], *self.band(rows), peers], axis=-1)
        picked = np.take_along_axis(numbers, order[..., None], axis=0).swapaxes(0, 1).tolist()
        return [
            [Reason(self.schema.features[index], *entry) for index, entry in zip(indices, entries, strict=True)]
            for indices, entries in zip(order.T.tolist(), picked, strict=True)
        ]

    def state(self) -> State:
        return {
            "number": self.number,
            "model_name": self.settings.model,
            "definitions": [list(entry) for entry in self._definitions.items()],
            "reported_at": [list(entry) for entry in self.reported_at.items()],
            "event_since": self.incidents.event_since,
            "event_number": self.incidents.number,
            "members": self.members.state(),
            "model_hosts": self.model.hosts.state(),
            "model": self.model.state(),
        }

    def restore(self, state: State) -> None:
        self._definitions, self.reported_at = dict(state["definitions"]), dict(state["reported_at"])
        self.incidents.event_since = state["event_since"]
        self.incidents.number = state.get("event_number", self.incidents.number)
        size, width = len(state["members"]["slots"]), len(self._definitions)
        self.members.restore(state["members"], size, width)
        self.model.hosts.restore(state["model_hosts"], size, width)
        self.model.restore(state["model"])

    def _block(self, samples: Averages, slots: Ints) -> tuple[Floats, Block]:
        """The samples laid out [T, F, H], in their own units and as the model takes them."""
        hosts, interval = self._hosts, self.settings.interval
        steps = samples.ticks - samples.ticks[0]
        times = np.arange(samples.ticks[0], samples.ticks[-1] + 1) * interval
        complete = self.schema.complete(samples.values)
        if len(steps) < len(times) * len(slots):
            padded = np.full((len(times), len(slots), complete.shape[1]), np.nan)
            padded[steps, samples.rows] = complete
            complete = padded
        values = np.ascontiguousarray(complete.reshape(len(times), len(slots), -1).swapaxes(1, 2))
        reported = any_feature(~np.isnan(values))
        self.members.latest[...] = last_known(values, reported, self.members.latest)

        modelled = self.schema.modelled(values)
        if (resting := times[:, None] < hosts.maintenance_until[slots]).any():
            np.copyto(modelled, np.nan, where=resting[:, None])
        block = Block.of(times, modelled, hosts.last_seen[slots], interval)
        hosts.last_seen[slots] = np.maximum(
            np.where(block.seen, times[:, None], -np.inf).max(axis=0), hosts.last_seen[slots]
        )
        return values, block
