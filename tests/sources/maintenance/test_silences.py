from datetime import UTC, datetime

import pytest

from monitord.sources.maintenance.silences import Matcher, Silence, silenced

HOSTS = {
    name: {"instance": f"{name}:9100", "rack": rack} for name, rack in (("db-1", "a"), ("db-2", "b"), ("web", "a"))
}
DB_1 = Matcher("instance", "db-1:9100")


@pytest.mark.parametrize(
    ("matchers", "covered"),
    [
        ([DB_1], ["db-1"]),
        ([Matcher("instance", "db-1")], []),
        ([Matcher("instance", "db", is_regex=True)], []),
        ([Matcher("instance", r"db-[[:digit:]]+:.*", is_regex=True)], ["db-1", "db-2"]),
        ([Matcher("rack", "a"), Matcher("instance", "db.*", is_regex=True, is_equal=False)], ["web"]),
        ([DB_1, Matcher("mountpoint", "/")], []),
        ([DB_1, Matcher("mountpoint", "/", is_equal=False)], ["db-1"]),
        ([DB_1, Matcher("alertname", "DiskFull")], []),
        ([DB_1, Matcher("alertname", "MonitordHostAnomalous")], []),
        ([DB_1, Matcher("severity", "warning")], []),
        ([DB_1, Matcher("alertname", "Monitord.*", is_regex=True)], ["db-1"]),
    ],
)
def test_only_a_silence_of_a_whole_host_covers_it(matchers, covered):
    now = datetime.now(UTC)
    assert [window.target.host for window in silenced([Silence(matchers, now, now, None)], HOSTS)] == covered
