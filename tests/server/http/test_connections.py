"""HTTP as clients really speak it, and as they should not."""

import gzip
import http.client
import json
import random
import time
from itertools import pairwise

import pytest

from monitord.sources.push.decoding import MAX_BODY
from tests.server.fleets import connect, numbered, raw_post
from tests.support.client import report
from tests.support.machine import free_port
from tests.support.processes import MONITORD, Daemon
from tests.support.waiting import eventually

PATH = "/api/v1/samples"


@pytest.fixture(scope="module")
def daemon(module_stack):
    return module_stack.server({"server": {"external_url": "https://ops.example/monitord/"}})


def body_of(host, seq=1):
    return json.dumps(numbered(host, [seq])).encode()


def read_all(link):
    return b"".join(iter(lambda: link.recv(65_536), b""))


def test_one_connection_may_mix_every_kind_of_request(daemon):
    link = http.client.HTTPConnection(daemon.address)
    before, statuses = daemon.metrics().value("monitord_samples_total"), []
    for method, path, body in (
        ("POST", PATH, body_of("mixed", 1)),
        ("POST", PATH, b"junk"),
        ("POST", "/monitord" + PATH, body_of("mixed", 2)),
        ("GET", "/monitord/metrics", None),
        ("HEAD", "/metrics", None),
        ("POST", PATH, body_of("mixed", 3)),
        ("POST", PATH, iter([b" ", body_of("mixed", 4)])),
        ("GET", PATH, None),
        ("GET", "/monitord", None),
    ):
        link.request(method, path, body)
        response = link.getresponse()
        response.read()
        statuses.append((response.status, response.will_close))
    link.close()
    assert statuses == [(status, False) for status in (204, 400, 204, 200, 200, 204, 204, 405, 302)]
    assert daemon.metrics().value("monitord_samples_total") == before + 4


@pytest.mark.parametrize("seed", range(5))
def test_pipelined_requests_may_be_cut_anywhere(daemon, stack, seed):
    last = b"GET /-/ready HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"
    stream = b"".join(raw_post(body_of(f"cut-{seed}", 10**power)) for power in range(4)) + last
    cuts = [0, *sorted(random.Random(seed).sample(range(len(stream)), 3 * seed**2)), len(stream)]
    link = connect(stack, daemon)
    for start, end in pairwise(cuts):
        link.sendall(stream[start:end])
        time.sleep(0.002)
    answers = read_all(link)
    assert (answers.count(b" 204 "), answers.count(b" 200 ")) == (4, 1)


@pytest.mark.parametrize("header", ["Content-Length: 3", "Transfer-Encoding: chunked", "X: " + "x" * 50_000])
def test_an_ambiguous_or_endless_head_is_refused(daemon, stack, header):
    link = connect(stack, daemon)
    link.sendall(raw_post(body_of("ambiguous"), header))
    assert b" 400 " in link.recv(100)
    assert "ambiguous" not in daemon.metrics().text


def test_huge_and_compressed_bodies_are_refused_by_name(daemon, stack):
    link = connect(stack, daemon)
    link.sendall(raw_post(b"").replace(b"Length: 0", b"Length: 99999999999"))
    assert b" 413 " in link.recv(100)
    for body in (b" " * (MAX_BODY + 1), iter([b" " * MAX_BODY, b" "])):
        response = daemon.request(PATH, body=body)
        assert (response.status, "8 MiB" in response.text) == (413, True)
    response = daemon.request(PATH, body=gzip.compress(bytes(10**7)), headers={"Content-Encoding": "gzip"})
    assert (response.status, "compressed" in response.text) == (415, True)
    refused = daemon.metrics().by("reason", "monitord_refused_samples_total")
    assert (refused["too_large"], refused["compressed"]) == (3, 1)


def test_a_large_body_within_the_limit_is_taken(daemon):
    assert daemon.request(PATH, body=body_of("padded").ljust(MAX_BODY)).status == 204


def test_stalled_clients_are_cut_off_and_delay_no_one(stack):
    daemon = stack.server({"server": {"limits": {"request_time": "1s"}}})
    request = raw_post(body_of("slow"))
    chunked = request.replace(b"Content-Length", b"Transfer-Encoding: chunked\r\nX").partition(b"{")[0]
    starts = [request[:30], request[:-1], chunked, b"", b"GET /metr"]
    links = [connect(stack, daemon) for _ in starts]
    agent = connect(stack, daemon)
    for link, start in zip(links, starts, strict=True):
        link.sendall(start)
    agent.sendall(request)
    assert b" 204 " in agent.recv(1000)
    assert [b" 408 " in read_all(link) for link in links] == [False, True, True, False, False]
    agent.sendall(request)  # idle for longer than a request may take
    assert b" 204 " in agent.recv(1000)


def test_unfinished_bodies_have_a_cap_that_spares_agents(stack):
    daemon = stack.server()
    unfinished = raw_post(bytes(MAX_BODY))[:-1]
    for _ in range(20):
        try:
            connect(stack, daemon).sendall(unfinished)
        except OSError:
            break
    eventually(lambda: daemon.metrics().value("monitord_refused_samples_total", reason="overload"))
    assert daemon.post(report("web-1", {"x": 1})).status == 204


def with_few_files(stack, tmp_path):
    port = free_port()
    command = ["prlimit", "--nofile=128", *MONITORD, "server", "--listen", f"127.0.0.1:{port}", "--state-dir", "state"]
    daemon = Daemon(command, tmp_path, port)
    stack.callback(daemon.kill)
    return daemon.start()


def test_idle_strangers_cannot_use_up_the_open_files(stack, tmp_path):
    daemon = with_few_files(stack, tmp_path)
    agent = connect(stack, daemon)
    for round_ in range(10):
        agent.sendall(raw_post(body_of("web-1", round_)))
        assert b" 204 " in agent.recv(1000)
        for _ in range(20):
            connect(stack, daemon)
        assert daemon.post(report("web-2", {"x": round_})).status == 204
    assert daemon.stop() == 0


def test_a_fleet_larger_than_the_open_files_is_served_by_turns(stack, tmp_path):
    daemon = with_few_files(stack, tmp_path)
    for number in range(200):
        agent = connect(stack, daemon)
        agent.sendall(raw_post(body_of(f"web-{number}")))
        assert b" 204 " in (answer := agent.recv(1000))
    assert b"Connection: close" in answer
