"""FFCV, reading the photos' own JPEG bytes from its packed format."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import measure
import numpy as np
import work
from ffcv import transforms
from ffcv.fields import IntField, RGBImageField
from ffcv.fields.decoders import IntDecoder, RandomResizedCropRGBImageDecoder
from ffcv.fields.rgb_image import IMAGE_MODES
from ffcv.loader import Loader, OrderOption
from ffcv.writer import DatasetWriter
from PIL import Image

# FFCV restarts its thread and allocates its buffers anew for each epoch, so make epochs long.
EPOCH_SAMPLES = 100_000


def store_unchanged(entry: Any, path: str, allocate: Callable[[int], tuple[int, Any]]) -> None:
    """FFCV's own writer compresses again, at 4:2:0, which would leave far less to decode."""
    jpeg = np.fromfile(path, np.uint8)
    with Image.open(path) as image:
        entry["width"], entry["height"] = image.size
    entry["mode"] = IMAGE_MODES["jpg"]
    entry["data_ptr"], storage = allocate(jpeg.size)
    storage[:] = jpeg


def batches(data: str, threads: int) -> measure.Batches:
    records = list(zip(*work.list_photos(data), strict=True))
    field = RGBImageField()
    field.encode = store_unchanged
    steps = [
        RandomResizedCropRGBImageDecoder((work.SIDE, work.SIDE), work.AREA, work.ASPECT),
        transforms.RandomHorizontalFlip(),
        transforms.NormalizeImage(
            np.array(work.MEAN_LEVELS), np.array(work.STD_LEVELS), np.float32
        ),
        transforms.ToTensor(),
        transforms.ToTorchImage(),
    ]
    with tempfile.TemporaryDirectory() as folder:
        packed = str(Path(folder, "photos.beton"))
        writer = DatasetWriter(packed, {"image": field, "label": IntField()}, num_workers=1)
        writer.from_indexed_dataset(records)
        loader = Loader(
            packed,
            work.PHOTO_BATCH,
            num_workers=threads,
            order=OrderOption.RANDOM,
            indices=np.arange(max(EPOCH_SAMPLES, len(records))) % len(records),
            pipelines={"image": steps, "label": [IntDecoder()]},
        )
        while True:
            for images, _ in loader:
                yield images


def photos(data: str, threads: int) -> measure.Loader:
    note = "fast IDCT; area filter; memory stays channels-last; packed beforehand"
    return measure.Loader(batches(data, threads), note)


if __name__ == "__main__":
    measure.main("ffcv", photos)
