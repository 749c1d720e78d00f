"""The runbook, as a page of the docs and as the page that the daemon serves."""

import re
import textwrap
from html import escape

from tools.alerting.alerts import ALERTS, PAGE, Alert

INTRODUCTION = "What each alert means, and what to do about it."
PAGE_HEAD = """<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>monitord runbook</title>
<style>
  body { font: 16px/1.5 system-ui, sans-serif; max-width: 46rem; margin: auto; padding: 1rem; }
  section { padding: 0 1rem; border-left: 4px solid transparent; }
  section:target { border-color: #d97706; }
  h2 { font-size: 1.15rem; overflow-wrap: anywhere; }
  code { background: #8882; padding: 0 .2em; overflow-wrap: anywhere; }
</style>
<h1>monitord runbook</h1>"""


def markdown(notice: str) -> str:
    lines = [f"<!-- {notice} -->", "# Runbook", "", f"{INTRODUCTION} [Alerting](alerting.md) covers the set-up."]
    for alert in ALERTS:
        lines += ["", f"## {alert.name}", "", textwrap.fill(_lead(alert), 120), ""]
        lines += [
            textwrap.fill(f"{number}. {step}", 120, subsequent_indent="   ")
            for number, step in enumerate(alert.steps, 1)
        ]
    return "\n".join(lines) + "\n"


def html(notice: str) -> str:
    lines = [
        "<!doctype html>",
        f"<!-- {notice} -->",
        PAGE_HEAD,
        f'<p>{INTRODUCTION} <a href="./">See the fleet.</a></p>',
    ]
    for alert in ALERTS:
        lines += [f'<section id="{alert.name.lower()}">', f"<h2>{alert.name}</h2>", f"<p>{_inline(_lead(alert))}</p>"]
        lines += ["<ol>", *(f"  <li>{_inline(step)}</li>" for step in alert.steps), "</ol>", "</section>"]
    return "\n".join([*lines, "</html>\n"])


def _lead(alert: Alert) -> str:
    return f"{'Page' if alert.severity == PAGE else 'Ticket'}, after {alert.wait}. {alert.meaning}"


def _inline(text: str) -> str:
    return re.sub(r"`(.+?)`", r"<code>\1</code>", escape(text, quote=False))
