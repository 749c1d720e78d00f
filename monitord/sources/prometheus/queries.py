"""What is asked of Prometheus: the features' queries, and clocks that tell when their series were last scraped."""

from typing import NamedTuple

from monitord.config.prometheus import PrometheusConfig
from monitord.config.root import Config
from monitord.promql import narrow, selectors, without_comments, words
from monitord.series_names import split_series
from monitord.sources.prometheus.built_in import LOOKBACK, Topic, topics

NODENAME = "nodename"  # the one host label that is not on node_exporter's series, but beside them


class Query(NamedTuple):
    expression: str
    clock: str | None  # by host; None if the expression has no series that can be traced to one


def node_clock(settings: PrometheusConfig) -> str:
    """For each node_exporter target, under the labels that the built-in queries keep, the time of its last scrape."""
    clock = (
        "timestamp(node_memory_MemTotal_bytes)"
        ' or max without (cpu, mode) (timestamp(node_cpu_seconds_total{cpu="0",mode="idle"}))'
    )
    return narrow(clock, settings.matchers)


def scrape_interval(settings: PrometheusConfig) -> str:
    """The shortest among node_exporter's jobs. A counter's last step over its rate is the time between two scrapes."""
    counter = f'node_cpu_seconds_total{{cpu="0",mode="idle"}}[{LOOKBACK}s]'
    return narrow(f"min(quantile by (job) (0.5, idelta({counter}) / irate({counter}) > 0))", settings.matchers)


def node_names(settings: PrometheusConfig) -> str | None:
    wanted = NODENAME in (*settings.host_labels, *settings.group_labels)
    return narrow("node_uname_info", settings.matchers) if wanted else None


def built_in_topics(config: Config) -> dict[str, Topic]:
    """Without the features that are switched off, or that the user has a query for."""
    settings, found = config.prometheus, {}
    for name, topic in topics(settings).items() if settings.built_in else ():
        wanted = [
            one for one in topic.definitions if one.feature not in settings.queries and _is_used(one.feature, config)
        ]
        if wanted:
            found[name] = topic._replace(definitions=wanted)
    return found


def own_queries(config: Config) -> dict[str, Query]:
    """The user's, narrowed by the selector."""
    settings, queries = config.prometheus, {}
    for name, written in settings.queries.items():
        if _is_used(name, config):
            expression = narrow(without_comments(written), settings.matchers)
            times = " or ".join(f"timestamp({selector})" for selector in selectors(expression))
            used = words(expression)
            relabelled = any(word.startswith("label_") for word in used) and any(
                f"{mark}{label}{mark}" in used for mark in "\"'`" for label in settings.host_labels
            )
            clock = f"max by ({', '.join(settings.host_labels)}) ({times})" if times and not relabelled else None
            queries[name] = Query(expression, clock)
    return queries


def definitions(config: Config) -> dict[str, str]:
    """Each queried feature, with a text that changes when its values come to mean something else."""
    settings = config.prometheus
    if not settings.url:
        return {}
    found = {name: " ".join(without_comments(settings.queries[name]).split()) for name in own_queries(config)}
    for topic in built_in_topics(config).values():
        devices = (settings.disks, settings.network_interfaces) if topic.choose else ()
        # A device's own series is the same whichever others are chosen.
        found |= {one.feature: "each device" if one.each else repr((one, devices)) for one in topic.definitions}
    for name, inputs in _ratio_inputs(config).items():
        if name not in found and inputs <= found.keys():
            found[name] = repr([found[one] for one in sorted(inputs)])
    return found


def with_ratios(features: set[str], config: Config) -> set[str]:
    """And those that are derived from them."""
    return features | {name for name, inputs in _ratio_inputs(config).items() if inputs & features}


def _ratio_inputs(config: Config) -> dict[str, set[str]]:
    every = (config.detection_for(group).ratios() for group in ("", *config.groups))
    return {name: set(ratio.inputs) for ratios in every for name, ratio in ratios.items()}


def _is_used(feature: str, config: Config) -> bool:
    for settings in map(config.detection_for, ("", *config.groups)):
        needed = {name for ratio in settings.ratios().values() for name in ratio.inputs}
        named = {feature, *needed, *(name for overrides in settings.features for name in overrides)}
        own = (name for name in named if split_series(name)[0] == feature)
        if any(name in needed or settings.feature(name).enabled for name in own):
            return True
    return False
