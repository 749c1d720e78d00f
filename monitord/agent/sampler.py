"""One sample of this machine: every collector's features, and those derived from them."""

from __future__ import annotations

import logging
import math
import socket
from collections.abc import Callable

from monitord.agent.clock import uptime
from monitord.agent.collectors import BUILT_IN
from monitord.agent.collectors.base import Collector, Features
from monitord.agent.collectors.textfiles import Textfiles
from monitord.config.agent import AgentConfig
from monitord.features import CATALOGUE

log = logging.getLogger(__name__)

LONGEST_GAP = 3  # intervals; a rate over more spans a suspend or a pause, and describes neither side of it
_RATIOS = {name: feature.ratio for name, feature in CATALOGUE.items() if feature.ratio}


def host_name(config: AgentConfig) -> str:
    """By default what `hostname` prints, which is also node_exporter's `nodename`. DNS is never asked."""
    return config.host or socket.gethostname()


class Sampler:
    """Takes a baseline when made, so the first sample has rates too. Use it from one thread at a time."""

    def __init__(self, config: AgentConfig, interval: float, clock: Callable[[], float] = uptime) -> None:
        self._interval, self._clock = interval, clock
        self._collectors: list[Collector] = [kind(config) for kind in BUILT_IN]
        if config.textfile_directory:
            self._collectors.append(Textfiles(str(config.textfile_directory), clock))
        self._interrupted: set[Collector] = set()  # their next reading is a baseline
        self._failing: set[Collector] = set()
        self._last = clock()
        self._collect(None)

    def sample(self) -> Features:
        """Rates are since the last call. Never raises: what cannot be read is left out, and logged once."""
        now = self._clock()
        seconds, self._last = now - self._last, now
        features = self._collect(seconds if 0 < seconds <= LONGEST_GAP * self._interval else None)
        for name, ratio in _RATIOS.items():
            if features.keys() >= set(ratio.inputs):
                features[name] = ratio.of(features)
        return features

    def _collect(self, seconds: float | None) -> Features:
        features: Features = {}
        for collector in self._collectors:
            for name, value in self._read(collector, seconds).items():
                if not math.isnan(value):
                    features.setdefault(name, float(value))  # no file of the user's replaces a built-in series
        return features

    def _read(self, collector: Collector, seconds: float | None) -> Features:
        try:
            features = collector.collect(None if collector in self._interrupted else seconds)
        except Exception as error:  # a file that is not as expected raises all kinds
            self._interrupted.add(collector)
            absent = collector.optional and isinstance(error, FileNotFoundError | PermissionError)
            if not absent and collector not in self._failing:
                log.warning("the %s collector failed, so its features are missing: %s", _name(collector), error)
                self._failing.add(collector)
            return {}
        self._interrupted.discard(collector)
        if collector in self._failing:
            log.info("the %s collector works again", _name(collector))
            self._failing.remove(collector)
        return features


def _name(collector: Collector) -> str:
    return type(collector).__name__
