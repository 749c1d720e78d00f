"""The adaptive model as the engine sees it: when hosts learn, and what is expected of them."""

from collections.abc import Sequence

import numpy as np

from monitord.config.detection import Detection
from monitord.detect.adaptive import baseline, episodes, joint, peers, questions, tuning
from monitord.detect.adaptive.memory import SPIKE, TIME_OF_DAY, UNKNOWN, Memory
from monitord.detect.adaptive.scales import Scales
from monitord.detect.adaptive.verdict import Judge
from monitord.detect.arrays import Bools, Floats, Ints, State
from monitord.detect.model import Block, Expectation, Scores
from monitord.durations import HOUR, MINUTE
from monitord.features import Feature


class AdaptiveModel:
    fire_after = 0.0  # persistence is in the score: a level takes time to rise
    clear_after = 2 * MINUTE

    def __init__(self) -> None:
        self.hosts = Memory()

    def configure(self, settings: Detection, features: Sequence[Feature], sources: Ints) -> None:
        self._settings, self._scales = settings, Scales(features)
        clear_after = self.clear_after if settings.clear_after is None else settings.clear_after
        self._judge = Judge(self._scales, tuning.threshold_for(settings.false_alarm_budget), clear_after)
        self._peer_band: Floats = np.full((3, len(features), 1), np.nan)

    def horizon(self, start: float) -> float:
        return (start // HOUR + 1) * HOUR

    def step(self, block: Block) -> Scores:
        return self._run(self.hosts, block, live=True)

    def learn_late(self, rows: Ints, times: Floats, values: Floats) -> None:
        """Puts the samples through the same steps as live ones, an hour and some hosts at a time."""
        interval = self._settings.interval
        ticks = np.rint(times / interval).astype(np.int64)
        hosts, places = np.unique(rows, return_inverse=True)
        for first, memory in self.hosts.pieces(hosts):
            ours = np.flatnonzero((places >= first) & (places < first + memory.size))
            for hour in np.split(ours, np.flatnonzero(np.diff(times[ours] // HOUR)) + 1):
                used, steps = np.unique(ticks[hour], return_inverse=True)
                laid_out = np.full((len(used), memory.width, memory.size), np.nan, np.float32)
                laid_out[steps, :, places[hour] - first] = values[hour]
                self._run(memory, Block.of(used * interval, laid_out, memory.sampled_at, interval), live=False)

    def expectation(self, rows: Ints) -> Expectation:
        memory = self.hosts
        edges, gains = memory.edges[..., rows], memory.gains[..., rows]
        mean = np.where(memory.moments[0][:, rows] > 0, memory.moments[1][:, rows], np.nan)
        by_hour = gains[TIME_OF_DAY].any(axis=0)
        high, low = np.where(by_hour, edges[TIME_OF_DAY], np.where(np.isnan(mean), np.nan, edges[SPIKE]))
        slots = baseline.hour_slot(np.nan_to_num(memory.learn_at[rows], neginf=1) - 1)
        today = memory.hours[slots, :, :, rows].transpose(1, 2, 0)  # unlike the edges, of this kind of day alone
        usual = np.where(today.min(axis=0) > UNKNOWN, (today[0] - today[1]) / 2, mean)
        own = np.stack([np.minimum(-low, usual), usual, np.maximum(high, usual)])
        # While a host has no past, or is flagged for being unlike its peers, it is expected to be like them.
        newcomer = ~memory.vouched[rows] & (memory.anomalous[rows] & ~memory.grave[rows] | np.isnan(mean))
        low, usual, high = np.where(newcomer & ~np.isnan(self._peer_band), self._peer_band, own)
        room = np.sqrt(self._scales.floors(high, usual, 0.0))
        return Expectation(usual, low - room[1], high + room[0])

    def contributions(self, rows: Ints) -> Floats:
        return self.hosts.parts[:, rows]

    def accept(self, rows: Ints) -> None:
        for _, memory in self.hosts.pieces(np.sort(rows)):
            baseline.accept(memory)
            joint.accept(memory)
            questions.prepare(memory, self._scales, max(float(memory.sampled_at.max()), 0))

    def state(self) -> State:
        return {}

    def restore(self, state: State) -> None:
        """All that is learnt is in `hosts`."""

    def _run(self, memory: Memory, block: Block, live: bool) -> Scores:
        """Cuts the block wherever a host's period ends."""
        pieces = []
        while len(block.times):
            if len(due := np.flatnonzero(_due(memory, block.part(0, 1))[0])):
                self._close_period(memory, due, float(block.times[0]))
            later = np.flatnonzero(_due(memory, block.part(1, None)).any(axis=1))
            end = later[0] + 1 if len(later) else len(block.times)
            pieces.append(self._score(memory, block.part(0, end), live))
            block = block.part(end, None)
        return _joined(pieces, axis=0)

    def _score(self, memory: Memory, block: Block, live: bool) -> Scores:
        """Late samples come from only some of the hosts, so nothing that concerns the whole group applies to them."""
        band = peers.band_of(memory, self._scales, block, self._settings.grouped) if live else None
        tiles = memory.pieces(np.arange(memory.size))
        scores = _joined([self._judge(tile, block.for_hosts(first, tile.size), band, live) for first, tile in tiles], 1)
        if not live:
            return scores
        if band is not None:
            self._peer_band = np.where(band.known[-1], [band.low[-1], band.median[-1], band.high[-1]], np.nan)
        return scores._replace(urgency=episodes.for_group_size(memory, block, scores.urgency))

    def _close_period(self, hosts: Memory, rows: Ints, now: float) -> None:
        for _, memory in hosts.pieces(rows):
            joint.learn(memory, now)
            baseline.learn(memory, self._settings.half_life or tuning.MOMENTS_HALF_LIFE)
            questions.prepare(memory, self._scales, now)
            episodes.skip_absence(memory, now)
            memory.learn_at[...] = baseline.period_end(memory.age.max(axis=0), now)
        # The engine absorbs a change when its alert has lasted. In history there is no alert to wait for.
        if hosts is self.hosts and len(overdue := rows[now - hosts.anomalous_since[rows] > self._patience]):
            self.accept(overdue)

    @property
    def _patience(self) -> float:
        return self._settings.absorb_after + HOUR


def _joined(pieces: list[Scores], axis: int) -> Scores:
    if len(pieces) == 1:
        return pieces[0]
    return Scores(*(np.concatenate(arrays, axis) for arrays in zip(*pieces, strict=True)))


def _due(memory: Memory, block: Block) -> Bools:
    """[T, H]: where a sample lies beyond its host's open period, or well before it after a step of the clock."""
    ahead = block.times[:, None] - memory.learn_at
    due: Bools = block.seen & ((ahead >= 0) | (ahead < -3 * HOUR))
    return due
