"""Writes the data that the pinned pipelines read. Every path is relative to the data's folder."""

import contextlib
import gzip
import io
import json
import random
import shutil
from pathlib import Path

import numpy as np
from harness import ROOT, feedline, idx_bytes, noise, save
from PIL import Image
from record_oracles import example, frame, write_tar

CLASSES = ["cat", "dog", "eel"]
ORIENTATION_TAG = 0x112
ENCODINGS = [
    ("jpg", {"quality": 92, "subsampling": 2}),
    ("jpg", {"quality": 90, "subsampling": 0}),
    ("png", {}),
    ("jpg", {"quality": 95, "subsampling": 1}),
    ("jpg", {"quality": 85, "progressive": True}),
    ("jpg", {"quality": 97, "subsampling": 2, "optimize": True}),
    ("webp", {"lossless": True}),
    ("jpg", {"quality": 90, "subsampling": 2}),
    ("bmp", {}),
    ("jpg", {"quality": 93, "subsampling": 0}),
    ("tif", {}),
]
LOAD_OBJECTS = (
    "jsonl: {path: objects/rows.jsonl}, load_file: {column: path, to: image}, "
    "load_file: {column: outline, to: mask}"
)


def picture(draw, channels=3):
    """Noise on a slope, so that colour and contrast changes have something to change."""
    height, width = draw.randint(33, 90), draw.randint(33, 90)
    rows, columns = np.mgrid[:height, :width]
    slope = rows[..., None] + columns[..., None] * np.arange(channels) // 2
    return (slope + noise(height, width, channels, draw.randrange(1 << 30)) // 4).astype(np.uint8)


def write_photos(folder, count):
    draw = random.Random(folder)
    for i in range(count):
        suffix, options = ENCODINGS[i % len(ENCODINGS)]
        pixels = picture(draw, 1 if i % 6 == 1 and i > 1 else 3)
        save(Path(folder, CLASSES[i % 3], f"{i:02}.{suffix}"), pixels, **options)
    return sorted(Path(folder).glob("*/*"))


def write_image_folders(draw):
    files = write_photos("photos/train", 17)
    shutil.copy(files[0], "photos/train/eel/duplicate.jpg")
    write_photos("photos/val", 7)
    files = write_photos("damaged", 16)
    files[1].write_bytes(b"This is no image.")
    files[7].write_bytes(files[7].read_bytes()[:40])
    files[12].write_bytes(b"")
    for i in range(14):
        exif = Image.Exif()
        exif[ORIENTATION_TAG] = 1 + i % 8
        path = Path(f"rotated/{CLASSES[i % 3]}/{i:02}.jpg")
        save(path, picture(draw), quality=92, subsampling=i % 3, exif=exif)
        levels = picture(draw, 1).astype(np.uint16) * 256 + i * 17
        save(Path(f"scans/{CLASSES[i % 3]}/{i:02}.png"), levels)


def write_objects(draw):
    """Photos with masks and boxes, in Pascal VOC's folders and with a table beside them."""
    rows = []
    for i in range(13):
        pixels = picture(draw)
        height, width, _ = pixels.shape
        row = {"path": f"JPEGImages/{i}.jpg", "outline": f"SegmentationClass/{i}.png"}
        save(Path("objects", row["path"]), pixels, quality=92, subsampling=i % 3)
        save(Path("objects", row["outline"]), noise(height, width, 1, seed=i) % 21)
        corners = [(draw.randrange(width - 9), draw.randrange(height - 9)) for _ in range(4)]
        row["boxes"] = [
            [x + 0.5, y, draw.randint(x + 3, width), draw.randint(y + 2, height)]
            for x, y in corners[: 1 + i % 4]
        ]
        rows.append(row | {"kinds": [draw.randrange(9) for _ in row["boxes"]], "label": i % 3})
    write_rows("objects/rows.jsonl", rows)
    Path("objects/ImageSets/Segmentation").mkdir(parents=True)
    Path("objects/ImageSets/Segmentation/train.txt").write_text("0\n1\n2\n3\n4\n")


def write_rows(path, rows):
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))


def write_record_files(draw):
    Path("records").mkdir()
    for file in range(4):
        members, records = [], []
        for i in range(4 + file % 3):
            jpeg = io.BytesIO()
            Image.fromarray(picture(draw)).save(jpeg, "JPEG", quality=90)
            image = jpeg.getvalue()
            fields = {"jpg": image, "cls": b"%d" % (i % 3), "txt": b"caption %d" % i}
            members += [(f"{file}-{i}.{field}", content) for field, content in fields.items()]
            records.append(example(image=image, label=i % 3, ids=list(range(file, file + i + 1))))
        write_tar(f"records/{file}.tar", members)
        Path(f"records/{file}.tfrecord").write_bytes(b"".join(map(frame, records)))


def write_sequences(draw):
    rows = []
    for i in range(45):
        ids = [draw.randrange(300) for _ in range(draw.randint(1, 14))]
        rows.append(
            {
                "ids": ids,
                "targets": [*ids[1:], -100],
                "mel": [[i / 4, n, 0.5] for n in range(draw.randint(1, 7))],
                "label": draw.randrange(3),
                "tags": "|".join(draw.sample(CLASSES, draw.randint(1, 3))),
                "weight": draw.randint(1, 12),
            }
        )
    write_rows("sequences.jsonl", rows)


def write_arrays():
    for folder in ("cifar", "mnist", "tokens/web", "tokens/code", "tokens/books"):
        Path(folder).mkdir(parents=True)
    for file in range(1, 6):
        records = [bytes([i + file]) + noise(32, 32, seed=file * 9 + i).tobytes() for i in range(4)]
        Path(f"cifar/data_batch_{file}.bin").write_bytes(b"".join(records))
    for part, count in [("train", 21), ("t10k", 9)]:
        images, labels = noise(count, 28, 28, seed=count), np.arange(count, dtype=np.uint8) % 3
        for name, array in [("images-idx3", images), ("labels-idx1", labels)]:
            content = gzip.compress(idx_bytes(array), mtime=0)
            Path(f"mnist/{part}-{name}-ubyte.gz").write_bytes(content)
    for seed, name in enumerate(["web", "code", "books"]):
        tokens = np.random.default_rng(seed).integers(0, 50_257, 9000 + 3000 * seed)
        tokens.astype("<u2").tofile(f"tokens/{name}/0.bin")


def write_shards():
    small = ("--shard-size", "24K")
    for name in ("photos/train", "rotated", "damaged", "scans"):
        out = f"{name.removesuffix('/train')}.shards"
        feedline("pack", f"[image_folder: {{path: {name}}}]", out, *small)
    feedline("pack", "[image_folder: {path: photos/train}]", "plain.shards", "--no-seek-index")
    feedline("pack", f"[{LOAD_OBJECTS}]", "objects.shards", *small)
    feedline("pack", "[jsonl: {path: sequences.jsonl}]", "sequences.shards", "--shard-size", "4K")


def write_all(folder):
    shutil.copytree(ROOT / "tests/stored/0.1.0/data", folder / "stored")
    with contextlib.chdir(folder):
        write_image_folders(random.Random(0))
        write_objects(random.Random(1))
        write_record_files(random.Random(2))
        write_sequences(random.Random(3))
        write_arrays()
        write_shards()
