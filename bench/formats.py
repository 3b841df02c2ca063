"""Measures photos from tar and TFRecord files, and windows of tokens, and prints a Markdown table.

The contenders take turns, a fresh process each time, and the median of the rounds counts. The page
cache is warm, and the indexes have been built.
"""

import argparse
import json
import os
import random
import statistics
import struct
import tarfile
import tempfile
from functools import partial
from pathlib import Path

from contenders import FEEDLINE, PIPELINES, ROOT
from floors import ROUNDS, medians, report_rates
from photos import add_photos_option, add_to_tar, jpegs_of, with_start
from programs import run

SECONDS = 3
TOKEN_BYTES = 512 << 20
WINDOW = 1024


def crc_of_byte(crc: int) -> int:
    for _ in range(8):
        crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return crc


CRC32C = [crc_of_byte(byte) for byte in range(256)]


def with_checksum(data: bytes) -> bytes:
    crc = 0xFFFFFFFF
    for byte in data:
        crc = CRC32C[crc & 0xFF ^ byte] ^ crc >> 8
    crc ^= 0xFFFFFFFF
    return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number: int, content: bytes) -> bytes:
    return bytes([number << 3 | 2]) + varint(len(content)) + content


def example(image: bytes, label: int) -> bytes:
    features = {b"image": field(1, field(1, image)), b"label": field(3, field(1, varint(label)))}
    entries = [field(1, field(1, name) + field(2, value)) for name, value in features.items()]
    return field(1, b"".join(entries))


def convert(photos: Path, tar_path: Path, tfrecord_path: Path) -> None:
    files = jpegs_of(photos)
    classes = sorted({file.parent for file in files})
    with tarfile.open(tar_path, "w") as tar, tfrecord_path.open("wb") as records:
        for number, file in enumerate(files):
            image, label = file.read_bytes(), classes.index(file.parent)
            add_to_tar(tar, number, image, label)
            payload = example(image, label)
            records.write(with_checksum(struct.pack("<Q", len(payload))) + with_checksum(payload))


def rate_from(source: str, data: Path) -> float:
    text = with_start(PIPELINES["photos"], f"- {source}")
    summary = run(FEEDLINE, "run", "-", f"data={data}", "--json", "--seconds", SECONDS, text=text)
    return float(json.loads(summary)["samples_per_second"])


def compare_photos(photos: Path, scratch: Path) -> None:
    convert(photos, scratch / "photos.tar", scratch / "photos.tfrecord")
    webdataset = "webdataset: {path: $data, fields: {image: jpg, label: cls}}"
    folder, tar, records = medians(
        partial(rate_from, "image_folder: {path: $data}", photos),
        partial(rate_from, webdataset, scratch / "photos.tar"),
        partial(rate_from, "tfrecord: {path: $data}", scratch / "photos.tfrecord"),
    )
    report_rates("Photos from a tar, against their folder", tar, folder, 0.95)
    report_rates("Photos from a TFRecord file, against their folder", records, folder, 0.95)


def compare_tokens(scratch: Path) -> None:
    path = scratch / "tokens.bin"
    path.write_bytes(random.Random(0).randbytes(1 << 20) * (TOKEN_BYTES >> 20))
    os.sync()
    program = ROOT / "build" / "bench" / "token_windows"
    rounds = [map(float, run(program, path, WINDOW).split()) for _ in range(ROUNDS)]
    *rates, mapped, read = map(statistics.median, zip(*rounds, strict=True))
    for number, rate in enumerate(rates):
        what = f"Tokens{', `map`' * (number // 2)}{', one thread' * (number % 2)}"
        report_rates(f"{what}, against a loop over a mapping", rate, mapped, 0.7)
        if number < 2:
            report_rates(f"{what}, against a loop of `pread`", rate, read, 0.7)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/formats", description=__doc__)
    add_photos_option(parser)
    args = parser.parse_args()
    print("| Figure | Feedline | Floor | Ratio | Target |\n|---|--:|--:|--:|---|")
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as scratch:
        compare_photos(args.photos, Path(scratch))
        compare_tokens(Path(scratch))


if __name__ == "__main__":
    main()
