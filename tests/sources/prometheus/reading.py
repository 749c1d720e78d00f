"""Reading a query API as `replay` does, into something easy to assert on."""

import numpy as np

from monitord.config.loader import load_config
from monitord.sources.files.table import join_samples
from monitord.sources.prometheus import read_history


def configured(url, top=None, **settings):
    return load_config(None, {"prometheus": {"url": url, **settings}, **(top or {})})


class Table:
    def __init__(self, config, start, end, step):
        self.chunks = list(read_history(config, start, end, step))
        whole = join_samples(self.chunks, step)
        self.features, self.values = list(whole.features), whole.values
        self.hosts = np.concatenate([np.array(chunk.hosts)[chunk.host_index] for chunk in self.chunks])
        self.times = np.concatenate([chunk.times for chunk in self.chunks])
        self.groups = {
            host: group for chunk in self.chunks for host, group in zip(chunk.hosts, chunk.groups, strict=True)
        }

    def when(self, host):
        return self.times[self.hosts == host]

    def column(self, host, feature):
        return self.values[self.hosts == host, self.features.index(feature)]

    def latest(self, host):
        last = self.values[self.hosts == host][-1]
        return {name: value for name, value in zip(self.features, last.tolist(), strict=True) if not np.isnan(value)}
