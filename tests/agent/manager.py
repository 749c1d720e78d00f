"""A stand-in for systemd, on a real bus of its own."""

import threading
from contextlib import suppress

from jeepney import HeaderFields, MessageType, message_bus, new_method_return
from jeepney.io.blocking import open_dbus_connection

from tests.support.machine import program
from tests.support.waiting import eventually


class Manager:
    """It serves on the bus at `address`, and lists its running services in the folder `runs`."""

    def __init__(self, stack, runs):
        self.runs, self.failed, self.waiting, self.restarts = runs, 0, [], {}
        self.endings = {}  # a result, and its time
        self.answering = threading.Event()
        self.answering.set()
        self.address = f"unix:path={runs}/bus"
        stack.run(program("dbus-daemon"), "--session", "--nofork", f"--address={self.address}", name="bus")
        eventually((runs / "bus").exists)
        bus = open_dbus_connection(self.address)
        bus.send_and_get_reply(message_bus.RequestName("org.freedesktop.systemd1"))
        threading.Thread(target=self._serve, args=(bus,), daemon=True).start()

    def start(self, name, restarts):
        self.restarts[name] = restarts
        (self.runs / f"invocation:{name}").unlink(missing_ok=True)
        (self.runs / f"invocation:{name}").symlink_to(f"run-{restarts}")

    def _serve(self, bus):
        with bus, suppress(OSError):  # until the bus ends
            while True:
                call = bus.receive()
                if call.header.message_type == MessageType.method_call and self.answering.wait():
                    bus.send(new_method_return(call, *self._answer(call)))

    def _answer(self, call):
        if call.header.fields[HeaderFields.member] == "ListUnitsByPatterns":
            return "a(s)", ([(name,) for name in self.waiting],)
        name = call.header.fields[HeaderFields.path].rpartition("/")[2].replace("_2e", ".").replace("_2d", "-")
        if call.body[1] == "Result":
            return "v", (("s", self.endings[name][0]),)
        if call.body[1] == "StateChangeTimestamp":
            return "v", (("t", self.endings[name][1] * 10**6),)
        return "v", (("u", self.failed if call.body[1] == "NFailedUnits" else self.restarts[name]),)
