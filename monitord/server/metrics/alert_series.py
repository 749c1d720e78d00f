"""The series that only some hosts have, and those of groups: states, alerts and the words for them."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from prometheus_client.utils import floatToGoString

from monitord.detect.arrays import Ints, State
from monitord.detect.engine import Engine
from monitord.detect.group import PeerGroup
from monitord.detect.views import Reason, Status
from monitord.durations import MINUTE
from monitord.server.incidents.folding import is_folded
from monitord.server.metrics.host_series import heading, label_text
from monitord.units import explanation, format_time
from monitord.web.assets import group_page, host_page

MOST_DETAILED = 1000  # hosts; in a fleet-wide failure, more would flood Prometheus
_LEADING = 3
_REWORD_AFTER = 5 * MINUTE
_STATES = [status for status in Status if status not in (Status.UNUSED, Status.SETTLING)]
_FEATURE_FAMILIES = {
    "share": ("contribution", "A leading feature's share of a flagged host's score."),
    "value": ("value", "A leading feature's latest value, in its own unit."),
    "usual": ("usual", "What is usual for the host in a leading feature."),
    "peers": ("peers", "The group's median of a leading feature."),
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
    def __init__(self, host_labels: Callable[[int], bytes]) -> None:
        self._host_labels = host_labels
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
        starts = [engine.groups[hosts.groups[slot]].incidents.event_since for slot in flagged.tolist()]
        folded = is_folded(hosts.alert_since[flagged], np.array(starts, np.float64))
        detailed = flagged[np.lexsort((-hosts.score[flagged], ~hosts.critical[flagged], folded))][:MOST_DETAILED]
        reasons = engine.explain(detailed, _LEADING)

        yield heading("monitord_host_state", "1 for a host that is learning, silent or in maintenance.")
        for status in (Status.LEARNING, Status.SILENT, Status.MAINTENANCE):
            line = b'monitord_host_state{%%b,state="%b"} 1\n' % status.name.lower().encode()
            yield b"".join([line % self._host_labels(slot) for slot in np.flatnonzero(hosts.status == status).tolist()])
        for name, summary, flags in (
            ("monitord_host_critical", "For a flagged host, 1 if its alert should page.", hosts.critical[flagged]),
            ("monitord_host_folded", "For a flagged host, 1 if its group's event speaks for it.", folded),
        ):
            pairs = zip(map(self._host_labels, flagged.tolist()), flags.tolist(), strict=True)
            yield heading(name, summary) + b"".join([name.encode() + b"{%b} %d\n" % pair for pair in pairs])

        summary = "The words and links for a flagged or silent host's notification."
        yield _family("monitord_host_alert_info", summary, self._host_alerts(engine, reasons, links, now))
        leading = [
            (label_text({"host": hosts.names[slot], "group": hosts.groups[slot], "feature": one.feature.name}), one)
            for slot, found in reasons.items()
            for one in found
        ]
        for field, (name, summary) in _FEATURE_FAMILIES.items():
            numbers = ((labels, getattr(reason, field)) for labels, reason in leading)
            yield _family(f"monitord_host_feature_{name}", summary, numbers)
        yield from self._groups(engine, links, now)

    def _host_alerts(
        self, engine: Engine, reasons: dict[int, list[Reason]], links: Links, now: float
    ) -> Iterator[tuple[str, float]]:
        hosts = engine.hosts

        def series(slot: int, alert: str, since: float, text: str) -> tuple[str, float]:
            page = f"{links.url}/{host_page(hosts.names[slot])}"
            subject = {"host": hosts.names[slot], "group": hosts.groups[slot], "alert": alert}
            return _info(subject, since, text, links._replace(url=page))

        for slot, found in reasons.items():
            key = f"host {hosts.names[slot]}"
            gist = f"{hosts.alert_since[slot]} {hosts.critical[slot]} {found[0].feature.name if found else ''}"
            if not self._keep(key, gist, now, ageless=hosts.status[slot] == Status.SILENT):
                self._wordings[key] = _Wording(gist, now, explanation(found))
            yield series(slot, "anomalous", hosts.alert_since[slot], self._wordings[key].text)
        silent: Ints = np.flatnonzero(hosts.status == Status.SILENT)
        for slot in silent[np.argsort(-hosts.last_heard[silent], kind="stable")][:MOST_DETAILED].tolist():
            yield series(slot, "silent", hosts.last_heard[slot], "")

    def _groups(self, engine: Engine, links: Links, now: float) -> Iterator[bytes]:
        events, details, counts = [], [], []
        for name, group in engine.groups.items():
            labels, since = label_text({"group": name}), group.incidents.event_since
            events.append((labels, float(since is not None)))
            tally = np.bincount(engine.hosts.status[group.members.slots], minlength=len(Status)).tolist()
            counts += [(f'{labels},state="{state.name.lower()}"', tally[state]) for state in _STATES]
            if since is not None:
                text = self._event_text(engine, group, now)
                details.append(
                    _info({"group": name}, since, text, links._replace(url=f"{links.url}/{group_page(name)}"))
                )
        yield _family("monitord_group_event", "1 while much of the group is off at once.", events)
        yield _family("monitord_group_event_info", "The words and links for an open group event.", details)
        yield _family("monitord_hosts", "Hosts by state.", counts)

    def _event_text(self, engine: Engine, group: PeerGroup, now: float) -> str:
        slots = group.members.slots
        flagged = slots[engine.hosts.alert[slots]]
        found: Iterable[Sequence[Reason]] = engine.explain(flagged[:MOST_DETAILED], 1).values()
        titles = Counter(reason.feature.title for reasons in found for reason in reasons).most_common(1)
        cause = f", mostly {titles[0][0]}" if titles else ""
        key, gist = f"group {group.name}", f"{group.incidents.event_since} {len(flagged).bit_length()} {cause}"
        if not self._keep(key, gist, now):
            self._wordings[key] = _Wording(gist, now, f"{len(flagged)} of {len(slots)} hosts{cause}")
        return self._wordings[key].text

    def _keep(self, key: str, gist: str, now: float, ageless: bool = False) -> bool:
        old = self._previous.get(key)
        if old and (ageless or (old.gist == gist and abs(now - old.time) < _REWORD_AFTER)):
            self._wordings[key] = old
        return key in self._wordings


def _info(subject: dict[str, str], since: float, text: str, links: Links) -> tuple[str, float]:
    words = {"since": format_time(since) if math.isfinite(since) else "unknown", "explanation": text}
    return label_text(subject | words | links._asdict()), 1


def _family(name: str, summary: str, series: Iterable[tuple[str, float]]) -> bytes:
    lines = [f"{name}{{{labels}}} {_number(value)}\n" for labels, value in series]
    return heading(name, summary) + "".join(lines).encode()


def _number(value: float) -> str:
    return f"{value:.7g}" if math.isfinite(value) else floatToGoString(value)  # type: ignore[no-untyped-call]
