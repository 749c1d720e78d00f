from datetime import datetime

import pytest

from monitord.config.loader import load_config
from monitord.errors import UserError
from monitord.sources.maintenance.schedules import load_schedules


def schedule(**keys):
    return load_schedules(load_config(None, {"maintenance.schedules": [{"group": "web", "duration": "2h", **keys}]}))[0]


def at(text):
    return datetime.fromisoformat(text).timestamp()


def starts(one, start, end):
    return [window.started for window in one.windows(at(start), at(end))]


def test_a_cron_keeps_local_time_when_the_clocks_change():
    sundays = schedule(cron="30 2 * * SUN", timezone="Europe/Berlin")
    expected = ["2027-03-21T01:30Z", "2027-03-28T01:00Z", "2027-04-04T00:30Z"]  # 02:30 is skipped on the 28th
    assert starts(sundays, "2027-03-21T03:00Z", "2027-03-29T00:00Z") == list(map(at, expected))


@pytest.mark.parametrize(("now", "days"), [("12T01:59", [12]), ("12T02:00", [12, 19]), ("12T04:00", [19])])
def test_the_window_in_force_comes_with_the_next(now, days):
    found = starts(schedule(cron="0 2 * * TUE"), *[f"2027-01-{now}Z"] * 2)
    assert found == [at(f"2027-01-{day}T02:00Z") for day in days]


@pytest.mark.parametrize(("start", "utc"), [("2027-03-02 22:00", "13:00"), ("2027-03-02T22:00+01:00", "21:00")])
def test_a_start_is_in_the_time_zone_unless_it_has_an_offset(start, utc):
    once = schedule(start=start, timezone="Asia/Tokyo")
    assert starts(once, "2027-01-01", "2027-01-01") == [at(f"2027-03-02T{utc}Z")]
    assert starts(once, "2027-04-01", "2027-05-01") == []


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"cron": "0 25 * * *"}, "cannot use the cron"),
        ({"cron": "0 2 30 2 *"}, "cannot use the cron"),
        ({"cron": "0 2 * * *", "timezone": "Europe"}, "not a time zone"),
        ({"start": "tomorrow"}, "not a time"),
        ({}, "one of start and cron"),
    ],
)
def test_a_bad_schedule_is_refused(keys, complaint):
    with pytest.raises(UserError, match=rf"schedules\[0\].*{complaint}"):
        schedule(**keys)
