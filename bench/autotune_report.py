"""The tables and curves of bench/autotune. A figure is the median of the rounds, unless it says."""

import json
import math
from pathlib import Path
from statistics import median, quantiles
from typing import Any

from scenarios import SCENARIOS, SETTLING, Scenario
from timeline import Timeline

TITLES = {"feedline": "Feedline", "tensorflow": "tf.data", "mindspore": "MindSpore"}
NEAR = 0.95
LAST_SECONDS = 4.0  # a peer may take its time, so all are compared by how they end
CURVE_STEP = 0.5
MIB = 1 << 20

Results = dict[str, dict[str, Any]]  # by scenario, then by tuner


def load(folder: Path) -> Results:
    results: Results = {}
    for name in [*SCENARIOS, "small"]:
        for tuner in TITLES:
            if (file := folder / f"{name}.{tuner}.json").exists():
                results.setdefault(name, {})[tuner] = json.loads(file.read_text())
    return results


def measured(results: Results) -> list[tuple[Scenario, dict[str, Any]]]:
    names = [name for name in SCENARIOS if "feedline" in results.get(name, {})]
    return [(SCENARIOS[name], results[name]) for name in names]


def runs_of(result: dict[str, Any]) -> list[Timeline]:
    return [Timeline(**run) for run in result["runs"]]


def table(rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]])


def time_text(runs: list[Timeline], rates: list[float], start: float) -> str:
    seconds = median(run.time_to(NEAR * rate, start) for run, rate in zip(runs, rates, strict=True))
    return f"{seconds:.1f} s" if math.isfinite(seconds) else "never"


def grid_row(scenario: Scenario, result: dict[str, Any]) -> list[str]:
    runs, best, settled = runs_of(result), median(result["fixed"]), scenario.change_at + SETTLING
    ratios = [run.rate(settled) / best for run in runs]
    return [
        scenario.title,
        f"{best:,.0f}",
        f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})",
        time_text(runs, [best] * len(runs), scenario.change_at),
        str(max(run.changes_after(settled) for run in runs)),
        " ".join(str(workers) for workers in result["setting"][::2]),
        " ".join(str(stage["workers"]) for stage in runs[-1].summary["stages"]),
    ]


def peer_cell(scenario: Scenario, result: dict[str, Any] | None) -> str:
    if not result:
        return ""
    runs = runs_of(result)
    rates = [run.rate(run.marks[-1][0] - LAST_SECONDS) for run in runs]
    return f"{median(rates):,.0f} in {time_text(runs, rates, scenario.change_at)}"


def memory_bound(scenario: Scenario, run: Timeline) -> int:
    """The budget, a chunk for each worker and a batch. Only the payload is counted for these."""
    size = max(cost.size for cost in scenario.costs)
    stages = run.summary["stages"][1:]
    samples: int = sum(stage["workers"] * stage["chunk"] for stage in stages) + scenario.batch
    return scenario.memory + samples * size


def remarks(scenario: Scenario, runs: list[Timeline]) -> list[str]:
    """The targets that only some scenarios have, each by its worst round."""
    found = []
    if scenario.step:
        found.append(f"it waits {max(run.waiting_share(SETTLING) for run in runs):.2%} of the time")
    if scenario.step and scenario.burst == 1:
        stages = zip(*(run.summary["stages"] for run in runs), strict=True)
        workers = [max(stage["workers"] for stage in rounds) for rounds in stages]
        found.append(f"workers are {workers}, and the arithmetic needs {scenario.workers_needed()}")
    if scenario.rival:
        found.append(f"it got {min(run.summary['rival_cores'] for run in runs):.2f} cores")
    if any(cost.size for cost in scenario.costs):
        peak = max(run.summary["peak_bytes"] for run in runs)
        bound = min(memory_bound(scenario, run) for run in runs)
        found.append(f"the peak is {peak / MIB:.0f} MiB, and the bound {bound / MIB:.0f} MiB")
    return [f"- {scenario.title}: {'; '.join(found)}."] if found else []


def small_remark(rates: dict[str, list[float]]) -> str:
    ratios = [a / b for a, b in zip(rates["tuned"], rates["untuned"], strict=True)]
    low, middle, high = quantiles(ratios)
    return (
        f"- small: tuned is {middle:.3f} of untuned ({median(rates['untuned']):,.0f} samples/s), "
        f"with quartiles of {low:.3f} and {high:.3f} over {len(ratios)} pairs."
    )


def markdown(results: Results) -> str:
    grid = [
        [
            "Scenario",
            "Best fixed, samples/s",
            "Tuned, as a ratio",
            "Reaches 95% in",
            "Most later changes",
            "Fixed workers",
            "Tuned workers",
        ]
    ]
    peers, notes = [["Final samples/s, and time to 95% of that", *TITLES.values()]], []
    for scenario, by_tuner in measured(results):
        grid.append(grid_row(scenario, by_tuner["feedline"]))
        notes += remarks(scenario, runs_of(by_tuner["feedline"]))
        if len(by_tuner) > 1:
            peers.append([scenario.title, *(peer_cell(scenario, by_tuner.get(t)) for t in TITLES)])
    if "small" in results:
        notes.append(small_remark(results["small"]["feedline"]))
    return "\n\n".join([table(grid), "\n".join(notes), table(peers)])


def curve(result: dict[str, Any]) -> list[list[float]]:
    """The first round's rate up to each moment, with the wait for its first batch."""
    run = Timeline([[0, 0, 0], *runs_of(result)[0].marks], {})
    ends = [CURVE_STEP * step for step in range(1, int(run.marks[-1][0] / CURVE_STEP) + 1)]
    return [[0, *ends], [0, *(run.rate(end - CURVE_STEP, end) for end in ends)]]


def panels(results: Results) -> dict[str, Any]:
    """What plot_rates.py takes."""
    return {
        scenario.title: {
            "best": median(by_tuner["feedline"]["fixed"]),
            "change_at": scenario.change_at,
            "curves": {TITLES[tuner]: curve(result) for tuner, result in by_tuner.items()},
        }
        for scenario, by_tuner in measured(results)
        if len(by_tuner) > 1
    }
