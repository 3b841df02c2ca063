"""Times every source and operator beside its usual peer, and prints the worst gaps first.

A figure is the peer's CPU time over Feedline's, so more is better. docs/speed.md has the method.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import environments
from contenders import ROOT
from everything_harness import names
from photos import add_photos_option

# The peers of these families cannot be installed beside the others.
OWN_ENVIRONMENTS = {"tfrecord": "tensorflow", "mindrecord": "mindspore"}
GAP = 0.8

Row = dict[str, Any]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/everything", description=__doc__)
    parser.add_argument(
        "cases",
        nargs="*",
        metavar="CASE",
        help="a family, the start of a name such as csv/wide, or a pattern (default: all)",
    )
    parser.add_argument("--list", action="store_true", help="print the cases, and time nothing")
    parser.add_argument("--size", choices=names.SIZES, help="only inputs of this size")
    parser.add_argument("--seed", type=int, default=0, help="of the inputs (default: 0)")
    parser.add_argument(
        "--build",
        type=Path,
        default=ROOT / "build",
        metavar="DIR",
        help="the build to time (default: %(default)s)",
    )
    parser.add_argument(
        "--python", type=Path, metavar="FILE", help="an interpreter that already has the peers"
    )
    add_photos_option(parser)
    parser.add_argument("--rounds", type=int, default=3, metavar="N", help="default: 3")
    parser.add_argument(
        "--seconds",
        type=float,
        default=0.06,
        metavar="S",
        help="the least CPU time of a turn (default: %(default)s)",
    )
    parser.add_argument(
        "--only",
        choices=["C", "Python"],
        help="run only this side of Feedline, with no peer and no check: for a profiler",
    )
    args = parser.parse_args()
    for pattern in args.cases:
        if not names.select([pattern]):
            parser.error(f"no case matches '{pattern}'; see --list")
    return args


def interpreter(family: str, given: Path | None) -> Path:
    if given and family not in OWN_ENVIRONMENTS:
        return given
    environment = OWN_ENVIRONMENTS.get(family, "everything")
    environments.ensure(environment)
    return environments.python(environment)


def run_family(family: str, cases: list[str], args: argparse.Namespace) -> tuple[list[Row], bool]:
    """Returns the rows, and whether every case ran. A family is one process, so that its peers are
    imported once."""
    python = interpreter(family, args.python)
    folders = [args.build.resolve() / "python", ROOT / "bench", ROOT / "bench" / "peers"]
    search_path = [*map(str, folders), *filter(None, [os.environ.get("PYTHONPATH")])]
    with tempfile.TemporaryDirectory(prefix="everything-", dir=ROOT / "build") as scratch:
        job = {**vars(args), "family": family, "cases": cases, "scratch": scratch}
        job["sizes"] = [args.size] if args.size else names.SIZES
        environment = {
            "POCL_CACHE_DIR": str(environments.CACHE / "pocl"),
            **os.environ,
            "PYTHONPATH": os.pathsep.join(search_path),
            "XDG_CACHE_HOME": f"{scratch}/cache",
            # A peer's pool of threads would only add to its CPU time.
            "OMP_NUM_THREADS": "1",
            "OPENBLAS_NUM_THREADS": "1",
        }
        command = [str(python), "-m", "everything_harness.family", json.dumps(job, default=str)]
        result = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True)
    return [json.loads(line) for line in result.stdout.splitlines()], result.returncode == 0


def worst(row: Row) -> float:
    return float(min(row["ratios"].values()))


def duration(seconds: float) -> str:
    scale, unit = next(
        pair
        for pair in [(1e9, "ns"), (1e6, "µs"), (1e3, "ms"), (1, "s")]
        if seconds * pair[0] < 999
    )
    return f"{seconds * scale:.3g} {unit}"


def ratio_cell(row: Row, side: str) -> str:
    if (ratio := row["ratios"].get(side)) is None:
        return ""
    text = f"{ratio:.0f}" if ratio >= 10 else f"{ratio:.2f}" if ratio >= 0.1 else f"{ratio:.2g}"
    return f"**{text}**" if ratio < (row["target"] or GAP) else text


def print_table(rows: list[Row]) -> None:
    print("| Case | Input | Peer | Peer's time a record | C | Python | Target | Note |")
    print("|---|---|---|--:|--:|--:|--:|---|")
    for row in sorted(rows, key=worst):
        cells = [row["case"], row["input"], row["peer"], duration(row["peer_seconds"])]
        cells += [ratio_cell(row, "C"), ratio_cell(row, "Python"), row["target"] or "", row["note"]]
        print(f"| {' | '.join(map(str, cells))} |")


def main() -> None:
    args = parse_arguments()
    families = names.select(args.cases)
    if args.list:
        for family, cases in families.items():
            print("\n".join(f"{family:12} {case}" for case in cases))
        return
    results = {family: run_family(family, cases, args) for family, cases in families.items()}
    if not args.only:
        print_table([row for rows, _ in results.values() for row in rows])
    if failed := [family for family, (_, whole) in results.items() if not whole]:
        sys.exit(f"cases failed in {', '.join(failed)}, and are not in the table")


if __name__ == "__main__":
    main()
