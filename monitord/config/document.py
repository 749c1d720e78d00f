"""YAML as a tree of text with line numbers.

Scalars stay text here, and the schema later says what each means. So a group may be called `no` or `007`, and `1e-6`
is a number, none of which YAML's own guessing allows.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

import yaml

MAX_DEPTH = 32
MAX_VALUES = 200_000  # with every alias expanded
_NULLS = ("", "~", "null", "Null", "NULL")
_TAGS = (":str", ":int", ":float", ":bool", ":map", ":seq")
_LOADER = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader


class Node(NamedTuple):
    value: Any  # None, text, a list of nodes or a dict of them; from a flag, any object
    line: int | None  # None for what came from a flag


class ConfigError(Exception):
    def __init__(self, problem: str, line: int | None, path: str = "") -> None:
        super().__init__(f"{path}: {problem}" if path else problem)
        self.line = line


def parse(content: bytes) -> Node:
    try:
        counter = count(1)
        trees = (_convert(root, "", 0, counter) for root in yaml.compose_all(content, _LOADER))
        documents = (tree for tree in trees if tree.value is not None)
        first, second = next(documents, Node(None, 1)), next(documents, None)
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, content) from None
    except yaml.reader.ReaderError as error:
        line = content[: error.position].count(b"\n") + 1
        raise ConfigError(f"unreadable text ({error.reason}); save the file as UTF-8", line) from None
    except RecursionError:  # without libyaml
        raise ConfigError(f"nested more than {MAX_DEPTH} levels deep", 1) from None
    if second:
        raise ConfigError("a second YAML document starts here; remove the --- above it", second.line)
    return first


def child_path(path: str, key: str) -> str:
    shown = key if key.isprintable() and 0 < len(key) <= 200 else repr(key[:200])
    return f"{path}.{shown}" if path else shown


def _syntax_error(error: yaml.MarkedYAMLError, content: bytes) -> ConfigError:
    # The line is never quoted: the file given by mistake may be a secret.
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    lines = content.splitlines()
    text = b"".join(lines[line - 1 : line])
    if b"\t" in text[: len(text) - len(text.lstrip())]:
        return ConfigError("a tab in the indentation; YAML indents with spaces", line)
    if "\xa0".encode() in b"".join(lines[max(0, line - 2) : line]):
        return ConfigError("a no-break space here or a line above, as web pages leave; type a plain space", line)
    context = f" {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
    hint = "check the indentation, and quote a value that starts with * or { or contains ': '"
    return ConfigError(f"not valid YAML: {error.problem}{context}; {hint}", line)


def _convert(node: yaml.Node, path: str, depth: int, counter: Iterator[int]) -> Node:
    line = node.start_mark.line + 1
    if depth > MAX_DEPTH:
        raise ConfigError(f"nested more than {MAX_DEPTH} levels deep", line)
    if next(counter) > MAX_VALUES:
        raise ConfigError(f"more than {MAX_VALUES:,} values, counting what aliases repeat", line)
    if not node.tag.endswith(_TAGS):
        raise ConfigError("YAML tags are not supported; quote a value that starts with !", line, path)
    if isinstance(node, yaml.ScalarNode):
        return Node(None if not node.style and node.value in _NULLS else node.value, line)
    if isinstance(node, yaml.SequenceNode):
        return Node([_convert(item, f"{path}[{n}]", depth + 1, counter) for n, item in enumerate(node.value)], line)
    entries: dict[str, Node] = {}
    for key, item in node.value:
        key_line = key.start_mark.line + 1
        if not isinstance(key, yaml.ScalarNode):
            raise ConfigError("a key must be plain text; quote a value that starts with { or [", key_line, path)
        where = child_path(path, key.value)
        if key.value in entries:
            raise ConfigError(f"already given on line {entries[key.value].line}; merge the two", key_line, where)
        entries[key.value] = _convert(item, where, depth + 1, counter)._replace(line=key_line)
    if merge := entries.pop("<<", None):
        for source in merge.value if isinstance(merge.value, list) else [merge]:
            if not isinstance(source.value, dict):
                raise ConfigError("<< merges sections, as in `<<: *defaults`", merge.line, path)
            entries.update((key, item) for key, item in source.value.items() if key not in entries)
    return Node(entries, line)
