"""Suspects from a real Prometheus: live from process-exporter, and from a made-up history of cAdvisor's."""

import sys
import time
from pathlib import Path

import numpy as np
import pytest

from monitord.config.loader import load_config
from monitord.server.suspects.findings import around_onset
from monitord.server.suspects.ranking import rank
from monitord.sources.prometheus.activity import ActivityReader
from tests.server.suspects.test_ranking import GB, SIZES, reason
from tests.sources.prometheus.history import create_blocks, lines
from tests.support.machine import free_port, program
from tests.support.site import REAL_TIME
from tests.support.stack import write_yaml
from tests.support.waiting import eventually

LOADS = Path(__file__).parents[1] / "suspects" / "loads.py"


def test_process_exporter_names_a_real_hog(stack, tmp_path):
    port, names = free_port(), {"process_names": [{"name": "{{.Comm}}", "comm": ["test-steady", "test-hog"]}]}
    options = [f"-web.listen-address=127.0.0.1:{port}", f"-config.path={write_yaml(tmp_path / 'names.yml', names)}"]
    stack.run(program("prometheus-process-exporter"), *options, "-recheck", "-children=false", "-gather-smaps=false")
    stack.run(sys.executable, LOADS, "test-steady", "spin", 0.45)
    prometheus = stack.prometheus({"processes": [f"127.0.0.1:{port}"]})
    # Of the test's processes alone, since the machine has other work.
    busy = 'count by (instance) (namedprocess_namegroup_num_procs{groupname=~"test-.*"}) / 4'
    source = {"url": prometheus.url, "history": "0s", "built_in": False, "queries": {"cpu_busy_ratio": busy}}
    features = {"cpu_busy_ratio": {"min_deviation": 0.002}}
    detection = REAL_TIME["detection"] | {"silent_after": "1m"}
    daemon = stack.server({"interval": "1s", "detection": detection, "prometheus": source, "features": features})

    def detail():
        return daemon.request("/api/v1/host?name=127.0.0.1").json()

    eventually(lambda: detail()["host"]["state"] == "normal")
    stack.run(sys.executable, LOADS, "test-hog", "spin", 0.3)
    eventually(lambda: detail()["suspects"][0]["name"] == "test-hog")


@pytest.mark.parametrize("host_label", ["instance", "nodename"])
def test_cadvisor_names_a_pods_leak_its_oom_kill_and_a_new_kernel(stack, tmp_path, host_label):
    now = time.time() // 60 * 60 - 4 * 3600
    times = np.arange(now - 6 * 3600, now, 60)
    level, leak = np.full(len(times), 20 * GB), GB + 8 * GB * np.clip((times - now) / (2 * 3600) + 1, 0, 1)
    kubelet, pod = 'instance="10.0.0.1:10250",job="kubelet",node="web-1"', 'namespace="shop",pod="cart-1"'
    cart = f'{kubelet},id="/kubepods/pod1/c",{pod},container="app"'
    memory = {
        cart: leak,
        f'{kubelet},id="/kubepods/pod1",{pod}': leak,
        f'{kubelet},id="/kubepods"': leak,
        f'{kubelet},id="/"': leak + level,
        f'{kubelet},id="/system.slice/postgresql.service"': level,
        'instance="10.0.0.2:10250",job="kubelet",node="web-2",id="/docker/1",name="elsewhere"': 2 * leak,
    }
    series = {f"container_memory_rss{{{labels}}}": values for labels, values in memory.items()}
    series |= {f"container_cpu_usage_seconds_total{{{labels}}}": times for labels in memory}
    series[f"container_oom_events_total{{{cart}}}"] = 1.0 * (times > now - 200)
    address = "web-1:9100" if host_label == "instance" else "10.0.0.1:9100"
    uname = f'node_uname_info{{instance="{address}",job="node",nodename="web-1",release="%s"}}'
    texts = [lines(series, times)]
    texts += [
        lines({uname % name: np.ones(len(part))}, part) for name, part in (("6.1", times[:99]), ("6.12", times[99:]))
    ]
    prometheus = stack.prometheus(storage=create_blocks(tmp_path / "data", texts))
    settings = {"prometheus": {"url": prometheus.url, "selector": 'job="node"', "host_label": host_label}}
    reader = ActivityReader(load_config(write_yaml(tmp_path / "monitord.yaml", settings)))

    activity = reader.activity("web-1", now - 120, now)
    [growth] = rank(activity, 120, [reason("memory_used_ratio", 0.6, 0.48)], SIZES)
    assert (growth.usage.process, growth.usage.unit) == ("app", "pod shop/cart-1")
    assert [(event.kind, event.unit) for event in around_onset(activity.events, 120)] == [
        ("oom_kill", "pod shop/cart-1")
    ]
    assert reader.upgrade("web-1", now) == (times[99], "6.1", "6.12")
    assert reader.activity("web-3", now - 120, now) is None
