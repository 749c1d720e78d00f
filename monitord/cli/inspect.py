"""`monitord inspect`."""

import argparse
from pathlib import Path

from monitord.cli.source import (
    add_source_arguments,
    load_source_config,
    load_table,
    refuse_overwrite,
    unwinding_at_sigterm,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.add_argument("--report", type=Path, metavar="F", help="also write an HTML report")
    add_source_arguments(parser)


@unwinding_at_sigterm()
def run(arguments: argparse.Namespace) -> int:
    from monitord.analysis.inspect.survey import survey
    from monitord.analysis.printing import title_of, to_json

    refuse_overwrite([arguments.report], [*arguments.files, arguments.config])
    config = load_source_config(arguments)
    table = load_table(arguments, config)
    result = survey(table, config)
    print(to_json(result.summary()) if arguments.json else result.text())
    if arguments.report:
        from monitord.analysis.inspect.report import render_page
        from monitord.analysis.writing import open_output

        with open_output(arguments.report) as page:
            page.write(render_page(title_of(arguments.files), table, config, result).encode())
    return 0
