"""Rendering the per-host series of /metrics, beside a custom collector of prometheus-client."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from prometheus_client import Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily

from benchmarks.measure import is_quick, row, time_call
from monitord.analysis.simulator import MONDAY, Fleet
from monitord.config.root import Config
from monitord.detect.views import Status
from monitord.server.metrics.alert_series import Links
from monitord.server.scorer import Scorer
from monitord.server.storage.folder import StateFolder
from monitord.sources.admission import Admission
from tests.support.staged import StagedEngine


class Collector:
    def __init__(self, hosts: SimpleNamespace) -> None:
        self.hosts = hosts

    def collect(self) -> Iterator[Metric]:
        hosts = self.hosts
        columns = (hosts.log_p, hosts.log_epsilon, hosts.score, hosts.alert, hosts.status != Status.SILENT)
        for name, values in zip(
            ("log_probability", "log_epsilon", "anomaly_score", "anomalous", "up"), columns, strict=True
        ):
            family = GaugeMetricFamily(f"monitord_host_{name}", name, labels=["host", "group"])
            for host, group, value in zip(hosts.names, hosts.groups, values.tolist(), strict=True):
                family.add_metric([host, group], value)
            yield family


def main() -> None:
    count, config, random = 2000 if is_quick(__doc__) else 100_000, Config(), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        scorer = Scorer(config, StateFolder(Path(folder)), Admission(config))
    fleet = Fleet(hosts=count).between(MONDAY, MONDAY + config.interval)
    scorer.engine = StagedEngine(dict(zip(fleet.hosts, fleet.groups, strict=True)))
    hosts = scorer.engine.hosts
    hosts.status[:], hosts.log_epsilon[:] = Status.NORMAL, random.normal(-50, 5, count)
    hosts.log_p[:], hosts.score[:] = random.normal(-20, 5, count), random.random(count)

    def render() -> None:
        """As after an interval in which every number changed, and one host in a thousand was flagged."""
        hosts.alert[:] = random.random(count) < 0.001
        scorer.body_is_stale = True
        scorer.render(Links("http://localhost", "http://localhost/runbook"), MONDAY)

    first, ours = time_call(render, 1), time_call(render, 5)
    theirs = time_call(lambda: generate_latest(Collector(hosts)), 2)
    row(f"rendering /metrics, {count:,} hosts", ours, "s", "prometheus-client's custom collector", theirs)
    row(f"rendering /metrics for the first time, {count:,} hosts", first, "s")


if __name__ == "__main__":
    main()
