from monitord.config.loader import load_config


def test_a_timestamp_is_not_modelled_unless_the_config_says_so():
    settings = load_config(None, {"features": {"chosen_timestamp": {"modelled": True}}}).detection_for("")
    assert not settings.feature('backup_last_success_timestamp_seconds{job="db"}').modelled
    assert settings.feature("response_time_seconds").modelled and settings.feature("chosen_timestamp").modelled
