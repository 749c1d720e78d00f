"""The messages that one receiver has yet to take."""

from msgspec import Struct

from monitord.durations import DAY
from monitord.server.notifications.messages import Message

BACKLOG = 20  # past this, only a thread's latest message is worth sending
MOST_WAITING = 1000
KEPT_FOR = 7 * DAY


class Outbox(Struct):
    waiting: list[Message] = []
    dropped: int = 0

    def add(self, message: Message) -> None:
        if len(self.waiting) >= BACKLOG:
            self.waiting = [other for other in self.waiting if other.key != message.key]
        self.waiting.append(message)
        if len(self.waiting) > MOST_WAITING:
            self.waiting.remove(min(self.waiting, key=_is_page))
            self.dropped += 1

    def next(self, now: float) -> Message | None:
        """A thread's messages keep their order. Pages go first, but one that is refused cannot block the others."""
        fresh = [message for message in self.waiting if now - message.time < KEPT_FOR]
        self.dropped, self.waiting = self.dropped + len(self.waiting) - len(fresh), fresh
        firsts: dict[str, Message] = {}
        for message in fresh:
            firsts.setdefault(message.key, message)
        return min(firsts.values(), key=lambda message: (message.failures, not _is_page(message)), default=None)

    def remove(self, sent: Message) -> None:
        """The receiver answers, so what failed before has its turn again."""
        self.waiting = [message for message in self.waiting if message is not sent]
        for message in self.waiting:
            message.failures = 0


def _is_page(message: Message) -> bool:
    return message.critical and message.step != "ended"
