"""MindSpore's dataset engine, with its fused crop, decode and resize."""

import measure
import work
from mindspore import dataset
from mindspore.dataset import vision


def photos(data: str, threads: int) -> measure.Loader:
    steps = [
        vision.RandomCropDecodeResize(work.SIDE, work.AREA, work.ASPECT, vision.Inter.BILINEAR),
        vision.RandomHorizontalFlip(),
        vision.Normalize(work.MEAN_LEVELS, work.STD_LEVELS),
        vision.HWC2CHW(),
    ]
    rows = (
        dataset.ImageFolderDataset(data, shuffle=True, num_parallel_workers=1)
        .repeat()
        .map(steps, "image", num_parallel_workers=threads)
        .batch(work.PHOTO_BATCH, num_parallel_workers=1)
        .create_tuple_iterator(num_epochs=1, output_numpy=True, do_copy=False)
    )
    return measure.Loader((images for images, _ in rows), "no antialiasing")


if __name__ == "__main__":
    measure.main("mindspore", photos)
