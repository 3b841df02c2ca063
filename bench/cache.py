"""Measures photos from a cache against the same pipeline without one, and prints a Markdown table.

Each figure is the difference between a short run and a long one, which leaves out the first pass.
The contenders take turns, and the median of the rounds counts.
"""

import argparse
import json
import statistics
from pathlib import Path
from typing import Any

import programs
from contenders import FEEDLINE
from photos import add_photos_option

ROUNDS = 3
SECONDS = 4


def run(pipeline: list[Any], *arguments: object) -> dict[str, Any]:
    output = programs.run(FEEDLINE, "run", "-", "--json", *arguments, text=json.dumps(pipeline))
    summary: dict[str, Any] = json.loads(output)
    return summary


def make_pipeline(photos: Path, device: str | None, dtype: str, size: int) -> list[Any]:
    normalize = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225], "dtype": dtype}
    return [
        {"image_folder": {"path": str(photos)}},
        "shuffle",
        "decode_image",
        {"resize": {"size": 256}},
        *([{"cache": {"device": device}}] if device else []),
        "repeat",
        {"random_resized_crop": {"size": 224}},
        "random_flip",
        {"normalize": normalize},
        {"batch": {"size": size}},
    ]


def measure(pipeline: list[Any], warm_steps: int, *arguments: object) -> float:
    short = run(pipeline, "--steps", warm_steps, *arguments)
    long = run(pipeline, "--seconds", short["seconds"] + SECONDS, *arguments)
    return float((long["samples"] - short["samples"]) / (long["seconds"] - short["seconds"]))


def cpu_for_each_hit(pipeline: list[Any]) -> float:
    """The worker's microseconds, with images so small that even a slow device does millions."""
    sizes = {"resize": {"size": 4}, "random_resized_crop": {"size": 2}}
    tiny = [next(({name: sizes[name]} for name in sizes if name in op), op) for op in pipeline]
    summary = run(
        [tiny[0], {"take": {"count": 16}}, *tiny[1:]], "--seconds", SECONDS, "--workers", 1
    )
    return float(
        1e6 * sum(stage["cpu_seconds"] for stage in summary["stages"]) / summary["samples"]
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/cache", description=__doc__)
    add_photos_option(parser)
    parser.add_argument("--device", default="opencl", help="or host, to leave the device out")
    args = parser.parse_args()
    count = run([{"image_folder": {"path": str(args.photos)}}])["samples"]

    rows: dict[str, tuple[Any, ...]] = {
        "no cache": (make_pipeline(args.photos, None, "float32", 64), count // 64 + 2),
        "host": (make_pipeline(args.photos, "host", "float32", 64), count // 64 + 2),
    }
    if args.device != "host":
        pipeline = make_pipeline(args.photos, args.device, "float16", 256)
        name = run(pipeline, "--steps", 1)["device"]
        rows[f"{name}; float16, batches of 256, one worker"] = (
            pipeline,
            count // 256 + 2,
            "--workers",
            1,
        )
    rounds = [[measure(*row) for row in rows.values()] for _ in range(ROUNDS)]

    print("| Cache | Samples/s | Ratio |\n|---|--:|--:|")
    rates = [statistics.median(figures) for figures in zip(*rounds, strict=True)]
    for name, rate in zip(rows, rates, strict=True):
        print(f"| {name} | {rate:,.0f} | {rate / rates[0]:.2f} |")
    if args.device != "host":
        print(f"\nA hit on the device takes its worker {cpu_for_each_hit(pipeline):.2f} µs of CPU.")


if __name__ == "__main__":
    main()
