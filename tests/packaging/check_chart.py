"""The Helm chart on a real API server, which has no nodes. `make check-chart` runs this; `make test` does not."""

import base64
import json
import os
import ssl
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.docs.pages import BLOCK, PAGES
from tests.support.client import request
from tests.support.credentials import make_certificate
from tests.support.machine import CHECKOUT, free_port, program
from tests.support.processes import MONITORD
from tests.support.stack import write_yaml
from tests.support.waiting import eventually

CHART = CHECKOUT / "packaging/helm/monitord"
UPGRADE = f"helm upgrade monitord {CHART} -n monitord --reuse-values"


@pytest.fixture(scope="module")
def shell(module_stack):
    """Runs a script against a cluster on loopback, where the docs' commands have installed the chart."""
    folder, port = module_stack.folder, free_port()
    etcd, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    urls = f"--listen-client-urls={etcd}", f"--advertise-client-urls={etcd}", f"--listen-peer-urls={peers}"
    module_stack.run(program("etcd"), *urls, name="etcd")
    certificate, key = make_certificate(folder)[0].values()
    (folder / "tokens.csv").write_text(f"{(token := os.urandom(16).hex())},admin,1,system:masters\n")
    flags = f"""--etcd-servers={etcd} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port}
        --endpoint-reconciler-type=none --tls-cert-file={certificate} --tls-private-key-file={key}
        --service-account-issuer=test --service-account-key-file={certificate} --service-account-signing-key-file={key}
        --token-auth-file={folder}/tokens.csv --authorization-mode=RBAC --service-cluster-ip-range=10.0.0.0/24"""
    server = module_stack.run(program("kube-apiserver"), *flags.split(), name="kube-apiserver")
    cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": certificate}
    kubeconfig = {
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    env = os.environ | {
        "KUBECONFIG": str(write_yaml(folder / "kubeconfig", kubeconfig)),
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "HOME": str(folder),
    }

    def run(script, check=True, **options):
        result = subprocess.run(["sh", "-ec", script], cwd=folder, env=env, capture_output=True, text=True, **options)
        assert not (check and result.returncode), result.stderr
        return result

    eventually(lambda: not (server.running and run("kubectl get --raw /readyz", check=False).returncode), every=1)
    assert server.running
    (folder / "packaging").symlink_to(CHECKOUT / "packaging")
    (commands,) = [body for _, body in BLOCK.findall(PAGES[CHECKOUT / "docs/kubernetes.md"]) if "helm install" in body]
    run(commands)
    return run


def get(shell, name):
    return json.loads(shell(f"kubectl -n monitord get {name} -o json").stdout)


def as_process(shell, workload, root):
    """The pod's command and environment, with its volumes laid out under `root`."""
    pod = get(shell, workload)["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    for mount in container["volumeMounts"]:
        folder, volume, files = Path(f"{root}{mount['mountPath']}"), volumes.get(mount["name"], {}), {}
        if "configMap" in volume:
            files = get(shell, f"configmap/{volume['configMap']['name']}")["data"]
        if "secret" in volume:
            secret = get(shell, f"secret/{volume['secret']['secretName']}")["data"]
            files = {name: base64.b64decode(data).decode() for name, data in secret.items()}
        folder.mkdir(parents=True)
        for name, text in files.items():
            (folder / name).write_text(text.replace(": /host", ": /").replace(": /etc/", f": {root}/etc/"))
    words = [
        f"{root}{word}" if word[0] == "/" else word.replace("$(NODE_NAME)", "node-1") for word in container["args"]
    ]
    env = {entry["name"]: f"{root}{entry['value']}" for entry in container["env"] if "value" in entry}
    return [*MONITORD, *words], env, container


def test_the_pods_configs_and_secrets_make_a_working_pair(shell, stack, module_stack, tmp_path):
    shell(f"{UPGRADE} --set interval=1s,agent.config.group=nodes,server.config.server.limits.series=20000000")
    credentials, port = module_stack.folder / "credentials", free_port()
    tls = ssl.create_default_context(cafile=credentials / "ca.pem")
    token = (credentials / "prometheus.token").read_text().strip()
    command, env, container = as_process(shell, "statefulset/monitord-server", tmp_path / "server")
    command += ["--listen", f"127.0.0.1:{port}"]
    daemon = stack.service(*command, port=port, env=env, wait=False, token=token, tls=tls)
    eventually(daemon.is_ready, timeout=240)  # the volume is empty, so it compiles the detector
    for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
        asked = container[probe]["httpGet"]
        assert request(f"{asked['scheme'].lower()}://{daemon.address}{asked['path']}", tls=tls).status == 200

    command, env, _ = as_process(shell, "daemonset/monitord-agent", tmp_path / "agent")
    stack.run(*command, "--server", daemon.url, env=env)
    assert eventually(lambda: daemon.metrics().series("monitord_host_up", host="node-1", group="nodes"))
    assert "https://monitord.monitord.svc:9733" in (tmp_path / "agent/etc/monitord/agent.yaml").read_text()
    assert not list((tmp_path / "agent").rglob("*.key"))


def test_only_the_agent_needs_more_than_the_restricted_standard(shell):
    shell("kubectl create namespace strict; kubectl label namespace strict pod-security.kubernetes.io/warn=restricted")
    longest_name = "a" * 53
    render = f"helm template {longest_name} {CHART} --set server.image.repository=a,agent.image.repository=b"
    apply = "| kubectl -n strict apply --dry-run=server --validate=strict -f -"
    assert "PodSecurity" not in shell(f"{render},agent.enabled=false {apply}").stderr
    assert "host namespaces (hostNetwork=true, hostPID=true)" in shell(f"{render} {apply}").stderr


def test_a_changed_config_restarts_only_its_own_pods(shell):
    def generations():
        names = "statefulset/monitord-server", "daemonset/monitord-agent"
        return [get(shell, name)["metadata"]["generation"] for name in names]

    server, agent = generations()
    shell(f"{UPGRADE} --set server.config.detection.false_alarm_budget=0.5")
    assert generations() == [server + 1, agent]


def test_the_operators_objects_hold_the_shipped_rules_and_find_the_service(shell):
    for kind in ("ServiceMonitor", "PrometheusRule"):  # stand-ins, which accept any field
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        spec = {
            "group": "monitoring.coreos.com",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": f"{kind.lower()}s"},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        }
        head = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
        name = {"name": f"{kind.lower()}s.monitoring.coreos.com"}
        shell("kubectl apply -f -", input=json.dumps(head | {"metadata": name, "spec": spec}))
    shell("kubectl wait --for condition=established crd --all")
    shell(f"{UPGRADE} --set serviceMonitor.enabled=true,prometheusRule.enabled=true,prometheusRule.labels.release=a")
    rule, monitor = get(shell, "prometheusrule/monitord"), get(shell, "servicemonitor/monitord")["spec"]
    assert rule["spec"] == yaml.safe_load((CHECKOUT / "config/prometheus/rules.yml").read_text())
    assert rule["metadata"]["labels"]["release"] == "a"
    service, (endpoint,) = get(shell, "service/monitord"), monitor["endpoints"]
    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert endpoint["port"] == service["spec"]["ports"][0]["name"]
    for source in (endpoint["authorization"]["credentials"], endpoint["tlsConfig"]["ca"]["secret"]):
        assert source["key"] in get(shell, f"secret/{source['name']}")["data"]


def test_it_passes_lint_and_uninstalls(shell):
    images = "--set server.image.repository=a,agent.image.repository=b"
    shell(f"helm lint --strict {CHART} {images}")
    assert "image.repository" in shell(f"helm template {CHART}", check=False).stderr
    shell(f"helm install second {CHART} -n second --create-namespace {images}; helm uninstall second -n second")
    assert shell("kubectl -n second get all,configmap -o name").stdout == ""
