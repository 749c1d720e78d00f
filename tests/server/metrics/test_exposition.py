"""/metrics is a public interface. After a deliberate change: MONITORD_UPDATE_GOLDEN=1 pytest, and read the diff."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from monitord import __version__
from monitord.config.root import Config
from monitord.detect.engine import Engine
from monitord.detect.views import Status
from monitord.samples import Samples
from monitord.server import health
from monitord.server.metrics.alert_series import MOST_DETAILED, Links
from monitord.server.metrics.host_series import HostSeries
from monitord.server.scorer import Scorer
from monitord.server.storage.folder import StateFolder
from monitord.sources.admission import Admission, Admitted
from monitord.sources.push.ingest import Ingest
from tests.support.client import Metrics
from tests.support.machine import program
from tests.support.staged import NOW, StagedEngine

GOLDEN = Path(__file__).with_name("metrics.golden")
LINKS = Links("https://ops.example/monitord", "https://ops.example/runbook")
ODD_NAME = '<b>"100%s"\\é'


def add(engine, names, group="web"):
    count = len(names)
    engine.add(Samples(names, [group] * count, ["x"], np.arange(count), np.full(count, NOW), np.ones((count, 1))))


class Scene:
    def __init__(self, folder, groups):
        config = Config()
        self.admission = Admission(config)
        self.ingest, self.core = Ingest(config, self.admission), Scorer(config, StateFolder(folder), self.admission)
        self.engine = self.core.engine = StagedEngine(groups)
        self.set = self.engine.set

    def text(self, now=NOW):
        self.core.body_is_stale = True
        self.core.render(LINKS, now)
        own = health.Health(NOW).metrics(self.core, self.ingest, LINKS, now)
        return b"".join([*self.core.body, health.render(m for m in own if not m.name.startswith("process_"))]).decode()


@pytest.fixture
def scene(tmp_path):
    web = dict.fromkeys(["fine", "sick", "sick-and-dead", "resting", "booted", ODD_NAME], "web")
    scene = Scene(tmp_path, web | {f"db-{number}": "db" for number in range(1, 5)})
    scene.admission.admit({"sick": Admitted("web", frozenset("x"), {"team": 'the "A" team'})})
    scene.set("fine", Status.NORMAL, log_p=-3.25, log_epsilon=-20, score=0.1)
    scene.set(
        "sick",
        Status.ANOMALOUS,
        log_p=-812.5,
        log_epsilon=-21.5,
        score=7.5,
        alert=True,
        critical=True,
        alert_since=NOW - 60,
    )
    scene.set(
        "sick-and-dead", Status.SILENT, log_p=-90, score=2, alert=True, alert_since=NOW - 7200, last_heard=NOW - 600
    )
    scene.set("resting", Status.MAINTENANCE, log_p=-1, score=0.2)
    scene.set(ODD_NAME, Status.LEARNING, log_p=-4)
    scene.set("booted", Status.SETTLING, log_p=-2, log_epsilon=-20, score=0.3)
    scene.engine.share(7, ["db-1", "db-2"], NOW - 30)
    scene.engine.share(8, ["db-3", "db-4"], NOW - 20, critical=True)
    return scene


def test_a_scrape_matches_the_golden_file(scene):
    text = scene.text().replace(f'version="{__version__}"', 'version="VERSION"')
    if os.environ.get("MONITORD_UPDATE_GOLDEN"):
        GOLDEN.write_text(text)
    assert text == GOLDEN.read_text()


def test_promtool_accepts_it_and_odd_names_stay_text(scene):
    text = scene.text()
    check = subprocess.run([program("promtool"), "check", "metrics"], input=text, text=True, capture_output=True)
    assert (check.returncode, check.stderr) == (0, "")
    assert Metrics(text).value("monitord_host_log_probability", host=ODD_NAME) == -4


def test_an_explanation_is_reworded_only_after_a_while(scene):
    def wording(now):
        return Metrics(scene.text(now)).series("monitord_host_alert_info", host="sick")[0].labels["explanation"]

    first, scene.engine.latency = wording(NOW), 0.09
    assert wording(NOW + 290) == first
    assert "90 ms" in wording(NOW + 310)


def test_details_are_capped_and_keep_the_worst(tmp_path):
    names = [f"host-{number}" for number in range(MOST_DETAILED + 5)]
    scene = Scene(tmp_path, dict.fromkeys(names, "web"))
    for number, name in enumerate(names):
        scene.set(name, Status.ANOMALOUS, alert=True, alert_since=NOW, score=1 + number)
    metrics = Metrics(scene.text())
    assert metrics.by("host", "monitord_host_alert_info").keys() == set(names[5:])
    assert len(metrics.series("monitord_host_critical")) == len(names)


def test_cached_labels_follow_the_fleet_across_pages():
    engine, labels = Engine(Config()), {}
    series = HostSeries(lambda host: labels.get(host, {}))
    names = [f"host-{number}" for number in range(5000)]

    def relabel():
        labels["host-4000"] = {"rack": "r1"}
        series.relabel([engine.hosts.slots["host-4000"]])

    for change in (
        lambda: add(engine, names),
        lambda: engine.forget(names[:2500], NOW),
        lambda: add(engine, ["new"]),
        lambda: add(engine, names[-2:], "moved"),
        relabel,
    ):
        change()
        assert b"".join(series.render(engine)) == b"".join(HostSeries(series._labeller).render(engine))
    assert Metrics(b"".join(series.render(engine)).decode()).by("host", "monitord_host_up").keys() == set(
        engine.hosts.slots
    )
