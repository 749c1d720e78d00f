"""An engine whose conclusions are set by hand, so that what shows them is tested apart from any model."""

from types import SimpleNamespace

import numpy as np

from monitord.config.root import Config
from monitord.detect.engine import Engine
from monitord.detect.views import Peers, Reason, SharedIncident, Status
from monitord.features import CATALOGUE
from monitord.samples import Samples

NOW = 1_800_000_000.0
_FEATURES = ["disk_latency_seconds", "cpu_iowait_ratio"]
_COLUMNS = "status log_p log_epsilon score alert critical alert_since incident folded first_seen last_seen last_heard"


class StagedEngine:
    def __init__(self, groups):
        """`groups` has each host's group."""
        self._engine, count = Engine(Config()), len(groups)
        times, values = np.full(count, NOW - 10), np.ones((count, 2))
        self._engine.add(Samples(list(groups), list(groups.values()), _FEATURES, np.arange(count), times, values))
        list(self._engine.advance(NOW))
        real = self._engine.hosts
        fixed = ("names", "groups", "slots", "version", "size", "group_number", "maintenance_until", "limited")
        self.hosts = SimpleNamespace(
            **{name: getattr(real, name) for name in fixed},
            **{name: getattr(real, name).copy() for name in _COLUMNS.split()},
        )
        self.hosts.log_p[:] = self.hosts.log_epsilon[:] = self.hosts.score[:] = np.nan
        self.hosts.status[:] = Status.LEARNING
        self.shared, self.peers_of, self.latency = [], {}, 0.048

    def __getattr__(self, name):
        return getattr(self._engine, name)

    def set(self, host, status, **columns):
        for name, value in {"status": status, **columns}.items():
            getattr(self.hosts, name)[self.hosts.slots[host]] = value

    def share(self, number, members, since, critical=False):
        for host in members:
            self.set(host, Status.ANOMALOUS, alert=True, alert_since=since, score=2, incident=number, folded=True)
        slots = np.array([self.hosts.slots[host] for host in members])
        self.shared.append(SharedIncident(number, self.hosts.groups[slots[0]], since, slots, critical))

    def peers(self, slot):
        return self.peers_of.get(self.hosts.names[slot], Peers("none", []))

    def explain(self, slots, most=None):
        reasons = [
            Reason(CATALOGUE["disk_latency_seconds"], 0.8, self.latency, 0.002, 0.001, 0.004, 0.003),
            Reason(CATALOGUE["cpu_iowait_ratio"], 0.2, 0.3, 0.01, 0, 0.05, np.nan),
        ]
        return dict.fromkeys(slots.tolist(), reasons[:most])
