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
    """`gaussian` and `multivariate` are the classic models."""
    false_alarm_budget: Annotated[float, Meta(ge=0.001, le=24)] | None = None
    """For `adaptive`, the most hours of false alert per host and week."""
    epsilon: Annotated[float, Meta(gt=0, le=1e300)] | None = None
    """A classic model flags p(x) < ε."""
    log_epsilon: Annotated[float, Meta(ge=-1e300, le=1e300)] | None = None
    """The same, as a natural logarithm."""
    tail_probability: Annotated[float, Meta(ge=1e-300, le=0.5)] | None = None
    """Without ε, the share of the fitted Gaussian that is flagged."""
    half_life: Duration | None = None
    """The age at which a sample counts half. By default, classic models never forget."""
    fire_after: Duration | None = None
    """How long a high score must last: by default 0 for `adaptive`, else 80 s, within 3 to 8 intervals."""
    clear_after: Duration | None = None
    """How long a recovery must last: by default 2 minutes for `adaptive`, else 3 intervals."""
    absorb_after: Duration | None = None
    """A change that lasts this long becomes normal. Under `adaptive`, a symptom never does."""
    silent_after: Duration | None = None
    """A host is silent after this long, and several intervals, without samples."""
    reboot_grace: Duration | None = None
    """The same, after a clean shutdown."""
    forget_after: Duration | None = None
    """A host is dropped after this long without samples."""

    def __post_init__(self) -> None:
        if self.epsilon is not None and self.log_epsilon is not None:
            raise ValueError("epsilon and log_epsilon say the same thing; keep one")
        for key in ("half_life", "absorb_after", "silent_after", "forget_after"):
            if getattr(self, key) == 0:
                raise ValueError(f"{key} must be longer than 0s")


class FeatureConfig(Section, frozen=True):
    """An unset key keeps the catalogue's value."""

    enabled: bool | None = None
    """If false, it is neither scored nor learnt, but can still feed a ratio."""
    title: str | None = None
    """Its name in explanations."""
    unit: Unit | None = None
    """How values are shown."""
    transform: Transform | None = None
    """Applied before modelling."""
    offset: Annotated[float, Meta(ge=-1e30, le=1e30)] | None = None
    """Added before `log` or `power`."""
    power: Annotated[float, Meta(ge=-5, le=5)] | None = None
    """The exponent, or Yeo-Johnson's λ."""
    min_deviation: Annotated[float, Meta(ge=0, le=1e30)] | None = None
    """The smallest change that matters, in its own unit."""
    direction: Direction | None = None
    """Which changes matter to `adaptive`."""
    harm: Harm | None = None
    """Which changes [page](model.md#critical)."""
    modelled: bool | None = None
    """If false, it is shown and its limits apply, but it is not scored."""
    ratio: Ratio | None = None
    """Derives it as scale × Σ numerator / (Σ denominator + floor), where a source lacks it."""
    limits: bool | None = None
    """If false, it has no limits, forecast or `if_vanished`."""
    limit: Annotated[float, Meta(ge=-1e30, le=1e30)] | None = None
    """A ticket above this value, or below it if the direction is `down`."""
    critical_limit: Annotated[float, Meta(ge=-1e30, le=1e30)] | None = None
    """The same for a page."""
    limit_after: Duration | None = None
    """How long it must be past a limit."""
    capacity: Annotated[float, Meta(gt=0, le=1e30)] | None = None
    """Where it runs out, for forecasts. The default `critical_limit` is 99% of it."""
    tolerant: bool | None = None
    """Accepts the value at which a series is first seen. Setting a limit turns this off."""
    if_vanished: Severity | None = None
    """What to raise when one device's series stops."""

    def __post_init__(self) -> None:
        if self.capacity is not None and self.direction == "down":
            raise ValueError("capacity is for what fills up; report the amount used, and not the amount free")
        if self.transform == "power" and not (self.power or 0) > 0:
            raise ValueError("transform: power needs a power above 0, such as power: 0.5")
        if self.transform == "yeo_johnson" and self.power is None:
            raise ValueError("transform: yeo_johnson needs its λ as power; `monitord inspect` finds it")


class GroupConfig(Section, frozen=True):
    ephemeral: bool | None = None
    """Overrides `hosts.ephemeral`."""
    detection: DetectionConfig = DetectionConfig()
    """Overrides `detection`."""
    features: dict[str, FeatureConfig] = {}
    """Overrides `features`."""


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
        feature = self._overridden(CATALOGUE.get(base) or Feature(base, base, modelled=not _is_timestamp(base)))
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


def _is_timestamp(name: str) -> bool:
    """By Prometheus's naming conventions. The time of the last backup jumps with each backup, which is no anomaly."""
    return name.endswith(("_timestamp_seconds", "_timestamp", "_unixtime", "_start_time_seconds"))
