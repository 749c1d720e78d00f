"""The shipped files obey the rules of the programs that load them."""

import json
import re
import subprocess

import pytest

from tests.support.alerting import shipped
from tests.support.machine import CHECKOUT, program

ALERTMANAGER = CHECKOUT / "config/prometheus/alertmanager.yml"


def test_prometheus_accepts_its_config_and_rules():
    subprocess.run([program("promtool"), "check", "config", CHECKOUT / "config/prometheus/scrape.yml"], check=True)


@pytest.mark.parametrize(("severity", "receiver"), [("critical", "pager"), ("warning", "tickets")])
def test_only_critical_alerts_reach_the_pager(severity, receiver):
    command = [program("amtool"), "config", "routes", "test", f"--config.file={ALERTMANAGER}", f"severity={severity}"]
    assert subprocess.check_output(command, text=True).strip() == receiver


def test_grafana_rules_obey_the_provisioning_format():
    """A file that breaks one of these stops Grafana from starting."""
    provisioning = shipped("grafana/alerts.yaml")
    (datasource,) = shipped("grafana/datasource.yaml")["datasources"]
    (group,) = provisioning["groups"]
    assert provisioning.keys() == {"apiVersion", "groups"}  # a notification policy would replace the site's own
    assert group["name"] and group["folder"] and re.fullmatch(r"\d+0s", group["interval"])
    assert len({rule["uid"] for rule in group["rules"]}) == len(group["rules"])
    for rule in group["rules"]:
        assert re.fullmatch(r"[\w-]{1,40}", rule["uid"]) and len(rule["title"]) <= 190
        assert rule["noDataState"] == "OK"
        assert "$" not in json.dumps([rule["title"], rule["labels"]])  # it would be read from the environment
        assert "query" not in json.dumps(re.findall(r"{{.*?}}", str(rule["annotations"])))
        *queries, condition = rule["data"]
        assert (condition["refId"], condition["datasourceUid"]) == (rule["condition"], "__expr__")
        for query in queries:
            assert query["datasourceUid"] == datasource["uid"] and query["model"]["instant"]
            assert query["relativeTimeRange"]["from"] > query["relativeTimeRange"]["to"]


def test_a_prometheus_outage_raises_one_alert_in_grafana_and_resolves_none():
    rules = shipped("grafana/alerts.yaml")["groups"][0]["rules"]
    (raised,) = [rule for rule in rules if rule["execErrState"] != "KeepLast"]
    assert raised["execErrState"] == "Alerting" and "{{" not in str(raised["annotations"])


def test_the_dashboard_can_be_provisioned_and_its_panels_tile_the_grid():
    dashboard = json.loads((CHECKOUT / "config/grafana/monitord.json").read_text())
    assert dashboard["uid"] and not dashboard.keys() & {"id", "__inputs"}
    assert dashboard["title"].lower() != shipped("grafana/dashboards.yaml")["providers"][0]["folder"].lower()
    places = [panel["gridPos"] for panel in dashboard["panels"]]
    cells = [(at["x"] + x, at["y"] + y) for at in places for x in range(at["w"]) for y in range(at["h"])]
    assert sorted(cells) == [(x, y) for x in range(24) for y in range(len(cells) // 24)]
