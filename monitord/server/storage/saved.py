"""What the daemon stores besides the engine's own state: the samples that wait, and the alerts that are open."""

import numpy as np

from monitord.detect.arrays import State
from monitord.detect.engine import Engine
from monitord.detect.hosts import Status
from monitord.samples import Samples


def waiting_samples(engine: Engine) -> State:
    """Their agents were told that these are delivered, and will not send them again."""
    batches = (batch for group in engine.groups.values() for batch in group.inbox)
    return {str(index): batch._asdict() for index, batch in enumerate(batches)}


def restore_waiting(engine: Engine, state: State) -> None:
    for batch in state.values():
        slots, index = np.unique(batch["slots"], return_inverse=True)
        names, groups = ([column[slot] for slot in slots] for column in (engine.hosts.names, engine.hosts.groups))
        engine.add(Samples(names, groups, batch["features"], index, batch["times"], batch["values"]))


def open_alerts(engine: Engine) -> State:
    """Small enough to be saved at each change, where a snapshot may be minutes old."""
    hosts = engine.hosts
    flagged = np.flatnonzero(hosts.alert)
    events = {name: group.incidents.event_since for name, group in engine.groups.items()}
    return {
        "hosts": [hosts.names[slot] for slot in flagged.tolist()],
        "since": hosts.alert_since[flagged],
        "critical": hosts.critical[flagged],
        "score": hosts.score[flagged],
        "events": {name: since for name, since in events.items() if since is not None},
    }


def restore_alerts(engine: Engine, state: State) -> None:
    hosts = engine.hosts
    slots = np.array([hosts.slots.get(name, -1) for name in state["hosts"]], np.intp)
    slots, known = slots[slots >= 0], slots >= 0
    hosts.alert[:], hosts.critical[:], hosts.alert_since[:] = False, False, np.nan
    hosts.alert[slots] = True
    for column, key in ((hosts.alert_since, "since"), (hosts.critical, "critical"), (hosts.score, "score")):
        column[slots] = state[key][known]
    hosts.status[hosts.status == Status.ANOMALOUS] = Status.NORMAL
    hosts.status[slots[hosts.status[slots] != Status.SILENT]] = Status.ANOMALOUS
    for name, group in engine.groups.items():
        group.incidents.event_since = state["events"].get(name)
