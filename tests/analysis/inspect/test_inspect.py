import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from monitord.config.loader import load_config
from monitord.detect.transforms import forward
from monitord.features import Feature


@pytest.fixture
def frame():
    z = np.random.default_rng(0).normal(size=(6, 3000))
    columns = {"normal": z[0], "skewed": np.exp(z[1]), "squared": (4 + z[2]) ** 2, "signed": np.exp(z[3]) * 9 - 5}
    columns |= {"flat": 0.1, "sum": 2 * z[0] + columns["skewed"], "disk_latency_seconds": 0.01 + z[4] / 1e3}
    requests = np.abs(z[5]).reshape(-1, 2).cumsum(axis=0) * [1, 50]
    requests[1000:] -= requests[1000]
    place = {"timestamp": 1.7e9 + np.arange(3000) // 2 * 60, "host": np.tile(["a", "b"], 1500)}
    return pd.DataFrame(columns | place | {"requests": requests.ravel()}).sample(frac=1, random_state=0)


def test_odd_columns_are_named(command, save, frame):
    features = command("inspect", save(frame), "--json")["features"]
    found = {key: [name for name, each in features.items() if each[key]] for key in ("constant", "counter", "follows")}
    assert found == {"constant": ["flat"], "counter": ["requests"], "follows": ["sum"]}
    assert features["sum"]["follows"] == ["normal", "skewed"]


def test_the_printed_yaml_loads_and_makes_features_gaussian(command, save, frame, tmp_path):
    text, path = command("inspect", save(frame)), tmp_path / "monitord.yaml"
    path.write_text(text[text.index("# To apply") :])
    feature = load_config(path).detection_for("default").feature
    transforms = [feature(name).transform for name in ("normal", "skewed", "squared", "signed")]
    assert transforms == ["none", "log", "power", "log"] and not feature("requests").enabled
    for name in ("skewed", "squared", "signed"):
        assert abs(stats.skew(forward(feature(name), frame[name].to_numpy()))) < 0.2
    assert "No transform needs changing" in command("inspect", save(frame), "--config", path)


def test_yeo_johnson_is_scipys_and_is_found(command, save):
    x = np.random.default_rng(0).normal(size=3000) * 2
    feature = Feature("x", "x", transform="yeo_johnson", power=0.5)
    np.testing.assert_allclose(forward(feature, x), stats.yeojohnson(x, 0.5))
    best = command("inspect", save({"x": stats.yeojohnson(x, 0.5)}), "--json")["features"]["x"]["best"]
    assert best["transform"] == "yeo_johnson" and best["power"] == pytest.approx(1.5, abs=0.15)


@pytest.mark.parametrize("column", [[1.0], [1, 2], [0] * 50 + [1e29], [-5, -4, -1e9], [1e-200, 2e-200, 9e-199] * 9])
def test_tiny_and_extreme_tables(command, save, column, tmp_path):
    path = save({"x": column, "y": np.arange(len(column)) % 3})
    assert command("inspect", path, "--json", "--report", tmp_path / "r.html")["features"]["x"]["high"] == max(column)


def test_a_poor_fit_has_a_reason_and_each_column_its_own_name(command, save):
    random = np.random.default_rng(0)
    z = random.normal(size=(2, 2000))
    path = save({"humps": z[0] + 12 * (np.arange(2000) % 2), "idle": (z[1] > 0.5) * 1.0, "bell": z[1]})
    remarks = {name: each["remarks"] for name, each in command("inspect", path, "--json")["features"].items()}
    assert "several humps" in remarks["humps"][0] and "of the values are 0" in remarks["idle"][0]
    assert remarks["bell"] == []
    text = command("inspect", path)
    assert "misfit after" in text and "why 2 of the features fit poorly" in text


def test_a_locale_without_the_bars_still_gets_the_table(save, frame):
    words = [sys.executable, "-m", "monitord", "inspect", save(frame)]
    printed = subprocess.run(words, env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True, check=True)
    assert b"skewed" in printed.stdout


def test_the_yaml_for_a_devices_series_loads(command, save, tmp_path):
    z = np.random.default_rng(0).normal(size=600)
    path = save({"time": 1.7e9 + np.arange(600) // 2, "disk": ["a", "b"] * 300, "wait [ms]": np.exp(z)})
    (config := tmp_path / "monitord.yaml").write_text(command("inspect", path, "--json")["yaml"])
    assert load_config(config).detection_for("default").feature('wait [ms]{disk="b"}').transform == "log"
