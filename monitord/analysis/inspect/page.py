"""The report of `monitord inspect`."""

from typing import Any

import numpy as np
from msgspec import structs
from scipy.special import chdtri

from monitord.analysis.baseline import GroupBaseline, by_group
from monitord.analysis.inspect.survey import Survey
from monitord.analysis.plots import contours, distance_at, histograms, telling_pair
from monitord.analysis.report import render_report
from monitord.config.detection import FeatureConfig
from monitord.config.root import Config
from monitord.sources.files.table import Table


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
    if not (pair := telling_pair(group, rows[np.argsort(log_p)[: max(flagged.sum(), 10)]])):
        return None
    points = {"normal": rows[~flagged], "flagged": rows[flagged]}
    figure = contours(table, group, pair, distance_at(group, log_epsilon), points)
    return {"figure": figure, "model": model, "group": name if len(set(table.groups)) > 1 else None}
