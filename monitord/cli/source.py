"""The flags by which `replay`, `evaluate` and `inspect` choose their data: files, or a span of Prometheus history."""

from __future__ import annotations

import argparse
import signal
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from monitord.cli.terminal import duration
from monitord.durations import DAY, format_duration
from monitord.errors import UserError
from monitord.sources.files.options import TableOptions

if TYPE_CHECKING:
    from monitord.config.root import Config
    from monitord.samples import Samples
    from monitord.sources.files.table import Table

_ROLES = ("time", "host", "group", "label")


@dataclass(frozen=True)
class SampleStream:
    title: str
    start: float
    end: float
    interval: float
    chunks: Generator[Samples]  # in time order, of whole intervals
    spellings: dict[str, str]  # hosts as the source writes them, where that is known


def add_source_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="*", type=Path, metavar="FILE", help="CSV, TSV, Parquet or JSON Lines, or a folder of them"
    )
    parser.add_argument("--config", type=Path, metavar="F", help="the daemon's config file")
    parser.add_argument(
        "--interval", type=duration, metavar="D", help="average samples over this long (default: the data's own step)"
    )
    add = parser.add_argument_group("history from Prometheus, in place of FILE").add_argument
    add("--prometheus", metavar="URL", help="a Prometheus-compatible query API")
    add("--since", type=duration, metavar="D", help="start this long ago (default: 14d)")
    add("--until", type=duration, metavar="D", help="end this long ago (default: now)")
    add = parser.add_argument_group("how to read FILE, where it does not say").add_argument
    for role in _ROLES:
        add(f"--{role}-column", metavar="NAME", help=f"the column with the {role}, or `none`")
    add(
        "--device-column",
        action="append",
        metavar="NAME",
        help="tells a host's devices apart, or `none`; may be repeated",
    )
    add("--ignore-column", action="append", default=[], metavar="NAME", help="leave a column out; may be repeated")
    add("--hosts-in-columns", action="store_true", help="each column is a host, as in a Grafana panel of one metric")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark: . or ,")
    add("--time-format", metavar="FORMAT", help="such as '%%d/%%m/%%Y %%H:%%M'")
    add("--timezone", metavar="ZONE", help="of times that name none (default: UTC)")


def load_source_config(arguments: argparse.Namespace, model: str | None = None) -> Config:
    from monitord.config.loader import load_config

    return load_config(arguments.config, {"prometheus.url": arguments.prometheus, "detection.model": model})


def load_table(arguments: argparse.Namespace, config: Config, files: Sequence[Path] | None = None) -> Table:
    """All of `files`, or of the source that the flags choose."""
    from dataclasses import replace

    from monitord.sources.files.table import join_samples, read_table

    if not files and _wants_prometheus(arguments):
        history = _prometheus_history(arguments, config)
        return join_samples(history.chunks, history.interval)
    table = read_table(files or arguments.files, config, _table_options(arguments))
    return replace(table, interval=_interval(arguments, config, table.interval) if table.interval else None)


@contextmanager
def open_history(arguments: argparse.Namespace, config: Config) -> Iterator[SampleStream]:
    """The source that the flags choose, in chunks."""
    from monitord.analysis.printing import title_of
    from monitord.sources.files.chunks import open_in_time_order

    if _wants_prometheus(arguments):
        history = _prometheus_history(arguments, config)
        with closing(history.chunks):  # which ends the queries under way
            yield history
        return
    with open_in_time_order(arguments.files, config, _table_options(arguments)) as table:
        interval = _interval(arguments, config, table.cadence or config.interval)
        title = title_of(arguments.files)
        yield SampleStream(title, table.start, table.end, interval, table.chunks(interval), table.spellings)


@contextmanager
def unwinding_at_sigterm() -> Iterator[None]:
    """SIGTERM acts as Ctrl-C does, so that the scratch folder and an unfinished output are removed."""
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def refuse_overwrite(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """An output may be neither an input, nor in an input folder, nor another output."""
    taken = [path for path in inputs if path]
    for output in filter(None, outputs):
        for path in taken:
            if output.resolve() == path.resolve() or (output.exists() and path.exists() and output.samefile(path)):
                raise UserError(f"writing {output} would overwrite {path}; choose another name")
            if output.resolve().parent == path.resolve() and output.suffix != ".html":
                raise UserError(f"{output} would become part of the input folder {path}; write it elsewhere")
        taken.append(output)


def _wants_prometheus(arguments: argparse.Namespace) -> bool:
    spanned = arguments.since is not None or arguments.until is not None
    if arguments.files and (arguments.prometheus or spanned):
        raise UserError("give either FILE or --prometheus with its --since and --until, not both")
    if not (arguments.files or arguments.prometheus or (spanned and arguments.config)):
        raise UserError("give a FILE, or --prometheus URL --since 14d")
    return not arguments.files


def _interval(arguments: argparse.Namespace, config: Config, step: float) -> float:
    """A config that sets an interval longer than the data's step is followed, as the daemon would follow it."""
    if arguments.interval == 0:
        raise UserError("--interval must be longer than 0s")
    configured = config.interval if config.interval != type(config)().interval else 0
    return float(arguments.interval or max(step, configured))


def _table_options(arguments: argparse.Namespace) -> TableOptions:
    columns = {role: name for role in _ROLES if (name := getattr(arguments, f"{role}_column"))}
    return TableOptions(
        columns=columns,
        ignore=arguments.ignore_column,
        devices=arguments.device_column and [name for name in arguments.device_column if name != "none"],
        hosts_in_columns=arguments.hosts_in_columns,
        decimal=arguments.decimal,
        time_format=arguments.time_format,
        timezone=arguments.timezone,
    )


def _prometheus_history(arguments: argparse.Namespace, config: Config) -> SampleStream:
    from monitord.sources.prometheus import default_step, read_history

    since, until = 14 * DAY if arguments.since is None else arguments.since, arguments.until or 0.0
    if since <= until:
        raise UserError("--since must reach further back than --until")
    now, interval = time.time(), _interval(arguments, config, default_step(config, since - until, until))
    chunks = read_history(config, now - since, now - until, interval)
    return SampleStream(
        f"{format_duration(since - until)} of Prometheus history", now - since, now - until, interval, chunks, {}
    )
