"""Names of series: `NAME` for a whole host's, and `NAME{label="value"}` for one device's."""

import re
from collections.abc import Mapping

_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})
_PAIR = re.compile(r'([^{},="\s]+)="((?:[^"\\]|\\.)*)"')


def series_name(feature: str, labels: Mapping[str, str]) -> str:
    """As in Prometheus, labels are in order of name and an empty one is none.

    >>> series_name("queue", {"b": "2", "a": "1", "c": ""}), series_name("queue", {})
    ('queue{a="1",b="2"}', 'queue')
    """
    pairs = [f'{label}="{value.translate(_ESCAPES)}"' for label, value in sorted(labels.items()) if value]
    return f"{feature}{{{','.join(pairs)}}}" if pairs else feature


def split_series(name: str) -> tuple[str, dict[str, str]]:
    """The feature and the labels. Braces that hold no label are part of a feature's name.

    >>> split_series('queue{a="1",b="2"}'), split_series("cost{eur}")
    (('queue', {'a': '1', 'b': '2'}), ('cost{eur}', {}))
    """
    feature, _, rest = name.partition("{")
    pairs = _PAIR.findall(rest) if feature and rest.endswith("}") else []
    labels = {label: re.sub(r"\\(.)", _unescaped, value) for label, value in pairs}
    return (feature, labels) if labels else (name, {})


def _unescaped(escape: re.Match[str]) -> str:
    return "\n" if escape[1] == "n" else escape[1]


def device_title(labels: Mapping[str, str]) -> str:
    """A bare number says nothing without its label.

    >>> device_title({"device": "sdf"}), device_title({"gpu": "3"})
    ('sdf', 'gpu 3')
    """
    return ", ".join(f"{label} {value}" if value.isdigit() else value for label, value in labels.items())
