import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from monitord.config.editing import with_settings
from tests.support.machine import CHECKOUT

WORDS = st.text("ab:#'\" -[{*é", min_size=1, max_size=6) | st.sampled_from(["no", "007", "null", "a " * 60])
VALUES = WORDS | st.lists(WORDS, min_size=1, max_size=2) | st.dictionaries(st.sampled_from("xy"), WORDS, min_size=1)
SECTION = st.dictionaries(st.sampled_from("abc"), VALUES, min_size=1)


@given(st.dictionaries(st.sampled_from(["above", "agent", "below"]), SECTION), SECTION, st.sampled_from([2, 4]))
def test_only_the_named_settings_change(old, settings, indent):
    edited = with_settings(yaml.safe_dump(old, indent=indent) if old else "", "agent", settings)
    assert yaml.safe_load(edited) == old | {"agent": old.get("agent", {}) | settings}
    assert with_settings(edited, "agent", settings) == edited


def test_the_example_keeps_its_comments():
    text = (CHECKOUT / "config/agent.yaml").read_text()
    edited = with_settings(text, "agent", {"servers": ["https://a"]})
    assert [line for line in text.splitlines() if line not in edited] == []
    assert yaml.safe_load(edited)["agent"] == {"servers": ["https://a"]}


@pytest.mark.parametrize(
    "text", ["# nothing", "agent:", "agent:\n  # host: a\ninterval: 5s", "---\nagent: # mine\r\n  ca_file: x\r\n"]
)
def test_layouts_that_people_write(text):
    assert yaml.safe_load(with_settings(text, "agent", {"host": "b", "ca_file": None}))["agent"] == {"host": "b"}


@pytest.mark.parametrize("text", ["agent: {host: a}", "{agent: {group: a}}", "{interval: 5s}", "agent: null"])
def test_a_layout_that_cannot_be_edited_is_refused(text):
    with pytest.raises(ValueError, match="one key a line"):
        with_settings(text, "agent", {"host": "b"})
