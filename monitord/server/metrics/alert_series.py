"""The series that only some hosts have, and those of groups: states, alerts and the words for them."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from prometheus_client.utils import floatToGoString

from monitord.detect.arrays import Ints, State
from monitord.detect.engine import Engine
from monitord.detect.views import NOT_JUDGED, Reason, SharedIncident, Status
from monitord.durations import HOUR, MINUTE
from monitord.server.incidents.shared import describe_shared, leading_title, shared_id, worst_first
from monitord.server.metrics.host_series import Labeller, heading, label_text
from monitord.server.metrics.routing import Routing
from monitord.server.suspects.investigator import Investigator
from monitord.units import explanation, format_time
from monitord.web.assets import group_page, host_page, incident_page

MOST_DETAILED = 1000  # hosts; in a fleet-wide failure, more would flood Prometheus
LEADING = 3
_REWORD_AFTER = 5 * MINUTE
_STATES = [status for status in Status if status != Status.UNUSED]
_FEATURE_FAMILIES = {
    "share": ("contribution", "A leading feature's share of a flagged host's score."),
    "value": ("value", "A leading feature's latest value, in its own unit."),
    "usual": ("usual", "What is usual for the host in a leading feature."),
    "peers": ("peers", "The peers' typical value of a leading feature."),
}


class Links(NamedTuple):
    url: str
    runbook_url: str


class _Wording(NamedTuple):
    """Each new text is a new series in Prometheus, so one is kept until its `gist` changes or it gets old."""

    gist: str
    time: float
    text: str


class AlertSeries:
    def __init__(
        self, host_labels: Callable[[int], bytes], labels_of: Labeller, target_of: Labeller, investigator: Investigator
    ) -> None:
        self.routing = Routing()
        self._host_labels, self._labels_of, self._target_of = host_labels, labels_of, target_of
        self._investigator = investigator
        self._wordings: dict[str, _Wording] = {}
        self._previous: dict[str, _Wording] = {}

    def state(self) -> State:
        return {key: list(wording) for key, wording in self._wordings.items()}

    def restore(self, state: State) -> None:
        self._wordings = {key: _Wording(*wording) for key, wording in state.items()}

    def render(self, engine: Engine, links: Links, now: float) -> Iterator[bytes]:
        hosts = engine.hosts
        self._previous, self._wordings = self._wordings, {}
        flagged = np.flatnonzero(hosts.alert)
        folded = hosts.folded[flagged]
        detailed = flagged[np.lexsort((-hosts.score[flagged], ~hosts.critical[flagged], folded))][:MOST_DETAILED]
        reasons = engine.explain(detailed, LEADING)

        yield heading("monitord_host_state", "1 for a host that is learning, silent, in maintenance or settling.")
        for status in (Status.LEARNING, Status.SILENT, Status.MAINTENANCE, Status.SETTLING):
            line = b'monitord_host_state{%%b,state="%b"} 1\n' % status.name.lower().encode()
            yield b"".join([line % self._host_labels(slot) for slot in np.flatnonzero(hosts.status == status).tolist()])
        for name, summary, flags in (
            ("monitord_host_critical", "For a flagged host, 1 if its alert should page.", hosts.critical[flagged]),
            ("monitord_host_folded", "For a flagged host, 1 if a shared incident speaks for it.", folded),
        ):
            pairs = zip(map(self._host_labels, flagged.tolist()), flags.tolist(), strict=True)
            yield heading(name, summary) + b"".join([name.encode() + b"{%b} %d\n" % pair for pair in pairs])

        summary = "The words and links for a flagged or silent host's notification."
        yield _family("monitord_host_alert_info", summary, self._host_alerts(engine, reasons, links, now))
        summary = "Further labels for a flagged or silent host's alerts."
        yield _family("monitord_host_target_info", summary, self._targets(engine, flagged))
        leading = [
            (label_text({"host": hosts.names[slot], "group": hosts.groups[slot], "feature": one.feature.name}), one)
            for slot, found in reasons.items()
            for one in found
        ]
        for field, (name, summary) in _FEATURE_FAMILIES.items():
            numbers = ((labels, getattr(reason, field)) for labels, reason in leading)
            yield _family(f"monitord_host_feature_{name}", summary, numbers)
        summary = "For a leading feature with a finding, 1 for a ticket and 2 for a page."
        findings = (
            (f'{labels},kind="{one.finding.kind}"', 1 + one.finding.critical) for labels, one in leading if one.finding
        )
        yield _family("monitord_host_feature_finding", summary, findings)
        yield from self._shared(engine, links, now)
        yield _family("monitord_hosts", "Hosts by state.", _counts(engine))

    def host_text(self, engine: Engine, slot: int, reasons: list[Reason]) -> str:
        """What an alert and a notification say of a flagged host."""
        return " | ".join([explanation(reasons), *self._investigator.findings(engine.hosts.names[slot]).lines])

    def _targets(self, engine: Engine, flagged: Ints) -> Iterator[tuple[str, float]]:
        """Prometheus would rename a scraped `instance` or `job`, so the rules restore those names."""
        outages = self.routing.outage_names(engine)
        for slot in sorted({*flagged.tolist(), *outages}):
            name = engine.hosts.names[slot]
            target = {f"target_{label}": value for label, value in self._target_of(name).items()}
            yield label_text({"host": name, **target} | ({"outage": outages[slot]} if slot in outages else {})), 1

    def _host_alerts(
        self, engine: Engine, reasons: dict[int, list[Reason]], links: Links, now: float
    ) -> Iterator[tuple[str, float]]:
        hosts = engine.hosts

        def series(slot: int, alert: str, since: float, text: str) -> tuple[str, float]:
            page = f"{links.url}/{host_page(hosts.names[slot])}"
            subject = {"host": hosts.names[slot], "group": hosts.groups[slot], "alert": alert}
            own = _own_links(engine, hosts.names[slot], hosts.groups[slot], self._labels_of(hosts.names[slot]), since)
            return _info(subject | own, since, text, links._replace(url=page))

        for slot, found in reasons.items():
            key = f"host {hosts.names[slot]}"
            gist = f"{hosts.alert_since[slot]} {hosts.critical[slot]} {found[0].feature.name if found else ''}"
            gist += self._investigator.findings(hosts.names[slot]).gist
            if not self._keep(key, gist, now, ageless=hosts.status[slot] in NOT_JUDGED):
                self._wordings[key] = _Wording(gist, now, self.host_text(engine, slot, found))
            yield series(slot, "anomalous", hosts.alert_since[slot], self._wordings[key].text)
        silent: Ints = np.flatnonzero(hosts.status == Status.SILENT)
        for slot in silent[np.argsort(-hosts.last_heard[silent], kind="stable")][:MOST_DETAILED].tolist():
            yield series(slot, "silent", hosts.last_heard[slot], "")

    def _shared(self, engine: Engine, links: Links, now: float) -> Iterator[bytes]:
        sizes, levels, details = [], [], []
        worst: dict[str, tuple[str, float]] = {}  # by group
        self.routing.follow(engine, self._labels_of, now)
        for rank, shared in enumerate(worst_first(engine)):
            subject = {"group": shared.group, "incident": shared_id(shared)}
            sizes.append((label_text(subject), len(shared.slots)))
            levels += [(label_text(own | subject), float(shared.critical)) for own in self.routing.labels(shared)]
            text = self._shared_text(engine, shared, now) if rank < MOST_DETAILED else ""
            own, group = (
                links._replace(url=f"{links.url}/{page}")
                for page in (incident_page(subject["incident"]), group_page(shared.group))
            )
            details.append(
                _info(subject | _own_links(engine, None, shared.group, {}, shared.since), shared.since, text, own)
            )
            worst.setdefault(shared.group, _info({"group": shared.group}, shared.since, text, group))
        yield _family("monitord_shared_incident_hosts", "The flagged members of an open shared incident.", sizes)
        yield _family("monitord_shared_incident_critical", "For an open shared incident, 1 if it should page.", levels)
        yield _family("monitord_shared_incident_info", "The words and links for its notification.", details)
        events = ((label_text({"group": name}), float(name in worst)) for name in engine.groups)
        yield _family("monitord_group_event", "1 while the group has a shared incident.", events)
        yield _family("monitord_group_event_info", "The words and links for the group's worst one.", worst.values())

    def _shared_text(self, engine: Engine, shared: SharedIncident, now: float) -> str:
        key, gist = f"shared {shared_id(shared)}", f"{len(shared.slots).bit_length()} {leading_title(engine, shared)}"
        gist += self._investigator.in_common(shared)
        if not self._keep(key, gist, now):
            self._wordings[key] = _Wording(gist, now, describe_shared(engine, shared, self._investigator))
        return self._wordings[key].text

    def _keep(self, key: str, gist: str, now: float, ageless: bool = False) -> bool:
        old = self._previous.get(key)
        if old and (ageless or (old.gist == gist and abs(now - old.time) < _REWORD_AFTER)):
            self._wordings[key] = old
        return key in self._wordings


def _counts(engine: Engine) -> Iterator[tuple[str, float]]:
    hosts, size = engine.hosts, max((group.number for group in engine.groups.values()), default=0) + 1
    used = np.flatnonzero(hosts.status)
    cells = hosts.group_number[used].astype(np.intp) * len(Status) + hosts.status[used]
    counts = np.bincount(cells, minlength=size * len(Status)).reshape(size, -1).tolist()
    states = [(f',state="{state.name.lower()}"', state) for state in _STATES]
    for name, group in engine.groups.items():
        labels, own = label_text({"group": name}), counts[group.number]
        yield from ((labels + label, own[state]) for label, state in states)


def _own_links(engine: Engine, host: str | None, group: str, labels: Mapping[str, str], since: float) -> dict[str, str]:
    """The label with users' links, if there are any. Their span is fixed, since each new text is a new series."""
    links = engine.config.operations.links_for(host, group, labels, since, since + HOUR) if math.isfinite(since) else []
    return {"links": " | ".join(f"{link.title}: {link.url}" for link in links)} if links else {}


def _info(subject: dict[str, str], since: float, text: str, links: Links) -> tuple[str, float]:
    words = {"since": format_time(since) if math.isfinite(since) else "unknown", "explanation": text}
    return label_text(subject | words | links._asdict()), 1


def _family(name: str, summary: str, series: Iterable[tuple[str, float]]) -> bytes:
    lines = [f"{name}{{{labels}}} {_number(value)}\n" for labels, value in series]
    return heading(name, summary) + "".join(lines).encode()


def _number(value: float) -> str:
    return f"{value:.7g}" if math.isfinite(value) else floatToGoString(value)  # type: ignore[no-untyped-call]
