"""What a release knew of its agents survives the upgrade.

Each archive is a state folder of that release, stopped just after `SENT` was posted to it with an interval of a day.
"""

import shutil
from pathlib import Path

import pytest

NUMBERED = [{"timestamp": 100, "features": {"x": value}, "seq": seq} for seq, value in ((1, 2), (2, 4))]
SENT = [
    {"host": "web-1", "group": "web", "labels": {"rack": "r1"}, "agent_id": "a", "sent_at": 100, "samples": NUMBERED},
    {"host": "script", "sent_at": 100, "samples": [{"timestamp": 100, "features": {"x": 1}}]},
]
ARCHIVES = sorted(Path(__file__).parent.glob("agents/*.tar.gz"))


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
def test_labels_and_delivered_samples_are_remembered(stack, tmp_path, archive):
    shutil.unpack_archive(archive, tmp_path / "stored")
    daemon = stack.server({"interval": "200ms"}, "--state-dir", tmp_path / "stored")
    for _ in ("converted", "and saved in the present format"):
        assert daemon.metrics().value("monitord_host_up", host="web-1", group="web", rack="r1") == 1
        assert daemon.post(SENT).status == 204
        metrics = daemon.metrics()
        assert (metrics.value("monitord_samples_total"), metrics.value("monitord_repeated_samples_total")) == (0, 3)
        assert daemon.stop() == 0
        daemon.start()
