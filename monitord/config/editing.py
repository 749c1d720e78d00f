"""Changes settings in a config file's text, and keeps its comments and everything else."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import yaml

from monitord.config.document import ConfigError, Node, parse


def with_settings(text: str, section: str, settings: Mapping[str, Any]) -> str:
    """Settings are text, or lists or dicts of it; None removes one. What is replaced stays as a comment.

    >>> print(with_settings("agent:\\n  host: a # old\\n  group: web\\n", "agent", {"host": "b"}), end="")
    agent:
      host: b
    #  host: a # old
      group: web

    Raises ValueError for a layout that cannot be edited by lines, such as `agent: {host: a}`.
    """
    before = _values(text)
    old = before.get(section) or {}
    changes = {key: value for key, value in settings.items() if old.get(key) != value}
    if not changes:
        return text
    wanted = {key: value for key, value in (old | changes).items() if value is not None or key not in changes}
    with suppress(ConfigError, yaml.YAMLError):
        header = "" if section in before else f"\n{section}:\n"
        edited = _replace_lines(f"{text.rstrip()}\n{header}".lstrip("\n"), section, changes)
        if _values(edited) == before | {section: wanted}:
            return edited
    raise ValueError(f"cannot edit the section `{section}`; write it with one key a line, and no braces or anchors")


def _replace_lines(text: str, section: str, changes: Mapping[str, Any]) -> str:
    lines = text.splitlines(keepends=True)
    root = yaml.compose(text, yaml.BaseLoader)
    assert root
    header, body = next(entry for entry in root.value if entry[0].value == section)
    keys = [key for key, _ in body.value] if isinstance(body, yaml.MappingNode) else []
    for key, end in zip(keys, [*(key.start_mark.line for key in keys[1:]), body.end_mark.line], strict=False):
        if key.value in changes:
            span = slice(key.start_mark.line, end)
            lines[span] = [line if line.lstrip()[:1] in ("", "#") else f"#{line}" for line in lines[span]]
    indent = " " * (keys[0].start_mark.column if keys else 2)
    added = "".join(yaml.safe_dump({key: value}) for key, value in changes.items() if value is not None)
    lines.insert(header.start_mark.line + 1, "".join(indent + line for line in added.splitlines(keepends=True)))
    return "".join(lines)


def _values(text: str) -> dict[str, Any]:
    return _plain(parse(text.encode())) or {}


def _plain(node: Node) -> Any:
    if isinstance(node.value, dict):
        return {key: _plain(item) for key, item in node.value.items()}
    return [_plain(item) for item in node.value] if isinstance(node.value, list) else node.value
