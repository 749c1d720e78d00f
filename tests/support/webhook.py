"""A receiver for Alertmanager's notifications."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Webhook:
    def __init__(self):
        self.notifications = notifications = []

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                notifications.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
                self.send_response(204)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/"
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
