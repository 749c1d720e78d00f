"""The whole config file. The agent, the daemon and the offline commands read the same schema."""

import math
from typing import Any

from monitord.config.agent import AgentConfig
from monitord.config.detection import Detection, DetectionConfig, FeatureConfig, GroupConfig
from monitord.config.hosts import HostsConfig
from monitord.config.maintenance import MaintenanceConfig
from monitord.config.notifications import ReceiverConfig
from monitord.config.operations import OperationsConfig
from monitord.config.prometheus import PrometheusConfig
from monitord.config.section import Section
from monitord.config.server import ServerConfig
from monitord.durations import Duration
from monitord.wire import DEFAULT_GROUP


class Config(Section, frozen=True):
    interval: Duration = Duration(10)
    """How often hosts are sampled and scored, from `100ms` to `1d`. Detection is made for `1s` to `5m`."""
    detection: DetectionConfig = DetectionConfig()
    features: dict[str, FeatureConfig] = {}
    groups: dict[str, GroupConfig] = {}
    hosts: HostsConfig = HostsConfig()
    server: ServerConfig = ServerConfig()
    operations: OperationsConfig = OperationsConfig()
    maintenance: MaintenanceConfig = MaintenanceConfig()
    notifications: tuple[ReceiverConfig, ...] = ()
    prometheus: PrometheusConfig = PrometheusConfig()
    agent: AgentConfig = AgentConfig()

    def detection_for(self, group: str) -> Detection:
        overrides = self.groups.get(group) or GroupConfig()
        given: dict[str, Any] = {}
        for layer in (self.detection, overrides.detection):
            if layer.tail_probability is not None:
                given.pop("log_epsilon", None)
            given |= layer.given()
            if "epsilon" in given:
                given["log_epsilon"] = math.log(given.pop("epsilon"))
        ephemeral = self.hosts.ephemeral if overrides.ephemeral is None else overrides.ephemeral
        return Detection(self.interval, (self.features, overrides.features), ephemeral, group != DEFAULT_GROUP, **given)
