"""Starts real programs on loopback, each in a folder of its own, and ends them all."""

import time
from contextlib import ExitStack
from pathlib import Path
from typing import ClassVar

import yaml

from tests.support.fast_clock import fast_monitord
from tests.support.machine import free_port, program
from tests.support.processes import (
    MONITORD,
    Alertmanager,
    Daemon,
    Listener,
    Process,
    Prometheus,
    Service,
    VictoriaMetrics,
)
from tests.support.webhook import Webhook


def write_yaml(path, content):
    """`content` is the text itself, or data in which paths and tuples may stand."""
    path.write_text(content if isinstance(content, str) else yaml.safe_dump(_plain(content), sort_keys=False))
    return path


def _plain(value):
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, Path) else value


class Stack(ExitStack):
    live: ClassVar[list["Stack"]] = []  # a failing test shows the logs of these

    def __init__(self, folder):
        super().__init__()
        self.folder = Path(folder)
        self.processes = []
        self._began = time.time()  # so that its fast clocks agree
        Stack.live.append(self)
        self.callback(Stack.live.remove, self)

    def _new_folder(self, name):
        folder = self.folder / f"{name}-{len(self.processes)}"
        folder.mkdir(parents=True)
        return folder

    def _start(self, process, **options):
        self.processes.append(process)
        self.callback(process.kill)
        return process.start(**options)

    def run(self, *command, name="process", env=None):
        return self._start(Process(command, self._new_folder(name), env))

    def service(self, *command, port, env=None, wait=True, **credentials):
        return self._start(Service(command, self._new_folder("service"), port, env, **credentials), wait=wait)

    def server(self, config=None, *flags, port=None, env=None, wait=True, token=None, tls=None, fast=False):
        """`token` and `tls` are what the returned daemon's own requests use. For `fast`, see fast_clock.py."""
        folder, port = self._new_folder("server"), port or free_port()
        daemon = Daemon(
            [*(fast_monitord(self._began) if fast else MONITORD), "server"], folder, port, env, token=token, tls=tls
        )
        write_yaml(daemon.config_file, config or {})
        fixed = ["--config", daemon.config_file, "--listen", daemon.address, "--state-dir", daemon.state_dir]
        daemon.command += map(str, [*fixed, *flags])
        return self._start(daemon, wait=wait)

    def agent(self, server_url=None, *flags, config=None, env=None):
        folder = self._new_folder("agent")
        command = [*MONITORD, "agent", "--config", write_yaml(folder / "monitord.yaml", config or {})]
        return self._start(Process([*command, *(["--server", server_url] if server_url else []), *flags], folder, env))

    def prometheus(self, jobs=None, *flags, rules=(), alertmanagers=(), every="1s", storage=None, config=None):
        """`jobs` maps a job's name to the services it scrapes. Keys of `config` replace the generated ones."""
        folder, port = self._new_folder("prometheus"), free_port()
        generated = {
            "global": {"scrape_interval": every, "evaluation_interval": every},
            "rule_files": rules,
            "alerting": {"alertmanagers": [_static(alertmanagers)]},
            "scrape_configs": [{"job_name": job, **_static(services)} for job, services in (jobs or {}).items()],
        }
        command = [
            program("prometheus"),
            f"--config.file={write_yaml(folder / 'prometheus.yml', generated | (config or {}))}",
            f"--storage.tsdb.path={storage or folder / 'data'}",
            "--storage.tsdb.retention.time=10y",
            "--rules.alert.resend-delay=1s",
            "--log.level=warn",
            f"--web.listen-address=127.0.0.1:{port}",
        ]
        return self._start(Prometheus([*command, *flags], folder, port))

    def alertmanager(self, webhook=None, *flags, config=None):
        """Without a config it hands every alert to `webhook` at once, grouped by all its labels."""
        folder, port = self._new_folder("alertmanager"), free_port()
        config = config or {
            "route": {"receiver": "webhook", "group_by": ["..."], "group_wait": "0s", "group_interval": "1s"},
            "receivers": [{"name": "webhook", "webhook_configs": [{"url": webhook.url}] if webhook else []}],
        }
        command = [
            program("prometheus-alertmanager"),
            f"--config.file={write_yaml(folder / 'alertmanager.yml', config)}",
            f"--storage.path={folder / 'data'}",
            f"--web.listen-address=127.0.0.1:{port}",
            "--cluster.listen-address=",
            "--log.level=warn",
        ]
        return self._start(Alertmanager([*command, *flags], folder, port))

    def node_exporter(self, *flags):
        port = free_port()
        command = [program("prometheus-node-exporter"), f"--web.listen-address=127.0.0.1:{port}", *flags]
        return self._start(Listener(command, self._new_folder("node-exporter"), port))

    def victoria_metrics(self, *flags):
        folder, port = self._new_folder("victoria-metrics"), free_port()
        command = [
            program("victoria-metrics"),
            f"-storageDataPath={folder / 'data'}",
            "-retentionPeriod=10y",
            f"-httpListenAddr=127.0.0.1:{port}",
        ]
        return self._start(VictoriaMetrics([*command, *flags], folder, port))

    def haproxy(self, config_text, port, env=None):
        """`config_text` must bind 127.0.0.1:`port`."""
        folder = self._new_folder("haproxy")
        (folder / "haproxy.cfg").write_text(config_text)
        return self._start(Listener([program("haproxy"), "-db", "-f", "haproxy.cfg"], folder, port, env))

    def nginx(self, locations, port):
        folder = self._new_folder("nginx")
        temporary = "".join(f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        server = f"server {{ listen 127.0.0.1:{port}; proxy_max_temp_file_size 0; {locations} }}"
        (folder / "nginx.conf").write_text(
            f"daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {temporary} {server} }}"
        )
        return self._start(Listener([program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"], folder, port))

    def webhook(self):
        webhook = Webhook()
        self.callback(webhook.close)
        return webhook


def _static(services):
    return {"static_configs": [{"targets": [getattr(service, "address", service) for service in services]}]}
