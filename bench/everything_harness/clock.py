"""The CPU time that all threads of the process spend on a contender's passes."""

import gc
import math
import os
import shutil
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .declare import Pass


def others_are_running() -> bool:
    for thread in os.listdir("/proc/self/task"):
        with suppress(FileNotFoundError, ProcessLookupError):  # the thread has ended
            state = Path(f"/proc/self/task/{thread}/stat").read_text().rpartition(") ")[2][0]
            if state in "RD" and int(thread) != threading.get_native_id():
                return True
    return False


def settle() -> float:
    """Waits until the other threads have filled their queues. Returns the CPU time of waiting."""
    start, idle_looks = time.thread_time(), 0
    while idle_looks < 2:
        time.sleep(0.001)
        idle_looks = 0 if others_are_running() else idle_looks + 1
    return time.thread_time() - start


@dataclass
class Contender:
    run: Pass
    first_open: bool
    close: Callable[[], None] = lambda: None
    passes: int = 1  # in a turn

    def time(self, passes: int) -> float:
        """Threads that work ahead have full queues both when the clock starts and when it stops. So
        the time is that of exactly these passes."""
        settle()
        start = time.process_time()
        for _ in range(passes):
            deque(self.run(), maxlen=0)
        if self.first_open:
            self.close()
        waiting = settle()
        return time.process_time() - start - waiting

    def turn(self) -> float:
        """Returns the CPU time of one pass."""
        gc.freeze()  # or the collector would charge the contender for the inputs
        if not self.first_open:
            return self.time(self.passes) / self.passes
        total = 0.0
        for _ in range(self.passes):
            self.close()
            shutil.rmtree(Path(os.environ["XDG_CACHE_HOME"], "feedline"), ignore_errors=True)
            total += self.time(1)
        return total / self.passes

    def warm_up(self, seconds: float) -> float:
        """Sets the passes for a turn of that CPU time. Returns the CPU time of one pass."""
        once = max(self.turn(), 1e-6)
        if once < seconds / 20 and not self.first_open:
            self.passes = 10  # a single short pass is mostly the cost of waking up
            once = max(self.turn(), 1e-6)
        self.passes = min(math.ceil(seconds / once), 10 if self.first_open else 1 << 20)
        return once
