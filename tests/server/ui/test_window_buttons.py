"""The button beside a maintenance window says what ending its target's maintenance does."""

import re
from importlib.resources import files

import jinja2
import pytest

from monitord.sources.maintenance.windows import Target, Window


@pytest.mark.parametrize(
    ("starts", "labels"),
    [([0, 200], ["End", "planned"]), ([200], ["Cancel"]), ([200, 400], ["Cancel all 2", "Cancel all 2"])],
)
def test_a_button_says_which_windows_it_ends(starts: list[int], labels: list[str]) -> None:
    parts = files("monitord.server.ui").joinpath("templates/parts.html").read_text(encoding="utf-8")
    macros = "".join(re.findall(r"{% macro (?:end_button|window_table)\(.*?{% endmacro %}", parts, re.DOTALL))
    environment = jinja2.Environment(autoescape=True)
    environment.filters.update(time=str, duration=str)
    windows = [Window(Target(host="web-1"), start, start + 150, "") for start in starts]
    template = environment.from_string(macros + "{{ window_table(windows) }}")
    page = template.render(windows=windows, now=100, action=lambda label, *_: label)
    assert re.findall(r"End|planned|Cancel(?: all \d+)?", page) == labels
