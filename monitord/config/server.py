"""The `server` section."""

from monitord.config.section import Section


class ServerConfig(Section, frozen=True):
    pass
