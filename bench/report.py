"""From a workload's measurements to its table and the verdicts on its targets."""

import statistics
from dataclasses import dataclass, field
from typing import Any

from contenders import Contender, Role, Setting

MEMORY_LIMIT_MB = 200
FIRST_BATCH_LIMIT_SECONDS = 0.2


@dataclass
class Result:
    """Has either an error or, once the workload has run, a measurement for each round."""

    contender: Contender
    setting: Setting = ()
    trials: dict[Setting, float] = field(default_factory=dict)
    rounds: list[dict[str, Any]] = field(default_factory=list)
    error: str = ""

    def values(self, key: str = "samples_per_second") -> list[float]:
        return [measurement[key] for measurement in self.rounds]

    @property
    def rate(self) -> float:
        return statistics.median(self.values())

    @property
    def spread(self) -> float:
        return (max(self.values()) - min(self.values())) / self.rate

    @property
    def label(self) -> str:
        version = self.rounds[0].get("version", "") if self.rounds else ""
        name = f"{self.contender.title} {version}".strip()
        return f"{name} ({', '.join(self.setting)})" if self.setting else name

    @property
    def note(self) -> str:
        if self.contender.role is Role.FLOOR:
            return "decodes the crops and nothing else"
        return str(self.rounds[0].get("note", ""))


@dataclass(frozen=True)
class Target:
    """`met` is None where a figure that it needs is missing."""

    goal: str
    met: bool | None = None
    figure: str = ""


def ratio_target(goal: str, results: list[Result], names: set[str], least: float) -> Target:
    """Feedline against the fastest of the named contenders, which must all have a figure."""
    feedline = results[0]
    rivals = [result for result in results if result.contender.name in names and not result.error]
    if feedline.error or not names or {rival.contender.name for rival in rivals} != names:
        return Target(goal)
    best = max(rivals, key=lambda rival: rival.rate)
    ratio = feedline.rate / best.rate
    return Target(goal, ratio >= least, f"{ratio:,.2f}x {best.label}")


def footprint_targets(feedline: Result) -> list[Target]:
    memory = f"under {MEMORY_LIMIT_MB} MB resident"
    start = f"first batch within {FIRST_BATCH_LIMIT_SECONDS} s"
    if feedline.error:
        return [Target(memory), Target(start)]
    megabytes = max(feedline.values("peak_resident_bytes")) / 1e6
    seconds = statistics.median(feedline.values("first_batch_seconds"))
    return [
        Target(memory, megabytes < MEMORY_LIMIT_MB, f"{megabytes:.0f} MB at the peak"),
        Target(start, seconds <= FIRST_BATCH_LIMIT_SECONDS, f"{seconds:.3f} s"),
    ]


def targets(workload: str, results: list[Result]) -> list[Target]:
    """Here and below, Feedline's result comes first."""
    if workload == "small":
        goal = "at least 100x the faster of PyTorch and tf.data"
        return [ratio_target(goal, results, {"pytorch", "tensorflow"}, 100)]
    if workload == "overhead":
        return [ratio_target("at least 200x tf.data", results, {"tensorflow"}, 200)]
    peers = {r.contender.name for r in results if r.contender.role is Role.PEER and not r.error}
    return [
        ratio_target("at least 8x PyTorch", results, {"pytorch"}, 8),
        ratio_target("ahead of libjpeg-turbo alone", results, {"floor"}, 1),
        ratio_target("ahead of every peer that ran", results, peers, 1),
        *footprint_targets(results[0]),
    ]


def table_row(result: Result, feedline: Result) -> str:
    if result.error:
        cells = [result.label, "", "", "", f"failed: {result.error}"]
    else:
        ratio = "" if feedline.error else f"{feedline.rate / result.rate:,.2f}x"
        cells = [result.label, f"{result.rate:,.0f}", f"{result.spread:.0%}", ratio, result.note]
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def markdown(workload: str, results: list[Result]) -> str:
    fastest_first = sorted(results, key=lambda r: 0 if r.error else r.rate, reverse=True)
    lines = [
        f"## {workload}",
        "",
        "| Contender | Samples/s | Spread | Feedline's ratio | Note |",
        "|---|--:|--:|--:|---|",
        *(table_row(result, results[0]) for result in fastest_first),
        "",
    ]
    for target in targets(workload, results):
        if target.met is None:
            lines.append(f"- not measured: {target.goal}")
        else:
            lines.append(f"- {'met' if target.met else 'MISSED'}: {target.goal}: {target.figure}")
    return "\n".join(lines) + "\n"


def as_json(workload: str, results: list[Result]) -> dict[str, Any]:
    return {
        "contenders": [
            {
                "name": result.contender.name,
                "label": result.label,
                "samples_per_second": None if result.error else result.rate,
                "error": result.error or None,
                "trials": {" ".join(setting): rate for setting, rate in result.trials.items()},
                "rounds": result.rounds,
            }
            for result in results
        ],
        "targets": [vars(target) for target in targets(workload, results)],
    }
