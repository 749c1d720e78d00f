"""How the expressions of the built-in topics are shared out among requests, and their answers put together again."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from monitord.sources.prometheus.answers import Matrix
from monitord.sources.prometheus.built_in import Topic

PART = "monitord_part"  # the label that tells which of a topic's expressions a series answers


class Request(NamedTuple):
    topic: str
    parts: tuple[int, ...]  # into the topic's
    facts: bool = False  # its answer may be reused for a while

    def __str__(self) -> str:
        return self.topic


def live_requests(name: str, topic: Topic) -> dict[Request, str]:
    """All measurements go in one request, so that both terms of a ratio are of one scrape, even as the next lands."""
    requests = {}
    for facts in (False, True):
        if parts := {index: part for index, part in enumerate(topic.parts) if (part in topic.facts) == facts}:
            labelled = (f'label_replace({part}, "{PART}", "{index}", "", "")' for index, part in parts.items())
            requests[Request(name, tuple(parts), facts)] = " or ".join(labelled)
    return requests


def range_requests(name: str, topic: Topic) -> dict[Request, str]:
    """A request for each expression: joining them with `or` at every step would double Prometheus's work."""
    return {Request(name, (index,)): part for index, part in enumerate(topic.parts)}


def topic_answer(answers: Mapping[Request, Matrix]) -> Matrix:
    """From those to all of one topic's requests. Each series gets the label `PART`."""
    for request, answer in answers.items():
        for labels in answer.labels if len(request.parts) == 1 else ():
            labels[PART] = str(request.parts[0])
    every = answers.values()
    series = [labels for answer in every for labels in answer.labels]
    return Matrix(series, np.concatenate([one.values for one in every]), any(one.partial for one in every))
