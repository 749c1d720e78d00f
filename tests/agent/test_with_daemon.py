"""The real agent against the real daemon."""

from itertools import count

from monitord.agent.link import Link
from monitord.config.agent import AgentConfig, Endpoint
from tests.support.processes import run_monitord
from tests.support.waiting import eventually


def test_through_an_outage_and_lost_answers_every_sample_counts_once(stack, receiver):
    daemon, attempts, seqs = stack.server({"interval": "1s"}), count(), set()

    def flaky_proxy(report, headers):
        attempt = next(attempts)
        if attempt < 3:
            return 502
        status = daemon.post(report).status
        seqs.update(sample["seq"] for sample in report["samples"])
        return b"" if attempt < 6 else status

    proxy = receiver(flaky_proxy)
    agent = stack.agent(proxy.url, "--interval", "200ms")
    eventually(lambda: len(proxy.seqs) > 5)
    agent.stop()
    eventually(lambda: daemon.metrics().value("monitord_samples_total") == len(seqs) == max(seqs))
    assert daemon.metrics().value("monitord_repeated_samples_total") > 0


def test_a_bound_token_custom_features_and_a_cloned_host(stack, tmp_path):
    key, token = tmp_path / "key", tmp_path / "token"
    run_monitord("token", "init", key)
    token.write_text(run_monitord("token", "create", "--key-file", key, "--host", "web-1").stdout)
    reader = run_monitord("token", "create", "--key-file", key, "--right", "read").stdout.strip()
    daemon = stack.server({"interval": "1s", "server": {"auth": {"key_files": [key]}}}, token=reader)
    (tmp_path / "a.prom").write_text('host 1\nbig 1e31\nqueue{name="é \\"x\\""} 3\n', encoding="utf-8")
    config = {"interval": "200ms", "agent": {"token_file": token, "textfile_directory": tmp_path, "group": "web"}}
    for _ in range(2):
        stack.agent(daemon.url, "--host", "WEB-1", config=config)
    eventually(lambda: daemon.metrics().value("monitord_host_duplicate_agents", host="web-1", group="web"))
    assert not any(daemon.metrics().by("reason", "monitord_refused_samples_total").values())


def test_this_daemon_is_not_taken_for_the_first_release(stack):
    answer = Link(Endpoint.parse(stack.server().url), AgentConfig()).post(b'{"host":"a","sent_at":1,"samples":[]}')
    assert (answer.status, answer.first_release) == (204, False)
