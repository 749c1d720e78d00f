"""A proxy in front of a real Prometheus, which misbehaves as Thanos, VictoriaMetrics and load balancers do."""

import json
from urllib.parse import parse_qsl

from tests.support.loopback import LoopbackServer, QuietHandler

STORE_DOWN = "expanding series: proxy Series(): rpc error: code = Aborted desc = No StoreAPIs matched for this query"


def refusal(error, status=422):
    return lambda answer: (status, {"status": "error", "errorType": "execution", "error": error})


def without(host, **marks):
    """The store that holds `host` does not answer."""

    def fault(answer):
        kept = [one for one in answer["data"]["result"] if not one["metric"].get("instance", "").startswith(host)]
        return 200, answer | {"data": answer["data"] | {"result": kept}} | (marks or {"isPartial": True})

    return fault


class FaultyProxy(LoopbackServer):
    """`choose(form)` gives a request's fault or None. A fault turns the true answer into a status and a body."""

    def __init__(self, stack, store, choose=lambda form: None):
        self.choose, self.requests = choose, []
        proxy = self

        class Handler(QuietHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                proxy.requests.append(form := dict(parse_qsl(body.decode())))
                fault = proxy.choose(form)
                true = store.request(self.path, body=body, headers={"Content-Type": self.headers["Content-Type"]})
                status, answer = fault(true.json()) if fault else (true.status, None)
                self.send_response(status)
                self.end_headers()
                self.wfile.write((json.dumps(answer) if fault else true.text).encode())

        super().__init__(stack, Handler)

    def handle_error(self, *_):
        """A client that has given up closes its connection."""
