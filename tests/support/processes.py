"""Child processes with a log file, and what one can ask of those that serve HTTP."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime
from urllib.parse import urlencode

from tests.support import client
from tests.support.waiting import eventually

MONITORD = (sys.executable, "-m", "monitord")


def run_monitord(*arguments, timeout=120, **options):
    """Run a command to its end and return the CompletedProcess, with its output as text."""
    command = [*MONITORD, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=timeout, check=False, **options)


class Process:
    """A program in a folder and a process group of its own. After `stop` or `kill` it can `start` again."""

    def __init__(self, command, folder, env=None):
        self.command = [str(word) for word in command]
        self.folder = folder
        self.env = os.environ | (env or {})
        self.popen = None

    @property
    def pid(self):
        return self.popen.pid

    @property
    def running(self):
        return self.popen is not None and self.popen.poll() is None

    @property
    def log(self):
        return (self.folder / "output.log").read_text(errors="replace")

    def start(self):
        with (self.folder / "output.log").open("ab") as log:
            self.popen = subprocess.Popen(
                self.command,
                cwd=self.folder,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        return self

    def signal(self, number):
        self.popen.send_signal(number)

    def wait(self, timeout=60):
        return self.popen.wait(timeout)

    def stop(self):
        """Ask it to end and return its exit code."""
        self.signal(signal.SIGTERM)
        return self.wait()

    def kill(self):
        """kill -9, its children included."""
        if self.running:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            self.wait()


class Service(Process):
    ready_path = "/-/ready"

    def __init__(self, command, folder, port, env=None, *, token=None, tls=None):
        super().__init__(command, folder, env)
        self.port = port
        self.address = f"127.0.0.1:{port}"
        self.url = f"{'https' if tls else 'http'}://{self.address}"
        self.credentials = {"token": token, "tls": tls}

    def start(self, wait=True):
        super().start()
        if wait:
            eventually(lambda: not self.running or self.is_ready(), what=f"{self.folder.name} to be ready", every=0.05)
            assert self.running, f"{self.folder.name} ended with code {self.popen.returncode}:\n{self.log}"
        return self

    def is_ready(self):
        return self.request(self.ready_path).status == 200

    def request(self, path, method=None, **options):
        return client.request(self.url + path, method, **self.credentials | options)

    def metrics(self, **options):
        return client.scrape(self.url, **self.credentials | options)


class Daemon(Service):
    @property
    def config_file(self):
        return self.folder / "monitord.yaml"

    @property
    def state_dir(self):
        return self.folder / "state"

    def post(self, reports, **options):
        return client.post_samples(self.url, reports, **self.credentials | options)


class Prometheus(Service):
    def query(self, expression):
        """An instant query's series, each {"metric": {labels}, "value": [time, "number"]}."""
        response = self.request("/api/v1/query", body=urlencode({"query": expression}), headers=_FORM)
        assert response.status == 200, f"{expression}: {response.text}"
        return response.json()["data"]["result"]


class VictoriaMetrics(Prometheus):
    ready_path = "/health"


class Alertmanager(Service):
    def silence(self, *, regex=False, **labels):
        """Returns its id."""
        starts, ends = (datetime.fromtimestamp(time.time() + later, UTC).isoformat() for later in (0, 3600))
        matchers = [{"name": name, "value": value, "isRegex": regex} for name, value in labels.items()]
        body = {"matchers": matchers, "startsAt": starts, "endsAt": ends, "createdBy": "ops", "comment": "new disk"}
        answer = self.request("/api/v2/silences", json=body, headers={"Content-Type": "application/json"})
        return answer.json()["silenceID"]

    def alerts(self, **labels):
        """The alerts it holds that have these labels, inhibited ones included."""
        return [alert for alert in self.request("/api/v2/alerts").json() if labels.items() <= alert["labels"].items()]


class Listener(Service):
    """A service that is ready once it answers at all."""

    def is_ready(self):
        return bool(self.request("/").status)


_FORM = {"Content-Type": "application/x-www-form-urlencoded"}
