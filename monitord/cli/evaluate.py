"""`monitord evaluate`."""

import argparse
import math
from pathlib import Path
from typing import TYPE_CHECKING

from monitord.cli.source import (
    add_source_arguments,
    load_source_config,
    load_table,
    refuse_overwrite,
    unwinding_at_sigterm,
)
from monitord.errors import UserError

if TYPE_CHECKING:
    from monitord.analysis.evaluate.splits import Split
    from monitord.config.root import Config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", choices=("adaptive", "gaussian", "multivariate"), help="only this one (default: compare them)")
    add("--epsilon", type=_logarithm, dest="log_epsilon", metavar="E", help="judge this ε instead of searching")
    add("--seed", type=int, default=0, metavar="N", help="of the split of a table without timestamps (default: 0)")
    add("--incidents", type=Path, metavar="F", help="label by this CSV of host,start,end; all else is normal")
    add("--json", action="store_true", help="print the result as JSON")
    add("--report", type=Path, metavar="F", help="also write an HTML report")
    add = parser.add_argument_group("given splits, in place of FILE").add_argument
    add("--train", type=Path, metavar="F", help="normal rows to fit on")
    add("--validation", type=Path, metavar="F", help="labelled rows that choose the threshold")
    add("--test", type=Path, metavar="F", help="labelled rows that judge it")
    add_source_arguments(parser)


@unwinding_at_sigterm()
def run(arguments: argparse.Namespace) -> int:
    from monitord.analysis.evaluate.listings import as_text
    from monitord.analysis.evaluate.study import evaluate
    from monitord.analysis.printing import title_of, to_json

    inputs = [*arguments.files, *filter(None, (arguments.train, arguments.validation, arguments.test))]
    refuse_overwrite([arguments.report], [*inputs, arguments.config, arguments.incidents])
    config = load_source_config(arguments)
    study = evaluate(_split(arguments, config), config, arguments.model, arguments.log_epsilon)
    print(to_json(study.summary()) if arguments.json else as_text(study))
    if arguments.report:
        from monitord.analysis.evaluate.report import render_page
        from monitord.analysis.writing import open_output

        with open_output(arguments.report) as page:
            page.write(render_page(title_of(inputs), study, config).encode())
    return 0


def _split(arguments: argparse.Namespace, config: "Config") -> "Split":
    from monitord.analysis.evaluate.incidents import label_incidents
    from monitord.analysis.evaluate.splits import join_tables, split_table

    given = [arguments.train, arguments.validation, arguments.test]
    if not any(given):
        if arguments.prometheus and not (arguments.incidents or config.prometheus.incident_query):
            raise UserError("Prometheus history has no labels; give --incidents, or set prometheus.incident_query")
        table = load_table(arguments, config)
        if arguments.incidents:
            table = label_incidents(table, arguments.incidents, config)
        return split_table(table, abs(arguments.seed))
    if arguments.files or arguments.prometheus or arguments.incidents or not all(given[:2]):
        raise UserError("give either one labelled FILE, or both --train and --validation and perhaps --test")
    return join_tables([load_table(arguments, config, [path]) for path in given if path])


def _logarithm(text: str) -> float:
    """Through Decimal, since the ε of many features can be too small for a float."""
    from decimal import Decimal

    try:
        if math.isfinite(logarithm := float(Decimal(text).ln())):
            return logarithm
    except ArithmeticError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0, such as 1e-5")
