"""A receiver for notifications, Alertmanager's or the daemon's."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Webhook:
    answer = b"ok"

    def __init__(self):
        self.notifications, self.paths, self.status = [], [], 200
        webhook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body, status = self.rfile.read(int(self.headers["Content-Length"])), webhook.status
                if status == 200:
                    webhook.paths.append(self.path)
                    webhook.notifications.append(json.loads(body))
                self.send_response(status)
                self.end_headers()
                self.wfile.write(webhook.answer)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self._server.server_port}"
        self.url = f"http://{self.address}/"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def alerts(self, status=None, **labels):
        """Every alert delivered so far with these labels and, if given, this status: firing or resolved."""
        return [
            alert
            for notification in list(self.notifications)
            for alert in notification["alerts"]
            if status in (None, alert["status"]) and labels.items() <= alert["labels"].items()
        ]

    def close(self):
        self._server.shutdown()
        self._server.server_close()
