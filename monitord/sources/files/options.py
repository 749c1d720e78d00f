"""What a user may say about a table that cannot be told from the table itself."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field


def print_note(text: str) -> None:
    over_progress_bar = "\r\x1b[K" * sys.stderr.isatty()
    print(f"{over_progress_bar}note: {text}", file=sys.stderr)


@dataclass(frozen=True)
class TableOptions:
    columns: Mapping[str, str] = field(default_factory=dict)  # role to column name; "none" for no such column
    ignore: Sequence[str] = ()
    devices: list[str] | None = None  # the columns that tell a host's devices apart; None to look for them
    hosts_in_columns: bool = False
    decimal: str | None = None
    time_format: str | None = None
    timezone: str | None = None
    note: Callable[[str], None] = print_note  # told of all that is left out or reinterpreted
