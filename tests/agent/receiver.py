"""A stand-in for the daemon that records what it is sent and answers as a test tells it to."""

import json
import ssl
import subprocess
import threading
import time
from http.server import ThreadingHTTPServer
from typing import NamedTuple

from tests.support.loopback import QuietHandler
from tests.support.machine import program


class Post(NamedTuple):
    at: float
    path: str
    headers: dict
    report: dict
    client_port: int
    status: int


class Receiver(ThreadingHTTPServer):
    """`answer(report, headers)` gives a status, or (status, headers, body), or bytes to write before hanging up."""

    def __init__(self, answer=lambda report, headers: 204, port=0, tls=None):
        super().__init__(("127.0.0.1", port), Handler)
        self.answer = answer
        self.posts = []
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def samples(self):
        """Those it has accepted."""
        return [sample for post in list(self.posts) if 200 <= post.status < 300 for sample in post.report["samples"]]

    @property
    def seqs(self):
        return [sample["seq"] for sample in self.samples]


class Handler(QuietHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_POST(self):
        report = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        answer = self.server.answer(report, self.headers)
        status, headers, body = answer if isinstance(answer, tuple) else (answer, {}, b"")
        raw = isinstance(answer, bytes)
        post = Post(
            time.monotonic(), self.path, dict(self.headers), report, self.client_address[1], 0 if raw else status
        )
        self.server.posts.append(post)
        if raw:
            self.wfile.write(answer)
            self.close_connection = True
            return
        self.respond(status, headers, body)


def self_signed(folder):
    """A server's TLS context for 127.0.0.1, and the file of its certificate."""
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([program("openssl"), *options.split(), *names], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context, certificate
