"""The daemon's metrics about itself."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from prometheus_client import Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from monitord import __version__
from monitord.server.metrics.alert_series import Links
from monitord.server.scorer import Scorer
from monitord.sources.push.ingest import Ingest

_process = ProcessCollector(registry=None)


@dataclass
class Health:
    interval_at: float
    interval_seconds: float = 0.0
    missed_intervals: int = 0
    reloaded: bool = True
    saved: bool = True
    saved_at: float = 0.0
    save_seconds: float = 0.0
    save_pause_seconds: float = 0.0
    saved_bytes: int = 0
    corrupt_files: int = 0

    def metrics(self, scorer: Scorer, ingest: Ingest, links: Links, now: float) -> Iterator[Metric]:
        for name, summary, value in (
            ("interval_seconds", "The configured interval.", scorer.engine.config.interval),
            ("last_interval_timestamp_seconds", "When the last interval was finished.", self.interval_at),
            ("last_interval_duration_seconds", "How long scoring the last interval took.", self.interval_seconds),
            ("last_interval_hosts", "Hosts that had a sample in the last interval.", scorer.scored_hosts),
            ("config_last_reload_successful", "0 if the last reload was refused.", self.reloaded),
            ("snapshot_last_successful", "0 if the last snapshot could not be saved.", self.saved),
            ("snapshot_last_success_timestamp_seconds", "When a snapshot was last saved; 0 if not yet.", self.saved_at),
            ("snapshot_duration_seconds", "How long saving the last snapshot took.", self.save_seconds),
            ("snapshot_pause_seconds", "How long the last snapshot held up scoring.", self.save_pause_seconds),
            ("snapshot_size_bytes", "The size of the last snapshot.", self.saved_bytes),
        ):
            yield GaugeMetricFamily(f"monitord_{name}", summary, value)
        for name, summary, value in (
            ("missed_intervals", "Intervals that were not scored before the next one ended.", self.missed_intervals),
            ("samples", "Samples accepted.", ingest.accepted),
            ("repeated_samples", "Samples ignored because they had been accepted before.", ingest.repeated),
            ("corrupt_snapshots", "State files that were set aside at start-up.", self.corrupt_files),
        ):
            yield CounterMetricFamily(f"monitord_{name}", summary, value)
        yield _counts("refused_samples", "Samples refused; an unread request counts as one.", "reason", ingest.refused)
        yield _counts("incidents_ended", "Hosts' incidents, by how they ended.", "outcome", scorer.ended)

        info = GaugeMetricFamily("monitord_info", "The version and links.", labels=["version", *links._fields])
        info.add_metric([__version__, *links], 1)
        yield info
        summary = "1 while two live agents report under one name."
        clones = GaugeMetricFamily("monitord_host_duplicate_agents", summary, labels=["host", "group"])
        for host_and_group in ingest.clones(now).items():
            clones.add_metric(host_and_group, 1)
        yield clones
        yield from _process.collect()


@dataclass
class _Collected:
    collect: Callable[[], Iterable[Metric]]


def render(metrics: Iterable[Metric]) -> bytes:
    return generate_latest(_Collected(lambda: metrics))


def _counts(name: str, summary: str, label: str, counts: Mapping[str, int]) -> Metric:
    family = CounterMetricFamily(f"monitord_{name}", summary, labels=[label])
    for key, count in counts.items():
        family.add_metric([key], count)
    return family
