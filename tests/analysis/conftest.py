import json

import numpy as np
import pandas as pd
import pytest

from monitord.analysis.simulator import MONDAY, Fault, Fleet
from monitord.cli import main


@pytest.fixture
def save(tmp_path):
    def save(frame, name="table.csv"):
        pd.DataFrame(frame).to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return save


@pytest.fixture
def command(capsys):
    """Runs monitord in this process, and returns what it printed: parsed if JSON, and from stderr if it refused."""

    def command(*words, status=0):
        assert main([str(word) for word in words]) == status
        printed = capsys.readouterr()
        return printed.err if status else json.loads(printed.out) if "--json" in words else printed.out

    return command


@pytest.fixture
def engines():
    """Heat follows power. The 40 anomalies run hot for their power, though each value alone is usual."""
    random = np.random.default_rng(0)
    power, label = random.uniform(20, 100, 2040), np.arange(2040) >= 2000
    power[label] = random.uniform(30, 60, 40)
    heat = power * random.normal(2, 0.04, 2040) * np.where(label, 1.4, 1)
    return pd.DataFrame({"power": power, "heat": heat, "noise": random.normal(size=2040), "label": label * 1})


@pytest.fixture
def history():
    """A simulated fleet with an hour's fault in each tenth of the time."""

    def history(hosts, rows, interval=300):
        names, span = Fleet(hosts, roles=("web", "db")).hosts, rows // hosts * interval
        faults = [Fault("cpu_hog", [names[i % hosts]], MONDAY + span * (i + 0.5) / 10, 3600) for i in range(3, 10)]
        samples = Fleet(hosts, interval, roles=("web", "db"), faults=faults).between(MONDAY, MONDAY + span)
        host, group = (np.array(column)[samples.host_index] for column in (samples.hosts, samples.groups))
        frame = pd.DataFrame(samples.values, columns=samples.features).drop(columns="cpu_network_ratio")
        return frame.assign(timestamp=samples.times, host=host, group=group, label=samples.labels.astype(int))

    return history
