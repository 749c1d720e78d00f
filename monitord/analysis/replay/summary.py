"""What a replay adds up to: its alerts and, given labels, how they compare with the incidents."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from monitord.analysis.printing import Listing
from monitord.analysis.replay.run import Rows
from monitord.detect.arrays import Bools, Ints
from monitord.durations import HOUR, MINUTE, WEEK, format_duration
from monitord.tables import printable
from monitord.units import count_of, format_time

GRACE = 30 * MINUTE  # a flag this near an incident is not false
_LISTED, _SHARED_LISTED = 5, 20


class Alert(NamedTuple):
    host: int
    start: float
    end: float
    peak: float
    critical: bool
    feature: int  # the one that leads most often


class Shared(NamedTuple):
    group: str
    start: float
    end: float
    hosts: int
    feature: int  # the one that leads most often


class Catch(NamedTuple):
    incidents: int
    caught: int
    false_hours: float  # per labelled host-week
    delay: float | None  # the median wait for a caught incident's first flag


class Tally:
    """Counts all rows, and keeps only those that are flagged or in an incident."""

    def __init__(self, interval: float) -> None:
        self.interval = interval
        self.rows = self.scored = self.labelled = self.alert_count = 0
        self.start, self.end = np.inf, -np.inf
        self._kept: list[Rows] = []
        self._onsets: list[Bools] = []  # [2, n]: whether a kept row opens an alert, and an incident
        self._was_on = np.zeros((2, 0), np.bool_)  # the same two, by host
        self._seen = np.zeros(0, np.bool_)

    @property
    def hosts(self) -> int:
        return int(self._seen.sum())

    def add(self, rows: Rows) -> None:
        if not len(rows.times):
            return
        known = ~np.isnan(rows.label)
        self.rows += len(known)
        self.scored += int(np.count_nonzero(~np.isnan(rows.score)))
        self.labelled += int(np.count_nonzero(known))
        self.start, self.end = min(self.start, rows.times[0]), rows.times[-1] + self.interval
        if (more := int(rows.host.max()) + 1 - len(self._seen)) > 0:
            self._seen, self._was_on = np.pad(self._seen, (0, more)), np.pad(self._was_on, ((0, 0), (0, more)))
        self._seen[rows.host] = True
        kept = rows.alert | (rows.label == 1)
        involved = self._was_on[0] | self._was_on[1]
        involved[rows.host[kept]] = True
        theirs = involved[rows.host]
        alerts = _onsets(rows.host, rows.alert, theirs, self._was_on[0])
        incidents = _onsets(rows.host, rows.label == 1, theirs & known, self._was_on[1])
        self.alert_count += int(np.count_nonzero(alerts))
        self._kept.append(rows.pick(kept))
        self._onsets.append(np.stack([alerts[kept], incidents[kept]]))

    def alerts(self) -> list[Alert]:
        rows, onsets = self._by_host()
        rows, starts = rows.pick(rows.alert), np.flatnonzero(onsets[0, rows.alert]).tolist()
        return [
            Alert(
                int(rows.host[first]),
                float(rows.times[first]),
                float(rows.times[stop - 1] + self.interval),
                float(np.nan_to_num(rows.score[first:stop]).max()),
                bool(rows.critical[first:stop].any()),
                int(np.bincount(rows.leading[first:stop], (rows.score[first:stop] >= 1) + 1e-9).argmax()),
            )
            for first, stop in zip(starts, [*starts[1:], len(rows.times)], strict=False)
        ]

    def shared(self, starts: Mapping[int, tuple[str, float]]) -> list[Shared]:
        """`starts` has the group and start of each shared incident, by its number."""
        rows = Rows.join(self._kept)
        rows = rows.pick(np.argsort(rows.incident, kind="stable"))
        found = []
        for number, (group, start) in starts.items():
            if len(own := np.arange(*np.searchsorted(rows.incident, [number, number + 1]))):
                end, hosts = float(rows.times[own].max()) + self.interval, len(np.unique(rows.host[own]))
                found.append(Shared(group, start, end, hosts, int(np.bincount(rows.leading[own]).argmax())))
        return found

    def catch(self, critical: bool) -> Catch:
        """An incident is a run of label 1 on one host, and is caught if any of its rows is flagged.

        A false hour is a clock hour in which a host's labelled row is flagged away from all its incidents.
        """
        rows, onsets = self._by_host()
        flagged, bad = rows.critical if critical else rows.alert, rows.label == 1
        incident, began = np.cumsum(onsets[1]) - 1, rows.times[onsets[1]]
        caught, first = np.unique(incident[bad & flagged], return_index=True)
        delays = rows.times[bad & flagged][first] - began[caught]

        # With the hosts laid end to end on one line of time, a search finds each row's nearest incident.
        place = rows.times - self.start + rows.host * (self.end - self.start + 2 * HOUR)
        marks = np.concatenate([[-np.inf], place[bad], [np.inf]])
        after = np.searchsorted(marks, place)
        false = flagged & (rows.label == 0) & (np.minimum(place - marks[after - 1], marks[after] - place) > GRACE)
        hours = np.unique(np.stack([rows.host[false], rows.times[false] // HOUR]), axis=1).shape[1]
        weeks = self.labelled * self.interval / WEEK
        return Catch(len(began), len(caught), hours / weeks, float(np.median(delays)) if len(delays) else None)

    def _by_host(self) -> tuple[Rows, Bools]:
        rows = Rows.join(self._kept)
        order = np.argsort(rows.host, kind="stable")
        return rows.pick(order), np.concatenate([np.empty((2, 0), np.bool_), *self._onsets], axis=1)[:, order]


def _onsets(host: Ints, on: Bools, considered: Bools, was_on: Bools) -> Bools:
    """The rows at which `on` turns true for their host. Reads and updates `was_on`, each host's latest value."""
    onsets = np.zeros(len(host), np.bool_)
    order = np.flatnonzero(considered)
    order = order[np.argsort(host[order], kind="stable")]
    host, on = host[order], on[order]
    first = np.diff(host, prepend=-1) != 0
    onsets[order] = on & ~np.where(first, was_on[host], np.roll(on, 1))
    last = np.roll(first, -1)
    was_on[host[last]] = on[last]
    return onsets


class Summary(NamedTuple):
    overview: str
    remarks: list[str]
    listings: dict[str, Listing]

    def __str__(self) -> str:
        tables = (f"{title}\n{listing}" for title, listing in self.listings.items())
        return "\n\n".join(["\n".join(map(printable, [self.overview, *self.remarks])), *tables])


def summarise(
    tally: Tally,
    alerts: Sequence[Alert],
    hosts: Sequence[str],
    features: Sequence[str],
    model: str,
    shared: Sequence[Shared],
) -> Summary:
    span, host_weeks = tally.end - tally.start, tally.rows * tally.interval / WEEK
    overview = (
        f"{count_of(tally.hosts, 'host')} over {format_duration(span)} from {format_time(tally.start)}, "
        f"every {format_duration(tally.interval)}: {count_of(tally.rows, 'row')}, model {model}."
    )
    remarks = []
    if tally.scored < 0.9 * tally.rows:
        learning = 1 - tally.scored / tally.rows
        remarks.append(
            f"{learning:.0%} of the rows have no score, as their hosts were learning; a longer span tells more."
        )
    if shared:
        remarks.append(
            f"Incidents that several hosts shared: {len(shared):,}. Their members' alerts are counted below."
        )

    levels = {"alert": len(alerts), "critical": sum(alert.critical for alert in alerts)}
    rates = [[name, f"{n:,}", f"{n / span * WEEK:,.1f}", f"{n / host_weeks:,.2f}"] for name, n in levels.items()]
    listings = {"Alerts": Listing(("level", "alerts", "per week", "per host-week"), rates, (1, 2, 3))}
    if tally.labelled:
        header = ("level", "incidents caught", "false hours per host-week", "median delay")
        catches = [[name, *_describe(tally.catch(name == "critical"))] for name in levels]
        listings["Against the labels"] = Listing(header, catches, (1, 2, 3))
    if alerts:
        listings["Noisiest hosts"] = _noisiest("host", [(hosts[alert.host], alert) for alert in alerts])
        listings["Noisiest features"] = _noisiest("leading feature", [(features[a.feature], a) for a in alerts])
    if shared:
        largest = sorted(sorted(shared, key=lambda one: -one.hosts)[:_SHARED_LISTED], key=lambda one: one.start)
        rows = [
            [one.group, format_time(one.start), format_time(one.end), f"{one.hosts:,}", features[one.feature]]
            for one in largest
        ]
        title = "Shared incidents" if len(shared) == len(largest) else "Largest shared incidents"
        listings[title] = Listing(("group", "from", "to", "hosts", "leading feature"), rows, (3,))
    return Summary(overview, remarks, listings)


def _describe(catch: Catch) -> list[str]:
    share = f" ({catch.caught / catch.incidents:.0%})" if catch.incidents else ""
    delay = "-" if catch.delay is None else format_duration(catch.delay)
    return [f"{catch.caught:,} of {catch.incidents:,}{share}", f"{catch.false_hours:,.2f}", delay]


def _noisiest(what: str, alerts: Sequence[tuple[str, Alert]]) -> Listing:
    counts, seconds = Counter(name for name, _ in alerts), Counter[str]()
    for name, alert in alerts:
        seconds[name] += round(alert.end - alert.start)
    worst = sorted(counts, key=lambda name: (-counts[name], -seconds[name], name))[:_LISTED]
    rows = [[name, f"{counts[name]:,}", format_duration(seconds[name])] for name in worst]
    return Listing((what, "alerts", "time flagged"), rows, (1, 2))
