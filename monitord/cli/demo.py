"""`monitord demo`."""

import argparse
import tempfile
from functools import partial

BANNER = "Demo: a simulated fleet. These hosts and their faults are made up, and nothing is kept."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--listen", metavar="HOST:PORT", help="where to serve (127.0.0.1:9733)")


def run(arguments: argparse.Namespace) -> int:
    from monitord.cli.demo_fleet import DemoFleet
    from monitord.config.loader import load_config
    from monitord.server.process import serve

    with tempfile.TemporaryDirectory(prefix="monitord-demo-") as folder:
        settings = {"server.listen": arguments.listen, "server.state_dir": folder, "operations.banner": BANNER}
        return serve(partial(load_config, None, settings), [DemoFleet])
