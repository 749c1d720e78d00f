"""`monitord server`."""

import argparse
from functools import partial
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, metavar="FILE", help="YAML settings; flags override them")
    parser.add_argument("--listen", metavar="HOST:PORT", help="where to serve (127.0.0.1:9733)")
    parser.add_argument("--state-dir", metavar="FOLDER", help="where models are kept (~/.local/state/monitord)")
    parser.add_argument("--interval", metavar="DURATION", help="time between scores (10s)")
    parser.add_argument("--model", metavar="NAME", help="adaptive (the default), gaussian or multivariate")
    parser.add_argument("--local", action="store_true", help="also monitor this machine, with no agent")
    parser.add_argument("--prometheus", metavar="URL", help="also take features from this Prometheus")


def run(arguments: argparse.Namespace) -> int:
    from monitord.config.loader import load_config
    from monitord.server.extension import ExtensionFactory
    from monitord.server.process import serve

    flags = {
        "server.listen": arguments.listen,
        "server.state_dir": arguments.state_dir,
        "interval": arguments.interval,
        "detection.model": arguments.model,
        "prometheus.url": arguments.prometheus,
    }
    extensions: list[ExtensionFactory] = []
    if arguments.local:
        from monitord.cli.local_host import LocalHost

        extensions.append(LocalHost)
    return serve(partial(load_config, arguments.config, flags), extensions)
