"""`monitord agent`."""

import argparse
import logging
import sys
import time
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from monitord.config.root import Config

ONCE_SECONDS = 1.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, metavar="FILE", help="YAML settings; flags override them")
    parser.add_argument(
        "--server", action="append", metavar="URL", help="where to send; repeat for several (http://127.0.0.1:9733)"
    )
    parser.add_argument("--host", metavar="NAME", help="the name to report (this machine's host name)")
    parser.add_argument("--group", metavar="NAME", help="the peer group: hosts that should behave alike")
    parser.add_argument("--interval", metavar="DURATION", help="time between samples (10s)")
    parser.add_argument("--once", action="store_true", help="print one sample as JSON and send nothing")


def run(arguments: argparse.Namespace) -> int:
    # msgspec can do without it, and with what it imports it would be a twentieth of the agent's memory.
    sys.modules.setdefault("typing_extensions", None)  # type: ignore[arg-type]

    from monitord.agent.service import Agent
    from monitord.config.loader import load_config

    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s")
    flags = {
        "agent.servers": arguments.server,
        "agent.host": arguments.host,
        "agent.group": arguments.group,
        "interval": arguments.interval,
    }
    load = partial(load_config, arguments.config, flags)
    if arguments.once:
        _print_one_sample(load())
    else:
        Agent(load).run()
    return 0


def _print_one_sample(config: "Config") -> None:
    import msgspec

    from monitord.agent.sampler import Sampler, host_name
    from monitord.wire import Report, Sample

    agent = config.agent
    sampler = Sampler(agent, ONCE_SECONDS)
    time.sleep(ONCE_SECONDS)
    sample = Sample(time.time(), sampler.sample())
    report = Report(host_name(agent), sample.timestamp, [sample], agent.group, agent.labels or None)
    print(msgspec.json.format(msgspec.json.encode(report)).decode())
