"""Grain. It has no image operators, so OpenCV decodes and resizes."""

import random
from contextlib import closing
from typing import Any

import cv2
import grain
import measure
import work

# Grain already fills the cores. This is at the top level so that worker processes run it too.
cv2.setNumThreads(0)


def load(record: tuple[str, int]) -> tuple[Any, int]:
    path, label = record
    image = cv2.imread(path, cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION)
    left, top, width, height = work.random_crop(image.shape[1], image.shape[0])
    image = cv2.resize(image[top : top + height, left : left + width], (work.SIDE, work.SIDE))
    return work.normalize(cv2.flip(image, 1) if random.random() < 0.5 else image), label


def batches(data: str, threads: int, processes: int) -> measure.Batches:
    records = list(zip(*work.list_photos(data), strict=True))
    reading = grain.ReadOptions(
        threads, prefetch_buffer_size=2 * work.PHOTO_BATCH if threads else 0
    )
    dataset = (
        grain.MapDataset.source(records)
        .shuffle(seed=0)
        .repeat()
        .map(load)
        .to_iter_dataset(reading)
        .batch(work.PHOTO_BATCH)
        .mp_prefetch(grain.MultiprocessingOptions(num_workers=processes))
    )
    with closing(iter(dataset)) as iterator:
        for images, _ in iterator:
            yield images


def photos(data: str, threads: int = 0, processes: int = 0) -> measure.Loader:
    return measure.Loader(batches(data, threads, processes), "OpenCV: no antialiasing")


if __name__ == "__main__":
    measure.main("grain", photos)
