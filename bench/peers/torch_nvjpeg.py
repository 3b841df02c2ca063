"""torchvision's batched decode_jpeg, which on a CUDA device is nvJPEG, and its transforms there."""

import measure
import torch
import work
from torchvision import io
from torchvision.transforms import v2


def photos(data: str, device: str) -> measure.Loader:
    files = [io.read_file(path) for path in work.list_photos(data)[0]]
    scale, offset = (torch.from_numpy(array).to(device) for array in (work.SCALE, work.OFFSET))
    crop = v2.RandomResizedCrop(work.SIDE, work.AREA, work.ASPECT, antialias=True)
    augment = v2.Compose([crop, v2.RandomHorizontalFlip()])

    def batches() -> measure.Batches:
        order = work.endless_shuffle(len(files))
        while True:
            chosen = [files[next(order)] for _ in range(work.PHOTO_BATCH)]
            images = io.decode_jpeg(chosen, io.ImageReadMode.RGB, device=device)
            yield torch.stack([augment(image) for image in images]).float().mul_(scale).add_(offset)

    return measure.Loader(batches(), "the files are in memory")


if __name__ == "__main__":
    measure.main("torchvision", photos)
