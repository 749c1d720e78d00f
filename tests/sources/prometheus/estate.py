"""Made-up hosts for a real Prometheus to scrape, with a past to match."""

import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

from tests.sources.prometheus.history import create_blocks, lines, node_series


def labels_of(host):
    return f'group="{host.partition("-")[0]}",instance="{host}:9100",job="node",team="shop"'


def past(folder, spans, hog=(0, 0)):
    """Blocks for {host: (start, end)}, scraped each minute. The first host's CPU is pegged between the `hog` times."""
    texts = []
    for host, span in spans.items():
        times = np.arange(*span, 60.0)
        texts.append(lines(node_series(labels_of(host), times, (0, 0) if texts else hog), times))
    return create_blocks(folder / "blocks", texts)


class Estate(ThreadingHTTPServer):
    """One scrape target that speaks for `hosts`. `hogs` says since when a host's CPU is pegged."""

    clock = time.time  # gives the samples their time

    def __init__(self, stack, hosts):
        self.hosts, self.hogs = list(hosts), {}
        estate = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response(200)
                self.end_headers()
                self.wfile.write(estate.exposition().encode())

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        stack.callback(self.server_close)
        stack.callback(self.shutdown)

    def exposition(self):
        now, text = int(self.clock()), ""
        for host in list(self.hosts):
            hog = (self.hogs[host], np.inf) if host in self.hogs else (0, 0)
            for name, values in node_series(labels_of(host), np.array([now, now + 1.0]), hog).items():
                text += f"{name} {values[0]} {now}000\n"
        return text

    def scraped_by(self, stack, storage=None):
        job = {
            "job_name": "node",
            "honor_labels": True,
            "static_configs": [{"targets": [f"127.0.0.1:{self.server_port}"]}],
        }
        return stack.prometheus(storage=storage, config={"scrape_configs": [job]})
