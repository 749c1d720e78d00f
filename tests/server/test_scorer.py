"""What reaches the engine, and when."""

import asyncio
import json

import msgspec
import numpy as np
import pytest

from monitord.config.root import Config
from monitord.detect.engine import Engine
from monitord.samples import Samples
from monitord.server.daemon import Daemon
from tests.support.client import report


def config_of(folder, **sections):
    server = {"state_dir": str(folder), **sections.pop("server", {})}
    return msgspec.convert({"server": server, **sections}, Config, dec_hook=lambda kind, value: kind(value))


def post(daemon, *reports):
    daemon.ingest.accept(json.dumps(reports).encode(), None, daemon.now())


@pytest.fixture
def described(monkeypatch):
    calls = []
    monkeypatch.setattr(Engine, "describe", lambda _, host, labels: calls.append((host, dict(labels))))
    return calls


def test_the_engine_hears_of_labels_when_they_are_new_or_change(tmp_path, described):
    async def heard():
        daemon.hand_over()
        await daemon.call(lambda _: None)
        return sorted(described.pop() for _ in list(described))

    async def story():
        post(daemon, report("a", {"x": 1}, labels={"rack": "r1"}))
        assert await daemon.call(lambda engine: len(engine.hosts.slots)) == 0
        assert await heard() == [("a", {"rack": "r1"})]
        post(daemon, report("a", {"x": 2}, labels={"rack": "r1"}))
        assert await heard() == []
        post(daemon, report("a", {"x": 3}, labels={"rack": "r2"}))
        queried = Samples(["b"], ["db"], ["x"], np.zeros(1, np.intp), np.array([daemon.now()]), np.ones((1, 1)))
        await daemon.submit(queried, {"b": {"team": "db"}})
        assert await heard() == [("a", {"rack": "r2"}), ("b", {"team": "db"})]
        await daemon.reload(config_of(tmp_path, hosts={"rules": [{"match": "a", "labels": {"rack": "r3"}}]}))
        assert await heard() == [("a", {"rack": "r3"}), ("b", {"team": "db"})]

    daemon = Daemon(config_of(tmp_path))
    asyncio.run(story())


def test_a_forgotten_host_gives_back_its_room(tmp_path):
    async def story():
        post(daemon, report("a", {"x": 1, "y": 1}, group="old"))
        await daemon.advance(daemon.now() + 10)
        await daemon.call(lambda engine: engine.forget(["a"], daemon.now()), changes=True)
        await daemon.advance(daemon.now() + 20)
        post(daemon, report("b", {"x": 1, "y": 1}, group="new"))
        assert (list(daemon.admission.hosts), list(daemon.ingest.streams)) == (["b"], ["b"])

    daemon = Daemon(config_of(tmp_path, server={"limits": {"hosts": 1, "groups": 1, "series": 2}}))
    asyncio.run(story())
