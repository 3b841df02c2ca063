"""Prepares small data for every example in build/demo: python3 scripts/demo_data.py FEEDLINE [ROOT]

FEEDLINE is the command, which packs the photos. ROOT is where the packages of demo-packages.txt are
installed or unpacked, and / by default. Data that this script has made already is left as it is.
"""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

DEMO = Path(__file__).resolve().parent.parent / "build" / "demo"

# Each photograph is one class: its file, its author and its licence.
PHOTOGRAPHS = {
    "brushes": ("Picture_1A_by_freespace.jpg", 'Trevor "Freespace"', "CC BY 4.0"),
    "dandelions": ("seeding_by_Clements_Engelhardt.jpg", "Clemens Engelhardt", "CC0 1.0"),
    "dogs": ("friends_by_Aitzol_Berasategi.jpg", "Aitzol Berasategi", "CC BY 4.0"),
    "dragonfly": ("Dragonfly_by_Bolly.jpg", '"Bolly"', "CC BY-SA 4.0"),
    "fig": ("Picture_0B_by_freespace.jpg", 'Trevor "Freespace"', "CC BY 4.0"),
    "meadow": ("aitzgorri_by_Aitzol_Berasategi.jpg", "Aitzol Berasategi", "CC BY 4.0"),
    "peaks": ("picosdeeuropa_by_Aitzol_Berasategi.jpg", "Aitzol Berasategi", "CC BY 4.0"),
    "room": ("Wine_by_Jakkub_Mede.jpg", "Jakub Mede", "CC BY 4.0"),
    "stream": ("life_by_Aitzol_Berasategi.jpg", "Aitzol Berasategi", "CC BY 4.0"),
    "sunset": ("sunset_by_Aitzol_Berasategi.jpg", "Aitzol Berasategi", "CC BY 4.0"),
}
VIEWS_PER_CLASS = {"train": 64, "val": 16}
PHOTO_SIZE = (500, 375)  # a usual size in ImageNet
CORES = len(os.sched_getaffinity(0))
REPEATS = min(6 * CORES, 192)  # so that an epoch takes a few seconds

Photographs = dict[str, Image.Image]


def load_photograph(path: Path) -> Image.Image:
    with Image.open(path) as file:
        file.draft("RGB", (1000, 1000))
        photograph = file.convert("RGB")
    photograph.thumbnail((1400, 1400))
    return photograph


def view_of(photograph: Image.Image, rng: np.random.Generator) -> Image.Image:
    """A random part of the photograph, at PHOTO_SIZE."""
    widest = min(photograph.width, photograph.height * 4 // 3)
    width = int(rng.integers(max(widest // 2, PHOTO_SIZE[0]), widest))
    height = width * 3 // 4
    left = int(rng.integers(photograph.width - width))
    top = int(rng.integers(photograph.height - height))
    return photograph.resize(PHOTO_SIZE, box=(left, top, left + width, top + height))


def with_folder(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def save_jpeg(image: Image.Image, path: Path) -> None:
    """These settings give baseline JPEGs of about 110 kB."""
    image.save(with_folder(path), quality=96, subsampling="4:4:4")


def write_photos(photographs: Photographs, folder: Path) -> None:
    def write_class(label: int, name: str) -> None:
        rng = np.random.default_rng(label)
        for part, count in VIEWS_PER_CLASS.items():
            for number in range(count):
                save_jpeg(view_of(photographs[name], rng), folder / f"{part}/{name}/{number}.jpg")

    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(write_class, range(len(photographs)), photographs))


def repeat_photos(photos: Path, folder: Path) -> None:
    """Hard links take no room, and each is read and decoded as any other file is."""
    for photo in photos.glob("*/*.jpg"):
        for copy in range(REPEATS):
            with_folder(folder / photo.parent.name / f"{photo.stem}-{copy}.jpg").hardlink_to(photo)


def write_cifar(photographs: Photographs, folder: Path) -> None:
    rng = np.random.default_rng(0)
    classes = [photograph.reduce(8) for photograph in photographs.values()]
    with_folder(folder / "batches.meta.txt").write_text("".join(f"{n}\n" for n in photographs))
    for name in [*(f"data_batch_{number}.bin" for number in range(1, 6)), "test_batch.bin"]:
        with (folder / name).open("wb") as file:
            for label in rng.integers(len(classes), size=256):
                left, top = (int(rng.integers(side - 64)) for side in classes[label].size)
                image = classes[label].reduce(2, box=(left, top, left + 64, top + 64))
                file.write(bytes([label]) + np.asarray(image).transpose(2, 0, 1).tobytes())


def write_scans(photographs: Photographs, folder: Path) -> None:
    rng = np.random.default_rng(0)
    for name in ("dandelions", "peaks", "stream"):
        for number in range(16):
            colours = np.asarray(view_of(photographs[name], rng), np.uint16)
            grey = colours @ np.array([77, 151, 29], np.uint16)  # the weights add up to 65535 / 255
            Image.fromarray(grey).save(with_folder(folder / name / f"{number}.tif"))
    (folder / "peaks/damaged.tif").write_bytes((folder / "peaks/0.tif").read_bytes()[:1000])


def write_segmentation(photographs: Photographs, folder: Path) -> None:
    """Each image is a disc of one photograph on top of another, and its mask marks the disc."""
    rng = np.random.default_rng(0)
    background, *classes = photographs.values()
    rows, columns = np.ogrid[: PHOTO_SIZE[1], : PHOTO_SIZE[0]]
    names = [f"{number:03}" for number in range(48)]
    for name in names:
        label, radius = int(rng.integers(len(classes))), rng.integers(60, 140)
        distance = np.hypot(columns - rng.integers(150, 350), rows - rng.integers(120, 255))
        image = view_of(background, rng)
        image.paste(view_of(classes[label], rng), mask=Image.fromarray(distance < radius))
        save_jpeg(image, folder / f"JPEGImages/{name}.jpg")
        mask = np.select([abs(distance - radius) < 3, distance < radius], [255, 1 + label])
        path = with_folder(folder / f"SegmentationClass/{name}.png")
        Image.fromarray(mask.astype(np.uint8)).save(path)
    with_folder(folder / "ImageSets/Segmentation/train.txt").write_text("\n".join(names) + "\n")


def write_tokens(folder: Path) -> None:
    rng = np.random.default_rng(0)
    for name, windows in {"web": 2400, "code": 800, "books": 400}.items():
        tokens = rng.integers(50257, size=1024 * windows + 1, dtype=np.uint16)
        tokens.tofile(with_folder(folder / name / "0.bin"))


def write_credits(path: Path) -> None:
    lines = [
        "The images here are cropped and resized parts of these photographs, from Debian's package",
        "lomiri-wallpapers-16.04. Each is under the licence of its photograph; see",
        "https://creativecommons.org/licenses/. Training and validation images overlap.",
        "",
        *(f"{name}: {', '.join(credit)}" for name, credit in PHOTOGRAPHS.items()),
        "",
        "Fashion-MNIST is by Zalando Research, under the MIT licence.",
    ]
    path.write_text("\n".join(lines) + "\n")


def write_all(feedline: Path, root: Path, folder: Path) -> None:
    paths = [root / "usr/share/backgrounds" / file for file, _, _ in PHOTOGRAPHS.values()]
    fashion = root / "usr/share/datasets/fashion-mnist"
    for path in [*paths, fashion]:
        if not path.exists():
            sys.exit(f"{path} is missing; install the packages in scripts/demo-packages.txt")
    with ThreadPoolExecutor(CORES) as pool:
        photographs = dict(zip(PHOTOGRAPHS, pool.map(load_photograph, paths), strict=True))

    write_credits(with_folder(folder / "CREDITS.txt"))
    (folder / "fashion-mnist").symlink_to(fashion)
    write_photos(photographs, folder / "photos")
    repeat_photos(folder / "photos/train", folder / "photos-repeated")
    pack: list[str | Path] = [feedline, "pack", folder / "photos/train", folder / "photos.shards"]
    subprocess.run(pack, check=True, stdout=subprocess.DEVNULL)
    write_cifar(photographs, folder / "cifar")
    write_scans(photographs, folder / "scans")
    write_segmentation(photographs, folder / "segmentation")
    write_tokens(folder / "tokens")


def main() -> None:
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    feedline, root = Path(sys.argv[1]).resolve(), Path(*sys.argv[2:] or "/").resolve()
    recipe = hashlib.sha256(Path(__file__).read_bytes() + bytes(root)).hexdigest()
    stamp = DEMO / ".made-by"
    # Tests call this from several processes at once.
    with with_folder(DEMO.with_suffix(".lock")).open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if stamp.exists() and stamp.read_text() == recipe:
            return
        shutil.rmtree(DEMO, ignore_errors=True)
        write_all(feedline, root, DEMO)
        stamp.write_text(recipe)


if __name__ == "__main__":
    main()
