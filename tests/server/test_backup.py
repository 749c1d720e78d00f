"""`monitord backup`, and the restore as the docs give it."""

import gzip
import subprocess
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.client import report
from tests.support.credentials import make_key, make_token
from tests.support.processes import run_monitord
from tests.support.site import Site


def restored(stack, archive, config=None):
    folder = archive.with_suffix("")
    folder.mkdir()
    subprocess.run(["tar", "-xf", archive, "-C", folder], check=True)
    return stack.server(config, "--state-dir", folder, fast=True), folder


def test_a_restored_backup_has_all_that_the_daemon_had(stack, tmp_path):
    config = {"detection": {"silent_after": "1d"}, "operations": {"record_samples": True}}
    with Site(stack.server(config, fast=True)) as site:
        site.fall_sick("db-1", "db-2")
        site.recover("db-1")
        assert site.post("verdict", incident="db-1", verdict="real", note="a cable").status == 200
        assert site.post("maintenance", host="web-2", duration="1d").status == 200
        site.daemon.post(sent := report("mail-1", {"queue": 1}, labels={"rack": "r1"}))
        done = site.run("backup", tmp_path / "copy.tar")
        assert (done.returncode, done.stdout.startswith("Saved"), done.stderr) == (0, True, "")
        assert (tmp_path / "copy.tar").stat().st_mode & 0o077 == 0
        assert not (site.daemon.state_dir / "backup.tmp").exists()

        daemon, folder = restored(stack, tmp_path / "copy.tar", config)
        states = {host: site.host(host, daemon)["state"] for host in ("db-1", "db-2", "web-2")}
        assert states == {"db-1": "normal", "db-2": "anomalous", "web-2": "maintenance"}
        found = sorted((one["host"], one["outcome"], one["verdict"], one["note"]) for one in site.incidents("", daemon))
    assert found == [("db-1", "recovered", "real", "a cable"), ("db-2", None, None, "")]
    daemon.post(sent)
    metrics = daemon.metrics()
    assert metrics.value("monitord_repeated_samples_total") == 1
    assert metrics.value("monitord_host_up", host="mail-1", rack="r1") == 1
    assert any(b'"db-2"' in gzip.decompress(path.read_bytes()) for path in folder.glob("recordings/*.gz"))
    assert ((folder / "charts").exists(), "WARNING" in daemon.log) == (True, False)


def test_only_an_admin_gets_one_and_a_failure_leaves_the_last_one(stack, tmp_path):
    key, target = make_key(tmp_path / "key"), tmp_path / "copy.tar"
    daemon = stack.server({"server": {"auth": {"key_files": [key]}}})

    def back_up(right):
        (tmp_path / "token").write_text(make_token(key, right))
        return run_monitord("backup", target, "--server", daemon.url, "--token-file", tmp_path / "token")

    assert back_up("admin").returncode == 0
    good = target.read_bytes()
    assert [(done.returncode, "admin right" in done.stderr) for done in map(back_up, ["read"])] == [(2, True)]
    (daemon.state_dir / "backup.tmp").touch()  # the daemon cannot make its folder
    assert [(done.returncode, "cannot make" in done.stderr) for done in map(back_up, ["admin"])] == [(3, True)]
    assert (target.read_bytes(), list(tmp_path.glob(".monitord-*"))) == (good, [])


@pytest.mark.parametrize("cut", ["before the snapshot", "within it"])
def test_an_answer_that_a_proxy_cut_short_is_not_kept(stack, tmp_path, cut):
    whole = stack.server().request("/api/v1/backup", "POST").body
    (tmp_path / "whole.tar").write_bytes(whole)
    with tarfile.open(tmp_path / "whole.tar") as archive:
        last = archive.getmembers()[-1]

    class Proxy(BaseHTTPRequestHandler):
        def do_POST(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(whole[: last.offset if cut == "before the snapshot" else last.offset_data + 10])

    with HTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.handle_request, daemon=True).start()
        done = run_monitord("backup", tmp_path / "copy.tar", "--server", f"127.0.0.1:{proxy.server_port}")
    assert (done.returncode, "not a whole" in done.stderr, (tmp_path / "copy.tar").exists()) == (3, True, False)
