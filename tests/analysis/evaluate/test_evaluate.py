import numpy as np
import pandas as pd
import pytest

from monitord.analysis.evaluate.splits import split_table
from monitord.analysis.evaluate.streamed import _scores
from monitord.analysis.evaluate.study import evaluate
from monitord.config.loader import load_config
from monitord.detect.engine import Engine
from monitord.samples import Samples
from monitord.sources.files.table import read_table


@pytest.mark.parametrize(
    ("name", "epsilon", "f1", "flagged", "best"),
    [("servers1", "8.990853e-05", 0.875, 6, 0.875), ("servers2", "1.377229e-18", 0.615385, 117, 0.75)],
)
def test_the_textbook_answers(command, public_data, name, epsilon, f1, flagged, best):
    files = [f"--{part}={public_data}/textbook/{name}_{part}.csv" for part in ("train", "validation")]
    given = command("evaluate", *files, "--epsilon", epsilon, "--json")
    assert (given["validation"]["f1"], given["train_anomalies"]) == (pytest.approx(f1, abs=1e-6), flagged)
    assert given["log_epsilon"] == pytest.approx(np.log(float(epsilon)))
    assert command("evaluate", *files, "--json")["validation"]["f1"] == best


def test_the_model_that_sees_the_correlation_is_chosen(command, save, engines):
    result = command("evaluate", save(engines), "--json")
    assert result["model"] == "multivariate" and result["test"]["f1"] > 0.9
    assert result["models"]["gaussian"]["validation"]["f1"] < 0.3
    without = result["errors"]["f1_without"]
    assert without["heat"] < 0.3 and without["noise"] > 0.9


def test_the_suggested_ratio_separates_the_misses(command, save, engines, tmp_path):
    text = command("evaluate", save(engines), "--model", "gaussian")
    assert "False alarms" in text and "power_per_heat" in text
    (tmp_path / "ratio.yaml").write_text(text[text.index("features:\n") :].split("\n\n")[0])
    again = command("evaluate", save(engines), "--model", "gaussian", "--config", tmp_path / "ratio.yaml", "--json")
    assert again["test"]["f1"] > 0.9


def test_mistakes_are_listed_with_their_rows_and_features(command, save):
    x, label = np.random.default_rng(0).normal(size=(2, 300)), np.arange(300) < 5
    x[0, :4], x[:, 4], x[1, 9] = 8, 0, -30
    frame = pd.DataFrame({"a": x[0], "b": x[1], "label": label * 1})
    errors = command("evaluate", "--train", save(frame[100:], "a.csv"), "--validation", save(frame[:100]), "--json")
    (missed,), (false,) = errors["errors"]["missed"], errors["errors"]["false_alarms"]
    assert (missed["row"], false["row"]) == (5, 10) and missed["file"].endswith("table.csv")
    assert (false["features"][0]["feature"], false["features"][0]["value"]) == ("b", -30)


def test_the_test_set_bears_on_nothing_else(command, save, engines):
    sets = [f"--train={save(engines[:1200], 'a.csv')}", f"--validation={save(engines[1200::2], 'b.csv')}"]
    test = engines[1201::2]
    first, second = (
        command("evaluate", *sets, "--test", save(frame), "--json")
        for frame in (test[test.columns[::-1]], test.assign(heat=test.heat * 3))
    )
    assert first.pop("test")["f1"] > 0.9 > second.pop("test")["f1"]
    assert first == second


@pytest.mark.parametrize("model", ["gaussian", "multivariate"])
def test_with_the_yaml_and_the_same_moments_the_engine_decides_alike(save, engines, tmp_path, model):
    path = tmp_path / "monitord.yaml"
    path.write_text("features: {heat: {transform: log}, h: {ratio: {numerator: [heat], denominator: [noise]}}}\n")
    engines.loc[::7, "noise"] = np.nan
    table = read_table([save(engines)], load_config(path))
    study = evaluate(split_table(table, 0), load_config(path), model)
    path.write_text(path.read_text() + study.yaml)
    engine, rows = Engine(load_config(path)), study.split.test

    def interval(time):
        names, count = [f"host-{row}" for row in rows], len(rows)
        times = np.full(count, time)
        engine.add(Samples(names, ["default"] * count, table.features, np.arange(count), times, table.values[rows]))
        (verdicts,) = engine.advance(time + 10)
        return verdicts

    interval(0.0)
    state = engine.state()
    fitted = study.chosen.baseline.groups["default"].density
    nothing = type(fitted)(4).state()
    state["classic"]["groups"]["0"] |= {"density": fitted.state(), "waiting": nothing, "counts": fitted.moments.weight}
    engine = Engine.restore(engine.config, state)
    verdicts, expected = interval(10.0), study.chosen.levels(rows)
    np.testing.assert_allclose(verdicts.log_p[0], expected)
    np.testing.assert_array_equal(verdicts.score[0] >= 1, expected < study.chosen.threshold)
    assert (verdicts.score >= 1).sum() == study.test.true_positives + study.test.false_positives > 0


def test_with_timestamps_adaptive_is_covered_and_its_yaml_gives_the_same_flags(command, save, history, tmp_path):
    path = save(history(6, 6000))
    assert set(command("evaluate", path, "--json")["models"]) == {"adaptive", "gaussian", "multivariate"}
    (tmp_path / "lax.yaml").write_text("detection: {false_alarm_budget: 24}")
    result = command("evaluate", path, "--model", "adaptive", "--config", tmp_path / "lax.yaml", "--json")
    assert result["false_alarm_budget"] < 24 and result["log_epsilon"] is None
    assert result["split"]["method"].startswith("by time") and result["test"]["recall"] > 0.5
    (tmp_path / "chosen.yaml").write_text(result["yaml"])
    command("replay", path, "--config", tmp_path / "chosen.yaml", "--output", tmp_path / "scores.csv")
    split = split_table(read_table([path], load_config(None)), 0)
    rows = pd.read_csv(path).iloc[split.test].merge(pd.read_csv(tmp_path / "scores.csv"), on=["timestamp", "host"])
    flagged = rows.label[rows.score >= 1]
    assert (flagged.sum(), (1 - flagged).sum()) == (result["test"]["true_positives"], result["test"]["false_positives"])


def test_adaptive_gives_each_row_its_own_score_when_whole_intervals_are_missing(command, save, history, tmp_path):
    frame = history(6, 6000)
    path = save(frame[frame.timestamp % 3600 != 600])
    command("replay", path, "--output", tmp_path / "scores.csv")
    replayed = pd.read_csv(path).merge(pd.read_csv(tmp_path / "scores.csv"), on=["timestamp", "host"]).score
    config = load_config(None, {"interval": "5m"})
    assert replayed.notna().mean() > 0.5
    np.testing.assert_allclose(_scores(read_table([path], config), config), replayed, rtol=0.01, atol=0.01)


def test_a_list_of_incidents_labels_like_a_column(command, save, history, tmp_path):
    frame, listed = history(14, 4000), tmp_path / "incidents.csv"
    spans = frame[frame.label == 1].groupby("host").timestamp.agg(["min", "max"])
    lines = [f"{host.upper()},{pd.Timestamp(start, unit='s')},{end}" for host, (start, end) in spans.iterrows()]
    listed.write_text("\n".join(["host,start,end", *lines]))
    expected = command("evaluate", save(frame), "--model=gaussian", "--json")
    words = "evaluate", save(frame.drop(columns="label")), "--incidents", listed, "--model=gaussian", "--json"
    assert command(*words) == expected
    listed.write_text("host,start,end\nweb-*,1/2/24,2/2/24")
    assert "line 2: '1/2/24'" in command(*words, status=2)


def test_each_group_has_its_own_density(command, save):
    big, label = np.arange(600) % 2, np.arange(600) >= 580
    x = np.random.default_rng(0).normal(size=600) + 100 * (big ^ label)
    frame = {"host": np.where(big, "a", "b"), "group": np.where(big, "big", "small"), "x": x, "label": label * 1}
    assert command("evaluate", save(frame), "--json")["test"]["f1"] == 1


def test_advice(command, save, engines):
    def advice(frame):
        return " ".join(command("evaluate", save(frame), "--json")["advice"])

    assert not any(word in advice(engines) for word in ("too few rows", "redundant", "supervised"))
    assert "too few rows: 24 for 3 features" in advice(engines[1960:])
    assert "total follows from heat, power" in advice(engines.assign(total=engines.heat + engines.power))
    assert "supervised" in advice(engines.assign(label=(engines.noise > 1) * 1))
    assert "no test set" in advice(engines[:2001])


def test_an_epsilon_too_small_for_a_float(command, save, engines):
    result = command("evaluate", save(engines), "--epsilon", "1e-500", "--json")
    assert result["log_epsilon"] == pytest.approx(-500 * np.log(10)) and result["test"]["recall"] == 0


def test_refusals_name_the_cause(command, save, engines):
    def refusal(*words):
        return command("evaluate", *words, status=2)

    whole, train = save(engines), save(engines[:999], "train.csv")
    assert "no labels" in refusal(save(engines.drop(columns="label"), "a.csv"))
    assert "no row is labelled 1" in refusal(train)
    assert "needs timestamps" in refusal(whole, "--model", "adaptive")
    assert "both --train and --validation" in refusal("--train", train)
    assert "same rows as --validation" in refusal("--train", train, "--validation", whole, "--test", whole)
    assert "'heat'" in refusal("--train", train, "--validation", save(engines.drop(columns="heat"), "b.csv"))
    assert "overwrite" in refusal(whole, "--report", whole)
    assert "cannot write" in refusal(whole, "--report", whole.parent / "absent" / "report.html")


def test_a_row_of_several_files_is_listed_with_its_file(command, save, engines):
    text = command("evaluate", save(engines[:2000], "normal.csv"), save(engines[2000:], "odd.csv"), "--epsilon=1e-99")
    listed = [line.split()[:2] for line in text.split("Missed anomalies")[1].splitlines()[2:12]]
    assert all(file.endswith("odd.csv") and 1 <= int(row) <= 40 for file, row in listed)
