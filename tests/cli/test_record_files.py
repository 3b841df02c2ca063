"""What all sources of foreign formats share: paths, kept indexes, compression and recognition."""

import bz2
import gzip
import json
import lzma
import os
import resource
import subprocess

import lmdb
import numpy as np
import pytest
from harness import BUILD, execute, failure, feedline, rows, summary, values
from record_oracles import example, frame, write_mindrecord, write_tar
from servers import own_server


def write(path, *numbers, pack=bytes):
    path.write_bytes(pack(b"".join(frame(example(n=n)) for n in numbers)))
    return path


def source(path):
    return [{"tfrecord": {"path": path}}]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / ".cache"))
    return tmp_path / ".cache" / "feedline"


def entries(folder):
    return [path for path in folder.iterdir() if not path.name.startswith(".")]


def test_lists_globs_ranges_and_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for n in range(8, 12):
        write(tmp_path / f"a.tfrecord-{n:03}-of-012", n)
    write(tmp_path / "x,{1..2}[a]", 1)
    for path, wanted in [
        ("a.tfrecord-{009..011}-of-012", [9, 10, 11]),
        ("a*-0{11..09}-*", [11, 10, 9]),
        ("a*{008,011}-*, a*010*", [8, 11, 10]),
        (["a*011*", "x,{1..2}[a]"], [11, 1]),
        ("x,{1..2}[a]", [1]),
        (".", [8, 9, 10, 11]),
    ]:
        assert values(source(path), "n") == wanted
    assert "a.tfrecord-012-of-012: cannot open" in failure(source("a.tfrecord-{010..013}-of-012"))
    assert "nothing matches b*" in failure(source(["a*", "b*"]))
    assert "more than 1000000 files" in failure(source("{0..9999}{0..9999}"), status=2)


def test_a_file_is_not_read_again_from_its_compressed_copy(tmp_path):
    plain, packed = write(tmp_path / "a.tfrecord", 1), tmp_path / "a.tfrecord.gz"
    packed.write_bytes(gzip.compress(plain.read_bytes()))
    for path in tmp_path, tmp_path / "a*":
        assert "its compressed copy a.tfrecord.gz" in failure(source(path), status=2)
    assert values(source(tmp_path / "*.gz"), "n") == [1]
    assert values(source([plain, packed]), "n") == [1, 1]


def test_more_files_than_descriptors(tmp_path):
    for n in range(150):
        write(tmp_path / f"{n:03}.tfrecord", n)
    result = execute(
        *(BUILD / "feedline", "dump", "-", "--workers", 2),
        text=json.dumps([*source(str(tmp_path)), "shuffle"]),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (48, 48)),
    )
    assert sorted(json.loads(line)["n"] for line in result.stdout.splitlines()) == list(range(150))


def test_an_index_is_kept_and_noticed_when_stale_or_damaged(tmp_path, cache):
    path = write(tmp_path / "a", 1, 300)
    assert values(source(path), "n") == [1, 300]
    [index] = entries(cache / "indexes")
    made = index.stat().st_ino
    assert values(source(path), "n") == [1, 300]
    assert [own.stat().st_ino for own in entries(cache / "indexes")] == [made]
    index.write_bytes(index.read_bytes()[:-8] + bytes(8))
    assert values(source(path), "n") == [1, 300]

    before = path.stat()
    write(path, 300, 1)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size and values(source(path), "n") == [300, 1]
    assert summary(source(path), env={"XDG_CACHE_HOME": str(path)})["samples"] == 2


def test_a_long_index_is_loaded_as_it_was_made(tmp_path, cache):
    lines = [f"{n:x}" * (n % 70 + 1) for n in range(20_000)]
    gaps = {100: 254, 9000: 255}  # the first is the largest that a block can be packed with
    path = tmp_path / "a.txt"
    path.write_text("".join(line + "\n" * (1 + gaps.get(n, 0)) for n, line in enumerate(lines)))
    pipeline = [{"text": {"path": str(path), "skip_blank": True}}]
    assert values(pipeline, "text") == lines
    [index] = entries(cache / "indexes")
    assert 8192 * 16 < index.stat().st_size < 8192 * 16 + 12_000 * 4 + 1000
    assert values(pipeline, "text") == lines and index.exists()


def test_a_file_that_changes_during_a_run_is_an_error(tmp_path):
    path = tmp_path / "a.npy"
    np.save(path, np.arange(1000))
    (tmp_path / "pipeline").write_text(json.dumps([{"npy": {"path": str(path)}}, "repeat"]))
    command = [BUILD / "feedline", "dump", tmp_path / "pipeline"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as run:
        run.stdout.readline()
        with path.open("r+b") as file:
            file.write(b"x")
        message = run.communicate(timeout=120)[1]
    assert f"({path}): the file has changed since the pipeline was opened" in message


def test_a_saved_state_follows_its_data_and_knows_other_data(tmp_path):
    feedline(
        "run",
        source(write(tmp_path / "a", 1, 2, 3)),
        "--steps",
        1,
        "--save-state",
        tmp_path / "state",
    )
    moved = write(tmp_path / "b", 1, 2, 3, pack=gzip.compress)
    assert values(source(moved), "n", "--resume", tmp_path / "state") == [2, 3]
    assert "data" in failure(
        source(write(moved, 1, 2, 4)), "--resume", tmp_path / "state", status=2
    )


def zstd(data):
    return subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zstd])
def test_compressed_files_have_random_access_and_are_checked(tmp_path, cache, pack):
    numbers = np.random.default_rng(0).integers(0, 2**60, 50).tolist()
    whole = write(tmp_path / "a", *numbers, pack=pack).read_bytes()
    (tmp_path / "a").write_bytes(whole * 2)
    chosen = [*source(tmp_path / "a"), {"sample": {"indices": [99, 3]}}]
    assert values(chosen, "n") == [numbers[49], numbers[3]]
    for copy in entries(cache / "data"):
        copy.unlink()
    assert values(chosen, "n") == [numbers[49], numbers[3]]
    for damaged in (whole[:-9], whole[:300] + bytes([whole[300] ^ 1]) + whole[301:]):
        (tmp_path / "a").write_bytes(damaged)
        assert "its compression is damaged or cut off" in failure(chosen)
    assert len(entries(cache / "data")) == 1


def test_the_disk_cache_keeps_to_its_size(tmp_path, cache, monkeypatch):
    for n in range(8):
        write(tmp_path / f"{n}.tfrecord.gz", *[n] * 250, pack=gzip.compress)
    monkeypatch.setenv("FEEDLINE_CACHE_SIZE", "30K")
    found = values([*source(tmp_path), {"shuffle": {"mode": "files"}}], "n")
    assert sorted(found) == [n for n in range(8) for _ in range(250)]
    assert 0 < sum(copy.stat().st_size for copy in entries(cache / "data")) <= 30 << 10
    write(tmp_path / "0.tfrecord.gz", *[0] * 5000, pack=gzip.compress)
    assert "raise FEEDLINE_CACHE_SIZE" in failure(source(tmp_path), status=2)


def test_info_and_pack_recognise_each_format(tmp_path):
    write_tar(tmp_path / "a", [("0.txt", b"x")], "w:gz")
    write(tmp_path / "b", 1)
    write_mindrecord(tmp_path / "c", [[(1, [2])]])
    with lmdb.open(str(tmp_path / "d")) as environment, environment.begin(write=True) as writing:
        writing.put(b"k", b"v")
    np.save(tmp_path / "e.npy", np.zeros((1, 2)))
    (tmp_path / "test_batch.bin").write_bytes(bytes(3073))
    (tmp_path / "f.bin").write_bytes(b"abc")
    (tmp_path / "g").mkdir()
    write_tar(tmp_path / "g/0.tar", [("0.txt", b"x")])
    (tmp_path / "g/notes.txt").write_text("words")
    for path, name, params in [
        ("a", "webdataset", {}),
        ("b", "tfrecord", {}),
        ("c", "mindrecord", {}),
        ("d", "lmdb", {}),
        ("e*", "npy", {}),
        ("test_batch.bin", "cifar", {}),
        ("f.bin", "tokens", {"dtype": "uint8", "length": 2}),
        ("g", "webdataset", {}),
    ]:
        path, more = tmp_path / path, [f"{key}={value}" for key, value in params.items()]
        info = json.loads(feedline("info", path, "--json", *more).stdout)
        assert (info["source"], info["records"]) == (name, 1)
        feedline("pack", path, tmp_path / "out", "--force", *more)
        assert rows([{"shards": {"path": tmp_path / "out"}}]) == rows(
            [{name: {"path": path, **params}}]
        )
    (tmp_path / "h").write_text("words")
    assert "known format" in feedline("info", tmp_path / "h", status=1).stderr


def test_json_lines_are_told_from_a_pipeline_in_json(tmp_path):
    (tmp_path / "a.json.gz").write_bytes(gzip.compress(b'{"n": 5}\n{"n": 6}\n'))
    (tmp_path / "b.json").write_text(json.dumps([{"jsonl": {"path": f"{tmp_path}/a.json.gz"}}]))
    for name in ("a.json.gz", "b.json"):
        feedline("pack", tmp_path / name, tmp_path / "out", "--force")
        assert values([{"shards": {"path": tmp_path / "out"}}], "n") == [5, 6]


def test_data_that_cannot_be_read_as_named_is_not_taken_for_images(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
    write(tmp_path / "a/train-00000-of-00001", 1)
    (tmp_path / "b/part.json").write_text('\ufeff{"n": 5}\n')
    np.savez(tmp_path / "c.npz", x=[1])
    for name, cause in ("a", "no .tfrecord files"), ("b", "no .jsonl files"), ("c.npz", "unzip"):
        assert cause in feedline("info", tmp_path / name, status=1).stderr


def test_slips_on_the_command_line_are_named(tmp_path):
    a, b = write(tmp_path / "a", 1), write(tmp_path / "b", 2)
    assert "pattern in quotes" in feedline("info", a, b, status=2).stderr
    assert "pattern in quotes" in feedline("pack", a, b, b, tmp_path / "out", status=2).stderr
    assert f"`- tfrecord: {{path: {a}}}`" in feedline("dump", a, status=2).stderr
    short = [{"tokens": {"path": a, "dtype": "uint8", "length": 999}}]
    assert f"{a} has no window of `length` tokens and one more" in failure(short)


@pytest.mark.parametrize(
    "name, content, params",
    [
        ("csv", b"a,b\n" + b"1,2\n" * 9, {}),
        ("jsonl", b'{"a": 1}\n' * 9, {}),
        ("text", b"line\n" * 9, {}),
        ("tokens", bytes(range(19)), {"dtype": "uint8", "length": 2, "vocab_size": 19}),
        (
            "tokens",
            bytes(range(19)),
            {"dtype": "uint8", "length": 2, "vocab_size": 19, "map": True},
        ),
    ],
)
def test_a_damaged_download_makes_no_bad_sample(tmp_path, cache, name, content, params):
    (tmp_path / "a").write_bytes(content)
    with own_server(tmp_path) as server:
        near, far = (
            [{name: {"path": f"{at}/a", **params}}, {"batch": {"size": 2}}]
            for at in (tmp_path, server.url)
        )
        assert rows(far) == rows(near)
        (copy,) = entries(cache / "data")
        copy.write_bytes(content[:-3] + b"\xff" + content[-2:])
        assert rows(far) == rows(near)
