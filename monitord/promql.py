"""Finds the series selectors in PromQL or MetricsQL, and narrows them. All other text is left as it was written.

A parser would refuse every function or operator that is newer than itself. promql-parser 0.12 refuses MetricsQL such
as `default` and `rate(x)`, and some PromQL that Prometheus 2.42 answers.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence

Matchers = Sequence[tuple[str, str]]  # a label, and a whole matcher on it

LABEL = r"[a-zA-Z_][a-zA-Z0-9_]*"
_STRING = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|`[^`]*`"""
_MATCHER = re.compile(rf"({LABEL}|{_STRING})\s*(=~|!~|!=|=)\s*({_STRING})")
_BRACES = rf"""\{{(?:{_STRING}|[^{{}}"'`])*\}}"""
_NAME = r"(?:[\w:.]|\\.)+"
_TOKEN = re.compile(
    rf"""
      (?P<labels>(?i:by|without|on|ignoring|group_left|group_right)\s*\([^()]*\)(?:\s*prefix\s*(?:{_STRING}))?)
    | (?P<value>{_STRING}|\[[^][]*\]|\.?\d[\w.]*|\))
    | (?P<name>{_NAME})(?:\s*(?P<braces>{_BRACES})|(?P<call>(?=\s*(?:\(|(?i:by|without)\b))))?
    | (?P<nameless>{_BRACES})
    | \S
    """,
    re.VERBOSE,
)
_RESERVED = {"bool", "group_left", "group_right", "inf", "nan"}
# These are operators only after an operand. Elsewhere `default` or `limit` may name a metric.
_OPERATORS = {"and", "or", "unless", "atan2", "offset", "default", "if", "ifnot", "limit"}
_SUFFIXES = {"keep_metric_names", "anchored", "smoothed"}


def without_comments(expression: str) -> str:
    return re.sub(rf"({_STRING})|#.*", r"\1", expression).strip()


def words(expression: str) -> list[str]:
    """Metrics, functions, operators, literals and ranges, in order.

    >>> words('rate(hits{code="500"}[5m]) or 0 # none')
    ['rate', '(', 'hits', '[5m]', ')', 'or', '0']
    """
    return [token["name"] or token[0] for token in _TOKEN.finditer(without_comments(expression))]


def selectors(expression: str) -> list[str]:
    """
    >>> selectors('sum by (host) (rate(hits{code="500"}[5m] offset 1h)) / on (host) cores default 0')
    ['hits{code="500"}', 'cores']
    """
    return list(dict.fromkeys(token[0] for token in _selector_tokens(expression)))


def narrow(expression: str, matchers: Matchers) -> str:
    """Adds the matchers to each series selector, except on labels that the selector matches by itself.

    >>> narrow('a / b{job="web"}', [("job", 'job="node"')])
    'a{job="node"} / b{job="web"}'
    """
    pieces, done = [], 0
    for token in _selector_tokens(expression) if matchers else ():
        own = (token["braces"] or token["nameless"] or "{}")[1:-1]
        filters = " or ".join(_narrow_filter(part, matchers) for part in _alternatives(own))
        pieces += [expression[done : token.start()], f"{token['name'] or ''}{{{filters}}}"]
        done = token.end()
    return "".join(pieces) + expression[done:]


def parse_matchers(selector: str) -> list[tuple[str, str]]:
    """Only whole matchers are taken, so a selector cannot change a query's shape. Raises ValueError."""
    if _MATCHER.sub("", selector).replace(",", " ").split() not in ([], ["{}"], ["{", "}"]):
        raise ValueError(f"""{selector!r} is not a selector; write matchers such as 'job="node", env=~"prod|stage"'""")
    return [(_label(match), "".join(match.groups())) for match in _MATCHER.finditer(selector)]


def quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def one_of(label: str, values: Iterable[str]) -> tuple[str, str]:
    """Matches exactly these values, whatever characters they hold."""
    escaped = (re.sub(r"[][\\.+*?(){}|^$]", r"\\\g<0>", value) for value in sorted(values))
    return label, f"{label}=~{quote('|'.join(escaped))}"


def _selector_tokens(expression: str) -> Iterator[re.Match[str]]:
    position, after_operand = 0, False
    while token := _TOKEN.search(expression, position):
        position, word = token.end(), (token["name"] or "").lower()
        if (after_operand and word in _OPERATORS | _SUFFIXES) or word in _RESERVED:
            position = token.end("name")  # braces after it are a selector of their own
            after_operand = word in {"inf", "nan", *_SUFFIXES}
        elif token["nameless"] or (word and token["call"] is None):
            yield token
            after_operand = True
        elif not token["labels"]:
            after_operand = bool(token["value"])


def _alternatives(filters: str) -> Iterator[str]:
    """MetricsQL allows `{a="1" or b="2"}`, and each side must be narrowed."""
    start = 0
    for token in re.finditer(rf"""{_STRING}|(?P<separator>\b(?i:or)\b(?!\s*[=!]))""", filters):
        if token["separator"]:
            yield filters[start : token.start()]
            start = token.end()
    yield filters[start:]


def _narrow_filter(own: str, matchers: Matchers) -> str:
    taken = set(map(_label, _MATCHER.finditer(own)))
    added = [matcher for label, matcher in matchers if label not in taken]
    return ",".join(filter(None, [own.strip().rstrip(","), *added]))


def _label(matcher: re.Match[str]) -> str:
    return matcher[1].strip("\"'`")
