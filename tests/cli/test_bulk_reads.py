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


def assert_rows_are(expected, pipeline, column, epochs, env=None):
    batches = rows(pipeline, "--epochs", epochs, env=env)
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


def fortran_source(folder):
    """Returns the rows, a pipeline that cannot keep them, and an environment with its own cache."""
    array = numbers(600, 2, 3, dtype=">i2")
    save_in_parts(folder, array, [250], "F")
    pipeline = [{"npy": {"path": f"{folder}/*.npy", "keep_records": 0}}, *BATCHES]
    return array, pipeline, {"XDG_CACHE_HOME": str(folder / "cache")}


def copies_in(folder):
    return list(folder.glob("cache/feedline/data/[!.]*"))


def test_fortran_order_is_copied_once_it_is_read_at_random(tmp_path):
    array, pipeline, env = fortran_source(tmp_path)
    assert_rows_are(array, pipeline, "data", 2, {**env, "FEEDLINE_CACHE_SIZE": "4K"})
    assert copies_in(tmp_path) == []
    assert_rows_are(array, pipeline, "data", 2, env)
    (copy,) = copies_in(tmp_path)
    assert copy.read_bytes() == array.astype("i2").tobytes()

    copy.write_bytes(np.flip(array).astype("i2").tobytes())  # which shows that a later run reads it
    assert_rows_are(np.flip(array), pipeline[:2], "data", 1, env)
    os.truncate(copy, array.nbytes - 5)
    assert_rows_are(array, pipeline, "data", 1, env)
    assert_rows_are(array, pipeline, "data", 1, env)
    save_in_parts(tmp_path, (array + 1).astype(array.dtype), [250], "F")
    assert_rows_are(array + 1, pipeline, "data", 1, env)


def test_no_copy_is_made_that_would_pass_the_limit_on_a_files_size(tmp_path):
    _, pipeline, env = fortran_source(tmp_path)
    limited = execute(
        *[BUILD / "feedline", "dump", "-"],
        text=json.dumps(pipeline),
        env=env,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
    )
    assert limited.returncode == 0 and copies_in(tmp_path) == []
    (warning,) = limited.stderr.splitlines()
    assert "ulimit -f" in warning and "ascontiguousarray" in warning


def test_an_index_that_is_larger_than_files_may_be_does_not_end_the_process(tmp_path):
    file = tmp_path / "rows.csv"
    file.write_text("a,b\n" + "".join(f"{i},{2 * i}\n" for i in range(20_000)))
    os.utime(file, (1e9, 1e9))
    limited = execute(
        *[BUILD / "feedline", "run", "-", "--workers", 0],
        text=json.dumps([{"csv": {"path": str(file)}}]),
        env={"XDG_CACHE_HOME": str(tmp_path / "cache")},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
    )
    assert limited.returncode == 0 and limited.stdout.startswith("20000 samples")


@pytest.mark.parametrize("dtypes", [("u2", "u2"), ("u2", "i4")])
@pytest.mark.parametrize("params", [{}, {"map": True}, {"keep_records": 0}])
def test_token_windows_are_the_same_wherever_they_lie(tmp_path, dtypes, params):
    files = [numbers(count, dtype=dtype) for count, dtype in zip([801, 1604], dtypes, strict=True)]
    files[1][803] = 100
    for number, file in enumerate(files):
        np.save(tmp_path / f"{number}.npy", file)
    windows = np.array([file[at : at + 9] for file in files for at in range(0, len(file) - 8, 8)])
    source = {"tokens": {"path": tmp_path, "length": 8, **params}}
    for steps in BATCHES, BATCHES[:1]:
        assert_rows_are(windows[:, :-1], [source, *steps], "tokens", 3)
        assert_rows_are(windows[:, 1:], [source, *steps], "targets", 3)
    source["tokens"] |= {"vocab_size": 100, "on_error": "skip"}
    indices = [i for batch in rows([source, *BATCHES], "--epochs", 3) for i in batch["index"]]
    assert sorted(indices) == sorted([*range(200), *range(201, 300)] * 3)


@pytest.mark.parametrize("bad", [[], [17]])
@pytest.mark.parametrize("steps", [["shuffle", {"batch": {"size": 10}}], ["shuffle"]])
def test_cifar_is_the_same_once_it_is_kept(tmp_path, steps, bad):
    records = numbers(20, 3074, dtype="u1")
    records[:, 0] %= 20
    records[bad, 1] = 100
    records[:12].tofile(tmp_path / "a.bin")
    records[12:].tofile(tmp_path / "b.bin")
    images = records[:, 2:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
    source = {"cifar": {"path": f"{tmp_path}/*.bin", "on_error": "skip"}}
    batches = rows([source, *steps], "--epochs", 4)
    assert sum(np.size(batch["index"]) for batch in batches) == 4 * (20 - len(bad))
    for batch in batches:
        index = batch["index"]
        assert batch["image"] == images[index].tolist()
        assert [batch["coarse_label"], batch["label"]] == records[index, :2].T.tolist()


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
    if kind.endswith("tokens"):
        np.save(file, array.ravel())
        keep = 0 if kind == "tokens" else "1M"
        return {"tokens": {"path": str(file), "length": 6, "keep_records": keep}}, file
    np.save(file, np.asarray(array, order="F" if kind == "fortran" else "C"))
    if kind == "unpacked":
        (folder / "a.npy.gz").write_bytes(gzip.compress(file.read_bytes()))
        return {"npy": {"path": f"{file}.gz", "keep_records": 0}}, file
    if kind == "shards":
        feedline("pack", [{"npy": {"path": file}}], folder / "packed")
        source = {"shards": {"path": str(folder / "packed"), "keep_records": 0}}
        return source, folder / "packed/shard-00000.mdb"
    return {"npy": {"path": str(file), "keep_records": "1M" if kind == "kept" else 0}}, file


@pytest.mark.parametrize("lost", [0.01, 0.9])
@pytest.mark.parametrize(
    "kind", ["npy", "kept", "fortran", "unpacked", "tokens", "kept tokens", "shards"]
)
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
    assert all(np.all(json.loads(line)["tokens" if "tokens" in kind else "data"]) for line in lines)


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
