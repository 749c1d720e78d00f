"""The Grafana dashboard: the fleet, one host, and monitord's own health."""

from typing import Any

Json = dict[str, Any]

DATASOURCE = {"type": "prometheus", "uid": "${datasource}"}
GRID_WIDTH = 24
GROUPS, HOST = 'group=~"$group"', 'host="$host"'
STATE_COLOURS = {
    "anomalous": "red",
    "silent": "orange",
    "learning": "blue",
    "maintenance": "purple",
    "settling": "light-blue",
    "normal": "green",
}
# Replicas report the same hosts, so fleet figures take a maximum before they are summed.
HOSTS_BY_STATE = f"max by (group, state) (monitord_hosts{{{GROUPS}}})"
HOST_LINK = {
    "title": "Show this host",
    "url": "/d/monitord?${datasource:queryparam}&${__url_time_range}&var-host=${__value.text:percentencode}",
}


def dashboard() -> Json:
    return {
        "uid": "monitord",
        "title": "monitord overview",  # before 11.3, Grafana refuses a dashboard with its folder's name
        "tags": ["monitord"],
        "schemaVersion": 39,
        "refresh": "30s",
        "graphTooltip": 1,
        "time": {"from": "now-6h", "to": "now"},
        "templating": {"list": _variables()},
        "panels": _laid_out(
            [_row("Fleet"), *_fleet(), _row("Host $host"), *_host(), _row("monitord's own health"), *_health()]
        ),
    }


def _variables() -> list[Json]:
    labels = {"type": "query", "datasource": DATASOURCE, "refresh": 2, "sort": 1}
    every_group = {"multi": True, "includeAll": True, "allValue": ".*", "current": {"text": "All", "value": "$__all"}}
    return [
        {"name": "datasource", "label": "Data source", "type": "datasource", "query": "prometheus"},
        {"name": "group", "label": "Group", "query": "label_values(monitord_hosts, group)", **labels, **every_group},
        {"name": "host", "label": "Host", "query": f"label_values(monitord_host_up{{{GROUPS}}}, host)", **labels},
    ]


def _fleet() -> list[Json]:
    counts = [
        _stat(state.capitalize(), f'sum(max by (group) (monitord_hosts{{{GROUPS}, state="{state}"}}))', colour)
        for state, colour in STATE_COLOURS.items()
    ]
    scores = f"max by (host, group) (monitord_host_anomaly_score{{{GROUPS}}} > -Inf)"
    alerts = f"topk by (host, alert) (1, monitord_host_alert_info{{{GROUPS}}})"
    shared = f"topk by (incident) (1, monitord_shared_incident_info{{{GROUPS}}})"
    findings = f"max by (host, group, feature, kind) (monitord_host_feature_finding{{{GROUPS}}})"
    colours = [
        _override(state, "color", {"mode": "fixed", "fixedColor": colour}) for state, colour in STATE_COLOURS.items()
    ]
    return [
        *counts,
        _table("Shared incidents", 24, shared, ["incident", "group", "since", "explanation"], "since"),
        _table("Flagged and silent hosts", 24, alerts, ["host", "group", "alert", "since", "explanation"], "since"),
        _table(
            "Limits, forecasts and lost devices (1 is a ticket, 2 a page)",
            24,
            findings,
            ["host", "group", "feature", "kind", "Value"],
            "Value",
        ),
        _table("Highest scores (1 is the threshold)", 10, f"topk(20, {scores})", ["host", "group", "Value"], "Value"),
        _graph("Hosts by state", 14, {"{{state}}": f"sum by (state) ({HOSTS_BY_STATE})"}, overrides=colours),
    ]


def _host() -> list[Json]:
    flags = {name: f"max(monitord_host_{name}{{{HOST}}})" for name in ("anomalous", "critical", "up")}
    leading = {
        f"{{{{feature}}}}: {name}": f"max by (feature) (monitord_host_feature_{name}{{{HOST}}})"
        for name in ("value", "usual", "peers")
    }
    shares = {"{{feature}}": f"max by (feature) (monitord_host_feature_contribution{{{HOST}}})"}
    density = {
        "log p(x)": f"min(monitord_host_log_probability{{{HOST}}})",
        "log ε": f"min(monitord_host_log_epsilon{{{HOST}}})",
    }
    dashed = _override("log ε", "custom.lineStyle", {"fill": "dash", "dash": [10, 10]})
    threshold: Json = {
        "thresholds": {"mode": "absolute", "steps": [{"color": "green", "value": None}, {"color": "red", "value": 1}]},
        "custom": {"thresholdsStyle": {"mode": "dashed"}},
    }
    return [
        _graph("Anomaly score", 8, {"score": f"max(monitord_host_anomaly_score{{{HOST}}})"}, **threshold),
        _graph("log p(x), anomalous below log ε", 8, density, overrides=[dashed]),
        _graph("Flags", 8, flags, min=0, max=1, decimals=0, custom={"lineInterpolation": "stepAfter"}),
        _graph("Leading features' contributions", 12, shares, noValue="Shown while the host is flagged"),
        _graph("Leading features, in their own units", 12, leading, noValue="Shown while the host is flagged"),
    ]


def _health() -> list[Json]:
    def of_daemons(series: str) -> str:
        return f"{series} and on (job, instance) monitord_info"

    def rate(counter: str) -> str:
        return f"rate({counter}[$__rate_interval])"

    daemon = "{{instance}}"
    timing = {
        f"{daemon}: work": "monitord_last_interval_duration_seconds",
        f"{daemon}: since the last": "time() - monitord_last_interval_timestamp_seconds",
    }
    samples = {
        f"{daemon}: accepted": rate("monitord_samples_total"),
        "refused: {{reason}}": f"sum by (reason) ({rate('monitord_refused_samples_total')})",
    }
    checks = {
        f"{daemon}: scrape": 'up{job=~"monitord.*"}',
        f"{daemon}: reload": "monitord_config_last_reload_successful",
        f"{daemon}: snapshot": "monitord_snapshot_last_successful",
    }
    return [
        _graph("Interval timing", 8, timing, unit="s"),
        _graph("Samples per second", 8, samples),
        _graph("Hosts in the last interval", 8, {daemon: "monitord_last_interval_hosts"}, min=0),
        _graph("Checks (1 is good)", 8, checks, min=0, max=1, decimals=0),
        _graph("CPU", 8, {daemon: of_daemons(rate("process_cpu_seconds_total"))}, unit="percentunit", min=0),
        _graph("Memory", 8, {daemon: of_daemons("process_resident_memory_bytes")}, unit="bytes", min=0),
    ]


def _row(title: str) -> Json:
    return {"type": "row", "title": title, "collapsed": False, "panels": [], "gridPos": {"w": GRID_WIDTH, "h": 1}}


def _panel(kind: str, title: str, width: int, height: int, targets: list[Json]) -> Json:
    return {
        "type": kind,
        "title": title,
        "gridPos": {"w": width, "h": height},
        "datasource": DATASOURCE,
        "targets": [{"refId": chr(ord("A") + index), **target} for index, target in enumerate(targets)],
    }


def _stat(title: str, query: str, colour: str) -> Json:
    steps = [{"color": "text", "value": None}, {"color": colour, "value": 1}]
    return _panel("stat", title, 4, 4, [{"expr": query, "instant": True}]) | {
        "fieldConfig": {"defaults": {"thresholds": {"mode": "absolute", "steps": steps}}, "overrides": []},
        "options": {"graphMode": "none", "colorMode": "value", "reduceOptions": {"calcs": ["lastNotNull"]}},
    }


def _graph(title: str, width: int, queries: dict[str, str], overrides: list[Json] | None = None, **field: Any) -> Json:
    targets = [{"expr": query, "legendFormat": legend} for legend, query in queries.items()]
    fields = {"defaults": {"unit": "short", **field}, "overrides": overrides or []}
    return _panel("timeseries", title, width, 8, targets) | {"fieldConfig": fields}


def _table(title: str, width: int, query: str, columns: list[str], descending: str) -> Json:
    return _panel("table", title, width, 8, [{"expr": query, "instant": True, "format": "table"}]) | {
        "fieldConfig": {"defaults": {}, "overrides": [_override("host", "links", [HOST_LINK])]},
        "options": {"sortBy": [{"displayName": descending, "desc": True}]},
        "transformations": [
            {"id": "filterFieldsByName", "options": {"include": {"names": columns}}},
            {"id": "organize", "options": {"indexByName": {name: index for index, name in enumerate(columns)}}},
        ],
    }


def _override(field: str, setting: str, value: object) -> Json:
    return {"matcher": {"id": "byName", "options": field}, "properties": [{"id": setting, "value": value}]}


def _laid_out(panels: list[Json]) -> list[Json]:
    """Left to right, like words on a page; the widths above fill each line."""
    x = y = 0
    for number, panel in enumerate(panels, 1):
        panel["id"], place = number, panel["gridPos"]
        place |= {"x": x, "y": y}
        x = (x + place["w"]) % GRID_WIDTH
        y += 0 if x else place["h"]
    return panels
