"""The helpers start each real program, and wire them together."""

import pytest

from tests.support.machine import program
from tests.support.stack import write_yaml
from tests.support.waiting import eventually


def test_an_alert_travels_from_an_exporter_to_the_webhook(stack, tmp_path):
    rule = {"alert": "Up", "expr": "up == 1"}
    rules = write_yaml(tmp_path / "rules.yml", {"groups": [{"name": "test", "rules": [rule]}]})
    webhook, exporter = stack.webhook(), stack.node_exporter("--collector.disable-defaults", "--collector.loadavg")
    stack.prometheus({"node": [exporter]}, rules=[rules], alertmanagers=[stack.alertmanager(webhook)])
    assert exporter.metrics().value("node_load1") >= 0
    assert eventually(lambda: webhook.alerts("firing", job="node"))


def test_a_missing_program_fails_in_ci_and_skips_elsewhere(monkeypatch):
    monkeypatch.setenv("CI", "1")
    with pytest.raises(pytest.fail.Exception):
        program("no-such-program")
    monkeypatch.delenv("CI")
    with pytest.raises(pytest.skip.Exception):
        program("no-such-program")
