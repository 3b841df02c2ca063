"""One run of a scenario, by bench/trainer or by a peer's script, and the rates within it."""

import bisect
import json
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from contenders import ROOT, Failure
from scenarios import Scenario

TRAINER = ROOT / "build" / "bench" / "trainer"
WINDOW = 1.0  # the seconds for which a rate must hold to count as reached


@dataclass
class Timeline:
    """Each mark has the seconds, samples and seconds waited so far, as a batch arrived."""

    marks: list[list[float]]
    summary: dict[str, Any]

    def mark_from(self, seconds: float) -> list[float]:
        position = bisect.bisect_left(self.marks, seconds, key=lambda mark: mark[0])
        return self.marks[min(position, len(self.marks) - 1)]

    def slope(self, column: int, start: float, end: float) -> float:
        """From one arrival to another, so that no half-made batch is counted or lost."""
        first, last = self.mark_from(start), self.mark_from(end)
        if first is last:
            first = self.marks[max(self.marks.index(last) - 1, 0)]
        return (last[column] - first[column]) / (last[0] - first[0]) if first is not last else 0

    def rate(self, start: float, end: float = float("inf")) -> float:
        return self.slope(1, start, end)

    def waiting_share(self, start: float) -> float:
        return self.slope(2, start, float("inf"))

    def time_to(self, rate: float, start: float) -> float:
        """From `start` until the first window with that rate begins; infinite if there is none."""
        for seconds, *_ in self.marks:
            fits = start <= seconds <= self.marks[-1][0] - WINDOW
            if fits and self.rate(seconds, seconds + WINDOW) >= rate:
                return seconds - start
        return float("inf")

    def changes_after(self, start: float) -> int:
        moments = {decision["seconds"] for decision in self.summary["decisions"]}
        return sum(seconds > start for seconds in moments)


@contextmanager
def rival(delay: float, summary: dict[str, Any]) -> Iterator[None]:
    """Spins on one core. It shares the run's session, as niceness counts only within one."""
    time.sleep(delay)
    started = time.perf_counter()
    pid = os.posix_spawnp("sh", ["sh", "-c", "while :; do :; done"], os.environ)
    try:
        os.sched_setaffinity(pid, {max(os.sched_getaffinity(0))})
        yield
    finally:
        os.kill(pid, signal.SIGKILL)
        usage = os.wait4(pid, 0)[2]
        summary["rival_cores"] = (usage.ru_utime + usage.ru_stime) / (time.perf_counter() - started)


def record(command: Sequence[object], scenario: Scenario) -> Timeline:
    """The output's format is described in trainer.c. Some peers chatter in between."""
    words = (["nice", "-n", "19"] if scenario.rival else []) + [str(word) for word in command]
    timeline = Timeline([], {})
    with (
        tempfile.TemporaryDirectory() as scratch,
        Path(scratch, "stderr").open("w+") as errors,
        subprocess.Popen(
            words, stdout=subprocess.PIPE, stderr=errors, text=True, cwd=scratch
        ) as process,
    ):
        assert process.stdout
        started = "start\n" in process.stdout
        with rival(scenario.change_at, timeline.summary) if scenario.rival else nullcontext():
            for line in process.stdout:
                if line.startswith("mark "):
                    timeline.marks.append([float(word) for word in line.split()[1:]])
                elif line.startswith("{"):
                    timeline.summary.update(json.loads(line))
        if process.wait() != 0 or not started:
            errors.seek(0)
            raise Failure(f"exit status {process.returncode}: {errors.read()[-1000:]}")
    return timeline
