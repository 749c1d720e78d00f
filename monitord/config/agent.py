"""The `agent` section."""

from monitord.config.section import Section


class AgentConfig(Section, frozen=True):
    pass
