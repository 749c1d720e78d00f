"""The obvious script for `monitord evaluate`'s job: both models, the best F1 on validation, and one test."""

import sys

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.metrics import confusion_matrix, precision_recall_curve, precision_recall_fscore_support
from sklearn.model_selection import train_test_split

table = pd.read_csv(sys.argv[1])
train, rest = train_test_split(table[table.label == 0], train_size=0.6, random_state=0)
halves = [train_test_split(rows, train_size=0.5, random_state=0) for rows in (rest, table[table.label == 1])]
validation, test = (pd.concat(parts) for parts in zip(*halves, strict=True))
x_train, x_validation, x_test = (rows.drop(columns="label").to_numpy() for rows in (train, validation, test))

mean, deviation = x_train.mean(axis=0), x_train.std(axis=0)
models = {
    "gaussian": lambda x: stats.norm.logpdf(x, mean, deviation).sum(axis=1),
    "multivariate": stats.multivariate_normal(mean, np.cov(x_train.T, bias=True)).logpdf,
}
results = {}
for name, log_p in models.items():
    precision, recall, thresholds = precision_recall_curve(validation.label, -log_p(x_validation))
    f1 = 2 * precision * recall / np.maximum(precision + recall, 1e-12)
    results[name] = f1.max(), -thresholds[f1.argmax()]

best = max(results, key=results.get)
log_p, log_epsilon = models[best], results[best][1]
flagged = log_p(x_test) <= log_epsilon
print(best, log_epsilon, (log_p(x_train) <= log_epsilon).sum(), confusion_matrix(test.label, flagged))
print(precision_recall_fscore_support(test.label, flagged, average="binary"))
