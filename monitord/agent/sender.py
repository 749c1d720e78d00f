"""A thread for each server, so that a dead or hung one delays neither sampling nor the others."""

from __future__ import annotations

import logging
import os
import threading
import time
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from monitord.agent.activity.watcher import Watcher
from monitord.agent.clock import uptime
from monitord.agent.link import Answer, Link
from monitord.agent.outbox import BAD_CONTENT, Outbox, Reading
from monitord.config.agent import AgentConfig
from monitord.durations import MINUTE
from monitord.wire import Report, Sample

log = logging.getLogger(__name__)

LONGEST_BACKOFF = 30.0
REMINDER = 10 * MINUTE  # how often a lasting complaint is logged again


class Origin(NamedTuple):
    """Who is reporting."""

    host: str
    agent_id: str
    config: AgentConfig
    watcher: Watcher | None = None

    def report(self, readings: Sequence[Reading], stopping: bool = False) -> Report:
        """Timestamps are worked back from uptime, so a clock step since a reading leaves its age right."""
        sent_at, now = time.time(), uptime()
        samples = [Sample(sent_at - (now - taken_at), features, seq) for seq, taken_at, features in readings]
        labels = self.config.labels or None
        return Report(self.host, sent_at, samples, self.config.group, labels, self.agent_id, stopping)


class Sender(threading.Thread):
    def __init__(self, url: str, link: Link, origin: Origin, interval: float) -> None:
        super().__init__(name=url, daemon=True)  # a hung server must not hold up the exit
        self.trouble: str | None = "no sample sent yet"
        self._changed = threading.Condition(threading.Lock())
        self._outbox = Outbox(0, 0)
        self._stopping = self._abandoned = False
        self._logged: dict[tuple[int, str], float] = {}
        self.configure(link, origin, interval)

    def configure(self, link: Link, origin: Origin, interval: float) -> None:
        with self._changed:
            self._link, self._origin = link, origin
            self._outbox.keep = origin.config.buffer
            # Back within a few intervals of the server's return, before it takes this host for silent.
            self._outbox.longest_backoff = min(2 * interval, LONGEST_BACKOFF)

    def add(self, reading: Reading) -> None:
        with self._changed:
            self._outbox.add(reading)
            self._changed.notify()

    def stop(self) -> None:
        """Makes one last attempt to deliver what is left, and tells the server that this is a clean shutdown."""
        with self._changed:
            self._stopping = True
            self._changed.notify()

    def abandon(self) -> list[Reading]:
        """Ends without a word to the server, and hands over what it was not sent."""
        with self._changed:
            self._abandoned = True
            self._changed.notify()
            return list(self._outbox.readings)

    @property
    def waiting(self) -> int:
        return len(self._outbox.readings)

    def run(self) -> None:
        link = self._link
        while True:
            with self._changed:
                self._wait_for_work()
                if self._abandoned:
                    break
                if link is not self._link:
                    link.close()
                    link = self._link
                batch = self._outbox.batch(uptime())
                stopping = self._stopping
                last = stopping and len(batch) == self.waiting
            report = self._origin.report(batch, stopping=last)
            if self.trouble:  # as at a start, of the agent or of the daemon
                report.kernel = os.uname().release
            answer = link.post(msgspec.json.encode(report))
            with self._changed:
                self._settle(batch, answer)
            if answer.wants_activity and not stopping:
                self._send_activity(link)
            if stopping and not (batch and answer.status in BAD_CONTENT) and (last or self.trouble):
                break
        link.close()

    def _send_activity(self, link: Link) -> None:
        """By itself, so that a refusal costs no sample. If it is lost, the daemon asks again."""
        if (watcher := self._origin.watcher) and (activity := watcher.activity()):
            report = self._origin.report([])
            report.activity = activity
            link.post(msgspec.json.encode(report))

    def _wait_for_work(self) -> None:
        while not (self._stopping or self._abandoned):
            if not self._outbox.readings:
                self._changed.wait()
            elif (pause := self._outbox.due - uptime()) > 0:
                self._changed.wait(pause)
            else:
                return

    def _settle(self, batch: list[Reading], answer: Answer) -> None:
        outbox = self._outbox
        if 200 <= answer.status < 300:
            outbox.delivered(batch, answer.first_release)
            if self.trouble or outbox.dropped:
                lost = f"; {outbox.dropped} samples were dropped" if outbox.dropped else ""
                log.info("%s: delivering%s", self.name, lost)
                self.trouble, outbox.dropped = None, 0
                self._logged.clear()
            return
        now = uptime()
        if answer.status in BAD_CONTENT:
            remedy = outbox.refused(batch, now)
        else:
            outbox.failed(now, answer.retry_after)
            remedy = "keeping the samples to try again"
        self.trouble = answer.reason
        if now >= self._logged.get((answer.status, remedy), 0.0):
            self._logged[answer.status, remedy] = now + REMINDER
            log.warning("%s: %s; %s", self.name, self.trouble, remedy)
