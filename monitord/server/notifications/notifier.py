"""Wires notifications into the daemon: watches the engine, saves the pending messages, and delivers them."""

import asyncio
import logging
import os
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from functools import partial
from typing import get_args

import msgspec
from msgspec import Struct, field
from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from monitord.config.hosts import labels_match, matches
from monitord.config.root import Config
from monitord.detect.engine import Engine
from monitord.detect.views import Ending, Event
from monitord.server.extension import Extension, Runtime
from monitord.server.notifications.incidents import Incident, ending, fingerprint, open_incidents
from monitord.server.notifications.messages import Message, Writer
from monitord.server.notifications.outbox import BACKLOG, Outbox
from monitord.server.notifications.receivers import DeliveryError, Receiver, load_receivers
from monitord.server.notifications.threads import Threads

log = logging.getLogger(__name__)

_WAIT_INTERVALS, _LONGEST_WAIT = 2.5, 30.0
_SUSPECT_INTERVALS, _LONGEST_SUSPECT_WAIT = 5, 180.0
_LONGEST_RETRY, _LONGEST_SEND = 30.0, 120.0
_BACKLOG_PAUSE = 1.0  # chat services take about a message a second


class ReceiverState(Struct):
    """The incidents that one receiver knows of, and the messages that wait for it."""

    threads: Threads = field(default_factory=Threads)
    outbox: Outbox = field(default_factory=Outbox)


class Notifier(Extension):
    name = "notifications"

    def __init__(self, daemon: Runtime) -> None:
        super().__init__(daemon)
        self._path = daemon.state_dir / "notifications.json"
        self._receivers = load_receivers(daemon.config)
        self._states = self._load()
        self._lock = asyncio.Lock()  # held to review and to save, since a review runs on the engine's thread
        self._senders: dict[str, asyncio.Task[None]] = {}
        self._endings: dict[int | str, str] = {}
        self._reviewed: tuple[object, ...] = ()
        self._sent, self._failed = Counter[str](), Counter[str]()
        self._saved = True

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            while True:
                if self._receivers or self._states:
                    await self._review()
                for receiver in self._receivers:
                    sender, state = self._senders.get(receiver.identity), self._states.get(receiver.identity)
                    if state and state.outbox.waiting and (not sender or sender.done()):
                        self._senders[receiver.identity] = tasks.create_task(self._deliver(receiver.identity))
                await asyncio.sleep(min(self.daemon.config.interval, 1))

    def on_events(self, engine: Engine, events: Sequence[Event]) -> None:
        if self._receivers:
            kinds = get_args(Ending)
            self._endings |= {event.host or event.incident: event.kind for event in events if event.kind in kinds}

    def prepare_reload(self, config: Config) -> Callable[[], None]:
        return partial(setattr, self, "_receivers", load_receivers(config))

    def collect(self) -> Iterable[Metric]:
        name, labels = "monitord_notifications", ["receiver"]
        sent = CounterMetricFamily(f"{name}_sent", "Messages that a receiver took.", labels=labels)
        failed = CounterMetricFamily(f"{name}_failed", "Attempts that failed.", labels=labels)
        dropped = CounterMetricFamily(f"{name}_dropped", "Messages that were given up.", labels=labels)
        waiting = GaugeMetricFamily(f"{name}_waiting", "Messages that a receiver has yet to take.", labels=labels)
        for receiver in self._receivers:
            outbox = self._states.get(receiver.identity, ReceiverState()).outbox
            sent.add_metric([receiver.name], self._sent[receiver.identity])
            failed.add_metric([receiver.name], self._failed[receiver.identity])
            dropped.add_metric([receiver.name], outbox.dropped)
            waiting.add_metric([receiver.name], len(outbox.waiting))
        return [sent, failed, dropped, waiting] if self._receivers else []

    async def _review(self) -> None:
        async with self._lock:
            receivers, before = self._receivers, self._states.keys()
            self._states = {one.identity: self._states.get(one.identity) or ReceiverState() for one in receivers}
            try:
                messages = await self.daemon.call(partial(self._compose, receivers))
            except Exception:  # scoring matters more
                log.exception("cannot compose notifications")
                return
            for identity, message in messages:
                self._states[identity].outbox.add(message)
        if messages or before - self._states.keys() or not self._saved:
            await self._save()

    def _compose(self, receivers: list[Receiver], engine: Engine) -> list[tuple[str, Message]]:
        seen = (fingerprint(engine), receivers)
        if seen == self._reviewed and not any(state.threads.noticed_at for state in self._states.values()):
            return []
        incidents, now = {one.id: one for one in open_incidents(engine)}, self.daemon.now()
        writer = Writer(engine, self.daemon)
        how = partial(ending, engine, endings=self._endings)
        self._reviewed, self._endings = seen, {}
        return [
            (receiver.identity, writer.write(change, now))
            for receiver in receivers
            for change in self._states[receiver.identity].threads.update(
                incidents, how, partial(self._takes, receiver), now, self._wait, receiver.config.limit
            )
        ]

    def _wait(self, incident: Incident) -> float:
        """A ticket is worth more with its suspects, which take the agent a report or two. A page does not wait."""
        interval = self.daemon.config.interval
        if incident.kind == "host" and not incident.critical and self.daemon.investigator.awaits(incident.hosts[0]):
            return min(_SUSPECT_INTERVALS * interval, _LONGEST_SUSPECT_WAIT)
        return min(_WAIT_INTERVALS * interval, _LONGEST_WAIT)

    def _takes(self, receiver: Receiver, incident: Incident) -> bool:
        config = receiver.config
        return (
            (incident.critical or config.severity == "warning")
            and (not config.groups or matches(incident.group, config.groups))
            and any(labels_match(self.daemon.labels(host), config.labels) for host in incident.hosts)
        )

    async def _deliver(self, identity: str) -> None:
        """Until the outbox is empty, or a reload has removed the receiver."""
        failures, outbox = 0, self._states[identity].outbox
        while receiver := next((one for one in self._receivers if one.identity == identity), None):
            if not (message := outbox.next(self.daemon.now())):
                return
            if problem := await _attempt(partial(receiver.send, message, self.daemon.state_dir / "apprise")):
                if not failures:
                    log.error("cannot notify %s (%s): %s; retrying", receiver.name, receiver.service, problem)
                self._failed[identity] += 1
                message.failures, failures = message.failures + 1, failures + 1
                await asyncio.sleep(min(2 ** min(failures - 1, 10), _LONGEST_RETRY))
                continue
            if failures:
                log.info("%s takes notifications again", receiver.name)
            self._sent[identity], failures = self._sent[identity] + 1, 0
            outbox.remove(message)
            await self._save()
            await asyncio.sleep(_BACKLOG_PAUSE if len(outbox.waiting) >= BACKLOG else 0)

    def _load(self) -> dict[str, ReceiverState]:
        try:
            return msgspec.json.decode(self._path.read_bytes(), type=dict[str, ReceiverState])
        except FileNotFoundError:
            return {}
        except (OSError, msgspec.DecodeError) as error:
            log.error("cannot use %s (%s), so open incidents will be told again", self._path, error)
            return {}

    async def _save(self) -> None:
        """Messages go out even if the disk fails."""
        async with self._lock:
            problem = await _attempt(partial(self._write, msgspec.json.encode(self._states)), timeout=5)
            if problem and self._saved:
                log.error("cannot save %s: %s; a restart may repeat or lose messages", self._path, problem)
            self._saved = not problem

    def _write(self, content: bytes) -> None:
        draft = self._path.with_suffix(".tmp")
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self._path)


async def _attempt(work: Callable[[], None], timeout: float = _LONGEST_SEND) -> str | None:
    """Says why `work` failed, if it did. It has a thread of its own, so that hanging holds up no pool and no exit."""
    done: Future[str | None] = Future()
    done.set_running_or_notify_cancel()

    def run() -> None:
        try:
            work()
            done.set_result(None)
        except DeliveryError as error:
            done.set_result(str(error))
        except Exception as error:  # its text may quote a URL
            done.set_result(getattr(error, "strerror", None) or type(error).__name__)

    threading.Thread(target=run, name="notifications", daemon=True).start()
    try:
        return await asyncio.wait_for(asyncio.wrap_future(done), timeout)
    except TimeoutError:
        return "no answer"
