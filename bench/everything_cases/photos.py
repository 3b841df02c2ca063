"""The workload `photos` from each kind of storage, beside shards and PyTorch."""

import tarfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from struct import pack
from typing import Any

import feedline
import pyarrow as pa
import torch_loader
import work
from crc32c import crc32c
from everything_harness.declare import Pass, Peer, Race, Same, Step, case, op
from everything_harness.inputs import Inputs
from photos import add_to_tar
from pyarrow import parquet

CLASSES = 4
RECIPE = [
    op("shuffle"),
    op("decode_image"),
    op("random_resized_crop", size=work.SIDE),
    op("random_flip"),
    op("normalize", mean=list(work.MEAN), std=list(work.STD)),
    op("batch", size=work.PHOTO_BATCH),
]

Records = list[tuple[bytes, int]]


def write_folder(path: Path, records: Records) -> None:
    for number, (image, label) in enumerate(records):
        (path / f"class{label}").mkdir(parents=True, exist_ok=True)
        (path / f"class{label}" / f"{number}.jpg").write_bytes(image)


def write_tar(path: Path, records: Records) -> None:
    with tarfile.open(path, "w") as tar:
        for number, record in enumerate(records):
            add_to_tar(tar, number, *record)


def with_checksum(data: bytes) -> bytes:
    crc = crc32c(data)
    return data + pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number: int, content: bytes) -> bytes:
    return bytes([number << 3 | 2]) + varint(len(content)) + content


def example(image: bytes, label: int) -> bytes:
    features = {b"image": field(1, field(1, image)), b"label": field(3, field(1, varint(label)))}
    entries = [field(1, field(1, name) + field(2, value)) for name, value in features.items()]
    return field(1, b"".join(entries))


def write_tfrecord(path: Path, records: Records) -> None:
    with path.open("wb") as file:
        for payload in (example(*record) for record in records):
            file.write(with_checksum(pack("<Q", len(payload))) + with_checksum(payload))


def write_parquet(path: Path, records: Records) -> None:
    columns = dict(zip(["image", "label"], zip(*records, strict=True), strict=True))
    parquet.write_table(pa.table(columns), path, compression="none", use_dictionary=False)


def source_of(kind: str, inputs: Inputs, records: Records) -> Step:
    def stored(name: str, write: Any) -> Path:
        return inputs.file(name, lambda path, _: write(path, records))

    folder = stored("photos", write_folder)
    match kind:
        case "image_folder":
            return op(kind, path=folder)
        case "shards":
            packed = stored("packed", lambda path, _: feedline.image_folder(folder).pack(path))
            return op(kind, path=packed)
        case "webdataset":
            fields = {"image": "jpg", "label": "cls"}
            return op(kind, path=stored("photos.tar", write_tar), fields=fields)
        case "tfrecord":
            return op(kind, path=stored("photos.tfrecord", write_tfrecord))
    file = parquet.ParquetFile(stored("photos.parquet", write_parquet))
    return op("arrow", table=file, resident=True)


@case("{image_folder,webdataset,tfrecord,arrow}/photos/{first-open,later}")
@case("{shards}/photos/{later}")
def photos(inputs: Inputs, kind: str, when: str) -> Race:
    batches, width, height = inputs.pick((4, 500, 375), (1, 1280, 960))
    files = inputs.jpegs(batches * work.PHOTO_BATCH, width, height)
    records = [(file, number % CLASSES) for number, file in enumerate(files)]
    folder = source_of("image_folder", inputs, records).params["path"]

    def pytorch(decoder: str) -> Pass:
        """Worker processes would only add to its CPU time."""
        images = torch_loader.photos(str(folder), decoder, workers=0, normalize="sample").batches

        def run() -> Iterator[Any]:
            return ((batch,) for batch in islice(images, batches))

        return run

    later, peers = when == "later", []
    if kind != "shards":
        shards = [source_of("shards", inputs, records), *RECIPE]
        note = "they stay in memory" if later else "its seek indexes were built beforehand"
        peers.append(Peer("shards", shards, Same.COUNT, note, 0.9 if later else None))
        if later and kind != "arrow":
            unkept = [op("shards", **shards[0].params, keep_records="0"), *RECIPE]
            note = "read in every epoch, as a dataset of over 256 MiB is"
            peers.append(Peer("shards that are not kept", unkept, Same.COUNT, note))
    if later or kind == "image_folder":
        settings = {decoder: pytorch(decoder) for decoder in ["pillow", "torchvision.io"]}
        note = "" if kind == "image_folder" else "reads a folder"
        peers.append(Peer("PyTorch", settings, Same.COUNT, note, 8 if later else None))
    what = f"{len(files)} JPEGs of {width}x{height}{' in Parquet' * (kind == 'arrow')}"
    steps = [source_of(kind, inputs, records), *RECIPE]
    return Race(what, steps, ["image", "label"], peers, first_open=not later)
