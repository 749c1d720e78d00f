"""The report of `monitord evaluate`."""

from typing import Any

import numpy as np

from monitord.analysis.density.baseline import by_group
from monitord.analysis.density.contours import contours, distance_at, leading_pair
from monitord.analysis.evaluate import listings
from monitord.analysis.evaluate.candidates import Candidate
from monitord.analysis.evaluate.study import Study
from monitord.analysis.evaluate.thresholds import sweep
from monitord.analysis.inspect.report import histograms
from monitord.analysis.inspect.survey import survey
from monitord.analysis.report import render_report
from monitord.config.root import Config
from monitord.detect.arrays import Bools
from monitord.web.figures import Figure

_CURVE_POINTS = 500
_LINEAR_UP_TO = 30  # times the distance of the best threshold from the last; wider curves get a logarithmic axis


def render_page(title: str, study: Study, config: Config) -> str:
    profiles = survey(study.split.table, config, study.split.train).profiles
    return render_report(
        "evaluate",
        title,
        study=study,
        threshold=listings.threshold_of(study.chosen),
        results=listings.results(study),
        errors=listings.errors(study),
        curves=[(each.model, _curve(each, study.split.truth[study.split.validation])) for each in study.candidates],
        pair=_pair(study),
        shapes=[(profile, histograms(profile)) for profile in profiles],
    )


def _curve(candidate: Candidate, truth: Bools) -> Figure:
    """Against −log ε or the score, so that stricter is to the right for every model."""
    levels = candidate.validation_levels
    ordered = np.sort(np.append(levels[~np.isnan(levels)], candidate.threshold))
    ranks = np.unique(np.geomspace(1, len(ordered), _CURVE_POINTS).round().astype(int)) - 1
    curve = sweep(levels, truth, among=np.union1d(np.nextafter(ordered[ranks], np.inf), [candidate.threshold]))
    x, chosen = -curve.thresholds, -candidate.threshold
    style = {"mode": "lines", "x": x}
    traces = [
        {"name": name, "y": y.round(4), "line": {"color": f"var(--{color})", "width": width, "shape": "hv"}, **style}
        for name, y, color, width in (
            ("precision", curve.precision, "good", 1.5),
            ("recall", curve.recall, "warn", 1.5),
            ("F1", curve.f1, "accent", 2.5),
        )
    ]
    line = {"color": "var(--bad)", "width": 1.5, "dash": "dash"}
    traces.append({"name": "chosen", "x": [chosen] * 2, "y": [0, 1], "mode": "lines", "line": line})
    xaxis: dict[str, Any] = {"title": {"text": "−log ε" if candidate.baseline else "score threshold"}}
    lowest = min(x.min(), chosen)
    reach = _LINEAR_UP_TO * max(chosen - lowest, 1)
    if x.max() - lowest > reach:
        xaxis |= {"type": "log"} if lowest > 0.1 else {"range": [lowest, lowest + reach / 3]}
    return {"data": traces, "layout": {"xaxis": xaxis, "yaxis": {"range": [-0.03, 1.03]}, "hovermode": "x unified"}}


def _pair(study: Study) -> dict[str, Any] | None:
    """The validation rows of the group with most anomalies."""
    split, classic = study.split, study.classic
    assert classic.baseline
    truth, groups = split.truth[split.validation], classic.baseline.groups
    fitted = [(name, which) for name, which in by_group(split.table, split.validation) if name in groups]
    if not fitted:
        return None
    name, which = max(fitted, key=lambda entry: truth[entry[1]].sum())
    rows, truth, flagged = split.validation[which], truth[which], classic.validation_levels[which] < classic.threshold
    if not (pair := leading_pair(groups[name], rows[truth | flagged])):
        return None
    kinds = {"normal": ~truth & ~flagged, "false alarm": ~truth & flagged, "caught": truth & flagged}
    points = {kind: rows[mask] for kind, mask in (kinds | {"missed": truth & ~flagged}).items()}
    figure = contours(split.table, groups[name], pair, distance_at(groups[name], classic.threshold), points)
    return {"figure": figure, "model": classic.model, "group": name if len(groups) > 1 else None}
