"""NVIDIA DALI on the CPU, with the decoder that reads only the crop's region."""

import measure
import numpy as np
import work
from nvidia.dali import Pipeline, fn, types


def batches(data: str, threads: int) -> measure.Batches:
    paths, labels = work.list_photos(data)
    pipeline = Pipeline(batch_size=work.PHOTO_BATCH, num_threads=threads, device_id=None)
    with pipeline:
        jpegs, classes = fn.readers.file(files=paths, labels=labels, shuffle_after_epoch=True)
        images = fn.decoders.image_random_crop(
            jpegs,
            device="cpu",
            random_area=work.AREA,
            random_aspect_ratio=work.ASPECT,
            num_attempts=work.CROP_ATTEMPTS,
        )
        images = fn.resize(
            images, size=[work.SIDE, work.SIDE], interp_type=types.INTERP_LINEAR, antialias=True
        )
        images = fn.crop_mirror_normalize(
            images,
            mirror=fn.random.coin_flip(),
            mean=work.MEAN_LEVELS,
            std=work.STD_LEVELS,
            dtype=types.FLOAT,
            output_layout="CHW",
        )
        pipeline.set_outputs(images, classes)
    pipeline.build()
    while True:
        yield np.asarray(pipeline.run()[0].as_tensor())


def photos(data: str, threads: int) -> measure.Loader:
    return measure.Loader(batches(data, threads))


if __name__ == "__main__":
    measure.main("nvidia-dali-cuda120", photos)
