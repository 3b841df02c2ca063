"""SPDL's thread pipeline, with its FFmpeg decoder and filters."""

import random
from typing import Any

import measure
import spdl.io
import work
from spdl.pipeline import PipelineBuilder

# Naming the format spares FFmpeg the probing of every file.
JPEG = spdl.io.demux_config(format="jpeg_pipe")


def load(path: str) -> Any:
    packets = spdl.io.demux_image(path, demux_config=JPEG)
    left, top, width, height = work.random_crop(packets.codec.width, packets.codec.height)
    filters = [
        f"crop={width}:{height}:{left}:{top}",
        f"scale={work.SIDE}:{work.SIDE}:flags=bilinear",
    ]
    if random.random() < 0.5:
        filters.append("hflip")
    return spdl.io.decode_packets(packets, filter_desc=",".join([*filters, "format=rgb24"]))


def collate(frames: list[Any]) -> Any:
    return work.normalize(spdl.io.to_numpy(spdl.io.convert_frames(frames)))


def batches(data: str, threads: int) -> measure.Batches:
    paths, _ = work.list_photos(data)
    pipeline = (
        PipelineBuilder()
        .add_source(paths[index] for index in work.endless_shuffle(len(paths)))
        .pipe(load, concurrency=threads, max_failures=0)
        .aggregate(work.PHOTO_BATCH)
        .pipe(collate, max_failures=0)
        .add_sink(2)
        .build(num_threads=threads + 1)
    )
    with pipeline.auto_stop():
        yield from pipeline


def photos(data: str, threads: int) -> measure.Loader:
    return measure.Loader(batches(data, threads), "resizes before converting to RGB")


if __name__ == "__main__":
    measure.main("spdl", photos)
