"""The alerts as a Prometheus rule file and as a Grafana provisioning file."""

import re
from typing import Any

from tools.alerting.alerts import ALERTS, PAGE, Alert
from tools.alerting.promql import TARGETS

DATASOURCE_UID = "monitord-prometheus"
INFO_LABELS = "since, explanation, url, runbook_url, links"


def prometheus_rules() -> dict[str, Any]:
    rules = [
        {
            "alert": alert.name,
            "expr": alert.expression,
            "for": alert.wait,
            "labels": {"severity": alert.severity},
            "annotations": _annotations(alert, _prometheus_info(alert)),
        }
        for alert in ALERTS
    ]
    return {"groups": [{"name": "monitord", "rules": rules}]}


def grafana_rules() -> dict[str, Any]:
    group = {"orgId": 1, "name": "monitord", "folder": "monitord", "interval": "30s"}
    return {"apiVersion": 1, "groups": [group | {"rules": [*map(_grafana_rule, ALERTS), _outage_rule()]}]}


def _annotations(alert: Alert, bind_info: str) -> dict[str, str]:
    texts = {
        "summary": alert.summary,
        "description": alert.description,
        "url": '{{ index $info "url" }}',
        "runbook_url": '{{ with index $info "runbook_url" }}{{ . }}#' + alert.name.lower() + "{{ end }}",
    }
    if alert.info.key in ("host", "incident"):
        texts["links"] = '{{ index $info "links" }}'
    return {name: bind_info + text if "$info" in text else text for name, text in texts.items()}


def _prometheus_info(alert: Alert) -> str:
    key = alert.info.key
    query = f"printf `{alert.info.query(f'{key}=%[1]q')}` $labels.{key}" if key else f"`{alert.info.query()}`"
    return "{{ $info := $labels }}{{ range " + query + " | query }}{{ $info = .Labels }}{{ end }}"


def _grafana_rule(alert: Alert) -> dict[str, Any]:
    """Grafana's templates cannot run a query, but they can read a second query whose labels include the alert's.

    B has a series for each one of A even without info: one empty query would put the whole rule in No Data.
    """
    key, condition = alert.info.key, f"({alert.expression})"
    with_info = f"{condition}\n* on ({key}) group_left ({INFO_LABELS}) {alert.info.query()}\nor on ({key}) {condition}"
    return {
        "uid": re.sub(r"(?<=.)(?=[A-Z])", "-", alert.name).lower(),
        "title": alert.name,
        "condition": "C",
        "for": alert.wait,
        "noDataState": "OK",
        "execErrState": "KeepLast",  # Error would raise every rule at once, and OK would resolve a sick host's alert
        "labels": {"severity": alert.severity},
        "annotations": _annotations(alert, "{{ $info := $values.B.Labels }}"),
        "data": [
            _step("A", DATASOURCE_UID, 600, expr=alert.expression, instant=True, range=False),
            _step("B", DATASOURCE_UID, 600, expr=with_info, instant=True, range=False),
            _step("C", "__expr__", 0, type="math", expression="$A > 0"),
        ],
    }


def _outage_rule() -> dict[str, Any]:
    """The one rule that fires when queries fail. It then has no series, so its texts are fixed."""
    return {
        "uid": "monitord-prometheus-unreachable",
        "title": "MonitordPrometheusUnreachable",
        "condition": "C",
        "for": "2m",
        "noDataState": "OK",
        "execErrState": "Alerting",
        "labels": {"severity": PAGE},
        "annotations": {
            "summary": "Grafana cannot query Prometheus",
            "description": "monitord's alerts stay as they were, and no new one can fire. "
            "Check Prometheus, and test the data source in Grafana.",
        },
        "data": [
            _step("A", DATASOURCE_UID, 600, expr=f"0 * count({TARGETS})", instant=True, range=False),
            _step("C", "__expr__", 0, type="math", expression="$A > 0"),
        ],
    }


def _step(name: str, datasource: str, lookback: int, **model: object) -> dict[str, Any]:
    return {
        "refId": name,
        "datasourceUid": datasource,
        "relativeTimeRange": {"from": lookback, "to": 0},
        "model": {"refId": name, **model},
    }
