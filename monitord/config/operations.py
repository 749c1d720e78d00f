"""The `operations` section."""

from monitord.config.section import Section


class OperationsConfig(Section, frozen=True):
    pass
