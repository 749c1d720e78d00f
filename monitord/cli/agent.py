"""`monitord agent`."""

import argparse
import logging
import time
from functools import partial
from pathlib import Path

import msgspec

from monitord.agent.sampler import Sampler, host_name
from monitord.agent.service import Agent
from monitord.config.loader import load_config
from monitord.config.root import Config
from monitord.wire import Report, Sample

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


def _print_one_sample(config: Config) -> None:
    agent = config.agent
    sampler = Sampler(agent, ONCE_SECONDS)
    time.sleep(ONCE_SECONDS)
    sample = Sample(time.time(), sampler.sample())
    report = Report(host_name(agent), sample.timestamp, [sample], agent.group, agent.labels or None)
    print(msgspec.json.format(msgspec.json.encode(report)).decode())
