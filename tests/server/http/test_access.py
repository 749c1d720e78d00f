"""Rights, tokens, TLS, and what the loopback default keeps out."""

import base64
import json
import signal
import ssl
import subprocess
import time
import urllib.request

import msgspec
import pytest

from monitord.config.root import Config
from monitord.errors import UserError
from monitord.server import preflight
from monitord.server.http import tokens
from monitord.server.http.access import Authoriser
from monitord.sources.refusals import Refusal
from tests.server.fleets import connect, raw_post
from tests.support.client import report
from tests.support.credentials import make_certificate, make_key, make_token
from tests.support.machine import program
from tests.support.processes import run_monitord
from tests.support.waiting import eventually

SAMPLE = report("web-1", {"x": 1})


@pytest.fixture(scope="module")
def plain(module_stack):
    return module_stack.server()


@pytest.fixture
def key(tmp_path):
    return make_key(tmp_path / "auth.key")


def config_of(**server):
    return msgspec.convert({"server": server}, Config, dec_hook=lambda kind, value: kind(value))


def status(authoriser, token, right, now=None):
    try:
        authoriser.authorise("GET", "1.1", {"authorization": f"Bearer {token}"}, right, now or time.time())
    except Refusal as refusal:
        assert token not in str(refusal)
        return refusal.status
    return 200


def test_scripts_post_with_no_ceremony(plain):
    url, body = plain.url + "/api/v1/samples", json.dumps(SAMPLE)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, body.encode()) as response:
        assert response.status == 204
    curl = subprocess.run([program("curl"), "--noproxy", "*", "-sw%{http_code}", "-d", body, url], capture_output=True)
    assert curl.stdout == b"204"


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
        {"Host": "rebound.example:9733", "Sec-Fetch-Site": "same-origin"},
        {"Host": "127.0.0.1.rebound.example"},
        {"X-Forwarded-For": "192.0.2.1"},
        {"Forwarded": "for=192.0.2.1"},
        {"Via": "1.1 proxy"},
    ],
    ids=str,
)
def test_the_default_refuses_other_sites_and_proxies(plain, headers):
    assert plain.post(report("intruder", {"x": 1}), headers=headers).status == 403
    assert plain.request("/metrics", headers=headers).status == 403
    assert "intruder" not in plain.metrics().text


def test_a_bare_nginx_is_recognised(plain, stack):
    link = connect(stack, plain)
    link.sendall(b"GET /metrics HTTP/1.0\r\nHost: 127.0.0.1\r\nConnection: close\r\n\r\n")
    assert b" 403 " in link.recv(100)


def test_in_a_browser_only_its_own_pages_and_links_reach_it(plain, page, stack):
    other = stack.server()
    post = "([url, body]) => fetch(url + '/api/v1/samples', {method: 'POST', mode: 'no-cors', body}).catch(() => 0)"
    for site, host in ((other, "foreign"), (plain, "own")):
        page.goto(site.url + "/-/healthy")
        page.evaluate(post, [plain.url, json.dumps(report(host, {"x": 1}))])
    assert {"own", "foreign"} & plain.metrics().by("host", "monitord_host_up").keys() == {"own"}
    page.goto(other.url + "/-/healthy")
    with page.expect_navigation() as navigation:
        page.evaluate("url => { location = url }", plain.url + "/metrics")
    assert navigation.value.status == 200


def test_rights_are_separate(key):
    authoriser = Authoriser(config_of(auth={"key_files": [str(key)]}))
    rights = ("write", "read", "admin")
    assert [[status(authoriser, make_token(key, held), asked) for asked in rights] for held in rights] == [
        [200, 403, 403],
        [403, 200, 403],
        [403, 200, 200],
    ]


def test_foreign_altered_and_expired_tokens_are_refused(key, tmp_path):
    authoriser = Authoriser(config_of(auth={"key_files": [str(key)]}))
    reader, admin = make_token(key, "read", expires=time.time() + 60), make_token(key, "admin")
    spliced = admin.rpartition(".")[0] + "." + reader.rpartition(".")[2]
    for token in (make_token(make_key(tmp_path / "other"), "admin"), spliced, reader[:-1], key.read_text(), "é.é.é"):
        assert status(authoriser, token, "read") == 401
    assert [status(authoriser, reader, "read", time.time() + later) for later in (0, 61)] == [200, 401]


@pytest.mark.parametrize("listen", ["0.0.0.0:9733", ":9733", "[::]:9733", "192.0.2.1:9733", "monitord.example:9733"])
def test_beyond_loopback_it_needs_credentials_and_encryption(key, listen):
    auth = {"key_files": [str(key)]}
    with pytest.raises(UserError, match="needs credentials"):
        preflight.check(config_of(listen=listen, private_link=True))
    with pytest.raises(UserError, match="in clear"):
        preflight.check(config_of(listen=listen, auth=auth))
    assert preflight.check(config_of(listen=listen, auth=auth, private_link=True)).tls is None


def test_unusable_secrets_are_named(key, tmp_path):
    (tmp_path / "short").write_text("hunter2")
    (tmp_path / "revoked").write_text("# note\n\nall of them\n")
    for server, words in (
        ({"auth": {"key_files": [str(tmp_path / "short")]}}, "does not hold a signing key"),
        ({"auth": {"key_files": [str(key)], "revoked_file": str(tmp_path / "revoked")}}, "revoked:3"),
        ({"auth": {"key_files": [str(key)], "revoked_file": str(tmp_path / "missing")}}, "No such file"),
        ({"tls": {"cert_file": str(key), "key_file": str(key)}}, "PEM"),
    ):
        with pytest.raises(UserError, match=words):
            preflight.check(config_of(**server))


def test_credentials_apply_on_loopback_and_stay_out_of_the_log(stack, key):
    reader, writer = make_token(key, "read"), make_token(key, "write", host="WEB-1")
    daemon = stack.server({"server": {"auth": {"key_files": [key]}}})
    assert [daemon.post(SAMPLE, token=token).status for token in (None, reader, writer)] == [401, 403, 204]
    assert daemon.post(report("web-2", {"x": 1}), token=writer).status == 403
    assert daemon.post(SAMPLE, token=writer, headers={"X-Forwarded-For": "192.0.2.1"}).status == 204
    assert daemon.request("/metrics").headers["WWW-Authenticate"].startswith("Basic")
    basic = {"Authorization": "Basic " + base64.b64encode(f"anyone:{reader}".encode()).decode()}
    assert daemon.request("/metrics", headers=basic).status == 200
    assert daemon.request("/metrics", headers=basic | {"Origin": "https://other.example"}).status == 403
    link = connect(stack, daemon)
    link.sendall(raw_post(b"{}", f"Authorization: Bearer {writer}\0"))
    assert b" 400 " in link.recv(100)
    assert not any(secret in daemon.log for secret in (reader, writer, key.read_text()))


def test_tokens_are_made_offline_rotated_and_revoked(stack, tmp_path):
    old, new, revoked = tmp_path / "old.key", tmp_path / "new.key", tmp_path / "revoked"

    def token(*words):
        done = run_monitord("token", *words)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def reload(*keys):
        count = daemon.log.count("reloaded")
        auth = {"key_files": [str(key) for key in keys], "revoked_file": str(revoked)}
        daemon.config_file.write_text(json.dumps({"server": {"auth": auth}}))
        daemon.signal(signal.SIGHUP)
        eventually(lambda: daemon.log.count("reloaded") > count)
        return [daemon.post(SAMPLE, token=held).status for held in (first, fleet, bound)]

    token("init", old)
    assert old.stat().st_mode & 0o077 == 0
    assert run_monitord("token", "init", old).returncode == 2
    daemon = stack.server({"server": {"auth": {"key_files": [old]}}})
    first, fleet = token("create", "--key-file", old), make_token(make_key(new), "write")
    bound = token("create", "--key-file", new, "--host", "web-1", "--expires", "1d")
    (tmp_path / "token").write_text(bound)
    assert "web-1" in token("show", tmp_path / "token")
    revoked.touch()
    assert reload(new, old) == [204, 204, 204]

    kept_alive, request = (
        connect(stack, daemon),
        raw_post(json.dumps(SAMPLE).encode(), f"Authorization: Bearer {fleet}"),
    )
    kept_alive.sendall(request)
    assert b" 204 " in kept_alive.recv(1000)
    token("revoke", "--revoked-file", revoked, "--id", tokens.claims_of(fleet).id)
    assert reload(new) == [401, 401, 204]
    kept_alive.sendall(request)
    assert b" 401 " in kept_alive.recv(1000)

    token("revoke", "--revoked-file", revoked, "--host", "Web-1")
    assert reload(new) == [401, 401, 401]
    assert daemon.post(SAMPLE, token=make_token(new, "write", host="web-1")).status == 204


def test_a_replaced_certificate_is_served_after_a_reload_and_a_broken_one_is_not(stack, tmp_path):
    section, old = make_certificate(tmp_path)
    daemon = stack.server({"server": {"tls": section}}, tls=old)
    assert daemon.post(SAMPLE).status == 204
    _, new = make_certificate(tmp_path)
    daemon.signal(signal.SIGHUP)
    eventually(lambda: daemon.post(SAMPLE, tls=new).status == 204)
    with pytest.raises(ssl.SSLError):
        daemon.post(SAMPLE)
    section["key_file"].write_text("half written")
    daemon.signal(signal.SIGHUP)
    eventually(lambda: daemon.metrics(tls=new).value("monitord_config_last_reload_successful") == 0)
