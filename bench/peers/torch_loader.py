"""PyTorch's DataLoader with torchvision's v2 transforms."""

import random
from collections.abc import Callable
from typing import Any

import measure
import torch
import work
from PIL import Image
from torch.utils.data import DataLoader
from torchvision import io
from torchvision.transforms import v2

SCALE, OFFSET = torch.from_numpy(work.SCALE), torch.from_numpy(work.OFFSET)


class Samples:
    """A map-style data set whose order has no end, so that its workers are started only once."""

    def __init__(self, records: Any, labels: list[int], transform: Callable[[Any], Any]) -> None:
        self.records, self.labels, self.transform = records, labels, transform

    def __getitem__(self, index: int) -> tuple[Any, int]:
        return self.transform(self.records[index]), self.labels[index]

    def batches(self, size: int, workers: int) -> measure.Batches:
        order = work.endless_shuffle(len(self.labels))
        for images, _ in DataLoader(self, size, sampler=order, num_workers=workers):
            yield images


def decode_with_pillow(path: str) -> Any:
    with Image.open(path) as image:
        image.load()
        return image if image.mode == "RGB" else image.convert("RGB")


def decode_with_torchvision(path: str) -> Any:
    return io.decode_image(path, io.ImageReadMode.RGB)


def to_floats(pixels: Any) -> Any:
    floats = pixels.to(torch.float32, memory_format=torch.contiguous_format)
    return floats.mul_(SCALE).add_(OFFSET)


def photos(data: str, decoder: str, workers: int, normalize: str) -> measure.Loader:
    """With normalize=batch, a quarter as many bytes pass through shared memory."""
    # The workers already fill the cores; a thread pool in this process would only fight them.
    torch.set_num_threads(1)
    steps = [
        {"pillow": decode_with_pillow, "torchvision.io": decode_with_torchvision}[decoder],
        v2.RandomResizedCrop(work.SIDE, work.AREA, work.ASPECT, antialias=True),
        v2.RandomHorizontalFlip(),
    ]
    if decoder == "pillow":
        steps.append(v2.PILToTensor())
    if normalize == "sample":
        steps.append(to_floats)
    batches = Samples(*work.list_photos(data), v2.Compose(steps)).batches(work.PHOTO_BATCH, workers)
    return measure.Loader(batches if normalize == "sample" else (to_floats(b) for b in batches))


def small(data: str, labels: str, workers: int) -> measure.Loader:
    """Plain tensor calls, since the dispatch in v2's classes costs more than such small images."""
    torch.set_num_threads(1)
    side, padding = work.SMALL_SIDE, work.SMALL_PADDING
    mean, std = 255 * work.SMALL_MEAN, 255 * work.SMALL_STD

    def augment(image: Any) -> Any:
        top, left = random.randint(0, 2 * padding), random.randint(0, 2 * padding)
        padded = torch.nn.functional.pad(image, [padding] * 4)
        crop = padded[:, top : top + side, left : left + side]
        if random.random() < 0.5:
            crop = crop.flip(2)
        return crop.float().sub_(mean).div_(std)

    images, classes = work.read_small(data, labels)
    samples = Samples(torch.from_numpy(images).unsqueeze(1), classes.tolist(), augment)
    return measure.Loader(samples.batches(work.SMALL_BATCH, workers))


if __name__ == "__main__":
    measure.main("torch", photos, small)
