from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from monitord.config.document import parse
from monitord.config.loader import MAX_BYTES, load_config
from monitord.config.root import Config
from monitord.config.schema import Builder, key_paths
from monitord.config.section import Section
from monitord.durations import Duration
from monitord.errors import UserError


@pytest.fixture
def load(tmp_path):
    def load(content, flags=None):
        path = tmp_path / "site.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_config(path, flags)

    return load


@pytest.mark.parametrize("text", ["", "# nothing\n", "---\n", "detection:\nfeatures:\nhosts:\n  rules:\nagent:\n"])
def test_empty_files_and_sections_give_the_defaults(load, text):
    assert load(text) == Config()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_files_as_editors_save_them(load, encoding, newline):
    text = "---\ninterval: 1m\ngroups:\n  münchen: {ephemeral: yes}\n---\n".replace("\n", newline)
    config = load(text.encode(encoding))
    assert (config.interval, config.groups["münchen"].ephemeral) == (60, True)


def test_the_schema_and_not_yaml_decides_what_a_scalar_means(load):
    config = load("""
detection: {epsilon: 1e-6}
groups: {no: {}, 007: {ephemeral: On}, 2024-01-01: }
hosts:
  rules: [{match: 10, group: 1.10, labels: {country: no, rack: 012, slot: 12:30}}]
features:
  own: {unit: none, ratio: {numerator: a, denominator: [b, c]}}
""")
    assert config.detection.epsilon == 1e-6
    assert list(config.groups) == ["no", "007", "2024-01-01"]
    assert config.hosts.place("10") == ("10", "1.10", {"country": "no", "rack": "012", "slot": "12:30"})
    assert config.features["own"].ratio.inputs == ("a", "b", "c")


def test_anchors_and_merges(load):
    config = load("""
groups:
  a: {detection: &calm {false_alarm_budget: 0.1, fire_after: 5m}}
  b: {detection: {fire_after: 1m, <<: *calm}}
""")
    merged = config.detection_for("b")
    assert (merged.false_alarm_budget, merged.fire_after) == (0.1, 60)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("intervall: 5s", "1: intervall: unknown key; did you mean interval?"),
        ("groups:\n  db:\n    detection:\n      modle: x", "4: groups.db.detection.modle: unknown key; did you mean"),
        ("model: gaussian", "1: model: unknown key; it belongs at detection.model"),
        ("groups:\n  db:\n    model: gaussian", "it belongs at groups.NAME.detection.model"),
        ("server:\n  interval: 5s", "2: server.interval: unknown key; it belongs at the top level"),
        ("hosts:\n  zzz: 1", "the keys here are strip_domains, keep_port, "),
        ("detection:\n  model: gausian", "is not one of adaptive, gaussian, multivariate; did you mean gaussian?"),
        ("detection: {}\n\ndetection: {}", "3: detection: already given on line 1"),
        ("interval: 10", "1: interval: '10' is not a duration; write a number and a unit"),
        ("\ninterval: 10ms", "2: interval: must be between 100ms and 1d, not 10ms"),
        ("interval:", "interval: has no value"),
        ("interval: [5s]", "interval: expected a single value"),
        ("detection:\n  epsilon: .nan", "2: detection.epsilon: expected a finite number"),
        ("detection:\n  epsilon: 1e999", "expected a finite number"),
        ("detection:\n  epsilon: 0,5", "expected a finite number"),
        ("detection:\n  false_alarm_budget: 100", "2: detection.false_alarm_budget: must be <= 24.0, not 100"),
        ("\ndetection: {epsilon: 1, log_epsilon: 0}", "2: detection: epsilon and log_epsilon"),
        ("features:\n  a.b: {enabled: maybe}", "2: features.a.b.enabled: expected true or false"),
        ("features:\n  - cpu_busy_ratio", "features: expected `key: value` lines, not a list"),
        ("features: {x: {ratio: {numerator: a}}}", "features.x.ratio: needs denominator"),
        ("features: {x: {ratio: {numerator: [], denominator: a}}}", "features.x.ratio.numerator: must be of length"),
        ("detection:\n  model:gaussian", "with a space after each colon"),
        ("detection:\n\tmodel: gaussian", "2: a tab in the indentation"),
        ("interval:\xa05s\nhosts: {}", "a no-break space"),
        ("hosts:\n  rules:\n    match: a", "2: hosts.rules: expected a list"),
        ("hosts:\n  rules:\n  - {match: a, group: a}\n  - match: b", "4: hosts.rules[1]: the rule sets nothing"),
        (
            "hosts:\n  rules:\n  - match: *-db",
            "3: not valid YAML: found undefined alias; check the indentation, and quote",
        ),
        ("hosts:\n  rules:\n  - match: *.db", "quote a value that starts with *"),
        ("interval: {{ interval }}", "a key must be plain text"),
        ("interval: !!python/name:os.getcwd", "tags are not supported"),
        ("interval: 5s\n---\ninterval: 6s", "3: a second YAML document"),
        ("a: &a [*a]", "nested more than 32 levels"),
        ("groups: {'': {}}", "a group's name is empty"),
        (b"\n# caf\xe9\n", "2: unreadable text"),
        (
            "groups:\n  db:\n    features:\n      cpu_busy_ratio:\n"
            "        ratio: {numerator: cpu_network_ratio, denominator: x}",
            "4: groups.db.features.cpu_busy_ratio: a ratio cannot depend on itself",
        ),
    ],
)
def test_errors_name_the_file_the_line_the_key_and_the_fix(load, text, message):
    with pytest.raises(UserError, match=r"site\.yaml:\d+: ") as error:
        load(text)
    assert message in str(error.value)


def test_limits_of_size_depth_and_aliases(load):
    laughs = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))
    merges = "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(60))
    cases = [(laughs, "aliases"), (merges, "aliases"), ("[" * 100_000, "deep|depth"), ("#" * (MAX_BYTES + 1), "4 MiB")]
    for text, message in cases:
        with pytest.raises(UserError, match=message):
            load(text)


def test_an_unreadable_file_is_named(tmp_path):
    with pytest.raises(UserError, match=r"absent\.yaml: No such file"):
        load_config(tmp_path / "absent.yaml")


@pytest.mark.parametrize("text", ["hunter2", "agent:\n  token: hunter2", "agent: hunter2", "a: b: hunter2"])
def test_a_misplaced_secret_is_not_echoed(load, text):
    with pytest.raises(UserError) as error:
        load(text)
    assert "hunter2" not in str(error.value)


def test_flags_override_the_file_and_take_the_blame_for_their_own_mistakes(load):
    text = "interval: 1m\ndetection: &d {model: gaussian, fire_after: 1m}\ngroups: {db: {detection: *d}}"
    config = load(text, {"interval": Duration(5), "detection.model": "multivariate", "agent.host": None})
    assert (config.interval, config.detection.model, config.detection.fire_after) == (5, "multivariate", 60)
    assert config.groups["db"].detection.model == "gaussian"
    assert load_config(None, {"detection.epsilon": 1e-9, "interval": "2s"}).detection.epsilon == 1e-9
    for flags in ({"interval": "5"}, {"interval": "0s"}):
        with pytest.raises(UserError, match=r"^command line: interval: "):
            load(text, flags)


def test_the_textfile_folder_is_a_path_like_any_other(load, tmp_path):
    assert load("agent: {textfile_directory: metrics}").agent.textfile_directory == tmp_path / "metrics"


def test_relative_paths_start_at_the_config_file():
    class Files(Section, frozen=True):
        near: Path
        far: Path | None = None

    files = Builder(Files, Path("/etc/monitord")).build(Files, parse(b"near: tls/key.pem\nfar: /run/key"))
    assert files == Files(Path("/etc/monitord/tls/key.pem"), Path("/run/key"))


def _nest(path, value):
    for key in reversed(path.split(".")):
        value = {key.removesuffix("[]"): [value] if key.endswith("[]") else value}
    return value


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.sampled_from(["5m", "0", "http://a", "*"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=4,
)


def _loads_or_says_where(load, content):
    try:
        assert isinstance(load(content), Config)
    except UserError as error:
        assert "site.yaml:" in str(error)


@settings(max_examples=600)
@given(st.sampled_from(list(key_paths(Config))), VALUES)
def test_any_value_under_any_key_loads_or_is_refused_clearly(load, path, value):
    _loads_or_says_where(load, yaml.safe_dump(_nest(path, value)))


@settings(max_examples=400)
@given(st.binary() | st.lists(st.sampled_from([*"-:[]{},\n\t?!|>'\"#%a ", "&a ", "*a", "<<: ", "---"])).map("".join))
def test_any_text_loads_or_is_refused_clearly(load, content):
    _loads_or_says_where(load, content)


@given(st.floats(1e-300, 1e300))
def test_a_printed_number_comes_back_exactly(load, epsilon):
    assert load(f"detection: {{epsilon: {epsilon!r}}}").detection.epsilon == epsilon
