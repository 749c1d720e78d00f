"""The report of `monitord inspect`."""

from typing import Any

import numpy as np
from msgspec import structs
from scipy.special import chdtri

from monitord.analysis.density.baseline import GroupBaseline, by_group, formula
from monitord.analysis.density.contours import contours, distance_at, leading_pair
from monitord.analysis.inspect.survey import Profile, Survey, histogram
from monitord.analysis.report import render_report, rounded
from monitord.config.detection import FeatureConfig
from monitord.config.root import Config
from monitord.detect.arrays import Floats
from monitord.detect.models.classic.densities import LOG_TWO_PI
from monitord.detect.transforms import forward
from monitord.features import Feature
from monitord.sources.files.table import Table
from monitord.web.figures import Figure

_BINS = 50


def render_page(title: str, table: Table, config: Config, survey: Survey) -> str:
    shapes = [(profile, histograms(profile)) for profile in survey.profiles]
    return render_report("inspect", title, survey=survey, shapes=shapes, pair=_pair(table, config, survey))


def _pair(table: Table, config: Config, survey: Survey) -> dict[str, Any] | None:
    """The largest group as a classic model would see it once the transforms are applied."""
    name, which = max(by_group(table, survey.rows), key=lambda entry: len(entry[1]))
    rows, settings = survey.rows[which], config.detection_for(name)
    changes = {feature: FeatureConfig(**entry) for feature, entry in survey.changes.items()}
    if all(profile.counter for profile in survey.profiles):
        return None
    model = "multivariate" if settings.model == "multivariate" else "gaussian"
    group = GroupBaseline(table, structs.replace(settings, features=(*settings.features, changes)), model, rows)
    limit = float(chdtri(len(group.features), settings.tail_probability))
    log_epsilon = (distance_at(group, 0) - limit) / 2 if settings.log_epsilon is None else settings.log_epsilon
    log_p = group.log_p(rows)
    flagged = log_p < log_epsilon
    if not (pair := leading_pair(group, rows[np.argsort(log_p)[: max(flagged.sum(), 10)]])):
        return None
    points = {"normal": rows[~flagged], "flagged": rows[flagged]}
    figure = contours(table, group, pair, distance_at(group, log_epsilon), points)
    return {"figure": figure, "model": model, "group": name if len(set(table.groups)) > 1 else None}


def histograms(profile: Profile) -> list[Figure]:
    """As it is and, where there is a transform, after it."""
    if not len(profile.values):
        return []
    transformed = profile.best.transform != "none" and not profile.constant
    stages = [Feature("x", "x"), *[profile.best] * transformed]
    return [_histogram(forward(stage, profile.values), formula(stage)) for stage in stages]


def _histogram(values: Floats, title: str) -> Figure:
    shares, edges = histogram(values, _BINS)
    bars = {"type": "bar", "x": rounded((edges[1:] + edges[:-1]) / 2), "y": rounded(shares), "name": "rows"}
    traces = [bars | {"marker": {"color": "var(--accent)", "opacity": 0.55}}]
    if np.ptp(values) and values.std():
        x, deviation = np.linspace(edges[0], edges[-1], 120), values.std()
        height = np.exp(-np.square((x - values.mean()) / deviation) / 2 - LOG_TWO_PI / 2) / deviation
        curve = {"x": rounded(x), "y": rounded(height * (edges[1] - edges[0])), "mode": "lines", "name": "Gaussian"}
        traces.append(curve | {"line": {"color": "var(--bad)", "width": 1.5}})
    xaxis = {"title": {"text": title, "standoff": 4}, "showgrid": False, "zeroline": False, "exponentformat": "SI"}
    layout = {"xaxis": xaxis, "yaxis": {"tickformat": "~%", "nticks": 4}, "showlegend": False, "bargap": 0.05}
    return {"data": traces, "layout": layout}
