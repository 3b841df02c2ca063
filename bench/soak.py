"""Runs the DeiT recipe from shards with autotune, and prints what the process holds over time.

It fails if the memory, threads or descriptors of the last quarter exceed those of the second.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

from contenders import FEEDLINE, ROOT
from photos import add_photos_option, with_start
from programs import run

LEEWAY = 1.1


def look_at(pid: int) -> tuple[int, int, int]:
    """Resident megabytes, threads and descriptors."""
    status = dict(
        line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines()
    )
    descriptors = len(list(Path(f"/proc/{pid}/fd").iterdir()))
    return int(status["VmRSS"].split()[0]) // 1000, int(status["Threads"]), descriptors


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/soak", description=__doc__)
    add_photos_option(parser)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--step-ms", default="300", help="that the trainer takes for a batch")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory(dir=ROOT / "build") as scratch:
        run(FEEDLINE, "pack", args.photos, f"{scratch}/set")
        recipe = ROOT / "examples/pipelines/deit.yaml"
        pipeline = Path(scratch, "pipeline")
        pipeline.write_text(with_start(recipe, "- shards: {path: $data}"))
        seconds = int(60 * args.minutes)
        options = ["--autotune", "--step-ms", args.step_ms, "--seconds", str(seconds + 2)]
        with subprocess.Popen([FEEDLINE, "run", pipeline, f"data={scratch}/set", *options]) as job:
            looks, end = [], time.monotonic() + seconds
            while time.monotonic() < end and job.poll() is None:
                looks.append(look_at(job.pid))
                time.sleep(1)
    if job.returncode != 0:
        raise SystemExit("bench/soak: the run failed")

    size = len(looks) // 4
    peaks = [list(map(max, zip(*looks[i * size : (i + 1) * size], strict=True))) for i in range(4)]
    print("\n| Quarter | Peak MB | Threads | Descriptors |\n|--:|--:|--:|--:|")
    for number, row in enumerate(peaks, 1):
        print("|", " | ".join(map(str, [number, *row])), "|")
    if any(last > LEEWAY * second + 2 for second, last in zip(peaks[1], peaks[3], strict=True)):
        raise SystemExit("bench/soak: it grows")


if __name__ == "__main__":
    main()
