"""`make generate`: write the rule files, the dashboard, the runbook and the manual's reference tables."""

import json
from pathlib import Path

import yaml

from tools import reference
from tools.alerting import runbook
from tools.alerting.dashboard import dashboard
from tools.alerting.rules import grafana_rules, prometheus_rules

CHECKOUT = Path(__file__).parents[1]
NOTICE = "Generated from tools/alerting/ in monitord's source by `make generate`."


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def _yaml(purpose: str, content: object) -> str:
    return f"# {purpose}\n# {NOTICE}\n" + yaml.dump(content, Dumper=_Dumper, sort_keys=False, width=1000)


def generated_files() -> dict[str, str]:
    return {
        "config/prometheus/rules.yml": _yaml("List this file under rule_files in prometheus.yml.", prometheus_rules()),
        "config/grafana/alerts.yaml": _yaml("Copy to /etc/grafana/provisioning/alerting/.", grafana_rules()),
        "config/grafana/monitord.json": json.dumps(dashboard(), indent=2) + "\n",
        "docs/runbook.md": runbook.markdown(NOTICE),
        "monitord/web/runbook.html": runbook.html(NOTICE),
        **{page: reference.with_tables((CHECKOUT / page).read_text(encoding="utf-8")) for page in reference.PAGES},
    }


if __name__ == "__main__":
    for name, text in generated_files().items():
        (CHECKOUT / name).write_text(text, encoding="utf-8")
