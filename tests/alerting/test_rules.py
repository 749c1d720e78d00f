"""The shipped rules under `promtool test rules`. Series have a point a minute; `_` is a gap."""

import subprocess

import pytest

from tests.support.alerting import shipped
from tests.support.machine import CHECKOUT, program
from tests.support.stack import write_yaml

RULES = CHECKOUT / "config/prometheus/rules.yml"
SEVERITY = {rule["alert"]: rule["labels"]["severity"] for rule in shipped(RULES)["groups"][0]["rules"]}
WEB_1 = {"host": "web-1", "group": "web", "team": "shop"}
A = {"job": "monitord", "instance": "a"}
WHY = "disk latency 48 ms; usually 2 ms; peers 3 ms"


def named(metric, labels):
    return metric + "{" + ", ".join(f"{name}={value!r}" for name, value in labels.items()) + "}"


def daemon(instance="a", up="1x30", **series):
    labels = A | {"instance": instance}
    return {named("up", labels): up} | {named(f"monitord_{name}", labels): values for name, values in series.items()}


def host(labels=(), **series):
    return {named(f"monitord_host_{name}", A | WEB_1 | dict(labels)): values for name, values in series.items()}


def shared(critical, incident="Group:web@1", labels=()):
    return {
        named("monitord_shared_incident_critical", A | {"group": "web", "incident": incident} | dict(labels)): critical
    }


def firing(minute, *alerts):
    """Exactly these (name, labels) fire at that minute."""
    expected = [
        named("ALERTS", {"alertname": f"Monitord{name}", "alertstate": "firing", **labels})[:-1]
        + f", severity='{SEVERITY[f'Monitord{name}']}'}}"
        for name, labels in alerts
    ]
    samples = [{"labels": labels, "value": 1} for labels in expected]
    return {"expr": 'ALERTS{alertstate="firing"}', "eval_time": f"{minute}m", "exp_samples": samples}


def check(folder, series, rules=RULES, **tests):
    inputs = [{"series": name, "values": values} for name, values in series.items()]
    suite = {"rule_files": [rules], "tests": [{"interval": "1m", "input_series": inputs, **tests}]}
    command = [program("promtool"), "test", "rules", write_yaml(folder / "test.yml", suite)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr


ANOMALOUS, CRITICAL, SILENT = ("HostAnomalous", WEB_1), ("HostCritical", WEB_1), ("HostSilent", WEB_1)
FIRST, SECOND = ({"group": "web", "incident": f"Group:web@{number}"} for number in (1, 2))
EVENT, CRITICAL_EVENT = ("GroupEvent", FIRST), ("GroupEventCritical", FIRST)
ON_B = {"instance": "b", "replica": "b"}
SCRAPED, OUTAGE = {"instance": "web-1:9100", "job": "node"}, {"outage": "Monday"}
TARGET = {f"target_{label}": value for label, value in SCRAPED.items()}
STORIES = {
    "a host turns anomalous, then critical, then recovers": (
        daemon() | host(up="1x30", anomalous="0 0 1x7 0x20", critical="_ _ 0x3 1x3 stale"),
        [firing(1), firing(4, ANOMALOUS), firing(8, ANOMALOUS, CRITICAL), firing(10)],
    ),
    "a sick host that dies has not recovered": (
        daemon() | host(up="1x4 0x25", anomalous="1x30", critical="1x30"),
        [firing(20, ANOMALOUS, CRITICAL, SILENT)],
    ),
    "a daemon's restart resolves nothing": (
        daemon(up="1x4 0x3 1x20", interval_seconds="10x4 stale _x3 10x20")
        | host(**dict.fromkeys(["up", "anomalous", "critical"], "1x4 stale _x3 1x20")),
        [firing(5, ANOMALOUS, CRITICAL), firing(8, ANOMALOUS, CRITICAL, ("Down", A)), firing(9, ANOMALOUS, CRITICAL)],
    ),
    "a daemon's crash revives nothing": (
        daemon(up="1x4 0x20", interval_seconds="10x4 stale")
        | host(up="1x4 stale", anomalous="1 1 1 0 0 stale", critical="1 1 1 stale"),
        [firing(8, ("Down", A))],
    ),
    "a forgotten host resolves at once": (
        daemon() | host(up="0x4 stale", anomalous="1x4 stale"),
        [firing(4, ANOMALOUS, SILENT), firing(5)],
    ),
    "replicas raise one alert, which follows the one that lives": (
        daemon(up="1x4 0x25")
        | daemon("b")
        | {named("monitord_group_event", A | ON_B | {"group": "web"}): "0x30"}
        | host(up="1x4 stale", anomalous="1x4 stale", critical="1x4 stale")
        | host(ON_B, up="1x30", anomalous="1x5 0x20", critical="1x5 stale"),
        [firing(4, ANOMALOUS, CRITICAL), firing(5, ANOMALOUS, CRITICAL), firing(6)],
    ),
    "a host that moved to another shard is neither silent nor sick for ever": (
        daemon()
        | daemon("b")
        | host(up="1x4 0x25", anomalous="1x30", critical="1x30")
        | host({"state": "silent"}, state="_x5 1x25")
        | host(ON_B, up="_x3 1x15 0x10", anomalous="_x3 0x25"),
        [firing(5), firing(15)],
    ),
    "a host in maintenance may be silent": (
        daemon() | host(up="0x30") | host({"state": "maintenance"}, state="1x9 stale"),
        [firing(9), firing(12, SILENT)],
    ),
    "a shared incident folds its members, and pages once when it turns critical": (
        daemon()
        | shared("0x4 1x25")
        | host(anomalous="1x30", folded="1x30", critical="0x4 1x25")
        | host({"host": "web-2"}, anomalous="1x30", folded="1x30", critical="0x4 1x25"),
        [firing(3, EVENT), firing(8, EVENT, CRITICAL_EVENT)],
    ),
    "a host that was sick before the event keeps its own alerts": (
        daemon() | shared("_x9 0x20") | host(anomalous="1x30", folded="0x30", critical="1x30"),
        [firing(15, ANOMALOUS, CRITICAL, EVENT)],
    ),
    "each of a group's shared incidents is told, and ends, by itself": (
        daemon() | shared("0x9 stale") | shared("_x5 1x25", SECOND["incident"]),
        [
            firing(3, EVENT),
            firing(8, EVENT, ("GroupEvent", SECOND), ("GroupEventCritical", SECOND)),
            firing(11, ("GroupEvent", SECOND), ("GroupEventCritical", SECOND)),
        ],
    ),
    "a restart holds a shared incident, and revives none": (
        daemon(up="1x4 0x25", interval_seconds="10x4 stale")
        | shared("0x4 stale")
        | shared("1 1 stale", SECOND["incident"]),
        [firing(8, EVENT, ("Down", A))],
    ),
    "replicas raise a shared incident once": (
        daemon() | daemon("b") | shared("0x30") | shared("0x30", labels=ON_B),
        [firing(3, EVENT)],
    ),
    "an event left behind on another shard is over": (
        daemon()
        | shared("0x30")
        | {named("monitord_hosts", A | {"group": "web", "state": "anomalous"}): "9x4 0x25"}
        | {named("monitord_hosts", A | ON_B | {"group": "web", "state": "normal"}): "9x30"},
        [firing(4, EVENT), firing(5)],
    ),
    "one query fails": (
        daemon(source_up="1x30") | {named("monitord_source_query_healthy", A | {"feature": "x"}): "0x30"},
        [firing(11, ("SourceQueryFailed", {"feature": "x"}))],
    ),
    "a host's alerts have its own instance and job, through a restart too": (
        daemon(up="1x4 0x25")
        | host(up="0x4 stale", anomalous="1x4 stale")
        | {named("monitord_host_target_info", A | {"host": "web-1"} | TARGET | OUTAGE): "1x4 stale"},
        [
            firing(minute, ("HostAnomalous", WEB_1 | SCRAPED), ("HostSilent", WEB_1 | SCRAPED | OUTAGE))
            for minute in (3, 6)
        ],
    ),
    "two agents share a name": (
        daemon() | host(duplicate_agents="1x30"),
        [firing(2), firing(6, ("DuplicateAgents", WEB_1))],
    ),
    "there is no target": ({"up{job='node'}": "0x30"}, [firing(6, ("Absent", {}))]),
    "the interval loop stops": (
        daemon(interval_seconds="10x30", last_interval_timestamp_seconds="0+60x5 300x25"),
        [firing(6), firing(10, ("Stalled", A))],
    ),
    "long intervals and warm starts are no stall": (
        daemon(interval_seconds="300x30", last_interval_timestamp_seconds="0x4 300x4 600x4 900x4")
        | daemon(
            "b", interval_seconds="10x30", last_interval_timestamp_seconds="0x30", warm_start_progress_ratio="0x30"
        ),
        [firing(14), firing(19)],
    ),
    "nothing is scored": (daemon(last_interval_hosts="5 0x30"), [firing(5), firing(12, ("NothingScored", A))]),
    "an unreachable source is one alert": (
        daemon(source_up="0x30", last_interval_hosts="0x30") | daemon("b", source_up="0x30"),
        [firing(15, ("SourceUnreachable", {}))],
    ),
    "a reload and the disk fail": (
        daemon(config_last_reload_successful="0x30", snapshot_last_successful="0x30", storage_healthy="0x30"),
        [firing(12, ("ReloadFailed", A), ("SnapshotFailed", A), ("StorageFailed", A))],
    ),
}


@pytest.mark.parametrize("story", STORIES)
def test_what_fires(story, tmp_path):
    series, expectations = STORIES[story]
    check(tmp_path, series, promql_expr_test=expectations)


def as_grafana_would_render(folder):
    """Grafana's rules on Prometheus's engine: A is the condition, and `$values.B` the series of B that matches it."""
    rules = []
    for rule in shipped("grafana/alerts.yaml")["groups"][0]["rules"]:
        if rule["execErrState"] == "Alerting":  # it fires only when its query fails
            continue
        condition, info = (step["model"]["expr"] for step in rule["data"][:2])
        same_host = f"printf `({info}) and on (host) label_replace(vector(1), 'host', %q, '', '')` $labels.host"
        texts = {
            name: text.replace("$values.B", f"({same_host.replace(chr(10), ' ')} | query | first)")
            for name, text in rule["annotations"].items()
        }
        rules.append(
            {
                "alert": rule["title"],
                "expr": condition,
                "for": rule["for"],
                "labels": rule["labels"],
                "annotations": texts,
            }
        )
    return write_yaml(folder / "grafana.yml", {"groups": [{"name": "grafana", "rules": rules}]})


@pytest.mark.parametrize("engine", ["prometheus", "grafana"])
def test_the_explanation_follows_the_incident_without_restarting_it(engine, tmp_path):
    name, page = 'we"b\\{{1}}', "https://ops.example/monitord/host?name=web"
    info = {"host": name, "alert": "anomalous", "since": "Monday", "url": page, "runbook_url": "https://ops.example/r"}
    series = (
        daemon(up="1x9 0x9")
        | host({"host": name}, anomalous="1x9 stale")
        | host({"host": "bare"}, anomalous="1x9 stale")
        | host(info | {"explanation": WHY}, alert_info="1x4 stale")
        | host(info | {"explanation": "CPU busy 99%"}, alert_info="_x5 1x4 stale")
        | host(info | {"explanation": WHY} | ON_B, alert_info="1x2 stale")
        | host(info | {"alert": "silent", "since": "Tuesday"}, alert_info="1x9 stale")
    )

    def alert(host, ending="", url="", runbook_url=""):
        texts = {"summary": f"{host} is anomalous", "description": f"{host} in group web has been anomalous{ending}"}
        return {
            "exp_labels": WEB_1 | {"host": host, "severity": "warning"},
            "exp_annotations": texts | {"url": url, "links": "", "runbook_url": runbook_url},
        }

    runbook = "https://ops.example/r#monitordhostanomalous"
    expectations = [
        {
            "eval_time": minute,
            "alertname": "MonitordHostAnomalous",
            "exp_alerts": [alert(name, f" since Monday: {why}", page, runbook), alert("bare")],
        }
        for minute, why in (("2m", WHY), ("5m", "CPU busy 99%"), ("15m", "CPU busy 99%"))
    ]
    check(
        tmp_path,
        series,
        RULES if engine == "prometheus" else as_grafana_would_render(tmp_path),
        alert_rule_test=expectations,
    )
