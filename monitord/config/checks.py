"""Checks that span sections: contradictions are errors, and doubts are `check-config`'s warnings."""

from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter

from monitord.config.detection import FeatureConfig
from monitord.config.hosts import check_group
from monitord.config.notifications import MAX_RECEIVERS
from monitord.config.root import Config
from monitord.config.schema import closest
from monitord.durations import DAY, format_duration
from monitord.features import CATALOGUE
from monitord.series_names import split_series

SHORTEST_INTERVAL, LONGEST_INTERVAL = 0.1, DAY
NEAR_MISS = 0.8  # difflib's similarity

Keys = tuple[str, ...]
Finding = tuple[Keys, str]


def contradictions(config: Config) -> Iterator[Finding]:
    if not SHORTEST_INTERVAL <= config.interval <= LONGEST_INTERVAL:
        limits = f"{format_duration(SHORTEST_INTERVAL)} and {format_duration(LONGEST_INTERVAL)}"
        yield ("interval",), f"must be between {limits}, not {format_duration(config.interval)}"
    if config.maintenance.queries and not config.prometheus.url:
        yield ("maintenance", "queries"), "needs prometheus.url"
    names = [receiver.name for receiver in config.notifications if receiver.name]
    if len(config.notifications) > MAX_RECEIVERS:
        yield ("notifications",), f"takes at most {MAX_RECEIVERS} receivers"
    if twice := [name for name in names if names.count(name) > 1]:
        yield ("notifications",), f"two receivers are named {twice[0]}"
    for group in config.groups:
        try:
            check_group(group)
        except ValueError as error:
            yield ("groups",), str(error)
    for keys, group, features in _feature_blocks(config):
        inputs = {name: ratio.inputs for name, ratio in config.detection_for(group).ratios().items()}
        try:
            TopologicalSorter(inputs).prepare()
        except CycleError as error:
            circle = error.args[1][::-1]
            culprit = next((name for name in circle if name in features), circle[0])
            yield (*keys, culprit), f"a ratio cannot depend on itself: {' needs '.join(circle)}"


def doubts(config: Config) -> Iterator[Finding]:
    """What is valid and yet probably not meant. Any name may be a user's own feature, so a typo is no error."""
    for group in config.groups:
        if "*" in group or "?" in group:
            yield ("groups", group), "this is a group's exact name; patterns go under hosts.rules"
    for index, rule in enumerate(config.hosts.rules):
        for name in rule.features:
            if problem := _misspelling(config, rule.group or "", name):
                yield ("hosts", f"rules[{index}]", "features"), problem
    for keys, group, features in _feature_blocks(config):
        settings = config.detection_for(group)
        for name, feature in features.items():
            inputs = feature.ratio.inputs if feature.ratio else ()
            for used in (name, *inputs):
                if problem := _misspelling(config, group, used):
                    yield (*keys, name), problem
            for used in inputs:
                if settings.feature(name).enabled and not settings.feature(used).enabled:
                    yield (*keys, name), f"its input {used} is switched off, but still counts through this ratio"


def _misspelling(config: Config, group: str, series: str) -> str | None:
    name, feature = split_series(series)[0], config.detection_for(group).feature(series)
    is_known = name in CATALOGUE or name in config.prometheus.queries or feature.title != series or feature.ratio
    if not is_known and (near := closest(name, CATALOGUE, NEAR_MISS)):
        return f"{name} is not a built-in feature; did you mean {near}? If it is your own, give it a title"
    return None


def _feature_blocks(config: Config) -> Iterator[tuple[Keys, str, Mapping[str, FeatureConfig]]]:
    yield ("features",), "", config.features
    for name, group in config.groups.items():
        if group.features:
            yield ("groups", name, "features"), name, group.features
