"""The `operations` section: what is kept about incidents and samples, and how the pages are marked."""

from typing import Annotated

from msgspec import Meta

from monitord.config.section import Section
from monitord.durations import DAY, Duration


class OperationsConfig(Section, frozen=True):
    retention: Duration = Duration(90 * DAY)
    record_samples: bool = False
    record_megabytes: Annotated[float, Meta(ge=1, le=1e7)] = 1000
    banner: Annotated[str, Meta(max_length=300)] = ""

    def __post_init__(self) -> None:
        if self.retention < DAY:
            raise ValueError("retention must be at least 1d")
