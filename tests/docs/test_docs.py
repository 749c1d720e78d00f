"""The README and the docs stay true to the code: keys, config examples, commands and links."""

import argparse
import importlib
import re
import shlex
from importlib.util import find_spec

import pytest
import yaml

from monitord.cli import COMMANDS
from monitord.config.loader import load_config
from monitord.config.root import Config
from monitord.config.schema import key_paths
from tests.docs.pages import BLOCK, PAGES
from tests.support.machine import CHECKOUT

PREFIXES = r"(?:\$ |sudo (?:-u \S+ )?|[A-Z_]+=\S+ |\S*bin/)*"

every_page = pytest.mark.parametrize("page", sorted(PAGES), ids=lambda path: path.name)


def commands(page, program):
    """(words after the program, whether they are a whole command rather than a mention or a synopsis)."""
    blocks = [(kind, body) for kind, body in BLOCK.findall(PAGES[page]) if kind in ("sh", "bash", "console", "")]
    lines = [
        line
        for kind, body in blocks
        for line in body.replace("\\\n", " ").splitlines()
        if kind != "console" or line.startswith("$ ")
    ]
    mentions = re.findall(r"`([^`]+)`", BLOCK.sub("", PAGES[page]))
    for line, whole in [(line, not re.search(r"\[|\.\.\.|…", line)) for line in lines] + [(m, False) for m in mentions]:
        if found := re.search(rf"(?:^|&& |\$\() *{PREFIXES}{program} +(.+?)(?: [|<>&#;].*|\).*)?$", line):
            yield shlex.split(found[1]), whole


def parser_of(command):
    parser = argparse.ArgumentParser(prog=f"monitord {command}", allow_abbrev=False)
    importlib.import_module(f"monitord.cli.{command.replace('-', '_')}").add_arguments(parser)
    return parser


def flags_of(parser):
    nested = [action.choices.values() for action in parser._actions if isinstance(action.choices, dict)]
    children = [child for children in nested for child in children if isinstance(child, argparse.ArgumentParser)]
    return set(parser._option_string_actions).union(*map(flags_of, children))


@every_page
def test_monitord_commands_parse(page):
    for (command, *words), whole in commands(page, "monitord"):
        if command in ("--help", "--version", "COMMAND"):
            continue
        assert command in COMMANDS
        parser = parser_of(command)
        assert set(re.findall(r"(?<![\w-])--[a-z-]+", " ".join(words))) <= flags_of(parser), words
        if whole and "--help" not in words:
            parser.parse_args(words)


@every_page
def test_make_targets_and_modules_exist(page):
    targets = re.findall(r"^([a-z-]+):", (CHECKOUT / "Makefile").read_text(), re.MULTILINE)
    assert {words[0] for words, _ in commands(page, "make")} <= set(targets)
    for module in re.findall(r"python3? -m ((?:benchmarks|tools)[a-z_.]*[a-z])\b(?!\.[A-Z])", PAGES[page]):
        assert find_spec(module), module


@every_page
def test_config_examples_load(page, tmp_path):
    for kind, body in BLOCK.findall(PAGES[page]):
        tree = yaml.safe_load(body) if kind == "yaml" else None
        if isinstance(tree, dict) and tree.keys() & set(Config.__struct_fields__):
            (tmp_path / "example.yaml").write_text(body, encoding="utf-8")
            load_config(tmp_path / "example.yaml")


@every_page
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", BLOCK.sub("", PAGES[page])):
        target = (page.parent / name).resolve() if name else page
        assert target.exists(), name
        if anchor and target in PAGES:
            headings = re.findall(r"^#+ (.+)", PAGES[target], re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings], name


def test_every_config_key_is_in_a_table():
    """Under its whole path, or under the end of it on a page that names its section."""
    rows = {
        page: set(re.findall(r"`([^`]+)`", "".join(re.findall(r"^\|([^|]+)", text, re.MULTILINE))))
        for page, text in PAGES.items()
    }

    def documented(path):
        endings = {path.split(".", cut)[-1] for cut in range(path.count(".") + 1)}
        section = re.compile(rf"`{path.partition('.')[0]}[`.:]")
        return any(endings & keys and section.search(PAGES[page]) for page, keys in rows.items())

    paths = list(key_paths(Config))
    leaves = [path for path in paths if not any(other.startswith((f"{path}.", f"{path}[")) for other in paths)]
    leaves = [re.sub(r"^groups\.NAME\.(?=detection|features)", "", path) for path in leaves]
    assert [path for path in leaves if not documented(path)] == []


def test_the_stated_defaults_of_detection_are_the_real_ones():
    table = PAGES[CHECKOUT / "docs/configuration.md"]
    stated = re.findall(r"^\|`(detection\.\w+)`\|[^|]+\|`([^`]+)`\|", table, re.MULTILINE)
    assert len(stated) > 5
    assert load_config(None, dict(stated)).detection_for("any") == Config().detection_for("any")


def test_every_metric_is_in_the_manual():
    scrape = (CHECKOUT / "tests/server/metrics/metrics.golden").read_text(encoding="utf-8")
    named = set(re.findall(r"`(monitord_\w+)", PAGES[CHECKOUT / "docs/metrics.md"]))
    assert set(re.findall(r"^# HELP (monitord_\w+)", scrape, re.MULTILINE)) <= named


def test_every_page_is_linked_from_the_readme():
    linked = set(re.findall(r"\]\(docs/([\w-]+\.md)", PAGES[CHECKOUT / "README.md"]))
    assert linked == {page.name for page in PAGES} - {"README.md"}
