"""Measures how the rate grows with the number of cores, and prints a Markdown table.

Each run is confined to that many cores, the caller's thread included, and has default settings.
The counts take turns, and the median of the rounds counts.

With --limits it measures what more cores cannot share instead, which two cores are enough for.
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

INSTRUMENTED = ROOT / "build-writes"
CONTENTION = "bench/contention/contention"
LINE_TRANSFER_NS = 100  # assumed, for a cache line that another core has written
WORKLOADS = ("photos", "small", "cache", "overhead")


def make_pipelines(args: argparse.Namespace, scratch: Path) -> dict[str, str]:
    """Photos and small come from shards. `cache` is small, from a cache on the host."""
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


def print_growth(pipelines: dict[str, str], rounds: int, seconds: float) -> None:
    cpus = sorted(os.sched_getaffinity(0))
    counts = sorted({min(2**power, len(cpus)) for power in range(len(cpus).bit_length() + 1)})
    print("| Workload | Samples/s on 1 core |", *(f"{count} cores |" for count in counts[1:]))
    print("|---|" + "--:|" * len(counts))
    for name, pipeline in pipelines.items():
        rates = [
            [measure(pipeline, cpus[:count], seconds) for count in counts] for _ in range(rounds)
        ]
        one, *more = map(statistics.median, zip(*rates, strict=True))
        print(f"| {name} | {one:,.0f} |", *(f"{rate / one:.1f}x |" for rate in more), flush=True)


def measure_contention(build: Path, *arguments: object) -> list[float]:
    return [*map(float, run(build / CONTENTION, *arguments).split())]


def print_limits(pipelines: dict[str, str], rounds: int, seconds: float) -> None:
    """Times are taken with a core for each thread. Writes are counted with 16 workers."""
    if not INSTRUMENTED.exists():
        run("meson", "setup", INSTRUMENTED, ROOT, "-Dc_args=-fsanitize=thread", "-Doptimization=1")
    run("ninja", "-C", INSTRUMENTED, CONTENTION)
    print(
        "| Workload | CPU ns a sample | Of the caller | Under the busiest lock "
        "| Writes to the busiest line | Limit, in cores |\n|---|--:|--:|--:|--:|--:|"
    )
    for name, pipeline in pipelines.items():
        times = [measure_contention(ROOT / "build", pipeline, 1, seconds, 1) for _ in range(rounds)]
        total, caller, lock, _ = map(statistics.median, zip(*times, strict=True))
        slowdown = measure_contention(INSTRUMENTED, pipeline, 1, seconds, 1)[0] / total
        writes = measure_contention(INSTRUMENTED, pipeline, 16, seconds, slowdown)[-1]
        limit = total / max(caller, lock, writes * LINE_TRANSFER_NS)
        figures = (
            f"{figure:,.0f}" if figure >= 100 else f"{figure:.2g}"
            for figure in (total, caller, lock, writes, limit)
        )
        print(f"| {name} |", *(f"{figure} |" for figure in figures), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/cores", description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="NAME", help=f"of {', '.join(WORKLOADS)}")
    add_photos_option(parser)
    parser.add_argument("--mnist", type=Path, default=FASHION_MNIST, metavar="DIR")
    parser.add_argument("--limits", action="store_true")
    parser.add_argument("--rounds", type=int, default=3, metavar="N")
    parser.add_argument("--seconds", type=float, default=2, metavar="S")
    args = parser.parse_args()
    if unknown := set(args.workloads) - set(WORKLOADS):
        parser.error(f"there is no workload {unknown.pop()}")

    with tempfile.TemporaryDirectory(dir=ROOT / "build") as scratch:
        pipelines = make_pipelines(args, Path(scratch))
        chosen = {name: pipelines[name] for name in args.workloads or WORKLOADS}
        (print_limits if args.limits else print_growth)(chosen, args.rounds, args.seconds)


if __name__ == "__main__":
    main()
