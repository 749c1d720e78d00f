import socket
import time

import pytest

from monitord.agent.clock import uptime
from monitord.agent.link import Answer, Link
from monitord.agent.outbox import Reading
from monitord.agent.sender import Origin
from monitord.config.agent import AgentConfig, Endpoint
from monitord.errors import UserError
from tests.agent.receiver import self_signed

BODY = b'{"samples": []}'


@pytest.fixture
def link(stack):
    def connect(url, timeout=30, **settings):
        made = Link(Endpoint.parse(url), AgentConfig(**settings), timeout)
        stack.callback(made.close)
        return made

    return connect


@pytest.mark.parametrize(
    ("url", "endpoint"),
    [
        ("http://monitord:9733", (False, "monitord", 9733, "/api/v1/samples")),
        ("https://example.org/monitord/", (True, "example.org", 443, "/monitord/api/v1/samples")),
        ("http://[::1]:1/api/v1/samples", (False, "::1", 1, "/api/v1/samples")),
    ],
)
def test_urls(url, endpoint):
    assert Endpoint.parse(url) == endpoint


@pytest.mark.parametrize(
    "url", ["monitord:9733", "ftp://a", "http://", "http://a:b", "http://a/\r\nX: y", "http://a..b", "http://[::1"]
)
def test_a_bad_url_is_refused(url):
    with pytest.raises(ValueError, match="is not a server's URL"):
        AgentConfig(servers=(url,))


def test_a_password_in_a_url_is_refused_unquoted():
    with pytest.raises(ValueError, match="token_file") as refusal:
        AgentConfig(servers=("https://me:hunter2@example.org",))
    assert "hunter2" not in str(refusal.value)


def test_a_token_travels_in_clear_only_on_loopback_or_a_private_link():
    safe = ("https://example.org", "http://localhost:1", "http://127.0.0.2:1", "http://[::1]:1")
    AgentConfig(servers=safe, token_file="token")
    for url in ("http://example.org", "http://192.0.2.1", "http://127.0.0.1.example.org"):
        AgentConfig(servers=(url,), token_file="token", private_link=True)
        with pytest.raises(ValueError, match="in clear"):
            AgentConfig(servers=(*safe, url), token_file="token")


def test_one_connection_serves_every_kind_of_answer(link, receiver):
    answers = iter([204, (200, {}, b"{}"), (503, {"Retry-After": "7"}, b"too\nbusy\x1b"), 204])
    server = receiver(lambda *_: next(answers))
    connection = link(server.url + "/prefix", group="db é")
    assert [connection.post(BODY) for _ in range(4)][1:3] == [Answer(200), Answer(503, "503 too busy", 7)]
    ((path, group, _),) = {(post.path, post.headers["X-Monitord-Group"], post.client_port) for post in server.posts}
    assert (path, group) == ("/prefix/api/v1/samples", "db%20%C3%A9")


@pytest.mark.parametrize(
    ("raw", "status"),
    [
        (b"HTTP/1.1 204 No Content\r\n\r\n", 204),  # and then hangs up unannounced, as on an idle timeout
        (b"HTTP/1.0 200 OK\r\n\r\nuntil the end", 200),
        (b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n", 200),
        pytest.param(b"HTTP/1.1 502 Bad\r\nContent-Length: 999999\r\n\r\n" + b"x" * 70_000, 502, id="endless"),
        (b"SSH-2.0-OpenSSH\r\n", 0),
        (b"", 0),
    ],
)
def test_odd_answers(link, receiver, raw, status):
    connection = link(receiver(lambda *_: raw).url)
    answers = [connection.post(BODY) for _ in range(2)]
    assert [answer.status for answer in answers] == [status] * 2
    assert len(answers[0].reason) < 400


def test_a_hung_server_times_out(link):
    with socket.create_server(("127.0.0.1", 0)) as hung:
        assert link(f"http://127.0.0.1:{hung.getsockname()[1]}", timeout=0.1).post(BODY) == Answer(0, "timed out")


def test_a_redirect_is_not_followed(link, receiver):
    elsewhere = receiver()
    assert link(receiver(lambda *_: (307, {"Location": elsewhere.url}, b"")).url).post(BODY).status == 307
    assert not elsewhere.posts


def test_a_refused_token_is_read_again_and_never_repeated(link, receiver, tmp_path):
    def check(report, headers):
        return 204 if headers["Authorization"] == "Bearer new" else (401, {}, headers["Authorization"].encode())

    token = tmp_path / "token"
    token.write_text("old\n")
    connection = link(receiver(check).url, token_file=str(token))
    token.write_text("")
    assert connection.post(BODY).reason == "401 Bearer ***"
    token.write_text("new\n")
    assert [connection.post(BODY).status for _ in range(2)] == [401, 204]


def test_tls_trusts_only_the_given_authority_for_the_given_name(link, receiver, tmp_path):
    context, certificate = self_signed(tmp_path)
    server = receiver(tls=context)

    assert "CERTIFICATE_VERIFY_FAILED" in link(server.url).post(BODY).reason
    assert "mismatch" in link(server.url.replace("127.0.0.1", "localhost"), ca_file=str(certificate)).post(BODY).reason
    assert not server.posts
    assert link(server.url, ca_file=str(certificate)).post(BODY).status == 204
    with pytest.raises(UserError, match=r"key\.pem"):
        link(server.url, ca_file=str(tmp_path / "key.pem"))


@pytest.mark.parametrize("step", [-86_400, 86_400])
def test_a_clock_step_leaves_a_buffered_samples_age_right(monkeypatch, step):
    reading, stepped = Reading(1, uptime() - 600, {}), time.time() + step
    monkeypatch.setattr(time, "time", lambda: stepped)
    report = Origin("web-1", "id", AgentConfig()).report([reading])
    assert report.sent_at - report.samples[0].timestamp == pytest.approx(600, abs=30)
