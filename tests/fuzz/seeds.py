"""Writes a target's first inputs into the current folder: seeds.py TARGET"""

import io
import json
import pickle
import re
import sys
import tarfile
import tempfile
from pathlib import Path

import lmdb
import numpy as np
from PIL import ExifTags, Image

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tests/cli"))
import record_oracles as oracles  # noqa: E402

NUMBERS = np.arange(60, dtype=np.uint8).reshape(4, 5, 3)


def written(write):
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder, "file"))
        return Path(folder, "file").read_bytes()


def saved(save):
    save(stream := io.BytesIO())
    return stream.getvalue()


def pipeline():
    for path in (ROOT / "examples/pipelines").iterdir():
        yield re.sub(r"(?m)^#.*\n|[/$]", "", path.read_text()).encode()
    for name in re.findall(r"(?m)^#+ `?(\w+)`?$", (ROOT / "docs/operators.md").read_text()):
        yield f"[range: {{count: 9}}, {name}]".encode()
    yield b"[mix: {weights: [1, 2], inputs: [&a [range: {count: 9}, shuffle], *a]}, partition]"
    yield b"[range: {count: 9}, split: {parts: {a: 0.5, b: 0.5}, part: a}, batch: {size: 2}]"
    yield b"[range: {count: 9}, category: {column: index, per_class: 2}, sample: {count: 3}]"


def url():
    yield b"https://user:word@[::1]:80/a b/{0..2}.tar?x=1, s3://bucket/a? (user:word@host/a)"


def image():
    for mode, kind in [("RGB", "BMP"), ("P", "BMP"), ("1", "BMP"), ("RGBA", "BMP"), ("P", "GIF")]:
        yield saved(lambda to, m=mode, k=kind: Image.fromarray(NUMBERS).convert(m).save(to, k))
    for mode in ("RGB", "L", "1"):
        for kind in ("PPM", "TIFF", "PNG", "JPEG"):
            yield saved(lambda to, m=mode, k=kind: Image.fromarray(NUMBERS).convert(m).save(to, k))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    for kind, lossless in [("JPEG", False), ("PNG", False), ("WEBP", False), ("WEBP", True)]:
        options = {"format": kind, "lossless": lossless, "exif": exif}
        yield saved(lambda to, o=options: Image.fromarray(NUMBERS).save(to, **o))
    yield b"P2 2 2 300\n# words\n1 2 3 4\n"


def idx():
    yield b"\0\0\x08\x02\0\0\0\x02\0\0\0\x02abcd"


def webdataset():
    link = tarfile.TarInfo("1.txt")
    link.type, link.linkname = tarfile.LNKTYPE, "a/0.txt"
    members = [("a/0.txt", b"x"), ("1.cls", b"1"), (link, b""), ("é" * 60 + ".cls", b"2")]
    for kind in (tarfile.GNU_FORMAT, tarfile.PAX_FORMAT):
        yield written(lambda to, k=kind: oracles.write_tar(to, members, format=k))[:5632]


def framed(payload):
    """A TFRecord record with the checksum that all bytes have in shortcuts.c."""
    checksum = (0xA282EAD7).to_bytes(4, "little")
    return len(payload).to_bytes(8, "little") + checksum + payload + checksum


def tfrecord():
    yield b"".join(framed(oracles.example(a=[1] * n, b=1.5, c=[b"x", b""])) for n in (1, 2))
    # Long lists of integers are read in blocks.
    yield framed(oracles.example(a=[(-3) ** n for n in range(39)], b=[0.5] * 20))
    for count in (8, 9):  # enough for a chunk, in a file of even size and in one of odd size
        yield framed(oracles.example(a=[1, 2], b=1.5, c=b"xy")) * count


def mindrecord():
    yield written(lambda to: oracles.write_mindrecord(to, [[(1, [2, 3]), (-4, [])], [(5, [6])]]))


def lmdb_files():
    def write(path, values):
        with lmdb.open(str(path), subdir=False) as file, file.begin(write=True) as writing:
            for number, value in enumerate(values):
                writing.put(b"%d" % number, value)

    datum = oracles.Datum(channels=3, height=4, width=5, data=NUMBERS.tobytes(), label=1)
    for values in ([datum.SerializeToString()], [bytes(1900)] * 3 + [bytes(3000)]):
        yield written(lambda to, own=values: write(to, own))


def npy():
    for array in (NUMBERS, NUMBERS.T.astype(">f4"), np.array(["a", "é"]), np.array([[b"a"]])):
        yield saved(lambda to, own=array: np.save(to, own))


def cifar():
    yield bytes(3074)
    data = np.zeros((1, 3072), np.uint8)
    yield pickle.dumps({"labels": [1], "data": data}, 4)
    yield pickle.dumps({"fine_labels": [1], "coarse_labels": [2], "data": data}, 3)


def tokens():
    yield np.array([20240520, 1, 8, *[0] * 257], np.int32).tobytes()
    yield saved(lambda to: np.save(to, np.arange(9, dtype=np.uint16)))


def csv():
    yield b'a,b,c\n1,"x,""y""\nz",2.5\n\n007,,true\n'
    yield b"\xef\xbb\xbfsep=;\r\nTitle\r\n\r\na;b;;\r\n1,5;\xe9;;\r\n"
    # The vector loops take several rows, and several blocks of 64 bytes, at a time.
    rows = (f'{(-7) ** n},{n / 8},"é, {n}",{n % 2 == 0},{n or ""}\r\n' for n in range(20))
    yield ("id,size,text,flag,gap\r\n" + "".join(rows)).encode()
    for end in "", "\n":  # regular rows, in a file of even size and in one of odd size
        yield ("id\ttext" + "".join(f'\n{n}\ta "b' for n in range(45)) + end).encode()
        yield ("id,text" + "".join(f'\n{n},"a,b"' for n in range(45)) + end).encode()


def jsonl():
    yield b'{"a": 1, "b": [1.5, 2], "c": {"d": "x"}}\n\n{"a": null, "b": [], "e": [[true]]}\r\n'
    # Strings and lists of more than a block, an object with a key table, and JSON kept as text.
    text = 'A "line"\n\\ é/\U0001f600\t' * 6
    row = {"text": text, "ids": [(-5) ** n for n in range(20)], "turns": [{text: text}, [1e300]]}
    row |= {key: float("nan") for key in "abcdefg"}
    yield f"{json.dumps(row)}\n{json.dumps(row, ensure_ascii=False)}\n".encode()


def text():
    yield b"\xef\xbb\xbfone\r\n\ntwo\rthr\xc3\xa9e"


MAKERS = [
    pipeline,
    url,
    image,
    idx,
    webdataset,
    tfrecord,
    mindrecord,
    npy,
    cifar,
    tokens,
    csv,
    jsonl,
    text,
]
BY_TARGET = {"lmdb": lmdb_files} | {maker.__name__: maker for maker in MAKERS}

for number, seed in enumerate(BY_TARGET.get(sys.argv[1], list)()):
    Path(f"seed-{number}").write_bytes(seed)
