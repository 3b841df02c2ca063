"""Measures examples/pipelines' recipes beside torchvision's, and prints a Markdown table.

Short trials pick PyTorch's best setting. Then the contenders take turns, a fresh process each time,
and the median of the rounds counts. Nothing decoded is kept between epochs.
"""

import argparse
import re
import tempfile
from pathlib import Path

import environments
from compare import TRIAL_SECONDS, pick_setting, take_turns
from contenders import FEEDLINE, ROOT, WORKERS, Contender, Role, grid
from report import Result
from shards import run

RECIPES = ["deit", "simclr"]


def contenders_for(recipe: str, photos: Path, dataset: Path) -> list[Contender]:
    """PyTorch comes last."""
    in_folder = ROOT / "examples" / "pipelines" / f"{recipe}.yaml"
    in_shards = dataset.with_suffix(f".{recipe}.yaml")
    in_shards.write_text(re.sub(r"(?m)^- image_folder", "- shards", in_folder.read_text()))

    def feedline(title: str, pipeline: Path, data: Path) -> Contender:
        command: list[str | Path] = [FEEDLINE, "run", pipeline, f"data={data}", "--json"]
        return Contender("feedline", title, Role.FEEDLINE, command)

    script = ROOT / "bench" / "peers" / "torch_recipes.py"
    command: list[str | Path] = [environments.python("pytorch"), script, recipe, f"data={photos}"]
    settings = grid(
        decoder=["pillow", "torchvision.io"], workers=WORKERS, floats=["worker", "trainer"]
    )
    return [
        feedline("Feedline", in_folder, photos),
        feedline("Feedline from shards", in_shards, dataset),
        Contender("pytorch", "PyTorch", Role.PEER, command, settings),
    ]


def measure(recipe: str, args: argparse.Namespace, dataset: Path) -> list[str]:
    results = [Result(contender) for contender in contenders_for(recipe, args.photos, dataset)]
    for result in results:
        pick_setting(result, TRIAL_SECONDS)
    take_turns(results, args.rounds, args.seconds)
    if errors := [f"{result.label}: {result.error}" for result in results if result.error]:
        raise SystemExit("\n".join(errors))
    return [
        f"| {recipe} | {result.label} | {result.rate:,.0f} | {result.rate / results[-1].rate:.2f} |"
        for result in results
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/recipes", description=__doc__)
    parser.add_argument("--recipe", choices=RECIPES, help="only this one")
    parser.add_argument(
        "--photos", type=Path, default=ROOT.parent / "shared" / "data" / "photos", metavar="DIR"
    )
    parser.add_argument("--rounds", type=int, default=5, metavar="N")
    parser.add_argument("--seconds", type=float, default=4, metavar="S", help="of each round")
    args = parser.parse_args()

    environments.ensure("pytorch")
    lines = ["| Recipe | Contender | Samples/s | Over PyTorch |", "|---|---|--:|--:|"]
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as scratch:
        dataset = Path(scratch, "photos")
        run(FEEDLINE, "pack", args.photos, dataset)
        for recipe in [args.recipe] if args.recipe else RECIPES:
            lines += measure(recipe, args, dataset)
    print("\n".join(lines))


if __name__ == "__main__":
    main()
