"""`monitord setup` and `monitord join`, in folders of their own. check_debs.sh runs them under systemd."""

import json
import shutil
import socket
import ssl

import pytest

from monitord.cli import main
from monitord.config.loader import load_config
from monitord.server.http.tokens import claims_of
from tests.support.credentials import make_private_authority
from tests.support.machine import CHECKOUT, free_port, program
from tests.support.processes import MONITORD, run_monitord
from tests.support.waiting import eventually


@pytest.fixture
def folder(tmp_path):
    program("openssl")
    (tmp_path / "daemon").mkdir()
    shutil.copy(CHECKOUT / "config/server.yaml", tmp_path / "daemon")
    return tmp_path / "daemon"


def setup(folder, *arguments):
    return main(["setup", *arguments, "--directory", str(folder)])


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_an_invited_host_and_the_local_agent_report_over_tls(folder, stack, tmp_path, capsys):
    port, host = free_port(), tmp_path / "host"
    (folder / "agent.yaml").write_text(f"agent:\n  servers: [http://127.0.0.1:{port}]\n")
    assert setup(folder, "localhost", "web-1", "--group", "web", "--listen", f"127.0.0.1:{port}") == 0
    invitation = (folder / "invitations/web-1.json").read_text()
    early = run_monitord("join", "--directory", host, input=invitation)
    assert (early.returncode, "refused" in early.stderr) == (1, True)

    command = [*MONITORD, "server", "--config", folder / "server.yaml", "--interval", "1s", "--state-dir", "state"]
    tls, token = ssl.create_default_context(cafile=host / "ca.pem"), (folder / "admin.token").read_text().strip()
    daemon = stack.service(*command, port=port, token=token, tls=tls)
    joined = run_monitord("join", "--directory", host, input=invitation)
    assert (joined.returncode, "accepts this host as web-1" in joined.stdout) == (0, True)
    for place in (host, folder):
        stack.run(*MONITORD, "agent", "--config", place / "agent.yaml", "--interval", "1s")
    both = {"web-1", socket.gethostname().lower()}
    assert eventually(lambda: daemon.metrics().by("host", "monitord_host_up").keys() == both)
    assert daemon.metrics().value("monitord_host_up", host="web-1", group="web") == 1

    hosts_token = (host / "agent.token").read_text().strip()
    assert (claims_of(hosts_token).host, claims_of(hosts_token).rights) == ("web-1", ("write",))
    printed = capsys.readouterr().out + joined.stdout
    assert token not in printed and hosts_token not in printed
    files = [path for place in (folder, host) for path in place.rglob("*") if path.is_file()]
    public = {path.name for path in files if path.stat().st_mode & 0o077}
    assert public == {"server.yaml", "agent.yaml", "ca.pem", "revoked"}


@pytest.mark.parametrize("name", ["monitord.example.com", "192.0.2.1", "2001:db8::1"])
def test_a_second_run_only_adds_invitations(folder, name):
    assert setup(folder, name) == 0
    first = contents(folder)
    assert load_config(folder / "server.yaml").server.listen == ":9733"
    assert setup(folder, name, "../db 1") == 0
    second = contents(folder)
    assert json.loads(second.pop("..%2Fdb%201.json"))["host"] == "../db 1"
    assert second == first
    assert (setup(folder, "web-2"), contents(folder).keys() - first.keys()) == (2, {"..%2Fdb%201.json"})


def test_a_certificate_of_ones_own_is_used_once_hosts_can_trust_it(folder, tmp_path, capsys):
    tls, authority = make_private_authority(tmp_path)
    (folder / "secrets").mkdir()
    for file in tls.values():
        shutil.copy(file, folder / "secrets")
    assert (setup(folder, "127.0.0.1", "web-1"), "must hold its authority" in capsys.readouterr().err) == (2, True)
    shutil.copy(authority, folder / "ca.pem")
    assert setup(folder, "127.0.0.1", "web-1") == 0
    assert json.loads(contents(folder)["web-1.json"])["authority"] == authority.read_text()
    assert contents(folder)["tls.crt"] == tls["cert_file"].read_bytes()


@pytest.mark.parametrize(
    ("arguments", "config", "cause"),
    [
        (["https://a.example"], "", "no scheme"),
        (["a.example:9733"], "", "--listen"),
        (["a,DNS:b"], "", "not a DNS name"),
        (["a.example", ""], "", "host name"),
        (["a.example", "--listen", "9733"], "", "host:port"),
        (["a.example"], "server: {listen: '127.0.0.1:1'}", "one key a line"),
        (["a.example"], "server:\n  lisen: a", "server.yaml:2"),
        (["a.example"], "server:\n  private_link: true", "private_link"),
    ],
)
def test_a_refused_setup_writes_nothing(folder, capsys, arguments, config, cause):
    (folder / "server.yaml").write_text(config)
    assert setup(folder, *arguments) == 2
    assert cause in capsys.readouterr().err
    assert contents(folder) == {"server.yaml": config.encode()}


def test_join_refuses_a_damaged_invitation_without_quoting_its_token(folder, tmp_path):
    setup(folder, "localhost", "web-1")
    text = (folder / "invitations/web-1.json").read_text()
    token = json.loads(text)["token"]
    for damaged in ("", token, text[:-50], text.replace("https:", "ftp:"), text.replace("MII", "")):
        result = run_monitord("join", "--directory", tmp_path / "host", input=damaged)
        assert (result.returncode, token in result.stderr, contents(tmp_path / "host")) == (2, False, {})
