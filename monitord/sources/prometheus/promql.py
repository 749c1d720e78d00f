"""Just enough PromQL to find the series that an expression reads, and to narrow them."""

import json
import re
from collections.abc import Iterable, Sequence

from monitord.config.prometheus import MATCHER, STRING

Matchers = Sequence[tuple[str, str]]  # a label, and a whole matcher on it

_NAME = r"[a-zA-Z_:][\w:]*+"
_BRACES = rf"""\{{(?:{STRING}|[^{{}}"'`])*+\}}"""
_TOKEN = re.compile(
    rf"""
      {STRING}
    | \[[^][]*\]                                                      # a range
    | \d[\w.]*                                                        # a number or a duration
    | (?i:by|without|on|ignoring|group_left|group_right)\s*\([^()]*\) # a list of labels
    | (?i:and|or|unless|bool|offset|atan2|inf|nan|group_left|group_right)(?![\w:])
    | {_NAME}(?=\s*(?:\(|(?i:by|without)\b))                          # a function or an aggregation
    | (?P<name>{_NAME})(?:\s*(?P<braces>{_BRACES}))?
    | (?P<nameless>{_BRACES})
    """,
    re.VERBOSE,
)


def without_comments(expression: str) -> str:
    return re.sub(rf"({STRING})|#.*", r"\1", expression).strip()


def selectors(expression: str) -> list[str]:
    """
    >>> selectors('sum by (host) (rate(hits{code="500"}[5m] offset 1h)) / on (host) cores')
    ['hits{code="500"}', 'cores']
    """
    return list(dict.fromkeys(token[0] for token in _TOKEN.finditer(expression) if token.lastgroup))


def narrow(expression: str, matchers: Matchers) -> str:
    """Adds the matchers to each series selector, except on labels that the selector matches by itself.

    >>> narrow('a / b{job="web"}', [("job", 'job="node"')])
    'a{job="node"} / b{job="web"}'
    """

    def narrowed(token: re.Match[str]) -> str:
        if not token.lastgroup:
            return token[0]
        own = (token["braces"] or token["nameless"] or "{}")[1:-1].strip().rstrip(",")
        taken = {matcher[1] for matcher in MATCHER.finditer(own)}
        added = [matcher for label, matcher in matchers if label not in taken]
        return f"{token['name'] or ''}{{{','.join(filter(None, [own, *added]))}}}" if added else token[0]

    return _TOKEN.sub(narrowed, expression)


def quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def one_of(label: str, values: Iterable[str]) -> tuple[str, str]:
    """Matches exactly these values, whatever characters they hold."""
    escaped = (re.sub(r"[][\\.+*?(){}|^$]", r"\\\g<0>", value) for value in sorted(values))
    return label, f"{label}=~{quote('|'.join(escaped))}"
