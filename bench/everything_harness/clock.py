"""The CPU time that all threads of the process spend on a contender's passes."""

import gc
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

MAX_OPENS = 10  # in a turn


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

    def turn(self, seconds: float) -> float:
        """Takes whole passes for at least that much CPU time, and returns the time of one."""
        gc.freeze()  # or the collector would charge the contender for the inputs
        if not self.first_open:
            return self.time(seconds)
        times: list[float] = []
        while sum(times) < seconds and len(times) < MAX_OPENS:
            self.close()
            shutil.rmtree(Path(os.environ["XDG_CACHE_HOME"], "feedline"), ignore_errors=True)
            times.append(self.time(0))
        return sum(times) / len(times)

    def time(self, seconds: float) -> float:
        """Threads that work ahead have full queues both when the clock starts and when it stops, so
        the time is that of the passes taken. A pass that a queue serves without waking the threads
        takes next to no time, and so does not end the turn."""
        settle()
        start, passes = time.process_time(), 0
        while passes == 0 or time.process_time() - start < seconds:
            deque(self.run(), maxlen=0)
            passes += 1
        if self.first_open:
            self.close()
        waiting = settle()
        return (time.process_time() - start - waiting) / passes
