"""Measures how the rate grows with the number of cores, and prints a Markdown table.

Each run is confined to that many cores, the caller's thread included, and has default settings.
The counts take turns, and the median of the rounds counts.
"""

import argparse
import json
import os
import statistics
import tempfile
from pathlib import Path

from contenders import FASHION_MNIST, FEEDLINE, PIPELINES, ROOT
from photos import add_photos_option, with_start
from programs import run

WORKLOADS = ("photos", "small", "cache", "overhead")


def make_pipelines(args: argparse.Namespace, scratch: Path) -> dict[str, str]:
    """Photos and small come from shards. The workload `cache` is small, from a cache on the host."""
    images, labels = (
        next(args.mnist.glob(f"train-{name}-*ubyte*")) for name in ("images", "labels")
    )
    idx = "- " + json.dumps({"idx": {"images": str(images), "labels": str(labels)}})
    (scratch / "idx.yaml").write_text(idx)
    run(FEEDLINE, "pack", scratch / "idx.yaml", scratch / "small")
    run(FEEDLINE, "pack", args.photos, scratch / "photos")

    def shards(name: str) -> str:
        return "- " + json.dumps({"shards": {"path": str(scratch / name)}})

    return {
        "photos": with_start(PIPELINES["photos"], shards("photos"), r"- image_folder.*"),
        "small": with_start(PIPELINES["small"], shards("small"), r"- idx.*"),
        "cache": with_start(PIPELINES["small"], shards("small") + "\n- cache", r"- idx.*"),
        "overhead": PIPELINES["overhead"].read_text(),
    }


def measure(pipeline: str, cpus: list[int], seconds: float) -> float:
    confined = ["taskset", "--cpu-list", ",".join(map(str, cpus)), FEEDLINE]
    summary = json.loads(run(*confined, "run", "-", "--json", "--seconds", seconds, text=pipeline))
    return float(summary["samples"] / summary["seconds"])


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/cores", description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="NAME", help=f"of {', '.join(WORKLOADS)}")
    add_photos_option(parser)
    parser.add_argument("--mnist", type=Path, default=FASHION_MNIST, metavar="DIR")
    parser.add_argument("--rounds", type=int, default=3, metavar="N")
    parser.add_argument("--seconds", type=float, default=2, metavar="S")
    args = parser.parse_args()
    if unknown := set(args.workloads) - set(WORKLOADS):
        parser.error(f"there is no workload {unknown.pop()}")

    cpus = sorted(os.sched_getaffinity(0))
    counts = sorted({min(2**power, len(cpus)) for power in range(len(cpus).bit_length() + 1)})
    print("| Workload | Samples/s on 1 core |", *(f"{count} cores |" for count in counts[1:]))
    print("|---|" + "--:|" * len(counts))
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as scratch:
        pipelines = make_pipelines(args, Path(scratch))
        for name in args.workloads or WORKLOADS:
            rounds = [
                [measure(pipelines[name], cpus[:count], args.seconds) for count in counts]
                for _ in range(args.rounds)
            ]
            one, *more = (statistics.median(rates) for rates in zip(*rounds, strict=True))
            print(f"| {name} | {one:,.0f} |", *(f"{rate / one:.1f}x |" for rate in more), flush=True)


if __name__ == "__main__":
    main()
