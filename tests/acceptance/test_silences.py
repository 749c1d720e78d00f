"""A daemon, Prometheus and Alertmanager, with the shipped rules and routes."""

from tests.sources.prometheus.estate import Estate
from tests.support.alerting import shipped_alertmanager, shipped_rules
from tests.support.site import Site
from tests.support.waiting import eventually


def alerting(stack, daemon, webhook):
    alertmanager = stack.alertmanager(config=shipped_alertmanager(webhook))
    stack.prometheus({"monitord": [daemon]}, rules=[shipped_rules(stack.folder, "0s")], alertmanagers=[alertmanager])
    return alertmanager


def test_a_silence_by_instance_holds_and_each_other_incident_is_a_notification(stack):
    webhook, daemon = stack.webhook(), stack.server({"hosts": {"instance": "${host}:9100"}}, fast=True)
    alertmanager = alerting(stack, daemon, webhook)
    alertmanager.silence(instance="db-1:9100")
    with Site(daemon) as site:
        site.fall_sick("db-1", "db-2", "web-1")
        eventually(lambda: len(webhook.alerts(alertname="MonitordHostCritical")) >= 2, what="two pages")
        assert {alert["status"]["state"] for alert in alertmanager.alerts(host="db-1")} == {"suppressed"}
    pages = [sent["alerts"] for sent in webhook.notifications if sent["receiver"] == "pager"]
    assert sorted([alert["labels"]["instance"] for alert in page] for page in pages) == [["db-2:9100"], ["web-1:9100"]]


def test_a_scraped_hosts_alert_has_its_targets_instance_and_job(stack):
    estate, webhook = Estate(stack, ["web-1", "web-2"]), stack.webhook()
    source = estate.scraped_by(stack)
    config = {"interval": "1s", "detection": {"silent_after": "3s"}, "prometheus": {"url": source.url, "history": "0s"}}
    daemon = stack.server(config)
    alerting(stack, daemon, webhook)
    eventually(lambda: daemon.metrics().value("monitord_samples_total") >= 8, what="the pace of scrapes to be known")
    estate.hosts.remove("web-1")
    [alert] = eventually(lambda: webhook.alerts(alertname="MonitordHostSilent"))
    assert (alert["labels"]["instance"], alert["labels"]["job"]) == ("web-1:9100", "node")
