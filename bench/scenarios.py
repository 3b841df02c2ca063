"""The situations that bench/autotune puts a tuner in. Times are in seconds."""

import json
import math
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from contenders import CORES, PIPELINES

MS = 1e-3
CHANGE_AT = 4.0
SETTLING = 2.0  # that a tuner has, after the start or the change
RECORDS = 3200  # few, so that any few seconds hold their share of the costly ones


@dataclass(frozen=True)
class Cost:
    """One stage: the parameters of the operator `cost` in trainer.c."""

    wait: float = 0
    work: float = 0
    later_wait: float | None = None
    later_work: float | None = None
    tail: int = 0
    slots: int = 0
    size: int = 0

    def parameters(self, change_at: float) -> dict[str, float]:
        unchanged = {"later_wait": self.wait, "later_work": self.work, "change_at": change_at}
        return unchanged | {name: value for name, value in asdict(self).items() if value}


@dataclass(frozen=True)
class Scenario:
    title: str
    costs: tuple[Cost, ...] = ()  # with none, it is the workload `photos`
    batch: int = 32
    step: float = 0  # that the trainer takes for a batch
    burst: int = 1
    memory: int = 1 << 30
    strict: bool = False  # a fixed setting counts only if its peak stays within `memory`
    change_at: float = 0
    rival: bool = False  # comes at the change
    for_peers: bool = True

    def after_change(self) -> "Scenario":
        return replace(self, change_at=0)

    def pipeline(self, photos: Path) -> str:
        if not self.costs:
            return PIPELINES["photos"].read_text().replace("$data", json.dumps(str(photos)))
        costs = [{"cost": cost.parameters(self.change_at)} for cost in self.costs]
        source = {"range": {"count": RECORDS}}
        return json.dumps([source, "shuffle", *costs, {"batch": {"size": self.batch}}])

    def axes(self) -> list[list[int]]:
        """The grid: workers, then connectors, for each stage. The source alone needs no sweep."""
        few = sorted({1, max(CORES // 2, 1), CORES, CORES + 1, 2 * CORES})
        axes = [[1], [16]] if self.costs else [few, [1, 4, 16]]
        for cost in self.costs:
            waits = (cost.later_wait or cost.wait) > 0
            many = [math.ceil(CORES * each) for each in (2, 8, 16, 24, 32, 64, 128)]
            if cost.size:
                held = self.memory // cost.size
                many = [held * twelfths // 12 for twelfths in (24, 12, 10, 9, 8, 7, 6)]
            last = cost is self.costs[-1]
            axes += [many if waits else few, [1, 2, 32, 128] if last else [4, 64, 512]]
        return axes

    def workers_needed(self) -> list[int]:
        """By Little's law, for each stage, where the trainer sets the pace."""
        rate = self.batch / self.step
        return [1, *(math.ceil(rate * (cost.wait + cost.work) - 1e-9) for cost in self.costs)]


WORK = Cost(work=1 * MS)
BUDGET = Scenario(
    "4 MiB samples in 96 MiB",
    (Cost(wait=20 * MS, size=4 << 20), WORK),
    batch=4,
    memory=96 << 20,
    for_peers=False,
)
SCENARIOS = {
    "photos": Scenario("photos", batch=64),
    "wait": Scenario("a 20 ms wait, then work", (Cost(wait=20 * MS), WORK)),
    "fused": Scenario("the same in one stage", (Cost(wait=20 * MS, work=1 * MS),), for_peers=False),
    "two-waits": Scenario("waits of 5 and 40 ms", (Cost(wait=5 * MS), Cost(wait=40 * MS), WORK)),
    "tail": Scenario("1 sample in 100 costs 100 times", (Cost(work=0.5 * MS, tail=100),), batch=8),
    "moving": Scenario(
        "a cost that moves",
        (Cost(wait=20 * MS, later_wait=1 * MS), Cost(wait=1 * MS, later_wait=20 * MS), WORK),
        change_at=CHANGE_AT,
    ),
    "slow": Scenario("a slow trainer", (Cost(wait=20 * MS), WORK), step=50 * MS),
    "bursts": Scenario("a trainer in bursts", (Cost(wait=20 * MS), WORK), step=25 * MS, burst=16),
    "rival": Scenario(
        "a rival takes a core", (Cost(wait=20 * MS), WORK), change_at=CHANGE_AT, rival=True
    ),
    "budget": BUDGET,
    "strict": replace(BUDGET, title="the same, if fixed settings must fit too", strict=True),
    "queue": Scenario("a wait with 4 slots", (Cost(wait=5 * MS, slots=4), WORK), for_peers=False),
}
