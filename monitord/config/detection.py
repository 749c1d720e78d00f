"""Settings of the detector: `detection`, `features` and their overrides under `groups`."""

import itertools
from typing import Annotated, Literal

from msgspec import Meta, Struct, structs

from monitord.config.section import Section
from monitord.durations import DAY, MINUTE, Duration
from monitord.features import CATALOGUE, Direction, Feature, Harm, Ratio, Severity, Transform, Unit
from monitord.series_names import device_title, split_series

ModelName = Literal["adaptive", "gaussian", "multivariate"]


class DetectionConfig(Section, frozen=True):
    """An unset key takes the fleet's value in a group, and `Detection`'s default in the fleet."""

    model: ModelName | None = None
    false_alarm_budget: Annotated[float, Meta(ge=0.001, le=24)] | None = None
    epsilon: Annotated[float, Meta(gt=0, le=1e300)] | None = None
    log_epsilon: Annotated[float, Meta(ge=-1e300, le=1e300)] | None = None
    tail_probability: Annotated[float, Meta(ge=1e-300, le=0.5)] | None = None
    half_life: Duration | None = None
    fire_after: Duration | None = None
    clear_after: Duration | None = None
    absorb_after: Duration | None = None
    silent_after: Duration | None = None
    reboot_grace: Duration | None = None
    forget_after: Duration | None = None

    def __post_init__(self) -> None:
        if self.epsilon is not None and self.log_epsilon is not None:
            raise ValueError("epsilon and log_epsilon say the same thing; keep one")
        for key in ("half_life", "absorb_after", "silent_after", "forget_after"):
            if getattr(self, key) == 0:
                raise ValueError(f"{key} must be longer than 0s")


class FeatureConfig(Section, frozen=True):
    """An unset key keeps the catalogue's value."""

    enabled: bool | None = None
    title: str | None = None
    unit: Unit | None = None
    transform: Transform | None = None
    offset: Annotated[float, Meta(ge=-1e30, le=1e30)] | None = None
    power: Annotated[float, Meta(ge=-5, le=5)] | None = None
    min_deviation: Annotated[float, Meta(ge=0, le=1e30)] | None = None
    direction: Direction | None = None
    harm: Harm | None = None
    modelled: bool | None = None
    ratio: Ratio | None = None
    limits: bool | None = None
    limit: Annotated[float, Meta(ge=-1e30, le=1e30)] | None = None
    critical_limit: Annotated[float, Meta(ge=-1e30, le=1e30)] | None = None
    limit_after: Duration | None = None
    capacity: Annotated[float, Meta(gt=0, le=1e30)] | None = None
    tolerant: bool | None = None
    if_vanished: Severity | None = None

    def __post_init__(self) -> None:
        if self.capacity is not None and self.direction == "down":
            raise ValueError("capacity is for what fills up; report the amount used, and not the amount free")
        if self.transform == "power" and not (self.power or 0) > 0:
            raise ValueError("transform: power needs a power above 0, such as power: 0.5")
        if self.transform == "yeo_johnson" and self.power is None:
            raise ValueError("transform: yeo_johnson needs its λ as power; `monitord inspect` finds it")


class GroupConfig(Section, frozen=True):
    ephemeral: bool | None = None
    detection: DetectionConfig = DetectionConfig()
    features: dict[str, FeatureConfig] = {}


class Detection(Struct, frozen=True):
    """What holds for one group, with every override applied. Durations are in seconds."""

    interval: float
    features: tuple[dict[str, FeatureConfig], ...] = ()  # the fleet's overrides, then the group's
    ephemeral: bool = False
    grouped: bool = True  # False for the hosts that were given no group
    model: ModelName = "adaptive"
    false_alarm_budget: float = 1.0
    log_epsilon: float | None = None
    tail_probability: float = 1e-6
    half_life: float | None = None
    fire_after: float | None = None
    clear_after: float | None = None
    absorb_after: float = 2 * DAY
    silent_after: float = 2 * MINUTE
    reboot_grace: float = 15 * MINUTE
    forget_after: float = 7 * DAY

    def feature(self, name: str) -> Feature:
        """A device's series takes its feature's settings, and then any that are given for that series alone."""
        base, labels = split_series(name)
        feature = self._overridden(CATALOGUE.get(base) or Feature(base, title=base))
        if not labels:
            return feature
        title = name if feature.title == base else f"{feature.title} ({device_title(labels)})"
        return self._overridden(structs.replace(feature, name=name, title=title, ratio=None))

    def _overridden(self, feature: Feature) -> Feature:
        for overrides in self.features:
            if feature.name in overrides:
                given = overrides[feature.name].given()
                if given.keys() & {"limit", "critical_limit"}:  # a user's limit means what it says
                    given.setdefault("tolerant", False)
                feature = structs.replace(feature, **given)
        return feature

    def ratios(self) -> dict[str, Ratio]:
        """The enabled features that can be derived from others."""
        named = map(self.feature, itertools.chain(CATALOGUE, *self.features))
        return {feature.name: feature.ratio for feature in named if feature.ratio and feature.enabled}
