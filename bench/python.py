"""Measures batches taken as PyTorch tensors against the same pipelines in C, and prints a table.

The two take turns, each in a fresh process, and the median of the rounds' ratios counts.
"""

import argparse
import json
import os
import statistics
import subprocess
from pathlib import Path

import environments
from contenders import FEEDLINE, PIPELINES, ROOT, variables
from photos import add_photos_option

LOADER = Path(__file__).resolve().parent / "python_loader.py"


def rate(*command: object) -> float:
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "build" / "python")}
    output = subprocess.check_output([str(word) for word in command], env=environment)
    return float(json.loads(output)["samples_per_second"])


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/python", description=__doc__)
    add_photos_option(parser)
    parser.add_argument("--seconds", type=float, default=3)
    parser.add_argument("--rounds", type=int, default=15)
    args = parser.parse_args()
    environments.ensure("pytorch")

    print("| Workload | C, samples/s | Python | Ratio | Its range |\n|---|--:|--:|--:|--:|")
    for name in ("photos", "small"):
        job = [PIPELINES[name], *variables(name, args.photos), "--seconds", args.seconds]
        rounds = [
            (
                rate(FEEDLINE, "run", *job, "--json"),
                rate(environments.python("pytorch"), LOADER, *job),
            )
            for _ in range(args.rounds)
        ]
        in_c, in_python = map(statistics.median, zip(*rounds, strict=True))
        ratios = [python / c for c, python in rounds]
        print(
            f"| {name} | {in_c:,.0f} | {in_python:,.0f} | {statistics.median(ratios):.2f} "
            f"| {min(ratios):.2f} to {max(ratios):.2f} |"
        )


if __name__ == "__main__":
    main()
