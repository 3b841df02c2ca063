"""A saved state is refused once its data or its classes have changed, and not otherwise."""

import gzip
import json
import os
import shutil
import subprocess
from pathlib import Path

import lmdb
import numpy as np
import pytest
from harness import BUILD, SANITIZERS, failure, feedline, idx_bytes, noise, rows, save
from record_oracles import example, frame, write_mindrecord, write_tar
from servers import isolate, own_server

COUNT = 3000
IN_ORDER = list(range(COUNT))
# Two neighbours far into the data, where a state's fingerprints do not look.
SWAPPED = [*range(2002), 2003, 2002, *range(2004, COUNT)]


def write_lines(template, header=""):
    return lambda path, order: path.write_text(header + "".join(template % n for n in order))


def write_members(path, order, size=8):
    write_tar(path, [(f"{key:04}.bin", b"%0*d" % (size, n)) for key, n in enumerate(order)])


def write_lmdb(path, order):
    path.unlink(missing_ok=True)
    with lmdb.open(str(path), subdir=False, lock=False) as file, file.begin(write=True) as writing:
        for key, n in enumerate(order):
            writing.put(b"%04d" % key, b"%04d" % n)


def write_npy(path, order):
    with path.open("wb") as file:
        np.save(file, np.array(order))


def write_cifar(path, order):
    path.write_bytes(b"".join(b"\0" + b"%04d" % n * 768 for n in order[1990:2010]))


def write_rows(path, order):
    groups = [order[at : at + 4] for at in range(1976, 2004, 4)]
    write_mindrecord(path, [[(0, [n]) for n in group] for group in groups])


FORMATS = {
    "csv": (write_lines("%04d,x\n", "n,name\n"), {}),
    "jsonl": (write_lines('{"n": "%04d"}\n'), {}),
    "text": (write_lines("%04d\n"), {}),
    "webdataset": (write_members, {}),
    "tfrecord": (
        lambda path, order: path.write_bytes(b"".join(frame(example(n=n + 200)) for n in order)),
        {},
    ),
    "mindrecord": (write_rows, {}),
    "lmdb": (write_lmdb, {}),
    "npy": (write_npy, {}),
    "cifar": (write_cifar, {}),
    "tokens": (
        lambda path, order: np.array(order, "<u4").tofile(path),
        {"dtype": "uint32", "length": 8},
    ),
    "idx": (lambda path, order: path.write_bytes(idx_bytes(np.array(order, "i4")[:, None])), {}),
}


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    isolate(monkeypatch, tmp_path / "cache")


def shuffled(name, path, *more, **params):
    source = {name: {"images" if name == "idx" else "path": str(path), **params}}
    return [source, "shuffle", *more]


def save_state(pipeline, folder, steps=3):
    feedline("run", pipeline, "--steps", steps, "--save-state", folder / "state")
    return ["--resume", folder / "state", "--steps", 5]


def assert_refused(pipeline, resume, cause="other data"):
    assert f"the state is from {cause}" in failure(pipeline, *resume, status=2)


@pytest.mark.parametrize("name", FORMATS)
def test_reordered_records_are_refused_and_a_copy_resumes(tmp_path, name):
    write, params = FORMATS[name]
    path, copy = tmp_path / "data", tmp_path / "elsewhere/data"
    write(path, IN_ORDER)
    pipeline = shuffled(name, path, **params)
    wanted = rows(pipeline, "--steps", 8)[3:]
    resume = save_state(pipeline, tmp_path)

    copy.parent.mkdir()
    shutil.copyfile(path, copy)
    assert rows(shuffled(name, copy, **params), *resume) == wanted
    write(path, SWAPPED)
    assert_refused(pipeline, resume)
    assert_refused(pipeline, resume)  # now with the index that the last run kept


@pytest.mark.parametrize("name", ["csv", "webdataset", "lmdb", "npy", "tokens"])
def test_a_state_moves_between_plain_compressed_and_remote_files(tmp_path, name):
    write, params = FORMATS[name]
    write(tmp_path / "data", IN_ORDER)
    (tmp_path / "packed").write_bytes(gzip.compress((tmp_path / "data").read_bytes()))
    write(tmp_path / "other", SWAPPED)
    wanted = rows(shuffled(name, tmp_path / "data", **params), "--steps", 8)[3:]
    with own_server(tmp_path) as server:
        resume = save_state(shuffled(name, f"{server.url}/data", **params), tmp_path)
        for path in tmp_path / "data", tmp_path / "packed", f"{server.url}/data":
            assert rows(shuffled(name, path, **params), *resume) == wanted
        assert_refused(shuffled(name, f"{server.url}/other", **params), resume)


def test_remote_files_that_outgrow_the_cache_are_saved_after_the_last_epoch(tmp_path):
    for file in range(4):
        np.save(tmp_path / f"{file}.npy", np.full((2, 50_000), file, np.uint8))
    small = {"FEEDLINE_CACHE_SIZE": "250K"}
    with own_server(tmp_path) as server:
        remote = [{"npy": {"path": f"{server.url}/{{0..3}}.npy"}}]
        for _ in range(2):  # the second run finds some of the copies
            feedline("run", remote, "--save-state", tmp_path / "state", env=small)
            resume = ["--resume", tmp_path / "state", "--epochs", 2, "--columns", "index"]
            assert len(rows([{"npy": {"path": tmp_path}}], *resume)) == 8


def test_large_tar_members_are_told_apart(tmp_path):
    pipeline = shuffled("webdataset", tmp_path / "a.tar")
    write_members(tmp_path / "a.tar", range(9), size=100_000)
    resume = save_state(pipeline, tmp_path)
    write_members(tmp_path / "a.tar", [*range(7), 8, 7], size=100_000)
    assert_refused(pipeline, resume)


def test_a_large_file_is_hashed_from_its_start_to_its_end(tmp_path):
    path, size = tmp_path / "tokens.bin", 200 << 20
    pipeline = shuffled("tokens", path, dtype="uint16", length=4)
    with path.open("wb") as file:
        file.truncate(size)
    resume = save_state(pipeline, tmp_path)
    for start, length in (size // 7, 1 << 16), (size // 2, 1 << 16), (size - 2, 2):
        with path.open("r+b") as file:
            os.pwrite(file.fileno(), b"\1" * length, start)
            assert_refused(pipeline, resume)
            os.pwrite(file.fileno(), bytes(length), start)
    assert len(rows(pipeline, *resume)) == 5


def test_a_stream_notices_that_its_current_file_was_reordered(tmp_path):
    for file in range(3):
        write_members(tmp_path / f"{file}.tar", range(20))
    pipeline = [{"webdataset": {"path": tmp_path, "stream": True}}]
    resume = save_state(pipeline, tmp_path, steps=30)
    assert rows(pipeline, *resume) == rows(pipeline)[30:35]
    write_members(tmp_path / "1.tar", [*range(8), *range(19, 7, -1)])
    assert "1.tar): the state is from other data" in failure(pipeline, *resume, status=1)


def save_after(change, pipeline, folder):
    """Calls `change` halfway. The second half overfills a pipe, so the run cannot end sooner."""
    (folder / "pipeline").write_text(json.dumps(pipeline))
    command = [BUILD / "feedline", "dump", folder / "pipeline", "--steps", "40000"]
    with subprocess.Popen(
        [*command, "--save-state", folder / "state"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | SANITIZERS,
    ) as process:
        for _ in range(20_000):
            process.stdout.readline()
        change()
        _, message = process.communicate()
    return process.returncode, message


def test_a_file_that_changed_during_the_run_is_not_hashed_in_its_place(tmp_path):
    path = tmp_path / "data"
    write_npy(path, range(20_000))
    cached = [{"npy": {"path": str(path)}}, "cache", "repeat"]
    status, message = save_after(lambda: write_npy(path, range(20_000, 0, -1)), cached, tmp_path)
    assert status == 1 and not (tmp_path / "state").exists()
    assert f"{path}: the file has changed since the pipeline was opened" in message


@pytest.mark.parametrize("mapped", [False, True])
def test_a_file_that_was_replaced_during_the_run_is_hashed_as_it_was_read(tmp_path, mapped):
    path, old, new = tmp_path / "data", tmp_path / "old", tmp_path / "new"
    for file, order in (path, IN_ORDER), (old, IN_ORDER), (new, SWAPPED):
        write_npy(file, order)
    pipeline = shuffled("tokens", path, "repeat", length=2, map=mapped)
    assert save_after(lambda: new.replace(path), pipeline, tmp_path) == (0, "")
    resume = ["--resume", tmp_path / "state", "--steps", 5]
    assert_refused(pipeline, resume)
    old.replace(path)
    assert len(rows(pipeline, *resume)) == 5


def test_a_mapped_file_that_was_only_touched_is_saved(tmp_path):
    path = tmp_path / "data"
    write_npy(path, IN_ORDER)
    pipeline = shuffled("tokens", path, "repeat", length=2, map=True)
    assert save_after(lambda: os.utime(path, (1, 1)), pipeline, tmp_path) == (0, "")
    assert len(rows(pipeline, "--resume", tmp_path / "state", "--steps", 5)) == 5


def bytes_read(action):
    """The kernel adds what a child has read to its parent's count, once the child has ended."""

    def count():
        return int(Path("/proc/self/io").read_text().split()[1])

    before = count()
    action()
    return count() - before


needs_read_counts = pytest.mark.skipif(
    not os.path.exists("/proc/self/io"), reason="the kernel does not count bytes read"
)


@needs_read_counts
def test_a_file_is_read_within_the_budget_and_only_once_for_all_states(tmp_path):
    with (tmp_path / "tokens.bin").open("wb") as file:
        file.truncate(90 << 20)
    pipeline = shuffled("tokens", tmp_path / "tokens.bin", dtype="uint16", length=4)
    plain = bytes_read(lambda: feedline("run", pipeline, "--steps", 3))
    first, second = (bytes_read(lambda: save_state(pipeline, tmp_path)) - plain for _ in range(2))
    assert 63 << 20 < first < 65 << 20 and second < 1 << 20
    saved = (tmp_path / "state").read_bytes()
    for entry in (tmp_path / "cache").rglob("indexes/" + "?" * 32):
        entry.write_bytes(bytes(16))
    assert bytes_read(lambda: save_state(pipeline, tmp_path)) > 63 << 20
    assert (tmp_path / "state").read_bytes() == saved


@needs_read_counts
@pytest.mark.parametrize("name", ["text", "webdataset", "tfrecord"])
def test_the_first_open_reads_a_file_only_once(tmp_path, name):
    path, record = tmp_path / "data", b"x" * 2000
    if name == "webdataset":
        write_members(path, range(4000), size=len(record))
    else:
        path.write_bytes((record + b"\n" if name == "text" else frame(example(x=record))) * 4000)
    pipeline = shuffled(name, path, **({"raw": True} if name == "tfrecord" else {}))
    first, second = (bytes_read(lambda: feedline("plan", pipeline)) for _ in range(2))
    assert 0.8 < (first - second) / path.stat().st_size < 1.2


def test_one_edited_label_is_refused(tmp_path):
    labels = ["cat", "dog"] * 1000
    pipeline = shuffled("csv", tmp_path / "a.csv", "encode_label")
    (tmp_path / "a.csv").write_text("\n".join(["label", *labels]))
    resume = save_state(pipeline, tmp_path)
    labels[1900] = "ant"
    (tmp_path / "a.csv").write_text("\n".join(["label", *labels]))
    assert_refused(pipeline, resume, "other")


def test_classes_may_be_added_at_the_end_but_not_renumbered(tmp_path):
    def encoded(*classes, more=()):
        return shuffled("csv", tmp_path / "a.csv", *more, {"encode_label": {"classes": classes}})

    (tmp_path / "a.csv").write_text("label\n" + "cat\ndog\n" * 9)
    wanted = rows(encoded("cat", "dog", "eel"))[3:8]
    resume = save_state(encoded("cat", "dog", "eel"), tmp_path)
    assert rows(encoded("cat", "dog", "eel", "fox", more=["delay"]), *resume) == wanted
    assert len(rows(shuffled("csv", tmp_path / "a.csv"), *resume)) == 5
    for classes in ["dog", "cat", "eel"], ["ant", "cat", "dog", "eel"], ["cat", "dog"]:
        assert_refused(encoded(*classes), resume, "other classes")
        assert_refused([*encoded(*classes), "one_hot"], resume, "other classes")


def test_the_classes_that_a_source_names_are_known_too(tmp_path):
    for number in range(8):
        save(tmp_path / f"photos/{'ab'[number % 2]}/{number}.png", noise(2, 2))
    photos = shuffled("image_folder", tmp_path / "photos")
    resume = save_state(photos, tmp_path)
    assert_refused([*photos, {"encode_label": {"classes": ["b", "a"]}}], resume, "other classes")

    write_cifar(tmp_path / "a.bin", IN_ORDER)
    (tmp_path / "batches.meta.txt").write_text("\n".join("abcdefghij"))
    resume = save_state(shuffled("cifar", tmp_path / "a.bin"), tmp_path)
    (tmp_path / "batches.meta.txt").write_text("\n".join("bacdefghij"))
    assert_refused(shuffled("cifar", tmp_path / "a.bin"), resume, "other classes")
