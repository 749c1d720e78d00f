"""The main job with nothing faked: load on this machine, an agent, the daemon, Prometheus and Alertmanager."""

import re
import sys

import pytest

from monitord.features import CATALOGUE
from tests.support.alerting import shipped_alertmanager, shipped_rules
from tests.support.client import request
from tests.support.waiting import eventually

HOST = "lab-1"
# Whatever else runs here may already fill the CPUs, so only the load's traffic is watched, which stands out even on a
# busy machine. On the fast clock, the default model has a lone host's baseline within half a minute.
CONFIG = {
    "features": {name: {"enabled": False} for name in CATALOGUE}
    | {"network_transmit_bytes_per_second": {"transform": "none", "min_deviation": 5e6}},
    "hosts": {"rules": [{"match": "lab-*", "group": "lab", "labels": {"team": "sre"}}]},
    "agent": {"host": HOST.upper(), "network_interfaces": ["lo"]},
}
LOAD = """
import socket, time
listener = socket.create_server(("127.0.0.1", 0))
sender, receiver = socket.create_connection(listener.getsockname()), listener.accept()[0]
block, end = bytearray(32768), time.monotonic() + 120
while time.monotonic() < end:
    sender.sendall(block)
    receiver.recv_into(block, 0, socket.MSG_WAITALL)
"""


@pytest.mark.alone
def test_an_alert_names_the_loaded_host_and_then_resolves(stack, tmp_path):
    webhook, daemon = stack.webhook(), stack.server(CONFIG, fast=True)
    stack.agent(daemon.url, "--interval", "200ms", config=CONFIG)
    alertmanager = stack.alertmanager(config=shipped_alertmanager(webhook))
    prometheus = stack.prometheus({"monitord": [daemon]}, rules=[shipped_rules(tmp_path)], alertmanagers=[alertmanager])
    eventually(lambda: prometheus.query("monitord_host_anomaly_score < 1"), 120, "the host to be learnt")
    assert not webhook.alerts(host=HOST)

    load = stack.run(sys.executable, "-c", LOAD, name="load")
    alert = eventually(lambda: webhook.alerts("firing", host=HOST), 90, "the alert")[0]
    assert alert["labels"]["alertname"] in ("MonitordHostAnomalous", "MonitordHostCritical")
    assert (alert["labels"]["group"], alert["labels"]["team"], alert["labels"]["instance"]) == ("lab", "sre", HOST)
    text = alert["annotations"]
    assert re.match(
        rf"{HOST} in group lab .*anomalous since 20.* UTC: network out [\d.]+ [MG]i?B/s; usually \d",
        text["description"],
    )
    assert HOST in request(text["url"]).text
    runbook, anchor = text["runbook_url"].split("#")
    assert f'id="{anchor}"' in request(runbook).text

    load.kill()
    eventually(lambda: webhook.alerts("resolved", host=HOST) and not alertmanager.alerts(host=HOST), 90, "the recovery")
