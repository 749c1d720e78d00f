"""Other detectors, one of each per host. Each takes a host's rows and how many of them are unlabelled."""

import inspect
from collections.abc import Callable

import numpy as np

from benchmarks.detection.data import DataSet, cached


def welford(values: np.ndarray, unlabelled: int) -> np.ndarray:
    """−log p(x) under independent Gaussians of all earlier rows, which running sums give as Welford's steps would."""
    values, count = values - values[0], np.arange(len(values)).clip(1)[:, None]
    mean = (np.cumsum(values, axis=0) - values) / count
    variance = (np.cumsum(values**2, axis=0) - values**2) / count - mean**2
    # A user would not let a feature that has been constant decide everything, nor compare the densities of two hosts.
    variance = np.maximum(variance, 0) + (0.01 * _scale(values[:unlabelled])) ** 2
    return ((values - mean) ** 2 / variance).sum(axis=1)


def gaussian_scorer(values: np.ndarray, unlabelled: int) -> np.ndarray:
    """One scorer per feature. Their tail probabilities are multiplied, since the highest score is too often 1."""
    from river.anomaly import GaussianScorer

    scores = []
    for column in values.T.tolist():
        scorer = GaussianScorer()
        for value in column:
            scores.append(scorer.score_one(None, value))
            scorer.learn_one(None, value)
    return -np.log(np.maximum(1 - np.reshape(scores, values.T.shape), 1e-17)).sum(axis=0)


def half_space_trees(values: np.ndarray, unlabelled: int) -> np.ndarray:
    """The trees want features in 0..1, so the range of the first part is scaled to that."""
    from river.anomaly import HalfSpaceTrees

    low, span = values[:unlabelled].min(axis=0), np.ptp(values[:unlabelled], axis=0)
    trees, scores = HalfSpaceTrees(seed=0), np.zeros(len(values))
    start = max(unlabelled - 2 * trees.window_size, 0)  # they remember one window only
    for index, row in enumerate(((values[start:] - low) / np.where(span > 0, span, 1)).tolist(), start):
        features = dict(enumerate(row))
        if index >= unlabelled:
            scores[index] = trees.score_one(features)
        trees.learn_one(features)
    return scores


def nearest_neighbours(values: np.ndarray, unlabelled: int) -> np.ndarray:
    from pyod.models.knn import KNN

    return _fitted(KNN(), values / _scale(values[:unlabelled]), unlabelled)


def isolation_forest(values: np.ndarray, unlabelled: int) -> np.ndarray:
    from pyod.models.iforest import IForest

    return _fitted(IForest(random_state=0), values, unlabelled)


def _fitted(detector, values: np.ndarray, unlabelled: int) -> np.ndarray:
    detector.fit(values[:unlabelled])
    return np.concatenate([np.zeros(unlabelled), detector.decision_function(values[unlabelled:])])


def _scale(values: np.ndarray) -> np.ndarray:
    deviation = values.std(axis=0)
    return np.where(deviation > 1e-12, deviation, 1)


Detector = Callable[[np.ndarray, int], np.ndarray]
PEERS: dict[str, Detector] = {
    "Gaussians on plain Welford estimates": welford,
    "River GaussianScorer": gaussian_scorer,
    "River HalfSpaceTrees": half_space_trees,
    "PyOD KNN": nearest_neighbours,
    "PyOD IsolationForest": isolation_forest,
}


def run(detector: Detector, data: DataSet) -> np.ndarray:
    """A score for each row; NaN for a host with too short a first part to fit on."""
    scores = np.full(len(data.times), np.nan)
    for rows in data.each_host():
        unlabelled = int(np.isnan(data.labels[rows]).sum())
        if 10 <= unlabelled < len(rows):
            scores[rows] = detector(np.nan_to_num(data.values[rows]), unlabelled)
    return scores


def scores_of(detector: Detector, data: DataSet) -> np.ndarray:
    name, recipe = f"{data.name}-{detector.__name__}", inspect.getsource(detector)
    return cached(name, data.path, lambda: {"scores": run(detector, data)}, recipe)["scores"]
