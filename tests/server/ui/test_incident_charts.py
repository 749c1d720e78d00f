"""The charts that stay with an incident, on a fake clock."""

import numpy as np

from monitord.durations import DAY, HOUR, MINUTE
from monitord.server.incidents import curves, queries
from monitord.server.incidents.curves import Curve
from monitord.server.incidents.tracker import Tracker
from monitord.server.storage.database import Database
from monitord.server.suspects.investigator import Investigator
from monitord.server.ui.incident_charts import IncidentCharts
from tests.server.ui.test_history import HOSTS, Bench


def test_a_leak_of_days_stays_with_its_incident_until_that_is_pruned(tmp_path):
    bench, database = Bench(interval=15 * MINUTE), Database(tmp_path / "operations.db")
    tracker, start = Tracker(database, Investigator(lambda host: {})), bench.now
    charts = IncidentCharts(tracker)

    def run(days, level):
        for _ in range(int(days * DAY / (15 * MINUTE))):
            bench.step(HOSTS, h3=[100, level(bench.now)])
            events = bench.engine.take_events()
            tracker.note(events)
            charts.note(events)
            tracker.review(bench.engine, bench.now)
            charts.review(bench.engine, bench.history, bench.now)
        tracker.flush()

    run(4, lambda now: 100 + (now - start) / DAY / 2)
    run(0.1, lambda now: 500)
    run(8, lambda now: 100)
    (incident,) = database.read(lambda connection: queries.find(connection, host="h3"))
    curve, *_ = database.read(lambda connection: curves.find(connection, "h3", incident.started))
    times, values, _, high, peers = curve.points
    assert curve.name == "b" and times[0] < start + 6 * HOUR and times[-1] >= incident.ended - 15 * MINUTE
    leak = times < start + 4 * DAY
    np.testing.assert_allclose(values[leak], 100 + (times[leak] - start) / DAY / 2, rtol=1e-6)
    assert leak.sum() > 30 and values.max() == 500 and values[-1] == 100
    assert np.abs(peers - 100).max() < 3 and np.nanmax(high) < 200

    database.write(lambda connection: queries.prune(connection, bench.now))
    assert database.read(lambda connection: curves.find(connection, "h3", incident.started)) == []


def test_a_long_incident_keeps_its_onset_and_its_end_in_bounded_room():
    def curve(times):
        return Curve("x", "x", "none", np.tile(times, (5, 1)))

    kept = curve(np.arange(1.0, 150))
    for start in range(140, 5000, 40):
        kept = kept.continued(curve(np.arange(start, start + 60.0)))
    times = kept.points[0]
    assert len(times) == 400 and list(times[:149]) == list(range(1, 150)) and times[-1] == start + 59
    assert np.diff(times).max() < 60
