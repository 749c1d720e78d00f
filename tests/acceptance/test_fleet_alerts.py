"""One bad afternoon, seen through the shipped rules, Alertmanager config and dashboard on real programs.

A web server hogs its CPU, every database's disk turns slow, and a rack of batch hosts goes silent.
"""

import json
import re
from types import SimpleNamespace

import pytest

from monitord.analysis.simulator import MONDAY, Fault, Fleet
from monitord.durations import WEEK
from tests.support.alerting import shipped, shipped_alertmanager, shipped_rules
from tests.support.fleet import Reporter
from tests.support.machine import CHECKOUT
from tests.support.waiting import eventually

HOSTS, SICK, RACK = 45, "web-3", {"batch-1", "batch-2", "batch-3", "batch-4"}
EXTERNAL_URL = "https://ops.example.com/monitord"
CONFIG = {
    "detection": {"silent_after": "6m"},
    "server": {"external_url": EXTERNAL_URL},
}
DASHBOARD = json.loads((CHECKOUT / "config/grafana/monitord.json").read_text())
VARIABLES = {"$group": ".*", "$host": SICK, "$__rate_interval": "1m"}


@pytest.fixture(scope="module")
def estate(module_stack):
    stack = module_stack
    webhook, daemon = stack.webhook(), stack.server(CONFIG, fast=True)
    alertmanager = stack.alertmanager(config=shipped_alertmanager(webhook, wait="4s"))
    rules = shipped_rules(stack.folder, wait="4s")
    prometheus = stack.prometheus({"monitord": [daemon]}, rules=[rules], alertmanagers=[alertmanager])
    reporter = Reporter(daemon, Fleet(HOSTS, 1), every=0.2, warm=True)
    stack.callback(reporter.close)
    eventually(lambda: prometheus.query(f'sum(monitord_hosts{{state="normal"}}) == {HOSTS}'), 120, "learning")

    faults = [Fault("cpu_hog", [SICK], MONDAY, WEEK), Fault("slow_disk", ["db"], MONDAY, WEEK, strength=100)]
    reporter.fleet, reporter.silent = Fleet(HOSTS, 1, faults=faults), RACK
    for name in ("MonitordHostCritical", "MonitordGroupEventCritical", "MonitordHostSilent"):
        eventually(lambda name=name: webhook.alerts("firing", alertname=name), 90, name)
    return SimpleNamespace(webhook=webhook, prometheus=prometheus)


def notifications(estate, name):
    return [sent for sent in estate.webhook.notifications if sent["groupLabels"]["alertname"] == name]


def test_the_page_says_who_since_when_and_why(estate):
    (page,) = notifications(estate, "MonitordHostCritical")
    (alert,) = page["alerts"]
    text = alert["annotations"]
    assert (page["receiver"], text["summary"]) == ("pager", f"{SICK} is critically anomalous")
    assert re.search(r"anomalous since 20\S+ \d\d:\d\d UTC: [^;]+; usually [^;]+; peers \d", text["description"])
    assert text["url"] == f"{EXTERNAL_URL}/host?name={SICK}"
    assert text["runbook_url"] == f"{EXTERNAL_URL}/runbook#monitordhostcritical"


def test_a_group_event_pages_once_and_its_members_not_at_all(estate):
    (page,) = notifications(estate, "MonitordGroupEventCritical")
    assert page["receiver"] == "pager" and "15 of 15 hosts, mostly" in page["alerts"][0]["annotations"]["description"]
    assert len(estate.prometheus.query('monitord_host_anomalous{group="db"} == 1')) == HOSTS // 3
    assert not [alert for alert in estate.webhook.alerts(group="db") if "host" in alert["labels"]]


def test_a_silent_rack_is_one_ticket(estate):
    (ticket,) = notifications(estate, "MonitordHostSilent")
    assert (ticket["receiver"], {alert["labels"]["host"] for alert in ticket["alerts"]}) == ("tickets", RACK)
    assert all("silent since 20" in alert["annotations"]["description"] for alert in ticket["alerts"])


def test_every_panel_and_variable_has_data(estate):
    queries = [target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]
    for variable in DASHBOARD["templating"]["list"]:
        if found := re.fullmatch(r"label_values\((.+), \w+\)", variable["query"]):
            queries.append(found[1])
    filled = [re.sub(r"\$\w+", lambda name: VARIABLES[name[0]], query) for query in queries]
    assert len(filled) > 20
    empty = [query for query in filled if not estate.prometheus.query(query)]
    assert [query for query in empty if "monitord_host_feature_finding" not in query] == []  # no limit is broken here


def test_grafanas_rules_fire_for_the_same_things_and_find_their_explanations(estate):
    firing = {}
    for rule in shipped("grafana/alerts.yaml")["groups"][0]["rules"]:
        alerts, *infos = (estate.prometheus.query(step["model"]["expr"]) for step in rule["data"][:-1])
        for alert in (one for one in alerts if float(one["value"][1]) > 0):
            (info,) = [info["metric"] for info in infos[0] if alert["metric"].items() <= info["metric"].items()]
            assert info["since"] and info["url"].startswith(EXTERNAL_URL)
            firing.setdefault(rule["title"], set()).add(info.get("host", info["group"]))
    assert firing == {
        "MonitordHostAnomalous": {SICK},
        "MonitordHostCritical": {SICK},
        "MonitordGroupEvent": {"db"},
        "MonitordGroupEventCritical": {"db"},
        "MonitordHostSilent": RACK,
    }


def test_the_daemon_exports_what_the_quiet_rules_watch(estate):
    """A rule on a misspelt metric would stay quiet for ever."""
    watched = set(re.findall(r"monitord_\w+", (CHECKOUT / "config/prometheus/rules.yml").read_text()))
    needs_another_story = re.compile("source|warm_start|duplicate")
    assert [name for name in watched if not (needs_another_story.search(name) or estate.prometheus.query(name))] == []
