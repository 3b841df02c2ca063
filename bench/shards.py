"""Measures reading, packing and opening shards, and prints a Markdown table.

The contenders take turns, a fresh process each time, and the median of the rounds counts. For a
cold read, the files are dropped from the page cache first. A missed target is marked, and does not
change the exit status.
"""

import argparse
import os
import re
import shutil
import tempfile
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path

import contenders
from contenders import FEEDLINE, PIPELINES, ROOT
from floors import medians, report, report_rates
from photos import add_photos_option, files_of, multiply, size_of
from programs import run, seconds_of

SHARD_READS = ROOT / "build" / "bench" / "shard_reads"
# They exceed what `shards` keeps in memory by default, as most real datasets do.
MANY_RECORDS = 400_000


def evict(path: Path) -> None:
    for file in files_of(path):
        with file.open("rb") as opened:
            os.fdatasync(opened.fileno())
            os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


class Data:
    """The inputs, each made in the scratch folder when it is first needed."""

    def __init__(self, scratch: Path, originals: Path):
        self.scratch = scratch
        self.originals = originals

    @cached_property
    def photos(self) -> Path:
        return multiply(self.originals, self.scratch / "photos")

    @cached_property
    def packed_photos(self) -> Path:
        dataset = self.scratch / "photos.shards"
        run(FEEDLINE, "pack", self.photos, dataset)
        return dataset

    def records(self, count: int, size: int) -> Path:
        dataset = self.scratch / f"{count}x{size}.shards"
        if not dataset.exists():
            run(SHARD_READS, "make", dataset, count, size)
        return dataset

    def plain_lmdb(self, dataset: Path) -> Path:
        file = dataset.with_suffix(".mdb")
        if not file.exists():
            run(SHARD_READS, "copy", dataset, file)
        return file


def reads_per_second(who: str, path: Path, setting: str, cache: str, count: int) -> float:
    if cache == "cold":
        evict(path)
    return count / float(run(SHARD_READS, who, path, setting, cache, count))


def warm_reads(data: Data) -> None:
    for what, dataset, keep, count in [
        ("photos", data.packed_photos, "0", 6_000),
        ("60,000 x 784 B, kept in memory", data.records(60_000, 784), "256M", 600_000),
        ("60,000 x 784 B, `keep_records: 0`", data.records(60_000, 784), "0", 300_000),
        ("400,000 x 784 B", data.records(MANY_RECORDS, 784), "0", 400_000),
    ]:
        ours, bare = medians(
            partial(reads_per_second, "ours", dataset, keep, "warm", count),
            partial(reads_per_second, "bare", data.plain_lmdb(dataset), "normal", "warm", count),
        )
        report_rates(f"Warm reads, {what}", ours, bare, 0.8)


def cold_reads(data: Data) -> None:
    """Of the large datasets it reads a small part, so that most records come from the disk."""
    for what, dataset, count, target in [
        ("400 photos", data.packed_photos, 400, 1.5),
        ("all of 60,000 x 784 B", data.records(60_000, 784), 60_000, 4),
        ("10,000 of 400,000 x 784 B", data.records(MANY_RECORDS, 784), 10_000, 4),
    ]:
        file = data.plain_lmdb(dataset)
        ours, advised, plain = medians(
            partial(reads_per_second, "ours", dataset, "256M", "cold", count),
            partial(reads_per_second, "bare", file, "random", "cold", count),
            partial(reads_per_second, "bare", file, "normal", "cold", count),
        )
        report_rates(f"Cold reads, {what}; LMDB with `MDB_NORDAHEAD`", ours, advised, target)
        report_rates(f"Cold reads, {what}; LMDB with the kernel's readahead", ours, plain, target)


def samples_per_second(pipeline: Path, *variables: str) -> float:
    command: list[str | Path] = [FEEDLINE, "run", pipeline, *variables, "--json", "--seconds", "3"]
    return float(contenders.run_for_json(command, 60)["samples_per_second"])


def run_workload(workload: str, data: Data) -> None:
    """The same pipeline as in bench/run, from its own source and from that source's shards."""
    variables = contenders.variables(workload, data.originals)
    text = PIPELINES[workload].read_text()
    before, source, after = re.split(r"(?m)^(- (?!variables).*)$", text, maxsplit=1)
    dataset, pipeline = data.scratch / f"{workload}.workload", data.scratch / "shards.yaml"
    run(FEEDLINE, "pack", "-", dataset, *variables, text=source)
    pipeline.write_text(before + "- shards: {path: $data, keep_records: $keep}" + after)
    files, kept, unkept = medians(
        partial(samples_per_second, PIPELINES[workload], *variables),
        partial(samples_per_second, pipeline, f"data={dataset}", "keep=256M"),
        partial(samples_per_second, pipeline, f"data={dataset}", "keep=0"),
    )
    report_rates(f"Workload {workload}, against its files", kept, files, 1)
    report_rates(f"Workload {workload}, `keep_records: 0`", unkept, files, 1)


def packing(data: Data) -> None:
    for what, dataset, payload in [
        ("photos", data.packed_photos, size_of(data.photos)),
        ("784 B records", data.records(60_000, 784), 60_000 * 784),
        ("3,072 B records", data.records(20_000, 3072), 20_000 * 3072),
    ]:
        size = size_of(dataset)
        sizes = (f"{size / 1e6:.1f} MB", f"{payload / 1e6:.1f} MB")
        report(f"Packed size, {what}, against the payload", *sizes, size / payload, 1.1, most=True)

    out = data.scratch / "out"

    def megabytes_per_second(*command: object) -> float:
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir()
        os.sync()
        return size_of(data.photos) / 1e6 / seconds_of(*command)

    tar = 'tar cf "$1" -C "$0" . && sync "$1"'
    ours, plain, floor = medians(
        partial(megabytes_per_second, FEEDLINE, "pack", data.photos, out),
        partial(megabytes_per_second, FEEDLINE, "pack", data.photos, out, "--no-seek-index"),
        partial(megabytes_per_second, "sh", "-c", tar, data.photos, out / "photos.tar"),
    )
    report_rates("Packing photos, against `tar c` and `sync`", ours, floor, 0.5, " MB/s")
    report_rates("The same with `--no-seek-index`", plain, floor, 0.5, " MB/s")


def opening(data: Data) -> None:
    """The whole process counts, up to its first shuffled batch."""
    dataset = data.records(10_000_000, 8)
    pipeline = "[shards: {path: $data}, shuffle, batch: {size: 64}]"
    command = (FEEDLINE, "run", "-", f"data={dataset}", "--steps", 1)

    def cold() -> float:
        evict(dataset)
        return seconds_of(*command, text=pipeline)

    times = medians(cold, partial(seconds_of, *command, text=pipeline))
    for cache, seconds in zip(("cold", "warm"), times, strict=True):
        what = f"First batch of 10 million records, {cache}"
        report(what, f"{seconds * 1000:.0f} ms", "100 ms", seconds / 0.1, 1, most=True)


PARTS: dict[str, Callable[[Data], None]] = {
    "warm": warm_reads,
    "cold": cold_reads,
    "photos": partial(run_workload, "photos"),
    "small": partial(run_workload, "small"),
    "packing": packing,
    "opening": opening,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/shards", description=__doc__)
    parser.add_argument(
        "parts", nargs="*", metavar="part", help=f"{', '.join(PARTS)} (default: all)"
    )
    add_photos_option(parser)
    parser.add_argument(
        "--scratch",
        type=Path,
        default=ROOT / "build",
        metavar="DIR",
        help="a folder on the disk to measure, with 4 GB free (default: %(default)s)",
    )
    args = parser.parse_args()
    for name in args.parts:
        if name not in PARTS:
            parser.error(f"'{name}' is not one of {', '.join(PARTS)}")
    for path in (FEEDLINE, SHARD_READS, args.photos, args.scratch):
        if not path.exists():
            parser.error(f"{path} is missing")

    print("| Figure | Shards | Floor | Ratio | Target |\n|---|--:|--:|--:|---|")
    with tempfile.TemporaryDirectory(dir=args.scratch) as scratch:
        data = Data(Path(scratch), args.photos)
        for name in args.parts or PARTS:
            PARTS[name](data)


if __name__ == "__main__":
    main()
