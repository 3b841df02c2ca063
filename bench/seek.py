"""Measures photos with packed, kept and no seek indexes, and prints Markdown tables.

Short trials pick PyTorch's best setting. Then the contenders take turns, a fresh process each time,
and the median of the rounds counts. Nothing decoded is kept between epochs.
"""

import argparse
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import environments
from contenders import (
    FEEDLINE,
    PIPELINES,
    ROOT,
    Contender,
    feedline,
    line_up,
)
from floors import medians
from photos import add_photos_option, multiply, with_start
from programs import run, seconds_of
from turns import race

SECONDS = 3
KEEP_NOTHING = ("env", "FEEDLINE_CACHE_SIZE=0")


def from_shards(title: str, dataset: Path) -> Contender:
    pipeline = dataset.with_suffix(".yaml")
    pipeline.write_text(with_start(PIPELINES["photos"], "- shards: {path: $data}"))
    return feedline(title, pipeline, f"data={dataset}")


def contenders_for(args: argparse.Namespace, scratch: Path) -> list[Contender]:
    indexed, plain = scratch / "indexed", scratch / "plain"
    run(FEEDLINE, "pack", args.photos, indexed)
    run(FEEDLINE, "pack", args.photos, plain, "--no-seek-index")
    environments.ensure("pytorch")
    without = from_shards("Without an index", plain)
    folder = feedline("The folder, with kept indexes", PIPELINES["photos"], f"data={args.photos}")
    return [
        from_shards("Shards, with the index", indexed),
        folder,
        replace(without, command=[*KEEP_NOTHING, *without.command]),
        line_up("photos", args.photos, ["pytorch"])[-1],
    ]


def compare_packing(photos: Path, out: Path) -> None:
    pack = (FEEDLINE, "pack", photos, out, "--force")
    decode = "[image_folder: {path: $data}, decode_image]"
    indexing, plain, decoding = medians(
        partial(seconds_of, *pack),
        partial(seconds_of, *pack, "--no-seek-index"),
        partial(seconds_of, *KEEP_NOTHING, FEEDLINE, "run", "-", f"data={photos}", text=decode),
    )
    print(
        f"\nPacking takes {indexing:.2f} s with the index and {plain:.2f} s without. Decoding "
        f"every image once takes {decoding:.2f} s, or {decoding / indexing:.2f} times the first."
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/seek", description=__doc__)
    add_photos_option(parser)
    parser.add_argument("--rounds", type=int, default=5, metavar="N")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory(dir=ROOT / "build") as scratch:
        results = race(contenders_for(args, Path(scratch)), args.rounds, SECONDS)
        print("| Contender | Samples/s | The first over it |\n|---|--:|--:|")
        for result in results:
            print(f"| {result.label} | {result.rate:,.0f} | {results[0].rate / result.rate:.2f} |")
        compare_packing(multiply(args.photos, Path(scratch, "photos")), Path(scratch, "out"))


if __name__ == "__main__":
    main()
