from fnmatch import fnmatchcase

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitord.config.hosts import HostRule, HostsConfig, check_labels

ANY_DOMAIN = HostsConfig(strip_domains=("*",))
OUR_DOMAINS = HostsConfig(strip_domains=("example.com", ".EU.example.com"))
WITH_PORTS = HostsConfig(strip_domains=("*",), keep_port=True)


@pytest.mark.parametrize(
    ("hosts", "reported", "expected"),
    [
        (HostsConfig(), " WEB-1 ", "web-1"),
        (HostsConfig(), "web-1:9100", "web-1"),
        (HostsConfig(), "Web-1.example.com.:9100", "web-1.example.com"),
        (HostsConfig(), '<b>"x"</b>', '<b>"x"</b>'),
        (OUR_DOMAINS, "web-1.eu.example.com:9100", "web-1"),
        (OUR_DOMAINS, "web-1.us.example.com", "web-1.us"),
        (OUR_DOMAINS, "web-1.notexample.com", "web-1.notexample.com"),
        (ANY_DOMAIN, "web-1.dc2", "web-1"),
        (ANY_DOMAIN, "10.0.0.1:9100", "10.0.0.1"),
        (ANY_DOMAIN, "2001:DB8:0::1:9100", "2001:db8::1:9100"),
        (ANY_DOMAIN, "[2001:db8::1]:9100", "2001:db8::1"),
        (WITH_PORTS, "Web-1.example.com:9101", "web-1:9101"),
        (WITH_PORTS, "10.0.0.1:9101", "10.0.0.1:9101"),
        (WITH_PORTS, "[::1]:9101", "[::1]:9101"),
    ],
)
def test_normalise(hosts, reported, expected):
    assert hosts.normalise(reported) == expected


@pytest.mark.parametrize("name", ["", "  ", "..", "a\nb", "a\0", "\ud800", "x" * 254])
def test_unusable_names_are_refused(name):
    with pytest.raises(ValueError, match="host name"):
        HostsConfig().normalise(name)


@settings(max_examples=300)
@given(
    st.sampled_from([HostsConfig(), ANY_DOMAIN, OUR_DOMAINS, WITH_PORTS]),
    st.text() | st.lists(st.sampled_from([*"aB1.:[] ", ".example.com", "::1", "10.0.0.1", ":9100"])).map("".join),
)
def test_a_normalised_name_stays_as_it_is(hosts, name):
    try:
        host = hosts.normalise(name)
    except ValueError:
        return
    assert hosts.normalise(host) == host


def test_the_first_rule_wins_and_the_config_beats_the_source():
    hosts = HostsConfig(
        rules=(
            HostRule("web-1", labels={"rack": "a"}),
            HostRule(("WEB-*", "www?"), "web", {"rack": "b", "team": "shop"}),
            HostRule("w*", "other"),
        )
    )
    placed = hosts.place("WEB-1:9100", "sent", {"team": "sent", "os": "linux"})
    assert placed == ("WEB-1:9100", "web", {"rack": "a", "team": "shop", "os": "linux"})
    assert [hosts.place(*source).group for source in (["www2"], ["db-1", "sent"], ["db-1"])] == [
        "web",
        "sent",
        "default",
    ]


@settings(max_examples=300)
@given(st.lists(st.text("ab*?[]!", min_size=1, max_size=6), max_size=5), st.text("ab[]!", min_size=1, max_size=4))
def test_rules_match_as_shell_patterns_do(patterns, name):
    hosts = HostsConfig(rules=tuple(HostRule(pattern, pattern) for pattern in patterns))
    assert hosts.place(name).group == next((pattern for pattern in patterns if fnmatchcase(name, pattern)), "default")


def test_a_regular_expression_is_not_taken_for_a_pattern():
    with pytest.raises(ValueError, match="regular expression"):
        HostRule(r"^web-\d+$", "web")


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({"instance": "a"}, "reserved"),
        ({"__name__": "a"}, "not a label name"),
        ({"my-team": "a"}, "not a label name"),
        ({"team": "a\nb"}, "one line"),
        ({"team": "a" * 129}, "limit is 128"),
        ({f"l{n}": "a" for n in range(9)}, "at most 8"),
    ],
)
def test_bad_labels_are_refused(labels, message):
    with pytest.raises(ValueError, match=message):
        check_labels(labels)
