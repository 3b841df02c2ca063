"""Measures examples/pipelines' recipes beside torchvision's, and prints a Markdown table.

Short trials pick PyTorch's best setting. Then the contenders take turns, a fresh process each time,
and the median of the rounds counts. Nothing decoded is kept between epochs.
"""

import argparse
import tempfile
from pathlib import Path

import environments
from contenders import FEEDLINE, ROOT, WORKERS, Contender, Role, feedline, grid, peer_command
from photos import add_photos_option, with_start
from programs import run
from turns import race

RECIPES = ["deit", "simclr"]


def contenders_for(recipe: str, photos: Path, dataset: Path) -> list[Contender]:
    """PyTorch comes last."""
    in_folder = ROOT / "examples" / "pipelines" / f"{recipe}.yaml"
    in_shards = dataset.with_suffix(f".{recipe}.yaml")
    in_shards.write_text(with_start(in_folder, "- shards: {path: $data}"))
    command = peer_command("pytorch", "torch_recipes.py", recipe, f"data={photos}")
    settings = grid(
        decoder=["pillow", "torchvision.io"], workers=WORKERS, floats=["worker", "trainer"]
    )
    return [
        feedline("Feedline", in_folder, f"data={photos}"),
        feedline("Feedline from shards", in_shards, f"data={dataset}"),
        Contender("pytorch", "PyTorch", Role.PEER, command, settings),
    ]


def measure(recipe: str, args: argparse.Namespace, dataset: Path) -> list[str]:
    results = race(contenders_for(recipe, args.photos, dataset), args.rounds, args.seconds)
    return [
        f"| {recipe} | {result.label} | {result.rate:,.0f} | {result.rate / results[-1].rate:.2f} |"
        for result in results
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/recipes", description=__doc__)
    parser.add_argument("--recipe", choices=RECIPES, help="only this one")
    add_photos_option(parser)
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
