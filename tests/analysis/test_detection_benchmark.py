"""The arithmetic behind docs/detection.md."""

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from benchmarks.detection import __main__ as command
from benchmarks.detection.data import DataSet
from benchmarks.detection.figures import Output, Shares, Truth

ROWS = 2016  # a week of each host


def two_hosts(*incidents):
    labels = np.zeros(2 * ROWS)
    for start, end in incidents:
        labels[start:end] = 1
    host, times = np.repeat([0, 1], ROWS), np.tile(np.arange(ROWS) * 300.0, 2)
    return DataSet(
        "made", None, ["a", "b"], ["default"] * 2, ["x"], 300.0, host, times, np.zeros((2 * ROWS, 1)), labels
    )


def test_figures_of_a_worked_example():
    data, score = two_hosts((100, 110), (ROWS + 500, ROWS + 504)), np.zeros(2 * ROWS)
    score[[102, 103, 108, 109]] = 5
    score[112] = 9  # near an incident, so not false
    score[[600, 601, 900, ROWS + 900]] = 7, 7, 6, 2
    score[ROWS + 501] = 0.5
    figures = Truth(data).figures(Output(score, score >= 1, score >= 7, np.zeros(2 * ROWS, int)))
    expected = {
        "incidents": 2,
        "caught@0.1": 0,
        "caught@1": 0.5,
        "caught@3": 1,
        "alert_caught": 0.5,
        "alert_told": 0.5,
        "alert_false_notifications": 150,
        "alert_false_hours": 1.5,
        "alert_false_onsets": 1.5,
        "alert_delay_minutes": 10,
        "alert_held": 0.5,
        "critical_caught": 0,
        "critical_false_hours": 0.5,
    }
    assert {name: figures[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("second", "told", "false_notifications"),
    [(0, 1, 50), (1, 0, 50), (2, 1, 50)],
    ids=["no number", "old news", "its own number"],
)
def test_a_fault_that_is_folded_into_old_news_is_not_told(second, told, false_notifications):
    data, incident, alert = two_hosts((500, 510)), np.zeros(2 * ROWS, int), np.zeros(2 * ROWS, bool)
    for rows, number in ((slice(100, 105), 1), (slice(ROWS + 102, ROWS + 105), 1), (slice(502, 510), second)):
        alert[rows], incident[rows] = True, number
    figures = Truth(data).flag_figures(Output(alert * 1.0, alert, alert, incident))
    assert (figures["alert_caught"], figures["alert_false_onsets"]) == (1, 1)
    assert (figures["alert_told"], figures["alert_false_notifications"]) == (told, false_notifications)


def test_average_precision_agrees_with_scikit_learn_on_ties():
    data = two_hosts((100, 110), (300, 340), (ROWS + 500, ROWS + 504))
    score = np.random.default_rng(0).normal(2 * data.labels).round(1)
    expected = np.mean([average_precision_score(data.labels[rows], score[rows]) for rows in data.each_host()])
    assert float(Truth(data).average_precision(score)) == pytest.approx(expected)


@pytest.mark.parametrize(("second", "interval"), [(101, (0.5, 0.5)), (900, (0, 1))])
def test_incidents_that_begin_together_are_resampled_together(second, interval):
    truth = Truth(two_hosts((100, 110), (ROWS + second, ROWS + second + 5)))
    assert truth.change(Shares(np.zeros(2), np.ones(2)), Shares(np.array([1, 0]), np.ones(2))) == (0.5, *interval)


def test_a_table_replaces_only_what_is_between_its_markers(tmp_path, monkeypatch):
    rest = "<!-- end -->\ntext\n<!-- two -->\nold\n<!-- end -->\n"
    monkeypatch.setattr(command, "PAGE", page := tmp_path / "page.md")
    page.write_text(f"<!-- one -->\n{rest}")
    for cell in "xy":
        command.publish("one", iter([["name"], [cell]]))
        assert page.read_text() == f"<!-- one -->\n\n| name |\n|---|\n| {cell} |\n\n{rest}"
