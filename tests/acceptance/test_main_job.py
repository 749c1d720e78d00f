"""The job from end to end. `make compatibility` runs this on the oldest and the newest supported versions."""

import csv
import json

import pytest

from monitord.http_client import tls_context
from tests.support.credentials import make_private_authority
from tests.support.processes import run_monitord
from tests.support.waiting import eventually

START = 1_705_276_800


def test_an_agent_is_scored_under_a_private_authority_and_survives_a_restart(stack, tmp_path):
    tls, ca_file = make_private_authority(tmp_path)
    daemon = stack.server({"interval": "200ms", "server": {"tls": tls}}, tls=tls_context(ca_file, "ca_file"))
    (tmp_path / "mail.prom").write_text("queue_length 12\n")
    settings = {"host": "web-1", "ca_file": ca_file, "textfile_directory": tmp_path}
    agent = stack.agent(daemon.url, config={"interval": "200ms", "agent": settings})
    eventually(lambda: daemon.metrics().value("monitord_host_log_probability", host="web-1"), timeout=120)
    explained = run_monitord("explain", "web-1", "--json", "--server", daemon.url, "--ca-file", ca_file)
    assert "queue_length" in json.dumps(json.loads(explained.stdout)["features"])
    assert "web-1" in daemon.request("/").text
    assert (agent.stop(), daemon.stop()) == (0, 0)
    assert "restored 1 hosts" in daemon.start().log
    assert "Traceback" not in daemon.log + agent.log


@pytest.mark.parametrize("title", ["Fleet export\nRows,100\n\n", "Fleet export,,\n,,\n", "Fleet export\n\n\n"])
def test_a_replay_scores_every_row_below_title_lines(tmp_path, title):
    times = [START + 60 * minute for minute in range(100)]
    table, scores, report = tmp_path / "table.csv", tmp_path / "scores.csv", tmp_path / "report.html"
    table.write_text(title + "timestamp,host,queue\n" + "".join(f"{time},a,{time % 7}\n" for time in times))
    result = run_monitord("replay", table, "--output", scores, "--report", report)
    assert result.returncode == 0, result.stderr
    assert [float(row["timestamp"]) for row in csv.DictReader(scores.read_text().splitlines())] == times
