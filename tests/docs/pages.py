"""The README and the docs, and their fenced blocks as (language, text)."""

import re

from tests.support.machine import CHECKOUT

PAGES = {path: path.read_text(encoding="utf-8") for path in [CHECKOUT / "README.md", *CHECKOUT.glob("docs/*.md")]}
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
