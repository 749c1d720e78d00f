"""The `prometheus` section."""

from monitord.config.section import Section


class PrometheusConfig(Section, frozen=True):
    pass
