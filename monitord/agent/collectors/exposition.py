"""Features from Prometheus's text format, with the values that node_exporter reads from it."""

from codecs import BOM_UTF8
from typing import NamedTuple

from monitord.series_names import series_name

LONGEST_LINE = 16_384  # the parser's time grows with the square of a line's length
_DISTRIBUTIONS = ("histogram", "summary")


class Series(NamedTuple):
    """Values by feature name. A counter is named after the rate that it will become."""

    gauges: dict[str, float]
    counters: dict[str, float]


def parse_exposition(content: bytes) -> Series:
    r"""Raises ValueError, naming the line, for a file to be skipped. Of a repeated series, the first counts.

    >>> parse_exposition(b'queue{b="2",a="1"} 7\njobs_total 3\n')
    Series(gauges={'queue{a="1",b="2"}': 7.0}, counters={'jobs_per_second': 3.0})
    """
    *lines, unfinished = content.removeprefix(BOM_UTF8).split(b"\n")
    if unfinished.strip():
        raise ValueError(f"line {len(lines) + 1}: it does not end in a newline, so it may be half written")
    series = Series({}, {})
    types: dict[str, str] = {}
    # A line at a time: given a whole file, the parser names no line, and forgets a type where families interleave.
    for number, line in enumerate(map(bytes.strip, lines), 1):
        if line.startswith(b"#"):
            words = line[1:].decode(errors="replace").split()
            if len(words) > 2 and words[0] == "TYPE":
                types[words[1]] = words[2].lower()
        elif line:
            try:
                _add(*_parse_sample(line.decode()), types, series)
            except ValueError as error:
                raise ValueError(f"line {number}: {error}") from None
    return series


def _parse_sample(line: str) -> tuple[str, dict[str, str], float]:
    from prometheus_client.parser import text_string_to_metric_families  # 3 MiB, which only users of these files pay

    if len(line) > LONGEST_LINE:
        raise ValueError(f"it is longer than {LONGEST_LINE:,} characters")
    try:
        (family,) = text_string_to_metric_families(line)
        (sample,) = family.samples
        value = float(sample.value)
    except (ValueError, IndexError, OverflowError):
        raise ValueError('expected `name value` or `name{label="text"} value`, with a number such as 1.5') from None
    if sample.timestamp is not None:
        raise ValueError("a value takes no timestamp or second number")
    return sample.name, sample.labels, value


def _add(name: str, labels: dict[str, str], value: float, types: dict[str, str], series: Series) -> None:
    family, _, suffix = name.rpartition("_")
    in_distribution = types.get(family) in _DISTRIBUTIONS
    if suffix == "created" and (in_distribution or "counter" in (types.get(family), types.get(f"{family}_total"))):
        return  # a start time, which client libraries write beside each counter
    if suffix == "bucket" and in_distribution:
        return
    kind = types.get(name, "untyped")
    values = series.gauges
    if (
        kind == "counter"
        or (kind == "untyped" and suffix == "total")
        or (in_distribution and suffix in ("sum", "count"))
    ):
        name, values = f"{name.removesuffix('_total')}_per_second", series.counters
    name = series_name(name, labels)
    if name not in series.gauges and name not in series.counters:
        values[name] = value
