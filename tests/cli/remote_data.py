"""The datasets and fixtures that the tests of reading from URLs share."""

import gzip
import random

import pytest
from harness import feedline, summary
from record_oracles import example, frame, write_tar
from servers import isolate, own_server

FILES, EACH = 6, 10
TARS, RECORDS = "{0..5}.tar", "{0..5}.tfrecord"
BY_FILES = {"shuffle": {"mode": "files"}}
USUAL = [BY_FILES, "partition", {"shuffle_buffer": {"size": 4}}]


def members(file, size, count=EACH):
    draw = random.Random(file)
    for number in range(count):
        yield f"{file}-{number}.bin", draw.randbytes(size + number)
        yield f"{file}-{number}.cls", b"%d" % (number % 3)


def pack(tar, out, size):
    feedline("pack", source("webdataset", tar), out, "--shard-size", size)


@pytest.fixture(scope="session")
def root(tmp_path_factory):
    """`large` is read record by record, and `small` in blocks, unless they stay in memory."""
    root = tmp_path_factory.mktemp("served")
    for file in range(FILES):
        write_tar(root / f"{file}.tar", members(file, 100))
        (root / f"{file}.tgz").write_bytes(gzip.compress((root / f"{file}.tar").read_bytes()))
        records = [example(key=b"%d-%d" % (file, n), n=n, fill=b"x" * 99) for n in range(EACH)]
        (root / f"{file}.tfrecord").write_bytes(b"".join(map(frame, records)))
    pack(write_tar(root / "large.tar", members(0, 40_000, 60)), root / "large", "1M")
    pack(write_tar(root / "small.tar", members(0, 6_000, 900)), root / "small", "4M")
    return root


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    isolate(monkeypatch, tmp_path / "cache")
    return tmp_path / "cache" / "feedline" / "data"


@pytest.fixture
def server(root):
    with own_server(root) as server:
        yield server


def source(name, path, *more, **params):
    return [{name: {"path": str(path), **params}}, *more]


def shards(path, *more, **params):
    return source("shards", path, *more, keep_records=0, **params)


PIPELINES = {
    "large": lambda at: shards(f"{at}/large", "shuffle"),
    "small": lambda at: shards(f"{at}/small/", "shuffle"),
    "in memory": lambda at: source("shards", f"{at}/large,{at}/small", "shuffle"),
    "tar": lambda at: source("webdataset", f"{at}/{TARS}", "shuffle"),
    "by label": lambda at: source("webdataset", f"{at}/{{0..5}}.tgz", {"dedup": {"key": "cls"}}),
    "tar stream": lambda at: source("webdataset", f"{at}/{{0..5}}.tgz", *USUAL, stream=True),
    "tfrecord": lambda at: source("tfrecord", f"{at}/{RECORDS}", "shuffle"),
    "tfrecord stream": lambda at: source("tfrecord", f"{at}/{RECORDS}", *USUAL, stream=True),
}


def digest(pipeline, *arguments, env=None):
    return summary(pipeline, *arguments, env=env)["digest"]


def entries(cache):
    return list(cache.glob("[0-9a-f]*"))
