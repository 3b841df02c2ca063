"""Sources that give stored files or small images, which are not decoded."""

import gzip
import struct
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import webdataset
from everything_harness.declare import Peer, Race, Same, case, groups, op, slices
from everything_harness.inputs import Inputs
from photos import add_to_tar
from torchvision.datasets import ImageFolder

BATCH = 64


def contents_of(inputs: Inputs) -> tuple[list[bytes], str]:
    count, size = inputs.pick((2000, 1000), (500, 110_000))
    contents = inputs.once("contents", lambda rng: [rng.bytes(size) for _ in range(count)])
    return contents, f"{count:,} files of {size // 1000} kB"


def folder_of(inputs: Inputs) -> Path:
    def write(path: Path, _: object) -> None:
        for number, content in enumerate(contents_of(inputs)[0]):
            (path / f"class{number % 10}").mkdir(parents=True, exist_ok=True)
            (path / f"class{number % 10}" / f"{number:06}.jpg").write_bytes(content)

    return inputs.file("folder", write)


def read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read()


def collated(pairs: Any) -> Iterator[Any]:
    for some in groups(pairs, BATCH):
        yield [image for image, _ in some], np.array([int(label) for _, label in some])


@case("image_folder/files/{first-open,later}")
def image_folder(inputs: Inputs, when: str) -> Race:
    folder = folder_of(inputs)
    kept = ImageFolder(folder, loader=read)

    def run() -> Iterator[Any]:
        return collated(kept if when == "later" else ImageFolder(folder, loader=read))

    steps = [op("image_folder", path=folder), op("batch", size=BATCH)]
    peers = [Peer("torchvision's ImageFolder", run)]
    return Race(contents_of(inputs)[1], steps, ["image", "label"], peers, when == "first-open")


@case("load_file")
def load_file(inputs: Inputs) -> Race:
    folder = folder_of(inputs)
    paths = sorted(str(file.relative_to(folder)) for file in folder.glob("*/*"))

    def run() -> Iterator[Any]:
        return (([read(f"{folder}/{path}") for path in some],) for some in slices(paths, BATCH))

    steps = [op("arrays", arrays={"path": paths}), op("load_file", root=folder)]
    peer = Peer("open and read", run, note="lets a path lead anywhere")
    return Race(contents_of(inputs)[1], [*steps, op("batch", size=BATCH)], ["image"], [peer])


@case("webdataset/files/{first-open,later}")
def tar_file(inputs: Inputs, when: str) -> Race:
    contents, what = contents_of(inputs)

    def write(path: Path, _: object) -> None:
        with tarfile.open(path, "w") as tar:
            for number, content in enumerate(contents):
                add_to_tar(tar, number, content, number % 10)

    path = inputs.file("files.tar", write)
    samples = webdataset.WebDataset(str(path), shardshuffle=False).to_tuple("jpg", "cls")
    peer = Peer("WebDataset", lambda: collated(samples), note="has no random access")
    steps = [op("webdataset", path=path), op("batch", size=BATCH)]
    return Race(what, steps, ["jpg", "cls"], [peer], when == "first-open")


def from_memory(inputs: Inputs, load: Any, when: str) -> Peer:
    kept = load()

    def run() -> Iterator[Any]:
        images, labels = kept if when == "later" else load()
        for some in slices(inputs.rng.permutation(len(labels)), 256):
            yield images.take(some, 0), labels.take(some)

    return Peer("NumPy's take", run, Same.RECORDS, "holds all records in memory")


@case("idx/{first-open,later}")
def idx(inputs: Inputs, when: str) -> Race:
    count = inputs.pick(2000, 30_000)

    def written(name: str, levels: int, *shape: int) -> Path:
        def write(path: Path, rng: np.random.Generator) -> None:
            values = rng.integers(levels, size=shape, dtype=np.uint8)
            values[rng.random(shape, np.float32) < 0.5] = 0
            header = struct.pack(f">HBB{len(shape)}I", 0, 8, len(shape), *shape)
            path.write_bytes(gzip.compress(header + values.tobytes(), 1))

        return inputs.file(name, write)

    def load() -> tuple[Any, Any]:
        pixels = np.frombuffer(gzip.decompress(images.read_bytes()), np.uint8, offset=16)
        classes = np.frombuffer(gzip.decompress(labels.read_bytes()), np.uint8, offset=8)
        return pixels.reshape(-1, 28, 28, 1), classes.astype(np.int64)

    images, labels = written("images.gz", 256, count, 28, 28), written("labels.gz", 10, count)
    steps = [op("idx", images=images, labels=labels), op("shuffle"), op("batch", size=256)]
    peers = [from_memory(inputs, load, when)]
    return Race(f"{count:,} images, gzip", steps, ["image", "label"], peers, when == "first-open")


@case("cifar/{first-open,later}")
def cifar(inputs: Inputs, when: str) -> Race:
    count = inputs.pick(1000, 20_000)

    def write(path: Path, rng: np.random.Generator) -> None:
        rows = rng.integers(256, size=(count, 3073), dtype=np.uint8)
        rows[:, 0] %= 10
        rows.tofile(path)

    def load() -> tuple[Any, Any]:
        """As torchvision's CIFAR10 does, but for the copy that makes later epochs quicker."""
        rows = np.fromfile(path, np.uint8).reshape(-1, 3073)
        pixels = rows[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
        return np.ascontiguousarray(pixels), rows[:, 0].astype(np.int64)

    path = inputs.file("data_batch_1.bin", write)
    steps = [op("cifar", path=path), op("shuffle"), op("batch", size=256)]
    peers = [from_memory(inputs, load, when)]
    return Race(f"{count:,} images", steps, ["image", "label"], peers, when == "first-open")
