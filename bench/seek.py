"""Measures photos from shards with and without the seek index, and prints Markdown tables.

Short trials pick PyTorch's best setting. Then the contenders take turns, a fresh process each time,
and the median of the rounds counts. Nothing decoded is kept between epochs.
"""

import argparse
import re
import statistics
import tempfile
from functools import partial
from pathlib import Path

import environments
from compare import TRIAL_SECONDS, pick_setting, take_turns
from contenders import FEEDLINE, PIPELINES, ROOT, Contender, Role, grid, line_up
from report import Result
from shards import Data, medians, run, seconds_of

SECONDS = 3
MOST_DEVICE_WORKERS = 4


def from_shards(title: str, dataset: Path, *more: str, before: str = "") -> Contender:
    text = re.sub(
        r"(?m)^- image_folder.*$", "- shards: {path: $data}", PIPELINES["photos"].read_text()
    )
    pipeline = dataset.with_suffix(f".{before}.yaml")
    pipeline.write_text(
        text.replace("- decode_image", f"- {before}\n- decode_image") if before else text
    )
    command: list[str | Path] = [FEEDLINE, "run", pipeline, f"data={dataset}", "--json", *more]
    return Contender("feedline", title, Role.FEEDLINE, command, uses_gpu=bool(before))


def contenders_for(args: argparse.Namespace, scratch: Path) -> list[Contender]:
    indexed, plain = scratch / "indexed", scratch / "plain"
    run(FEEDLINE, "pack", args.photos, indexed)
    run(FEEDLINE, "pack", args.photos, plain, "--no-seek-index")
    environments.ensure("pytorch")
    contenders = [
        from_shards("With the index", indexed),
        from_shards("Without", plain),
        line_up("photos", args.photos, ["pytorch"])[-1],
    ]
    if args.device:
        options = ("--device", args.device, "--workers", str(MOST_DEVICE_WORKERS))
        for before in ("to_device", "cache"):
            title = f"`{before}` on {args.device}"
            contenders.append(from_shards(title, indexed, *options, before=before))
    if args.nvjpeg:
        script = ROOT / "bench" / "peers" / "torch_nvjpeg.py"
        command: list[str | Path] = [
            environments.python("pytorch"),
            script,
            "photos",
            f"data={args.photos}",
        ]
        settings = grid(device=[args.nvjpeg])
        contenders.append(Contender("pytorch", "nvJPEG", Role.PEER, command, settings, True))
    return contenders


def compare_packing(data: Data) -> None:
    pack = (FEEDLINE, "pack", data.photos, data.scratch / "out", "--force")
    decode = "[image_folder: {path: $data}, decode_image]"
    indexing, plain, decoding = medians(
        partial(seconds_of, *pack),
        partial(seconds_of, *pack, "--no-seek-index"),
        partial(seconds_of, FEEDLINE, "run", "-", f"data={data.photos}", text=decode),
    )
    print(
        f"\nPacking takes {indexing:.2f} s with the index and {plain:.2f} s without. Decoding "
        f"every image once takes {decoding:.2f} s, or {decoding / indexing:.2f} times the first."
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/seek", description=__doc__)
    parser.add_argument(
        "--photos", type=Path, default=ROOT.parent / "shared" / "data" / "photos", metavar="DIR"
    )
    parser.add_argument("--rounds", type=int, default=5, metavar="N")
    parser.add_argument("--device", help="also decode on this OpenCL device, such as opencl")
    parser.add_argument("--nvjpeg", metavar="DEVICE", help="also run torchvision there, as on cuda")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory(dir=ROOT / "build") as scratch:
        results = [Result(contender) for contender in contenders_for(args, Path(scratch))]
        for result in results:
            pick_setting(result, TRIAL_SECONDS)
        take_turns(results, args.rounds, SECONDS)
        if errors := [f"{result.label}: {result.error}" for result in results if result.error]:
            raise SystemExit("\n".join(errors))

        print("| Contender | Samples/s | The first over it |\n|---|--:|--:|")
        rates = [statistics.median(result.values()) for result in results]
        for result, rate in zip(results, rates, strict=True):
            print(f"| {result.label} | {rate:,.0f} | {rates[0] / rate:.2f} |")
        compare_packing(Data(Path(scratch), args.photos))


if __name__ == "__main__":
    main()
