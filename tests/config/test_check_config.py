import re
import shlex
import subprocess

import pytest
import yaml

from monitord.cli import main
from monitord.config.root import Config
from tests.agent.receiver import self_signed
from tests.support.machine import CHECKOUT

EXAMPLES = [
    path
    for path in sorted((CHECKOUT / "config").rglob("*.yaml"))
    if yaml.safe_load(path.read_bytes()).keys() & set(Config.__struct_fields__) and path.parent.name != "grafana"
]


@pytest.fixture
def check(tmp_path, capsys):
    def check(text, *flags):
        (tmp_path / "site.yaml").write_text(text)
        return main(["check-config", str(tmp_path / "site.yaml"), *flags]), "".join(capsys.readouterr())

    return check


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_the_examples_are_valid(check, path):
    flags = ["--syntax-only"] if path.parent.name == "cluster" else []  # those name a site's secrets
    assert check(path.read_text(), "--strict", *flags)[0] == 0


@pytest.mark.parametrize("name", ["server.yaml", "agent.yaml"])
def test_what_the_examples_comment_out_is_valid_too(check, name):
    text = (CHECKOUT / "config" / name).read_text()
    uncommented = re.sub(r"(?m)^( *)# ( *(?:- \S|[a-z_]+:(?: |$)))", r"\1\2", text)
    status, output = check(uncommented, "--strict", "--syntax-only")
    assert (status, uncommented != text) == (0, True), output


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("features: {cpu_busy_ration: {enabled: false}}", "did you mean cpu_busy_ratio?"),
        ("features: {x: {ratio: {numerator: y, denominator: disk_latency_second}}}", "mean disk_latency_seconds?"),
        ("features: {y: {enabled: false}, x: {ratio: {numerator: y, denominator: z}}}", "input y is switched off"),
        ("""features: {'filesystem_use_ratio{mountpoint="/var/cache"}': {limits: false}}""", "filesystem_used_ratio?"),
        ("hosts: {rules: [{match: a, sensitivity: 0.5, features: disk_latency_second}]}", "mean disk_latency_seconds?"),
        ("groups: {web-*: {ephemeral: true}}", "patterns go under hosts.rules"),
    ],
)
def test_a_likely_slip_is_a_warning_that_strict_refuses(check, text, warning):
    status, output = check(text)
    assert (status, warning in output, check(text, "--strict")[0]) == (0, True, 1)


def test_a_queried_feature_is_taken_as_the_users_own(check):
    text = "prometheus: {queries: {mail_queue_length: queue}}\nfeatures: {mail_queue_length: {limit: 9}}"
    assert check(text, "--strict")[0] == 0


def test_a_titled_feature_is_taken_as_the_users_own(check):
    assert check("features: {tpu_busy_ratio: {title: TPU busy}}", "--strict")[0] == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("server: {listen: '0.0.0.0:9733'}", "needs credentials"),
        ("server: {auth: {key_files: absent.key}}", "absent.key"),
    ],
)
def test_it_refuses_what_the_daemon_would(check, text, message):
    status, output = check(text)
    assert (status, message in output, "site.yaml" in output) == (2, True, True)
    assert check(text, "--syntax-only")[0] == 0


def test_the_units_credentials_are_found_from_a_shell(check, tmp_path):
    text = "server: {auth: {key_files: secret_auth.key}}"
    (tmp_path / "secrets").mkdir()
    assert check(text)[0] == 2
    assert main(["token", "init", str(tmp_path / "secrets/auth.key")]) == 0
    assert check(text)[0] == 0


def test_certbots_links_are_refused_and_the_documented_hook_works(check, tmp_path):
    text = "server: {tls: {cert_file: secret_fullchain.pem, key_file: secret_privkey.pem}}"
    live, secrets = tmp_path / "live", tmp_path / "secrets"
    live.mkdir(mode=0o700)
    secrets.mkdir()
    for name, target in (("fullchain.pem", self_signed(tmp_path)[1]), ("privkey.pem", tmp_path / "key.pem")):
        (live / name).symlink_to(target)
        (secrets / name).symlink_to(live / name)
    status, output = check(text)
    assert status == 2 and "is a symbolic link" in output
    assert f"user cannot read {live}/privkey.pem" in check(text.replace("secret_", f"{live}/"))[1]

    for link in secrets.iterdir():
        link.unlink()
    command = re.search(r"certbot certonly[^`]*", (CHECKOUT / "docs/install.md").read_text())[0]
    hook = shlex.split(command)[-1].replace("/etc/monitord", str(tmp_path)).replace("systemctl", "echo")
    subprocess.run(["sh", "-c", hook], env={"RENEWED_LINEAGE": str(live)}, check=True)
    assert check(text, "--strict")[0] == 0
