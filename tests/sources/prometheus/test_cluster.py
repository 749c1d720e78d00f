"""Shards and replicas, with the shipped configs on real HAProxy, Prometheus and Alertmanager."""

import http.client
import re
import ssl
import time

import pytest

from monitord.analysis.simulator import Fault, Fleet
from monitord.config.loader import load_config
from monitord.durations import DAY, HOUR
from tests.agent.receiver import self_signed
from tests.sources.prometheus.estate import Estate, past
from tests.support.alerting import shipped, shipped_alertmanager, shipped_rules
from tests.support.client import post_samples, report, request
from tests.support.fleet import AFTERNOON, Reporter
from tests.support.machine import CHECKOUT, free_port, program
from tests.support.processes import run_monitord
from tests.support.waiting import eventually

CLUSTER = CHECKOUT / "config" / "cluster"
SETTINGS = {"interval": "1s", "detection": {"silent_after": "6s"}}
ROLES = ("web", "db", "cache", "batch", "storage")


def levels(daemons, name="monitord_host_log_probability"):
    """By host, over daemons that must have no host in common."""
    pairs = [pair for daemon in daemons for pair in daemon.metrics().by("host", name).items()]
    assert len(dict(pairs)) == len(pairs)
    return dict(pairs)


def wait_for_scoring(daemons):
    now = time.time()
    finished = "monitord_last_interval_timestamp_seconds"
    eventually(lambda: all(daemon.metrics().value(finished) > now // 1 + 1 for daemon in daemons))


class Machine:
    """Three shards behind HAProxy, with TLS and tokens, from the shipped files."""

    def __init__(self, stack):
        self._stack, self.port, key = stack, free_port(), stack.folder / "auth.key"
        self.url = f"https://127.0.0.1:{self.port}"
        _, self.certificate = self_signed(stack.folder)
        (stack.folder / "key.pem").rename(f"{self.certificate}.key")  # where HAProxy looks for it
        self.tls = ssl.create_default_context(cafile=self.certificate)
        run_monitord("token", "init", key)
        self.writer, self.reader = (
            run_monitord("token", "create", "--key-file", key, "--right", right).stdout.strip()
            for right in ("write", "read")
        )
        self.shards = []
        for index in range(3):
            server = shipped("cluster/agent-shard.yaml")["server"]
            server |= {"auth": {"key_files": [key]}, "external_url": f"{self.url}/shard-{index}"}
            self.shards.append(stack.server(SETTINGS | {"server": server}, token=self.reader))
        self.proxy = None
        self.route()

    def route(self, without="\0"):
        text = (CLUSTER / "haproxy.cfg").read_text().replace("/dev/log", "stderr")
        text = text.replace(":9733", f"127.0.0.1:{self.port}").replace(
            "/etc/haproxy/monitord.pem", str(self.certificate)
        )
        for index, shard in enumerate(self.shards):
            text = text.replace(f"127.0.0.1:974{index} ", f"{shard.address} ")
        config = self._stack.folder / "haproxy.cfg"
        config.write_text("".join(line for line in text.splitlines(keepends=True) if without not in line))
        if self.proxy:
            self.proxy.kill()
        self.proxy = self._stack.run(program("haproxy"), "-db", "-f", config, name="haproxy")
        eventually(lambda: request(self.url, tls=self.tls).status == 404)

    def post(self, reports):
        for group in {one["group"] for one in reports}:
            theirs, header = [one for one in reports if one["group"] == group], {"X-Monitord-Group": group}
            assert post_samples(self.url, theirs, headers=header, token=self.writer, tls=self.tls).status == 204

    def scraped_by_prometheus(self):
        [job] = shipped("cluster/scrape.yml")["scrape_configs"]
        targets = job["static_configs"][0]
        targets["targets"] = [f"127.0.0.1:{self.port}/{entry.partition('/')[2]}" for entry in targets["targets"]]
        job |= {"static_configs": [targets], "authorization": {"credentials": self.reader}}
        job["tls_config"] = {"ca_file": self.certificate}
        return self._stack.prometheus(rules=[shipped_rules(self._stack.folder)], config={"scrape_configs": [job]})


@pytest.fixture(scope="module")
def machine(module_stack):
    return Machine(module_stack)


@pytest.mark.parametrize("name", ["agent.yaml", "agent-shard.yaml", "query-shard.yaml"])
def test_the_shipped_configs_load(name):
    assert load_config(CLUSTER / name) != load_config(None)


def test_haproxy_keeps_a_connection_between_samples_five_minutes_apart(stack):
    """With 0.4 s for a minute."""
    port, defaults = free_port(), re.search(r"(?s)\ndefaults.*?\n\n", (CLUSTER / "haproxy.cfg").read_text())[0]
    defaults = re.sub(r"(\d+)m\n", lambda minutes: f"{int(minutes[1]) * 400}ms\n", defaults)
    stack.haproxy(f"{defaults}frontend only\n bind 127.0.0.1:{port}\n http-request return status 200\n", port)
    agent = http.client.HTTPConnection("127.0.0.1", port)
    stack.callback(agent.close)
    for pause in (0, 2):
        time.sleep(pause)
        agent.request("GET", "/")
        with agent.getresponse() as answer:
            assert answer.status == 200


def test_shards_behind_haproxy_give_the_scores_of_one_daemon(stack, machine):
    whole, fleet = stack.server(SETTINGS), Fleet(hosts=150, roles=ROLES)
    for step in range(4):
        samples = fleet.between(AFTERNOON + 10 * step, AFTERNOON + 10 * step + 10)
        reports = [
            report(samples.hosts[index], dict(zip(samples.features, row, strict=True)), group=samples.groups[index])
            for index, row in zip(samples.host_index, samples.values.tolist(), strict=True)
        ]
        machine.post(reports)
        whole.post(reports)
        wait_for_scoring([whole, *machine.shards])
    assert sum(bool(levels([shard])) for shard in machine.shards) > 1
    for name in ("monitord_host_log_probability", "monitord_host_anomaly_score"):
        assert levels(machine.shards, name) == pytest.approx(levels([whole], name), rel=1e-5)


def test_a_group_moved_to_another_shard_raises_no_silent_alert(stack, machine):
    prometheus, reporter = machine.scraped_by_prometheus(), Reporter(machine, Fleet(hosts=150, roles=ROLES), 1)
    stack.callback(reporter.close)
    (token := stack.folder / "token").write_text(machine.writer)
    agent = {"token_file": token, "ca_file": machine.certificate, "group": "web", "host": "real"}
    stack.agent(machine.url, "--interval", "1s", config={"agent": agent})
    eventually(lambda: len(prometheus.query("monitord_host_up == 1")) == 151)
    since = time.time()
    [old] = [shard for shard in machine.shards if "web-1" in levels([shard])]
    assert "real" in levels([old])
    leaving = set(levels([old]))

    machine.route(without=f"{old.address} id")
    eventually(lambda: not any(levels([old], "monitord_host_up").values()))
    # A host that does die shows that the rule has had its chance.
    reporter.silent.add("web-2")
    eventually(lambda: prometheus.query('ALERTS{alertname="MonitordHostSilent", alertstate="firing"}'))
    ever = f'last_over_time(ALERTS{{alertname="MonitordHostSilent"}}[{time.time() - since:.0f}s])'
    assert {series["metric"]["host"] for series in prometheus.query(ever)} == {"web-2"}
    assert {
        series["metric"]["host"] for series in prometheus.query("count by (host) (monitord_host_up) > 1")
    } == leaving


def test_shards_of_a_query_source_give_the_scores_of_one_daemon(stack):
    hosts = [f"{role}-{number}" for role in ROLES for number in range(3)]
    estate, now = Estate(stack, []), time.time()
    prometheus = estate.scraped_by(stack, past(stack.folder, dict.fromkeys(hosts, (now - 20 * HOUR, now - 30))))
    source = {"url": prometheus.url, "history": f"{DAY}s", "history_step": "1m"}
    parts = [{}, *({"shard": {"index": index, "count": 3}} for index in range(3)), {"selector": 'group="db"'}]
    whole, *shards, selected = daemons = [
        stack.server({"interval": "1s", "prometheus": source | part}) for part in parts
    ]
    eventually(lambda: all("INFO reading" in daemon.log for daemon in daemons) and prometheus.query("up"))
    # One scrape, dated ahead so that every daemon finds it in the same interval.
    moment = time.time() + 3
    estate.clock, estate.hosts = lambda: moment, hosts
    eventually(lambda: time.time() > moment)
    eventually(lambda: all(daemon.metrics().value("monitord_samples_total") for daemon in daemons if levels([daemon])))
    wait_for_scoring(daemons)
    expected = levels([whole])
    assert sum(bool(levels([shard])) for shard in shards) > 1
    assert levels(shards) == pytest.approx(expected, rel=0.02, abs=0.1)
    assert levels([selected]) == pytest.approx({h: expected[h] for h in hosts if "db" in h}, rel=0.02, abs=0.1)


def test_killing_a_replica_in_an_incident_neither_loses_nor_doubles_the_notification(stack):
    replicas, hook = [stack.server(fast=True) for _ in range(2)], stack.webhook()
    alertmanager = stack.alertmanager(config=shipped_alertmanager(hook))
    prometheus = stack.prometheus(
        {"monitord": replicas}, rules=[shipped_rules(stack.folder)], alertmanagers=[alertmanager]
    )
    healthy = Fleet(hosts=50, roles=["web"])
    reporters = [Reporter(replica, healthy, 0.2, warm=True) for replica in replicas]
    for reporter in reporters:
        stack.callback(reporter.close)

    def become(fleet):
        for reporter in reporters:
            reporter.fleet = fleet

    def notified(status):
        return [alert["labels"]["alertname"] for alert in hook.alerts(status, host="web-7")]

    eventually(lambda: len(prometheus.query("monitord_host_anomaly_score >= 0")) == 100)
    become(Fleet(hosts=50, roles=["web"], faults=[Fault("cpu_hog", ["web-7"], AFTERNOON, duration=DAY)]))
    eventually(lambda: len(prometheus.query('monitord_host_critical{host="web-7"} == 1')) == 2)
    eventually(lambda: "MonitordHostCritical" in notified("firing"))
    before = notified("firing")
    assert len(before) == len(set(before))

    servers = [word for replica in replicas for word in ("--server", replica.url)]
    assert run_monitord("maintenance", "web-9", "--for", "1h", *servers).returncode == 0
    for replica in replicas:
        eventually(lambda one=replica: one.metrics().value("monitord_host_state", host="web-9", state="maintenance"))

    replicas[0].kill()
    eventually(lambda: hook.alerts("firing", alertname="MonitordDown"))
    time.sleep(3)  # several rounds of evaluation and notification
    assert (notified("firing"), notified("resolved")) == (before, [])
    become(healthy)
    eventually(lambda: "MonitordHostCritical" in notified("resolved"))
    assert notified("firing").count("MonitordHostCritical") == 1
