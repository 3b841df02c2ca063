"""Measures the tuner against a grid search and its peers' tuners, and prints Markdown tables.

Each scenario's measurements are kept in a folder, and the tables cover all that is there, so they
can be taken a few at a time. `small` is no scenario: it measures what tuning costs.
"""

import argparse
import json
import subprocess
import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import autotune_report
import contenders
import environments
from contenders import ROOT, Failure
from photos import add_photos_option
from scenarios import RECORDS, SCENARIOS, SETTLING, Scenario
from timeline import TRAINER, Timeline, record

PEER_SCRIPTS = {"tensorflow": "tf_data_tuned.py", "mindspore": "mindspore_tuned.py"}
WATCHED, GLANCED = 10.0, 4.0  # seconds after settling: of the first tuned run, and of the others
WARM_UP, TRIAL, FINAL, FIXED = 0.3, 0.5, 1.0, 2.5  # seconds of a fixed run
FINALISTS = 3
SMALL_PAIRS, SMALL_SECONDS = 20, 1.5

Setting = tuple[int, ...]  # workers and connector, for each stage in turn


def run(scenario: Scenario, photos: Path, seconds: float, setting: Setting = ()) -> Timeline:
    trainer = [scenario.change_at + seconds, scenario.step, scenario.burst, scenario.memory]
    return record([TRAINER, scenario.pipeline(photos), *trainer, *setting], scenario)


def fixed_rate(scenario: Scenario, photos: Path, setting: Setting, seconds: float) -> float:
    """A fixed setting has only to suit what comes after the change."""
    warm_up = WARM_UP + scenario.step * scenario.burst
    timeline = run(scenario.after_change(), photos, warm_up + seconds, setting)
    fits = not scenario.strict or timeline.summary["peak_bytes"] <= scenario.memory
    return timeline.rate(warm_up) if fits else 0


def search_grid(scenario: Scenario, photos: Path) -> Setting:
    """Sweeps one axis at a time, from ample settings. The best few then run again, for longer."""
    axes = scenario.axes()
    best = tuple(axis[max(len(axis) - 2, 0)] for axis in axes)
    rates: dict[Setting, float] = {}
    for position, axis in reversed(list(enumerate(axes))):
        for value in axis:
            setting = (*best[:position], value, *best[position + 1 :])
            if setting not in rates:
                rates[setting] = fixed_rate(scenario, photos, setting, TRIAL)
        best = max(rates, key=lambda setting: rates[setting])
    finalists = sorted(rates, key=lambda setting: rates[setting])[-FINALISTS:]
    return max(finalists, key=lambda setting: fixed_rate(scenario, photos, setting, FINAL))


def measure_feedline(scenario: Scenario, photos: Path, rounds: int) -> dict[str, Any]:
    """The winner's rate is measured afresh, by turns with the tuner, so its luck does not count."""
    setting = search_grid(scenario, photos)
    fixed, runs = [], []
    for number in range(rounds):
        fixed.append(fixed_rate(replace(scenario, strict=False), photos, setting, FIXED))
        runs.append(asdict(run(scenario, photos, SETTLING + (GLANCED if number else WATCHED))))
    return {"setting": setting, "fixed": fixed, "runs": runs}


def measure_peer(peer: str, scenario: Scenario, photos: Path, rounds: int) -> dict[str, Any]:
    environments.ensure(peer)
    asked = {
        "library": str(TRAINER.with_name("libspend.so")),
        "photos": str(photos),
        "records": RECORDS,
        "costs": [cost.parameters(scenario.change_at) for cost in scenario.costs],
        "batch": scenario.batch,
        "step": scenario.step,
        "burst": scenario.burst,
        "seconds": scenario.change_at + SETTLING + WATCHED,
    }
    command = contenders.peer_command(peer, PEER_SCRIPTS[peer], json.dumps(asked))
    return {"runs": [asdict(record(command, scenario)) for _ in range(rounds)]}


def measure_small(photos: Path) -> dict[str, Any]:
    """Both start from the defaults, so only the tuner's own cost, or harm, sets them apart."""
    (feedline,) = contenders.line_up("small", photos, [])
    rates: dict[str, list[float]] = {"untuned": [], "tuned": []}
    for pair in range(SMALL_PAIRS):
        for name in sorted(rates, reverse=pair % 2 == 1):
            result = feedline.measure(("--autotune",) if name == "tuned" else (), SMALL_SECONDS)
            rates[name].append(result["samples_per_second"])
    return rates


def measure(name: str, tuner: str, args: argparse.Namespace) -> dict[str, Any] | None:
    """None if that tuner does not take part."""
    if name == "small":
        return measure_small(args.photos) if tuner == "feedline" else None
    scenario = SCENARIOS[name]
    if tuner == "feedline":
        return measure_feedline(scenario, args.photos, args.rounds)
    if not scenario.for_peers:
        return None
    return measure_peer(tuner, scenario, args.photos, args.peer_rounds)


def parse_arguments() -> argparse.Namespace:
    names, tuners = [*SCENARIOS, "small"], list(autotune_report.TITLES)
    parser = argparse.ArgumentParser(prog="bench/autotune", description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="scenario", help=f"{', '.join(names)} (default: all)"
    )
    parser.add_argument(
        "--tuners",
        type=lambda text: [name for name in text.split(",") if name],
        default=tuners,
        metavar="A,B",
        help=f"any of {', '.join(tuners)} (default: all; an empty list only reports)",
    )
    parser.add_argument("--rounds", type=int, default=3, metavar="N", help="default: 3")
    parser.add_argument("--peer-rounds", type=int, default=1, metavar="N", help="default: 1")
    add_photos_option(parser)
    parser.add_argument(
        "--results",
        type=Path,
        default=ROOT / "build" / "autotune-results",
        metavar="DIR",
        help="where measurements are kept (default: %(default)s)",
    )
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw rate over time, as SVG")
    args = parser.parse_intermixed_args()
    args.names = args.names or names
    for given, known in ((args.names, names), (args.tuners, tuners)):
        for name in given:
            if name not in known:
                parser.error(f"'{name}' is not one of {', '.join(known)}")
    if min(args.rounds, args.peer_rounds) < 1:
        parser.error("there must be at least one round")
    if not TRAINER.exists():
        parser.error(f"{TRAINER} is missing; build the project first")
    return args


def main() -> int:
    args = parse_arguments()
    args.results.mkdir(parents=True, exist_ok=True)
    failed = False
    for name in args.names:
        for tuner in args.tuners:
            print(f"{name}: {tuner}", file=sys.stderr)
            file = args.results / f"{name}.{tuner}.json"
            file.unlink(missing_ok=True)
            try:
                if result := measure(name, tuner, args):
                    file.write_text(json.dumps(result))
            except (Failure, subprocess.CalledProcessError) as failure:
                print(f"bench/autotune: {failure}", file=sys.stderr)
                failed = True
    results = autotune_report.load(args.results)
    print(autotune_report.markdown(results))
    if args.plot:
        environments.ensure("matplotlib")
        command = [environments.python("matplotlib"), ROOT / "bench" / "plot_rates.py", args.plot]
        panels = json.dumps(autotune_report.panels(results))
        subprocess.run(command, input=panels, text=True, check=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
