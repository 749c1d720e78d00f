"""What is asked of Prometheus: a query for each feature, and clocks that tell when its series were last scraped.

Rates use `irate`, the rate between the last two scrapes. Whatever the scrape interval and the query's step, a point
then has the spread of a live sample; `rate` over a window that suits every scrape interval would smooth it away.
"""

from typing import NamedTuple

from monitord.config.prometheus import PrometheusConfig
from monitord.config.root import Config
from monitord.promql import narrow, quote, selectors, without_comments, words

LOOKBACK = 300  # seconds for which Prometheus repeats a series' last value
NODENAME = "nodename"  # the one host label that is not on node_exporter's series, but beside them
_PAGE_BYTES = 4096


class Query(NamedTuple):
    expression: str
    clock: str | None  # by host; None if the expression has no series that can be traced to one


def node_clock(settings: PrometheusConfig) -> str:
    """For each node_exporter target, under the labels that the built-in queries keep, the time of its last scrape."""
    clock = (
        "timestamp(node_memory_MemTotal_bytes)"
        ' or max without (cpu, mode) (timestamp(node_cpu_seconds_total{cpu="0",mode="idle"}))'
    )
    if settings.host_label == NODENAME:
        names = f"topk by (instance, job) (1, group by (instance, job, {NODENAME}) (node_uname_info))"
        clock = f"({clock}) * on (instance, job) group_left ({NODENAME}) {names}"
    return narrow(clock, settings.matchers)


def built_in_queries(config: Config) -> dict[str, str]:
    """Not yet narrowed by the selector. Each gives one series a target, and follows the agent's definition."""
    settings = config.prometheus
    if not settings.built_in:
        return {}

    def rate(*counters: str) -> str:
        return " + ".join(f"irate({counter}[{LOOKBACK}s])" for counter in counters)

    def current(*counters: str) -> str:
        # A range ignores staleness: without `and`, a removed device would keep its last rate for the whole window.
        return f"{rate(*counters)} and {counters[0]}"

    def total(kind: str, devices: str, *names: str) -> str:
        counters = (f"node_{kind}_{name}_total{{device=~{quote(devices)}}}" for name in names)
        return f"sum without (device) ({current(*counters)})"

    def cpu(aggregate: str, modes: str) -> str:
        return f"{aggregate} without (cpu, mode) ({rate(f'node_cpu_seconds_total{{mode=~{quote(modes)}}}')})"

    def disks(*names: str) -> str:
        return total("disk", settings.disks, *names)

    def network(*names: str) -> str:
        return total("network", settings.network_interfaces, *names)

    accesses = disks("reads_completed", "writes_completed")
    available, memory = "node_memory_MemAvailable_bytes", "node_memory_MemTotal_bytes"
    zfs_cache = "clamp_min(node_zfs_arc_size - node_zfs_arc_c_min, 0)"
    queries = {
        "cpu_busy_ratio": f"1 - {cpu('sum', 'idle|iowait|steal')} / {cpu('sum', '.+')}",
        "cpu_iowait_ratio": cpu("avg", "iowait"),
        "cpu_steal_ratio": cpu("avg", "steal"),
        "load_per_core": 'node_load1 / count without (cpu, mode) (node_cpu_seconds_total{mode="idle"})',
        "memory_used_ratio": f"1 - ({available} + {zfs_cache}) / {memory} >= 0 or 1 - {available} / {memory} >= 0",
        "swap_bytes_per_second": f"({current('node_vmstat_pswpin', 'node_vmstat_pswpout')}) * {_PAGE_BYTES}",
        "disk_accesses_per_second": accesses,
        "disk_read_bytes_per_second": disks("read_bytes"),
        "disk_write_bytes_per_second": disks("written_bytes"),
        "disk_latency_seconds": f"{disks('read_time_seconds', 'write_time_seconds')} / {accesses}",
        "network_receive_bytes_per_second": network("receive_bytes"),
        "network_transmit_bytes_per_second": network("transmit_bytes"),
        "network_errors_per_second": network("receive_errs", "transmit_errs"),
        "tcp_retransmits_per_second": current("node_netstat_Tcp_RetransSegs"),
        "context_switches_per_second": current("node_context_switches_total"),
    }
    return {name: query for name, query in queries.items() if name not in settings.queries and _is_used(name, config)}


def own_queries(config: Config) -> dict[str, Query]:
    """The user's, narrowed by the selector."""
    settings, queries = config.prometheus, {}
    for name, written in settings.queries.items():
        if _is_used(name, config):
            expression = narrow(without_comments(written), settings.matchers)
            times = " or ".join(f"timestamp({selector})" for selector in selectors(expression))
            used = words(expression)
            relabelled = any(word.startswith("label_") for word in used) and any(
                f"{mark}{settings.host_label}{mark}" in used for mark in "\"'`"
            )
            clock = f"max by ({settings.host_label}) ({times})" if times and not relabelled else None
            queries[name] = Query(expression, clock)
    return queries


def _is_used(feature: str, config: Config) -> bool:
    return any(
        settings.feature(feature).enabled or any(feature in ratio.inputs for ratio in settings.ratios().values())
        for settings in map(config.detection_for, ("", *config.groups))
    )
