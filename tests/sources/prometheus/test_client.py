"""Credentials, retries and bad answers: against a real Prometheus with TLS, and against a scripted server."""

import gzip
import json
import threading
import time
from email.utils import formatdate

import numpy as np
import pytest

from monitord.errors import UserError
from monitord.sources.prometheus.answers import Grid
from monitord.sources.prometheus.client import BadQuery, Client, Unreachable
from tests.agent.receiver import self_signed
from tests.sources.prometheus.reading import configured
from tests.support.loopback import LoopbackServer, QuietHandler
from tests.support.machine import free_port, program
from tests.support.stack import write_yaml
from tests.support.waiting import eventually

GRID = Grid(100, 3, 10)
SERIES = {"metric": {"instance": "a"}, "values": [[1000, "1e+06"], [1010, "+Inf"], [1020.0, "-2.5"], [1030, "7"]]}
GOOD = {"status": "success", "data": {"resultType": "matrix", "result": [SERIES]}}
PASSWORD, ITS_HASH = "open sesame", "$2b$04$fK.adiBvxo/XCBX9TulF.ODcT2p8yEMgka0tlx1qQhBIMKlQlpQqu"


class Scripted(LoopbackServer):
    """Gives its (status, body, headers) answers in turn, and the last one ever after."""

    def __init__(self, stack, *answers):
        self.requests = requests = []

        class Handler(QuietHandler):
            def do_POST(self):
                self.rfile.read(int(self.headers["Content-Length"]))
                status, body, headers = answers[min(len(requests), len(answers) - 1)]
                requests.append((self.path, self.headers))
                body = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.respond(status, headers, body)

        super().__init__(stack, Handler)


def client(url, **settings):
    return Client(configured(url, **settings).prometheus)


@pytest.fixture
def token_file(tmp_path):
    (tmp_path / "token").write_text("s3cret-token\n")
    return str(tmp_path / "token")


def test_basic_auth_and_a_private_authority_on_a_real_prometheus(stack, tmp_path):
    certificate, key, password = self_signed(tmp_path)[1], tmp_path / "key.pem", tmp_path / "password"
    web = {"tls_server_config": {"cert_file": certificate, "key_file": key}, "basic_auth_users": {"sre": ITS_HASH}}
    address = f"127.0.0.1:{free_port()}"
    stack.run(
        program("prometheus"),
        f"--config.file={write_yaml(tmp_path / 'prometheus.yml', {})}",
        f"--web.config.file={write_yaml(tmp_path / 'web.yml', web)}",
        f"--web.listen-address={address}",
        f"--storage.tsdb.path={tmp_path / 'data'}",
    )
    password.write_text(PASSWORD)
    settings = {"username": "sre", "password_file": str(password)}
    trusting = client(f"https://{address}", ca_file=str(certificate), **settings)
    assert trusting.query("vector(time())", GRID).values.tolist() == [[1000, 1010, 1020]]
    with pytest.raises(Unreachable, match=r"not trusted.*ca_file"):
        client(f"https://{address}", **settings).query("up", GRID)
    password.write_text("another")
    with pytest.raises(Unreachable, match=r"refuses access \(HTTP 401\)"):
        trusting.query("up", GRID)


def test_token_tenant_and_headers_are_sent_under_the_urls_prefix(stack, token_file):
    server = Scripted(stack, (200, GOOD, {}))
    settings = {"token_file": token_file, "tenant": "a|b", "headers": {"THANOS-TENANT": "c"}}
    values = client(server.url + "/prometheus/api/v1/", **settings).query("up", GRID).values
    np.testing.assert_array_equal(values, [[1e6, np.nan, -2.5]])
    [(path, headers)] = server.requests
    assert path == "/prometheus/api/v1/query_range"
    assert headers["Authorization"] == "Bearer s3cret-token"
    assert (headers["X-Scope-OrgID"], headers["THANOS-TENANT"]) == ("a|b", "c")


def test_a_redirect_is_not_followed(stack, token_file):
    elsewhere = Scripted(stack, (200, GOOD, {}))
    server = Scripted(stack, (307, b"", {"Location": elsewhere.url + "/login?session=private"}))
    with pytest.raises(Unreachable, match=f"redirects to {elsewhere.url}/login; "):
        client(server.url, token_file=token_file).query("up", GRID)
    assert not elsewhere.requests


def test_an_error_page_that_echoes_the_token_is_not_quoted_whole(stack, token_file):
    server = Scripted(stack, (502, b"bad gateway\nAuthorization: Bearer s3cret-token", {}))
    with pytest.raises(Unreachable, match=r"HTTP 502: bad gateway Authorization: <secret>$"):
        client(server.url, token_file=token_file).query("up", GRID, live=True)


def test_passing_failures_are_retried_after_the_pause_asked_for(stack):
    cut_short = (200, b'{"status"', {"Content-Length": 100})
    server = Scripted(stack, (429, b"", {"Retry-After": "1"}), cut_short, (200, GOOD, {}))
    began = time.monotonic()
    assert client(server.url).query("up", GRID).labels == [{"instance": "a"}]
    assert time.monotonic() - began >= 2


@pytest.mark.parametrize("as_date", [False, True])
def test_a_long_retry_after_holds_for_every_query(stack, as_date):
    server = Scripted(
        stack, (429, b"", {"Retry-After": formatdate(time.time() + 125, usegmt=True) if as_date else "120"})
    )
    asking = Client(configured(server.url).prometheus, patient=False)
    for expression in ("up", "node_load1"):
        with pytest.raises(Unreachable, match="asks for a pause of 2m"):
            asking.query(expression, GRID)
    assert len(server.requests) == 1


def test_a_refused_query_is_not_retried(stack):
    server = Scripted(stack, (400, {"status": "error", "error": "parse error in memory_limit_bytes", "data": None}, {}))
    with pytest.raises(BadQuery, match="parse error"):
        client(server.url).query("up", GRID)
    assert len(server.requests) == 1


@pytest.mark.parametrize(("warning", "partial"), [("store 3 is down", True), ("PromQL info: might not be", False)])
def test_a_warning_is_logged_once(stack, caplog, warning, partial):
    asking = client(Scripted(stack, (200, GOOD | {"warnings": [warning]}, {})).url)
    assert [asking.query("up", GRID, live=True).partial for _ in range(2)] == [partial] * 2
    assert caplog.text.count(warning) == 1


def test_a_compressed_answer_is_read(stack):
    server = Scripted(stack, (200, gzip.compress(json.dumps(GOOD).encode()), {"Content-Encoding": "gzip"}))
    assert client(server.url).query("up", GRID).values[0, 0] == 1e6


@pytest.mark.parametrize(
    ("status", "body", "message"),
    [
        (200, b"<html>Grafana</html>", "is not a Prometheus query API"),
        (404, b"not found", "path prefix"),
        (200, b"[" * 100_000, "is not a Prometheus query API"),
        (200, {"status": "success", "data": {"result": [{"metric": {}, "values": [[1, "x"]]}]}}, "malformed"),
        (200, {"status": "success", "data": {"result": [{"metric": {}, "values": [[1, "2", 3]]}]}}, "malformed"),
        (200, {"status": "success", "data": {"resultType": "scalar", "result": [1, "2"]}}, "not a series for each"),
    ],
    ids=range(6),
)
def test_what_is_no_answer_is_refused(stack, status, body, message):
    with pytest.raises(UserError, match=message):
        client(Scripted(stack, (status, body, {})).url).query("up", GRID)


def test_closing_ends_the_retries_at_once(stack):
    server = Scripted(stack, (503, b"starting", {"Retry-After": "30"}))
    asking = client(server.url)
    threading.Thread(target=lambda: (eventually(lambda: server.requests), asking.close())).start()
    with pytest.raises(Unreachable):
        asking.query("up", GRID)
    assert len(server.requests) == 1
