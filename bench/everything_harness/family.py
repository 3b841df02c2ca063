"""Runs cases of one family for bench/everything, and prints a line of JSON for each peer."""

import argparse
import gc
import importlib
import json
import os
import statistics
import sys
import tempfile
import time
import traceback
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from .check import check, count, require
from .clock import Contender
from .declare import CASES, Peer, Race
from .inputs import Inputs
from .sides import CSide, PythonSide


def contender_of(side: CSide | PythonSide, race: Race, stack: ExitStack) -> Contender:
    stack.callback(side.close)
    return Contender(side.batches, race.first_open, side.close)


def settings_of(peer: Peer, race: Race, stack: ExitStack) -> dict[str, Contender]:
    if isinstance(peer.run, list):
        return {"": contender_of(CSide(peer.run, race.columns, race.first_open), race, stack)}
    passes = peer.run if isinstance(peer.run, dict) else {"": peer.run}
    return {setting: Contender(run, race.first_open) for setting, run in passes.items()}


def run_race(race: Race, job: argparse.Namespace, stack: ExitStack) -> Iterator[dict[str, Any]]:
    ours = {}
    if job.only != "Python":
        ours["C"] = contender_of(CSide(race.steps, race.columns, race.first_open), race, stack)
    if job.only != "C":
        ours["Python"] = contender_of(PythonSide(race.steps, race.columns, race.to), race, stack)
    counts = {count(contender.run) for contender in ours.values()}
    require(len(counts) == 1, f"C and Python give {counts} records")
    records = counts.pop()
    for contender in ours.values():
        contender.turn(job.seconds / 2)

    peers = []
    for peer in [] if job.only else race.peers:
        settings = settings_of(peer, race, stack)
        for one in settings.values():
            given = check(ours["Python"].run, one.run, race, peer)
            require(given == records, f"{peer.name} gives {given} records, and not {records}")
        trials = {setting: one.turn(job.seconds / 2) for setting, one in settings.items()}
        best = min(trials, key=trials.__getitem__)
        peers.append((peer, best, settings[best]))

    rounds = [
        (
            {side: one.turn(job.seconds) for side, one in ours.items()},
            [one.turn(job.seconds) for *_, one in peers],
        )
        for _ in range(job.rounds)
    ]
    for number, (peer, setting, _) in enumerate(peers):
        yield {
            "input": race.input,
            "peer": f"{peer.name} ({setting})" if setting else peer.name,
            "peer_seconds": statistics.median(theirs[number] for _, theirs in rounds) / records,
            "ratios": {
                side: statistics.median(theirs[number] / own[side] for own, theirs in rounds)
                for side in peer.sides
            },
            "target": peer.target,
            "note": peer.note,
        }


def run_case(name: str, inputs: Inputs, job: argparse.Namespace) -> list[dict[str, Any]]:
    start, race, operator = time.monotonic(), CASES[name](inputs), name.split("/")[0]
    require(any(step.name == operator for step in race.steps), f"it has no {operator}")
    with ExitStack() as stack:
        rows = [{"case": name, **row} for row in run_race(race, job, stack)]
    figures = [" ".join(f"{ratio:.2f}" for ratio in row["ratios"].values()) for row in rows]
    seconds = time.monotonic() - start
    print(f"{seconds:5.1f} s  {name}, {inputs.size}: {', '.join(figures)}", file=sys.stderr)
    return rows


def main() -> None:
    job = argparse.Namespace(**json.loads(sys.argv[1]))
    results = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # some peers print
    importlib.import_module(f"everything_cases.{job.family}")
    failed = False
    for size in job.sizes:
        with tempfile.TemporaryDirectory(dir=job.scratch) as folder:
            inputs = Inputs(size, job.seed, Path(folder), Path(job.photos))
            for name in job.cases:
                try:
                    for row in run_case(name, inputs, job):
                        print(json.dumps(row), file=results, flush=True)
                except Exception:
                    print(f"{name}, {size}: {traceback.format_exc(limit=-2)}", file=sys.stderr)
                    failed = True
        gc.unfreeze()
    sys.exit(failed)


if __name__ == "__main__":
    main()
