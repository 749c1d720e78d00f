"""Talking HTTP to the programs under test: plain requests, scrapes and posted samples."""

import http.client
import json as jsonlib
import time
from contextlib import closing
from typing import NamedTuple
from urllib.parse import urlsplit

from prometheus_client.parser import text_string_to_metric_families

from monitord.durations import HOUR
from monitord.wire import SAMPLES_PATH


class Response(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self):
        return self.body.decode()

    def json(self):
        return jsonlib.loads(self.body)


def request(url, method=None, *, json=None, body=None, headers=None, token=None, tls=None, timeout=30):
    """One request, a POST if it has a body. No status raises. `tls` is the SSLContext for an https URL."""
    parts = urlsplit(url)
    sent = {"Authorization": f"Bearer {token}"} if token else {}
    if json is not None:
        body = jsonlib.dumps(json)
        sent["Content-Type"] = "application/json"
    if parts.scheme == "https":
        connection = http.client.HTTPSConnection(parts.netloc, timeout=timeout, context=tls)
    else:
        connection = http.client.HTTPConnection(parts.netloc, timeout=timeout)
    target = parts._replace(scheme="", netloc="").geturl() or "/"
    with closing(connection):
        connection.request(method or ("GET" if body is None else "POST"), target, body, sent | (headers or {}))
        response = connection.getresponse()
        return Response(response.status, response.headers, response.read())


class Metrics:
    """One scrape. Labels given to a method select the series that have at least those."""

    def __init__(self, text):
        self.text = text
        self.samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]

    def series(self, name, /, **labels):
        return [sample for sample in self.samples if sample.name == name and labels.items() <= sample.labels.items()]

    def value(self, name, /, **labels):
        """The value of the one matching series, or None if there is none."""
        found = self.series(name, **labels)
        assert len(found) <= 1, f"several series match: {found}"
        return found[0].value if found else None

    def by(self, label, name, /, **labels):
        return {sample.labels[label]: sample.value for sample in self.series(name, **labels)}


def scrape(url, **options):
    response = request(f"{url}/metrics", **options)
    assert response.status == 200, response.text
    return Metrics(response.text)


def report(host, features, *, age=0.0, **fields):
    """One host's report of one sample; `fields` are further keys, such as `group`."""
    now = time.time()
    return {"host": host, "sent_at": now, "samples": [{"timestamp": now - age, "features": features}], **fields}


def backlog(host, features, span=2 * HOUR, **fields):
    """A report of the last `span` seconds, which warms the default model. `features()` gives each sample's."""
    samples = [{"timestamp": moment, "features": features()} for moment in range(0, int(span), 120)]
    return {"host": host, "sent_at": span - 60, "samples": samples, **fields}


def post_samples(url, reports, **options):
    return request(url + SAMPLES_PATH, json=reports, **options)
