"""Takes a posted body whole or not at all. Runs on the event loop, and never waits for the engine."""

import logging
import math
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from msgspec import Struct

from monitord.config.root import Config
from monitord.durations import MINUTE
from monitord.sources.admission import Admission, Admitted, identify, joined
from monitord.sources.push.decoding import MAX_BODY, SeriesList, age_of, decode, series_list_of
from monitord.sources.push.delivery import Delivery, Row
from monitord.sources.push.repeats import Streams, is_clone, sift
from monitord.sources.refusals import STATUS_BY_REASON, Refusal, quoted
from monitord.wire import Report, Sample

log = logging.getLogger(__name__)

_SHORTEST_LIVE_AGE = 2.0
_LONGEST_RETRY_AFTER = 10 * MINUTE
_ROW_OVERHEAD = 8  # a waiting sample costs at least as much as this many values
_HOST_BYTES = 2 * MAX_BODY  # of bodies read for one host's token in an interval, refused and repeated ones too
_HOST_VALUES = 1_000_000  # what one host may send in an interval
_SERIES_LIST_COST = 500  # in values, for samples with other series than the host's last
_HOST_SHARE = 0.25  # of an interval's allowance for backlogs


class _Claim(Struct, frozen=True, gc=False):
    """What a report said of its host, and where the config put it. The same words again need no checking."""

    name: str
    group: str | None
    labels: dict[str, str] | None
    placed_host: str
    placed_group: str


@dataclass(slots=True)
class _Draft:
    """What one request would change. The dicts are by host."""

    rows: list[Row] = field(default_factory=list)
    streams: dict[str, Streams] = field(default_factory=dict)
    claims: dict[str, _Claim] = field(default_factory=dict)
    wanted: dict[str, Admitted] = field(default_factory=dict)
    series_lists: dict[str, set[SeriesList]] = field(default_factory=dict)  # other than the host's last
    excuses: dict[str, float] = field(default_factory=dict)
    extras: dict[str, Report] = field(default_factory=dict)  # with a kernel or an activity
    clones: list[str] = field(default_factory=list)
    repeats: int = 0
    live: int = 0  # in values
    late: int = 0


class Ingest:
    def __init__(self, config: Config, admission: Admission) -> None:
        self.delivery = Delivery()
        self.streams: dict[str, Streams] = {}  # by host
        self.open_since = 0.0  # the start of the interval that is not scored yet
        self.to_ask: set[str] = set()  # for their activity, in the answer to their next post
        self._asked: set[str] = set()
        self.accepted = self.repeated = 0
        self.refused = dict.fromkeys(STATUS_BY_REASON, 0)
        self._admission = admission
        self._claims: dict[str, _Claim] = {}  # by the name as it was reported
        self._spellings: dict[str, str] = {}  # a host has endless ones, so only its latest keeps a claim
        self._series_lists: dict[str, SeriesList] = {}  # each host's latest, which keeps them in `series_list_of`
        self._cloned_until: dict[str, float] = {}
        self._logged_at: dict[str, float] = {}
        self._config = config
        self.configure(config)
        self.renew_allowances()

    def configure(self, config: Config) -> None:
        if config.hosts != self._config.hosts:
            self._claims, self._spellings = {}, {}
        self._config, self._limits = config, config.server.limits
        self._live_age = max(float(config.interval), _SHORTEST_LIVE_AGE)

    def accept(self, body: bytes | bytearray, only_host: str | None, now: float) -> bool:
        """Says whether to ask the sender for its activity. Raises `Refusal`, which is then already counted."""
        reports: list[Report] = []
        try:
            if only_host:
                if self._bytes_read[only_host] >= _HOST_BYTES:
                    raise self._put_off([only_host], 0, now)
                self._bytes_read[only_host] += len(body)
            reports, draft = decode(body), _Draft()
            for report in reports:
                self._draft_report(draft, report, only_host, now)
            self._check_load(draft, now)
            if draft.wanted:
                self._admission.admit(draft.wanted)
        except Refusal as refusal:
            self.count(refusal, sum(len(report.samples) for report in reports))
            raise
        self._commit(draft, now)
        if asked := self.to_ask and self.to_ask.intersection(draft.streams):
            self.to_ask -= asked
            self._asked |= asked
        return bool(asked)

    def count(self, refusal: Refusal, samples: int = 0) -> None:
        """A request whose samples are unknown counts as one."""
        self.refused[refusal.reason] += samples or 1
        if time.monotonic() - self._logged_at.get(refusal.reason, -math.inf) >= MINUTE:
            self._logged_at[refusal.reason] = time.monotonic()
            log.warning("refused samples (%s, logged once a minute): %s", refusal.reason, refusal)

    def take(self) -> Delivery:
        delivery, self.delivery = self.delivery, Delivery()
        return delivery

    def renew_allowances(self) -> None:
        """Once the engine has worked off what waited."""
        self._live = self._late = self._deferred = 0  # in values
        self._spent: dict[str, int] = {}
        self._bytes_read: Counter[str] = Counter()

    def drop(self, hosts: Iterable[str]) -> None:
        for host in hosts:
            self._claims.pop(self._spellings.pop(host, ""), None)
            for table in (self.streams, self._series_lists, self._cloned_until):
                table.pop(host, None)
            self.to_ask.discard(host)
            self._asked.discard(host)

    def clones(self, now: float) -> dict[str, str]:
        """The group of each name that two live agents use."""
        return {host: self._admission.hosts[host].group for host, until in self._cloned_until.items() if until > now}

    def _draft_report(self, draft: _Draft, report: Report, only_host: str | None, now: float) -> None:
        claim = self._claims.get(report.host)
        is_news = claim is None or claim.group != report.group or claim.labels != report.labels
        if claim is None or is_news:
            claim = self._place(report)
        name = claim.placed_host
        if only_host is not None and name != only_host:
            raise Refusal("forbidden", f"the token is bound to the host {quoted(only_host)}, not {quoted(name)}")

        before = draft.streams.get(name) or self.streams.get(name, ())
        streams, samples = sift(before, report, now)
        draft.repeats += len(report.samples) - len(samples)
        old = draft.wanted.get(name) or self._admission.hosts.get(name)
        series = self._draft_samples(draft, name, old, report, samples, now)
        if old is None:
            if not series:
                return
            old = Admitted(claim.placed_group, frozenset(), None)
        group = claim.placed_group if series else old.group  # the engine moves a host only with a sample
        if is_news or name in draft.claims:
            draft.claims[name] = claim
        labels = claim.labels or None if name in draft.claims else old.labels  # a query may label the host too
        if (host := Admitted(group, series or old.series, labels)) != old:
            draft.wanted[name] = host
        draft.streams[name] = streams
        if report.kernel or report.activity:
            draft.extras[name] = report

        if report.stopping:
            settings = self._config.detection_for(group)
            draft.excuses[name] = 0 if settings.ephemeral else math.ceil(now + settings.reboot_grace)
        elif before and before[0].stopped:
            draft.excuses[name] = 0
        elif before and before[0].agent_id != report.agent_id and is_clone(before, report, now - 2 * self._live_age):
            draft.clones.append(name)

    def _place(self, report: Report) -> _Claim:
        try:
            host, group, _ = identify(self._config.hosts, report.host, report.group, report.labels)
        except ValueError as error:
            raise Refusal("bad_name", f"host {quoted(report.host)}: {error}") from None
        return _Claim(report.host, report.group, report.labels, host, group)

    def _draft_samples(
        self, draft: _Draft, name: str, old: Admitted | None, report: Report, samples: list[Sample], now: float
    ) -> frozenset[str] | None:
        """All the series that the host would have; None if no sample has any."""
        series, count = old.series if old else frozenset(), len(draft.rows)
        for sample in samples:
            age = age_of(sample, report)
            if not sample.features:
                continue
            series_list, taken_at = series_list_of(tuple(sample.features)), now - age
            if series_list is not self._series_lists.get(name):
                draft.series_lists.setdefault(name, set()).add(series_list)
                if len(draft.series_lists[name]) > (most := _HOST_VALUES // _SERIES_LIST_COST):
                    raise Refusal("too_large", f"a request takes at most {most} different sets of series for a host")
            if not series_list.series <= series:
                series = joined(series, series_list.series)
                self._admission.check_series(name, series, old)
            if age > self._live_age:
                draft.late += _cost(series_list)
            else:
                draft.live += _cost(series_list)
                if taken_at < self.open_since and sample is samples[-1]:
                    taken_at = self.open_since  # or a sender that always just misses its interval is never scored
            draft.rows.append((series_list, name, series_list.pack(taken_at, sample)))
        return series if len(draft.rows) > count else None

    def _check_load(self, draft: _Draft, now: float) -> None:
        """Backlogs and each host have allowances of their own, so that they cannot crowd out the rest."""
        spent = max([self._spent.get(name, 0) for name in draft.streams], default=0)
        if draft.late:
            backlog = self._limits.backlog_values
            if self._late >= backlog or spent >= _HOST_SHARE * backlog:
                raise self._put_off(draft.streams, draft.late, now)
        # A host's one live sample in an interval passes, whoever else is flooding.
        modest = not (spent or draft.late) and len(draft.rows) <= len(draft.streams)
        if spent >= _HOST_VALUES or (self._live > 4 * self._limits.series and not modest):
            raise self._put_off(draft.streams, draft.late, now)

    def _put_off(self, hosts: Iterable[str], late: int, now: float) -> Refusal:
        self._deferred += late
        intervals = 1 + self._deferred // self._limits.backlog_values
        wait = math.ceil(min(self._config.interval * intervals, _LONGEST_RETRY_AFTER))
        # A host that is told to wait is alive, and must not be reported as silent for obeying.
        known = filter(self._admission.hosts.__contains__, hosts)
        self.delivery.excuses |= dict.fromkeys(known, math.ceil(now + wait + MINUTE))
        return Refusal("overload", f"too many samples are waiting; send these again in {wait}s", wait)

    def _commit(self, draft: _Draft, now: float) -> None:
        delivery = self.delivery
        self.streams |= draft.streams
        delivery.rows += draft.rows
        delivery.excuses |= draft.excuses
        delivery.heard_at = now
        self.accepted += len(draft.rows)
        self.repeated += draft.repeats
        self._live += draft.live
        self._late += draft.late
        for name, series_lists in draft.series_lists.items():
            changes = len(series_lists) - (name not in self._series_lists)
            self._spent[name] = self._spent.get(name, 0) + changes * _SERIES_LIST_COST
        for series_list, name, _ in draft.rows:
            delivery.groups[name], self._series_lists[name] = self._admission.hosts[name].group, series_list
            self._spent[name] = self._spent.get(name, 0) + _cost(series_list)
        for name, claim in draft.claims.items():
            self._claims.pop(self._spellings.get(name, ""), None)
            self._claims[claim.name], self._spellings[name] = claim, claim.name
        for name, report in draft.extras.items():
            if report.kernel:
                delivery.kernels[name] = report.kernel
            if report.activity and name in self._asked:
                self._asked.remove(name)
                delivery.activities[name] = report.activity, now
        for name in draft.clones:
            if self._cloned_until.get(name, 0) < now:
                log.warning("two agents report as %r; give each machine its own name", name)
            self._cloned_until[name] = now + 3 * self._live_age


def _cost(series_list: SeriesList) -> int:
    return len(series_list.names) + _ROW_OVERHEAD
