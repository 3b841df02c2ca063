"""TurboLoader's fused training path, which reads a tar file and always uses every core."""

import itertools
import tarfile
import tempfile
from pathlib import Path

import measure
import turboloader
import work

# It restarts its thread for each epoch, so a small set is packed several times over.
EPOCH_SAMPLES = 16 * work.PHOTO_BATCH


def pack(paths: list[str], archive: str) -> None:
    count = max(EPOCH_SAMPLES, len(paths))
    with tarfile.open(archive, "w", format=tarfile.USTAR_FORMAT, dereference=True) as tar:
        for number in range(count):
            tar.add(paths[number % len(paths)], f"{number:08}.jpg")


def batches(data: str, antialias: bool) -> measure.Batches:
    with tempfile.TemporaryDirectory() as folder:
        archive = str(Path(folder, "photos.tar"))
        pack(work.list_photos(data)[0], archive)
        loader = turboloader.DataLoader(
            archive,
            batch_size=work.PHOTO_BATCH,
            image_size=work.SIDE,
            output_format="pytorch",
            transform=turboloader.ImageNetNormalize(),
            shuffle=True,
            drop_last=True,
            train_aug=True,
            antialias=antialias,
        )
        for epoch in itertools.count():
            loader.set_epoch(epoch)
            for images, _ in loader:
                yield images


def photos(data: str, quality: str) -> measure.Loader:
    antialias = quality == "full"
    note = "DCT-scaled decode; fast IDCT; packed beforehand"
    return measure.Loader(
        batches(data, antialias), note if antialias else f"no antialiasing; {note}"
    )


if __name__ == "__main__":
    measure.main("turboloader", photos)
