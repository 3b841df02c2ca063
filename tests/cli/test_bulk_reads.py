"""Records that are read many at a time: gathered from a mapping, read ahead, or kept in memory."""

import gzip
import json
import os
import resource
import subprocess

import numpy as np
import pytest
from harness import BUILD, SANITIZERS, execute, feedline, plain_build_only, rows

BATCHES = ["shuffle", {"batch": {"size": 50}}]


def numbers(*shape, dtype="i4"):
    return np.random.default_rng(0).integers(1, 100, shape).astype(dtype)


def save_in_parts(folder, array, ends, order="C"):
    for number, part in enumerate(np.split(array, ends)):
        np.save(folder / f"{number}.npy", np.asarray(part, order=order))


def assert_rows_are(expected, pipeline, column, epochs):
    batches = rows(pipeline, "--epochs", epochs)
    assert sum(np.size(batch["index"]) for batch in batches) == epochs * len(expected)
    for batch in batches:
        assert batch[column] == expected[batch["index"]].tolist()


@pytest.mark.parametrize("keep", [0, "1M"])
@pytest.mark.parametrize(
    ("shape", "dtype", "order"),
    [
        ((), "u1", "C"),
        ((3,), ">i2", "C"),
        ((5,), "i4", "C"),
        ((70,), "f4", "C"),
        ((2, 3, 7), ">i8", "F"),
        ((37,), "?", "F"),
    ],
)
def test_npy_rows_in_any_order_are_numpys(tmp_path, shape, dtype, order, keep):
    array = (numbers(300, *shape) // 9).astype(dtype)
    save_in_parts(tmp_path, array, [2, 130], order)
    source = {"npy": {"path": tmp_path, "keep_records": keep}}
    for steps, epochs in [(BATCHES, 3), (BATCHES[1:], 1), (BATCHES[:1], 2)]:
        assert_rows_are(array, [source, *steps], "data", epochs)


def test_npy_files_may_differ_in_how_they_store_rows(tmp_path):
    array = numbers(90, 4)
    np.save(tmp_path / "0.npy", array[:30])
    np.save(tmp_path / "1.npy", np.asfortranarray(array[30:60]))
    np.save(tmp_path / "2.npy", array[60:].astype(">i4"))
    assert_rows_are(array, [{"npy": {"path": tmp_path}}, *BATCHES], "data", 1)


@pytest.mark.parametrize("options", [[], ["--no-fuse"]])
def test_each_source_of_a_tree_gets_its_own_records(tmp_path, options):
    array = numbers(3, 400, 2)
    sources = []
    for name, part in zip("abc", array, strict=True):
        np.save(tmp_path / f"{name}.npy", part)
        sources.append([{"npy": {"path": tmp_path / f"{name}.npy", "column": name}}])
    for batch in rows([{"zip": {"inputs": sources}}, *BATCHES], *options):
        assert [batch[name] for name in "abc"] == array[:, batch["index"]].tolist()


def write_source(kind, folder):
    """Returns a source whose `data` or `tokens` has no zeros, and the file that holds them."""
    array, file = numbers(600, 6), folder / "a.npy"
    np.save(file, array.ravel() if kind == "tokens" else array)
    if kind == "tokens":
        return {"tokens": {"path": str(file), "length": 6}}, file
    if kind == "unpacked":
        (folder / "a.npy.gz").write_bytes(gzip.compress(file.read_bytes()))
        return {"npy": {"path": f"{file}.gz", "keep_records": 0}}, file
    if kind == "shards":
        feedline("pack", [{"npy": {"path": file}}], folder / "packed")
        source = {"shards": {"path": str(folder / "packed"), "keep_records": 0}}
        return source, folder / "packed/shard-00000.mdb"
    return {"npy": {"path": str(file), "keep_records": "1M" if kind == "kept" else 0}}, file


@pytest.mark.parametrize("lost", [0.01, 0.9])
@pytest.mark.parametrize("kind", ["npy", "kept", "unpacked", "tokens", "shards"])
def test_a_mapped_file_that_is_cut_gives_an_error_and_no_zeros(tmp_path, kind, lost):
    """A small cut leaves zeros in the last page, and a large one leaves pages that fault."""
    source, file = write_source(kind, tmp_path)
    (tmp_path / "pipeline").write_text(json.dumps([source, *BATCHES]))
    command = [BUILD / "feedline", "dump", tmp_path / "pipeline", "--epochs=1000"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    environment = {**os.environ, **SANITIZERS}
    if kind == "unpacked":
        environment["XDG_CACHE_HOME"] = str(tmp_path)
    with subprocess.Popen(command, env=environment, **pipes) as run:
        lines = [run.stdout.readline() for _ in range(40)]
        size = file.stat().st_size
        copies = [copy for copy in tmp_path.glob("feedline/data/*") if copy.stat().st_size == size]
        os.truncate(copies[0] if kind == "unpacked" else file, int(size * (1 - lost)))
        lines += run.stdout.readlines()
        message = run.stderr.read()
    assert run.returncode == 1 and file.name in message and "cut off" in message
    assert all(np.all(json.loads(line)["tokens" if kind == "tokens" else "data"]) for line in lines)


@plain_build_only
@pytest.mark.parametrize("kind", ["npy", "tokens", "shards"])
def test_the_rows_are_the_same_where_nothing_may_be_mapped(tmp_path, kind):
    pipeline = [write_source(kind, tmp_path)[0], *BATCHES]
    limited = execute(
        *[BUILD / "feedline", "dump", "-", "--workers=1"],
        text=json.dumps(pipeline),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**34, 2**34)),
    )
    assert list(map(json.loads, limited.stdout.splitlines())) == rows(pipeline)


@plain_build_only
@pytest.mark.parametrize("order", "CF")
def test_npy_rows_are_not_kept_if_they_would_fill_the_address_space(tmp_path, order):
    size, file = 240 << 20, tmp_path / "sparse.npy"
    np.lib.format.open_memmap(file, "w+", "u1", (size // 4, 4), fortran_order=order == "F")
    limited = execute(
        *[BUILD / "feedline", "dump", "-", "--workers=1"],
        text=json.dumps([{"npy": {"path": str(file)}}, {"take": {"count": 1}}]),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (size, size)),
    )
    assert json.loads(limited.stdout) == {"index": 0, "data": [0] * 4}


@pytest.mark.parametrize("order", [BATCHES, BATCHES[1:]])
def test_damage_among_shard_records_costs_only_its_own_record(tmp_path, order):
    source, file = write_source("shards", tmp_path)
    array, content = np.load(tmp_path / "a.npy"), bytearray(file.read_bytes())
    content[content.index(array[250].tobytes())] ^= 1
    file.write_bytes(content)
    source["shards"]["on_error"] = "skip"
    batches = rows([source, *order])
    assert sorted(i for batch in batches for i in batch["index"]) == [*range(250), *range(251, 600)]
    assert all(batch["data"] == array[batch["index"]].tolist() for batch in batches)
