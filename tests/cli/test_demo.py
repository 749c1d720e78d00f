from pathlib import Path

from tests.support.client import request, scrape
from tests.support.machine import free_port
from tests.support.processes import MONITORD
from tests.support.waiting import eventually


def test_the_demo_shows_its_faults_and_leaves_nothing_behind(stack, tmp_path):
    url = f"http://127.0.0.1:{(port := free_port())}"
    homes = [f"{name}={tmp_path}" for name in ("STATE_DIRECTORY", "XDG_STATE_HOME", "HOME")]
    demo = stack.run("env", *homes, *MONITORD, "demo", "--listen", f"127.0.0.1:{port}", name="demo")
    eventually(lambda: "ready: open" in demo.log)

    page = request(url).text
    assert "simulated fleet" in page and "<b>disk latency " in page
    assert "full in about 2 h" in page
    fleet = request(f"{url}/api/v1/status").json()
    assert {"web-7", "db-3", "db-8", "storage-4"} <= {host["host"] for host in fleet["hosts"] if host["anomalous"]}
    assert fleet["counts"]["silent"] == 1 and fleet["counts"]["learning"] == 0 and fleet["counts"]["normal"] >= 53
    assert scrape(url).value("monitord_host_anomalous", host="web-7") == 1

    state = Path(demo.log.split("state in ")[1].splitlines()[0])
    assert demo.stop() == 0
    assert not state.exists() and not list(tmp_path.iterdir())
