"""The stand-in trainer for a peer's tuner: the twin of ../trainer.c, with the same output.

    python SCRIPT JSON

The object has `library` (built from ../spend.c), `photos`, `records`, `costs`, `batch`, `step`,
`burst` and `seconds`.
"""

import ctypes
import json
import sys
import time
from collections.abc import Callable, Iterator
from importlib.metadata import version
from typing import Any


class Run:
    def __init__(self) -> None:
        self.asked: dict[str, Any] = json.loads(sys.argv[1])
        self.started_at = float("inf")
        # ctypes lets go of the interpreter's lock for the call, so workers do run side by side.
        self.spend = ctypes.CDLL(self.asked["library"]).spend
        self.spend.argtypes = [ctypes.c_double, ctypes.c_double]

    def elapsed(self) -> float:
        return time.perf_counter() - self.started_at

    def stage(self, cost: dict[str, float]) -> Callable[[Any], Any]:
        tail = cost.get("tail", 0)

        def run(index: Any) -> Any:
            when = "later_" if self.elapsed() >= cost["change_at"] else ""
            factor = tail if tail and index.item() % tail == 0 else 1
            self.spend(factor * cost.get(when + "wait", 0), factor * cost.get(when + "work", 0))
            return index

        return run

    def stages(self) -> list[Callable[[Any], Any]]:
        return [self.stage(cost) for cost in self.asked["costs"]]

    def train(self, batches: Iterator[Any], package: str) -> None:
        """Imports and building the pipeline are over, and do not count against the peer."""
        print("start", flush=True)
        self.started_at = time.perf_counter()
        samples, waited, now = 0, 0.0, 0.0
        while now < self.asked["seconds"]:
            asked_at = self.elapsed()
            samples += sum(len(next(batches)) for _ in range(self.asked["burst"]))
            now = self.elapsed()
            waited += now - asked_at
            print("mark", now, samples, waited)
            time.sleep(self.asked["step"] * self.asked["burst"])
        print(json.dumps({"version": version(package)}), flush=True)
