"""examples/pipelines' recipes with PyTorch's DataLoader and torchvision's v2 transforms.

    python torch_recipes.py RECIPE data=DIR decoder=NAME workers=N floats=WHERE [--seconds S]

With floats=trainer, the workers send bytes, so a quarter as much passes through shared memory.
"""

from collections.abc import Callable
from contextlib import closing
from typing import Any, NamedTuple

import measure
import torch
import work
from torch.utils.data import DataLoader, default_collate
from torch_loader import Samples, decode_with_pillow, decode_with_torchvision, to_floats
from torchvision.transforms import InterpolationMode, v2

SMOOTHING = 0.1


class Recipe(NamedTuple):
    views: int
    augment: list[Any]
    finish: Callable[[Any, Any], Any]  # a batch of one view's bytes, and its labels


def deit(classes: int) -> Recipe:
    erase = v2.RandomErasing(0.25, value="random", inplace=True)
    mix = v2.RandomChoice(
        [v2.MixUp(alpha=0.8, num_classes=classes), v2.CutMix(alpha=1.0, num_classes=classes)]
    )

    def finish(pixels: Any, labels: Any) -> Any:
        images = to_floats(pixels)
        for image in images:
            erase(image)
        images, labels = mix(images, labels)
        return images, labels.mul_(1 - SMOOTHING).add_(SMOOTHING / classes)

    augment = [
        v2.RandomResizedCrop(work.SIDE, interpolation=InterpolationMode.BICUBIC),
        v2.RandomHorizontalFlip(),
        v2.RandAugment(2, 9, interpolation=InterpolationMode.BILINEAR, fill=[124, 116, 104]),
    ]
    return Recipe(1, augment, finish)


def simclr(classes: int) -> Recipe:
    augment = [
        v2.RandomResizedCrop(work.SIDE),
        v2.RandomHorizontalFlip(),
        v2.RandomApply([v2.ColorJitter(0.8, 0.8, 0.8, 0.2)], 0.8),
        v2.RandomGrayscale(0.2),
        v2.RandomApply([v2.GaussianBlur(23)], 0.5),
    ]
    return Recipe(2, augment, lambda pixels, labels: (to_floats(pixels), labels))


RECIPES = {"deit": deit, "simclr": simclr}


def batches_of(name: str, data: str, decoder: str, workers: int, floats: str) -> measure.Batches:
    """Yields the first view's images."""
    torch.set_num_threads(1)
    paths, labels = work.list_photos(data)
    recipe = RECIPES[name](max(labels) + 1)
    with_pillow = decoder == "pillow"
    augment = v2.Compose([*recipe.augment, *([v2.PILToTensor()] if with_pillow else [])])

    def load(path: str) -> list[Any]:
        image = decode_with_pillow(path) if with_pillow else decode_with_torchvision(path)
        return [augment(image) for _ in range(recipe.views)]

    def finish(batch: Any) -> list[Any]:
        views, classes = batch
        return [recipe.finish(view, classes) for view in views]

    def collate(samples: list[Any]) -> Any:
        batch = default_collate(samples)
        return finish(batch) if floats == "worker" else batch

    for batch in DataLoader(
        Samples(paths, labels, load),
        work.PHOTO_BATCH,
        sampler=work.endless_shuffle(len(labels)),
        num_workers=workers,
        collate_fn=collate,
    ):
        yield (batch if floats == "worker" else finish(batch))[0][0]


def main() -> None:
    args = measure.parse_arguments(RECIPES)
    with closing(batches_of(args.workload, **dict(args.settings))) as batches:
        first = next(batches)
        if first.dtype != torch.float32 or first.shape != measure.SHAPES["photos"]:
            raise ValueError(f"got {first.dtype} {first.shape}")
        measure.print_rate(batches, args.seconds, "torch")


if __name__ == "__main__":
    main()
