"""One sample of this machine: every collector's features, and those derived from them."""

from __future__ import annotations

import logging
import socket
from collections.abc import Callable

import psutil

from monitord.agent.clock import uptime
from monitord.agent.collectors import BUILT_IN, Collector, Features
from monitord.agent.textfiles import Textfiles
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
        self._proc_root, self._interval, self._clock = config.proc_root, interval, clock
        self._collectors: list[Collector] = [kind(config) for kind in BUILT_IN]
        if config.textfile_directory:
            self._collectors.append(Textfiles(config.textfile_directory, clock))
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
        psutil.PROCFS_PATH = self._proc_root
        features: Features = {}
        for collector in self._collectors:
            failed_before = collector in self._failing
            try:
                features.update(collector.collect(None if failed_before else seconds))
            except Exception as error:  # psutil raises all kinds on a file it does not expect
                if not failed_before:
                    log.warning("the %s collector failed, so its features are missing: %s", _name(collector), error)
                    self._failing.add(collector)
            else:
                if failed_before:
                    log.info("the %s collector works again", _name(collector))
                    self._failing.remove(collector)
        return features


def _name(collector: Collector) -> str:
    return type(collector).__name__
