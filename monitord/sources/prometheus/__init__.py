"""Samples from Prometheus, Thanos, Mimir or VictoriaMetrics."""

import time
from collections.abc import Iterator
from contextlib import closing

from monitord.config.root import Config
from monitord.durations import MINUTE
from monitord.errors import UserError
from monitord.samples import Samples
from monitord.sources.prometheus.answers import Grid
from monitord.sources.prometheus.source import Source

_FEW_STEPS, _ENOUGH_STEPS = 300, 5000


def default_step(config: Config, seconds: float, until: float = 0) -> float:
    """For a span that ended `until` ago. A young store, which would give a handful of points, gets finer steps."""
    end, step = time.time() - until, _step_for(config, seconds)
    if step == config.interval:
        return step
    source = Source(config)
    with closing(source.client):
        held = end - source.first_data(end - seconds, end)
    return _step_for(config, held) if held / step < _FEW_STEPS else step


def _step_for(config: Config, seconds: float) -> float:
    """The daemon's interval for a short span, a minute for a few days, and `history_step` for more."""
    coarsest = max(config.prometheus.history_step, config.interval)
    steps = (step for step in (config.interval, MINUTE) if config.interval <= step <= coarsest)
    return next((step for step in steps if seconds / step <= _ENOUGH_STEPS), coarsest)


def read_history(config: Config, start: float, end: float, step: float) -> Iterator[Samples]:
    """Chunks in order of time, at the multiples of `step` from `start` to before `end`."""
    source, found = Source(config, config.prometheus.incident_query), False
    with closing(source.client):
        for chunk in source.history(Grid.between(start, end, step)):
            if chunk.problems:
                raise UserError("\n".join(dict.fromkeys(chunk.problems.values())))
            if len(chunk.samples.times):
                found = True
                yield chunk.samples
    if not found:
        raise UserError(f"{source.client.url} has no data in that time for {source.sought}")
    source.warn_of_unanswered()
