"""A small real load: `loads.py NAME KIND AMOUNT`, in cores, MB, MB a second, or MB a second written."""

import os
import sys
import time
from pathlib import Path

TICK = 0.05

if __name__ == "__main__":
    name, kind, amount = sys.argv[1], sys.argv[2], float(sys.argv[3])
    Path("/proc/self/comm").write_text(name)
    held = [b"x" * int(amount * 1e6)] if kind == "hold" else []
    file = os.open("load.bin", os.O_WRONLY | os.O_CREAT) if kind == "write" else -1
    start = time.monotonic()
    for tick in range(1, int(90 / TICK)):
        if kind == "spin":
            until = time.process_time() + amount * TICK
            while time.process_time() < until:
                pass
        elif kind == "leak" and tick * TICK < 5:
            held.append(b"x" * int(amount * TICK * 1e6))
        elif kind == "write":
            os.pwrite(file, bytes(int(amount * TICK * 1e6)), 0)
            os.fsync(file)
        time.sleep(max(start + tick * TICK - time.monotonic(), 0))
