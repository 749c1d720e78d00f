from hypothesis import given
from hypothesis import strategies as st

from monitord.config.loader import load_config
from monitord.series_names import series_name, split_series


@given(st.dictionaries(st.sampled_from(["a", "b_2", "mountpoint"]), st.text('n\\"\n{},= é', min_size=1)))
def test_any_labels_come_back_from_a_name(labels):
    assert split_series(series_name("queue", labels)) == ("queue", labels)


def test_a_device_takes_its_features_settings_unless_it_has_its_own():
    sda, sdf = (series_name("disk_latency_seconds", {"device": name}) for name in ("sda", "sdf"))
    fleet = {sdf: {"min_deviation": 0.5}, "queue": {"direction": "up"}}
    group = {"disk_latency_seconds": {"min_deviation": 0.1}}
    settings = load_config(None, {"features": fleet, "groups": {"db": {"features": group}}}).detection_for("db")
    first, second, own = map(settings.feature, (sda, sdf, 'queue{name="mail"}'))
    assert (first.name, first.title, first.unit, first.min_deviation) == (sda, "disk latency (sda)", "seconds", 0.1)
    assert (second.harm, second.min_deviation) == ("symptom", 0.5)
    assert (own.title, own.direction) == ('queue{name="mail"}', "up")
