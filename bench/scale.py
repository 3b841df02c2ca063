"""Runs each job at two sizes, and prints a Markdown table of its CPU time and peak memory.

A job is one process that opens a pipeline and takes a shuffled epoch, with no index kept. The
median of three counts. A figure that grows faster than the job, by more than runs differ, is
marked.
"""

import argparse
import json
import os
import resource
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

from contenders import FEEDLINE, ROOT
from programs import run
from shards import SHARD_READS

EPOCH = "shuffle, partition, batch: {size: 256}"
LINKS_TO_A_FILE = 50_000
RANKS = 1024
ROUNDS = 3
MOST_GROWTH = 12

Job = Callable[[Path, int], str]


def shard_records(scratch: Path, count: int) -> str:
    run(SHARD_READS, "make", scratch / "set", count, 8)
    return f"shards: {{path: {scratch}/set}}"


def unkept_records(scratch: Path, count: int) -> str:
    """By default the smaller dataset stays in memory, and the larger does not."""
    return shard_records(scratch, count).replace("}", ", keep_records: 0, keep_tables: 0}")


def categories(scratch: Path, count: int) -> str:
    return f"{unkept_records(scratch, count)}, category: {{balance: true}}"


def csv_rows(scratch: Path, count: int) -> str:
    with (scratch / "a.csv").open("w") as file:
        file.write("name,label\n")
        file.writelines(f"n{row},{row % 10}\n" for row in range(count))
    return f"csv: {{path: {scratch}/a.csv}}"


def files(scratch: Path, count: int) -> str:
    for number in range(count):
        folder = scratch / "files" / f"{number // 1000:05}"
        if number % 1000 == 0:
            folder.mkdir(parents=True)
        if number % LINKS_TO_A_FILE == 0:
            (original := scratch / str(number)).write_bytes(b"x")
        os.link(original, folder / f"{number}.jpg")
    return f"image_folder: {{path: {scratch}/files}}"


def shards(scratch: Path, count: int) -> str:
    source = shard_records(scratch, 100 * count)
    run(FEEDLINE, "pack", "-", scratch / "many", "--shard-size", 100 * 64, text=f"[{source}]")
    made = len(list((scratch / "many").glob("*.mdb")))
    if not 0.8 * count < made < 1.25 * count:
        raise SystemExit(f"bench/scale: it made {made} shards, not about {count}")
    return f"shards: {{path: {scratch}/many}}"


def wide_table(scratch: Path, count: int) -> str:
    names, row = (",".join(f"{prefix}{i}" for i in range(count)) + "\n" for prefix in ("c", ""))
    (scratch / "wide.csv").write_text(names + row * 256)
    return f"csv: {{path: {scratch}/wide.csv}}"


def wide_shards(scratch: Path, count: int) -> str:
    run(FEEDLINE, "pack", "-", scratch / "wide", text=f"[{wide_table(scratch, count)}]")
    return f"shards: {{path: {scratch}/wide}}"


def named_classes(scratch: Path, count: int) -> str:
    names = [f"n{number}" for number in range(count)]
    (scratch / "a.csv").write_text("\n".join(["label", *names]))
    run(
        FEEDLINE,
        "pack",
        "-",
        scratch / "set",
        text=f"[csv: {{path: {scratch}/a.csv}}, encode_label]",
    )
    return f"shards: {{path: {scratch}/set}}, category: {{values: '{','.join(names)}'}}"


def mix_of(source: str, inputs: int, more: str = "") -> str:
    return f"mix: {{{more}inputs: [{', '.join([f'[{source}]'] * inputs)}]}}"


def mixed_shards(scratch: Path, count: int) -> str:
    return mix_of(shard_records(scratch, 100), count)


def cpu_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def measure(source: str, *more: object) -> tuple[float, float, int]:
    """CPU seconds, peak megabytes and samples."""
    before = cpu_seconds()
    summary = json.loads(run(FEEDLINE, "run", "-", "--json", *more, text=f"[{source}, {EPOCH}]"))
    seconds = cpu_seconds() - before
    return seconds, summary["peak_resident_bytes"] / 1e6, summary["samples"]


def compare(less: float, more: float, digits: int) -> str:
    missed = ", **missed**" if more / less > MOST_GROWTH else ""
    return f"{less:.{digits}f}, {more:.{digits}f} | {more / less:.1f}{missed}"


def grow(title: str, job: Job, size: int) -> None:
    seconds, megabytes = [], []
    for count in (size, 10 * size):
        with tempfile.TemporaryDirectory(dir=ROOT / "build") as scratch:
            source, rounds = job(Path(scratch), count), []
            for number in range(ROUNDS):
                os.environ["XDG_CACHE_HOME"] = f"{scratch}/cache-{number}"
                rounds.append(measure(source))
        seconds.append(statistics.median(time for time, _, _ in rounds))
        megabytes.append(statistics.median(memory for _, memory, _ in rounds))
    print(
        f"| {size:,} and {10 * size:,} {title} | {compare(seconds[0], seconds[1], 2)} |",
        f"{compare(megabytes[0], megabytes[1], 0)} |",
        flush=True,
    )


def median_seconds(*arguments: object, text: str) -> float:
    times = []
    for _ in range(ROUNDS):
        before = cpu_seconds()
        run(FEEDLINE, *arguments, text=text)
        times.append(cpu_seconds() - before)
    return statistics.median(times)


def pack_columns(size: int) -> None:
    seconds = []
    for count in (size, 10 * size):
        with tempfile.TemporaryDirectory(dir=ROOT / "build") as scratch:
            text = f"[{wide_table(Path(scratch), count)}]"
            seconds.append(median_seconds("pack", "-", f"{scratch}/set", "--force", text=text))
    print(
        f"| packing {size:,} and {10 * size:,} columns | {compare(seconds[0], seconds[1], 2)} | | |"
    )


def mix_cost(samples: int) -> None:
    """Of the mix alone: its inputs read nothing, and the time to open is taken off."""
    costs = []
    for inputs in (12, 250, 5000):
        source = mix_of("range: {count: 1000}", inputs, f"count: {samples}, ")
        text = f"[{source}, batch: {{size: 256}}]"
        seconds = median_seconds("run", "-", text=text)
        seconds -= median_seconds("run", "-", "--steps", 1, text=text)
        costs.append(f"{1e9 * seconds / samples:.0f} ns with {inputs:,} inputs")
    print(f"\nA sample of a mix takes {', '.join(costs)}.")


def share_out(count: int) -> None:
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as scratch:
        source = shard_records(Path(scratch), count)
        ranks = [measure(source, "--rank", rank, "--world", RANKS) for rank in range(RANKS)]
        alone = measure(source)
    times, memories, samples = zip(*ranks, strict=True)
    print(
        f"\n{RANKS:,} ranks, one at a time, take {sum(samples):,} of {count:,} records. The "
        f"slowest needs {max(times):.3f} s and the largest {max(memories):.0f} MB; one rank "
        f"alone needs {alone[0]:.2f} s and {alone[1]:.0f} MB."
    )


def main() -> None:
    argparse.ArgumentParser(prog="bench/scale", description=__doc__).parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
    print("| Job | CPU seconds | Growth | Peak MB | Growth |\n|---|--:|--:|--:|--:|")
    grow("records in shards", shard_records, 1_000_000)
    grow("of those, with none kept in memory", unkept_records, 1_000_000)
    grow("of those, balanced by class", categories, 1_000_000)
    grow("rows of CSV", csv_rows, 1_000_000)
    grow("files", files, 100_000)
    grow("shards of 100 records", shards, 500)
    grow("columns in shards", wide_shards, 1600)
    pack_columns(1600)
    grow("classes named in `category`", named_classes, 20_000)
    grow("datasets in a `mix`", mixed_shards, 500)
    mix_cost(4_000_000)
    share_out(1_000_000)


if __name__ == "__main__":
    main()
