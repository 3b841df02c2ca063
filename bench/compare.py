"""Measures Feedline beside its peers and libjpeg-turbo alone, and prints Markdown tables.

Short trials pick each peer's best setting. Then the contenders take turns, a fresh process each
time, and the median of the rounds counts. Spread is the rounds' range over that median.
The exit status is 1 if a contender gave no figure; a missed target does not change it.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import contenders
import environments
import report
from contenders import Contender, Role
from photos import add_photos_option
from report import Result
from turns import TRIAL_SECONDS, pick_setting, take_turns

LEAST_ROUNDS = 3
WORKLOADS = list(contenders.PIPELINES)
PEER_NAMES = list(dict.fromkeys(peer.name for peer in contenders.PEERS))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument(
        "workloads", nargs="*", metavar="workload", help=f"{', '.join(WORKLOADS)} (default: all)"
    )
    add_photos_option(parser)
    parser.add_argument(
        "--peers",
        type=lambda text: [name for name in text.split(",") if name],
        default=PEER_NAMES,
        metavar="A,B",
        help=f"any of {', '.join(PEER_NAMES)} (default: all; an empty list runs none)",
    )
    parser.add_argument(
        "--seconds", type=float, default=3.0, metavar="S", help="of each measurement (default: 3)"
    )
    parser.add_argument(
        "--rounds", type=int, default=LEAST_ROUNDS, metavar="N", help="default and least: 3"
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every measurement there")
    args = parser.parse_intermixed_args()
    args.workloads = args.workloads or WORKLOADS

    for given, known in ((args.workloads, WORKLOADS), (args.peers, PEER_NAMES)):
        for name in given:
            if name not in known:
                parser.error(f"'{name}' is not one of {', '.join(known)}")
    if args.rounds < LEAST_ROUNDS:
        parser.error(f"--rounds must be at least {LEAST_ROUNDS}, or the median means little")
    if not args.seconds > 0:
        parser.error("--seconds must be positive")
    if args.json and not args.json.parent.is_dir():
        parser.error(f"--json: there is no folder {args.json.parent}")
    return args


def require_files(workload: str, photos: Path) -> None:
    """Checked ahead of all else, since a run takes minutes."""
    programs = [contenders.FEEDLINE, *([contenders.DECODE_FLOOR] if workload == "photos" else [])]
    for program in programs:
        if not program.exists():
            sys.exit(f"bench/run: {program} is missing; build the project first")
    fix = "pass --photos DIR" if workload == "photos" else "install dataset-fashion-mnist"
    for path in contenders.inputs(workload, photos).values():
        if not path.exists():
            sys.exit(f"bench/run: {path} is missing; {fix}")


def install(line_ups: list[list[Contender]]) -> set[str]:
    """Returns the names of the peers that could not be installed."""
    names = {c.name for line_up in line_ups for c in line_up if c.role is Role.PEER}
    failed = set()
    for name in sorted(names):
        try:
            environments.ensure(name)
        except subprocess.CalledProcessError:
            failed.add(name)
    return failed


def warm_page_cache(path: Path) -> None:
    for file in path.rglob("*") if path.is_dir() else [path]:
        if file.is_file():
            file.read_bytes()


def main() -> int:
    args = parse_arguments()
    for workload in args.workloads:
        require_files(workload, args.photos)
    line_ups = {name: contenders.line_up(name, args.photos, args.peers) for name in args.workloads}
    not_installed = install(list(line_ups.values()))

    summary: dict[str, Any] = {"cores": contenders.CORES, "seconds": args.seconds, "workloads": {}}
    failed = False
    for workload, line_up in line_ups.items():
        for path in contenders.inputs(workload, args.photos).values():
            warm_page_cache(path)
        results = [Result(contender) for contender in line_up]
        for result in results:
            name = result.contender.name
            if name in not_installed:
                result.error = f"did not install; see bench/peers/requirements/{name}.txt"
            else:
                pick_setting(result, min(args.seconds, TRIAL_SECONDS))
        take_turns(results, args.rounds, args.seconds)

        print(report.markdown(workload, results), flush=True)
        summary["workloads"][workload] = report.as_json(workload, results)
        if args.json:
            args.json.write_text(json.dumps(summary, indent=2) + "\n")
        failed |= any(result.error for result in results)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
