"""`monitord replay`: what the daemon would have said about past samples."""

import argparse
import sys
from contextlib import ExitStack
from pathlib import Path

from monitord.cli.source import (
    add_source_arguments,
    load_source_config,
    open_history,
    refuse_overwrite,
    unwinding_at_sigterm,
)
from monitord.errors import UserError
from monitord.units import count_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    models = ("adaptive", "gaussian", "multivariate")
    parser.add_argument("--model", choices=models, help="default: the config's, or adaptive")
    parser.add_argument("--output", type=Path, metavar="F", help="write a row per host and interval, as CSV")
    parser.add_argument("--report", type=Path, metavar="F", help="write a self-contained HTML report")
    add_source_arguments(parser)


@unwinding_at_sigterm()
def run(arguments: argparse.Namespace) -> int:
    from tqdm import tqdm

    from monitord.analysis.replay.output import ScoresFile
    from monitord.analysis.replay.run import Replay
    from monitord.analysis.replay.summary import Tally, summarise
    from monitord.analysis.writing import open_output
    from monitord.sources.maintenance.history import with_windows

    refuse_overwrite([arguments.output, arguments.report], [*arguments.files, arguments.config])
    config = load_source_config(arguments, arguments.model)
    with ExitStack() as stack:
        page, table = (path and stack.enter_context(open_output(path)) for path in (arguments.report, arguments.output))
        bar = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
        progress = stack.enter_context(tqdm(total=1, desc="reading", bar_format=bar, leave=False, disable=None))
        history = stack.enter_context(open_history(arguments, config))
        progress.set_description_str("replaying")
        progress.reset()

        replay, tally = Replay(config, history.interval), Tally(history.interval)
        consumers = [tally.add]
        if table:
            consumers.append(ScoresFile(table, replay, history.spellings).write)
        if page:
            from monitord.analysis.replay.report import Report

            report = Report(replay, history.start, history.end)
            consumers.append(report.add)
        for chunk, start, windows in with_windows(config, history.chunks, history.interval):
            replay.engine.set_maintenance(windows, start)
            rows = replay.run(chunk)
            for consume in consumers:
                consume(rows)
            done = (tally.end - history.start) / (history.end + history.interval - history.start)
            so_far = f"{count_of(tally.alert_count, 'alert')} on {count_of(tally.hosts, 'host')} so far"
            progress.set_postfix_str(so_far, refresh=False)
            progress.update(max(0.0, min(done, 0.999) - progress.n))
        if not tally.rows:
            raise UserError(f"{history.title}: no values of any enabled feature")

        alerts, hosts = tally.alerts(), [history.spellings.get(host, host) for host in replay.hosts]
        model = config.detection_for("").model
        summary = summarise(tally, alerts, hosts, list(replay.features), model, tally.shared(replay.shared))
        if page:
            page.write(report.render(history.title, summary, alerts, hosts).encode())
    # The summary must not end up among scores that are piped on.
    print(summary, file=sys.stderr if arguments.output == Path("/dev/stdout") else sys.stdout)
    return 0
