"""Each allocation, thread start, read, write and OpenCL call fails in turn; see faults/sweep.c."""

import gzip
import json
import os
import pickle
import resource
import select
import shutil
import signal
import subprocess
from pathlib import Path
from subprocess import PIPE

import lmdb
import numpy as np
import pytest
import servers
from harness import (
    BUILD,
    SANITIZERS,
    execute,
    feedline,
    idx_bytes,
    needs_device,
    noise,
    save,
    slow_under_tsan,
)
from record_oracles import Datum, example, frame, write_mindrecord, write_tar

# ThreadSanitizer finds no leaks, and would only slow these.
pytestmark = slow_under_tsan

CROP = "decode_image, random_resized_crop: {size: 8}, random_flip, normalize, batch: {size: 2}"
SOURCES = {
    "images": f"image_folder: {{path: ../images, on_error: skip}}, shuffle, {CROP}",
    "metadata": "concat: {inputs: [[image_folder: {path: ../described}],"
    " [image_folder: {path: ../described, classes: ../described}]]}",
    "shards": f"shards: {{path: ../shards}}, dedup, category: {{per_class: 2}}, {CROP}",
    "idx": "idx: {images: ../idx}, split: {parts: {a: 0.5, b: 0.5}, part: a}, cache",
    "webdataset": "webdataset: {path: '../{0..1}.t*', on_error: skip}, shuffle",
    "labels": "npy: {path: ../labels.npy}, encode_label: {column: data}, take: {count: 1}",
    "tfrecord": "tfrecord: {path: ../a.tfrecord.gz, on_error: skip}, sample: {count: 3}",
    "mindrecord": "mindrecord: {path: ../a.mindrecord, on_error: skip}",
    "lmdb": "lmdb: {path: ../lmdb, on_error: skip}",
    "npy": "npy: {path: ../a.npy, on_error: skip}",
    "cifar": "cifar: {path: ../cifar, part: test, on_error: skip}",
    "tokens": "tokens: {path: ../idx, dtype: uint8, length: 9, map: true}",
    "csv": "csv: {path: ../a.csv, on_error: skip}, encode_label, load_file: {root: ../images}",
    "jsonl": "jsonl: {path: ../a.jsonl, on_error: skip},"
    " bucket: {column: ids, boundaries: [1], size: 2}",
    "text": "text: {path: ../a.jsonl}, shuffle_buffer: {size: 2}",
    "unbatch": "jsonl: {path: ../a.jsonl}, unbatch: {columns: ids}, repeat: {count: 4},"
    " shuffle_buffer: {size: 2}, batch: {size: 20}, unbatch",
}
REMOTE = {
    "blocks": "shards: {path: URL/shards, workers: 2}",
    "records": "shards: {path: URL/large, keep_records: 0, workers: 2}",
    "files": "webdataset: {path: 'URL/{0.tar,1.txz}', stream: false, workers: 2}",
    "stream": "webdataset: {path: 'URL/{0.tar,1.txz}'}",
}
TREE = """mix: {count: 9, inputs: [[range: {count: 5}, shuffle, shuffle_buffer: {size: 3}],
    [concat: {inputs: [[range: {count: 2}], [range: {count: 3}]]}, repeat: {count: 2}]]},
    delay: {wait_us: 1}, partition, batch: {size: 2}"""
PACKED = "image_folder: {path: ../images}"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    for number, kind in enumerate(["jpg", "png", "webp", "bmp", "tif", "ppm"]):
        save(folder / f"images/{number % 2}/a.{kind}", noise(40, 56, seed=number))
    feedline("pack", folder / "images", folder / "shards", "--shard-size", "8K")
    save(folder / "photos/0/a.png", noise(120, 120))
    feedline("pack", folder / "photos", folder / "large")
    save(folder / "described/a.png", noise(4, 4))
    (folder / "described/metadata.csv").write_text("file_name,label,n\na.png,cat,1\na.png,dog,2\n")
    (folder / "idx").write_bytes(gzip.compress(idx_bytes(noise(8, 3, 3))))
    write_tar(folder / "0.tar", [("a.txt", b"a"), ("a.cls", b"1")])
    write_tar(folder / "1.txz", [("b.txt", b"b"), ("b.cls", b"2")], "w:xz")
    records = [frame(example(n=[1] * n, name=b"x")) for n in (1, 1, 2)]
    (folder / "a.tfrecord.gz").write_bytes(gzip.compress(b"".join(records)))
    for name in ("a.mindrecord", "b"):
        write_mindrecord(folder / name, [[(1, [2, 3])], [(4, [5])]], ["a.mindrecord", "b"])
    with lmdb.open(str(folder / "lmdb")) as environment, environment.begin(write=True) as writing:
        writing.put(b"k", Datum(channels=1, height=1, width=2, data=b"ab").SerializeToString())
    np.save(folder / "a.npy", np.array([["a", "b"], ["c", "d"]]).T)
    np.save(folder / "labels.npy", np.array(["b", "a"]))
    (folder / "cifar").mkdir()
    batch = {"labels": [1], "data": noise(32, 32).reshape(1, -1)}
    (folder / "cifar/test_batch").write_bytes(pickle.dumps(batch))
    (folder / "cifar/batches.meta.txt").write_text("\n".join("abcdefghij"))
    (folder / "a.csv").write_text('path,label,x\n0/a.jpg,cat,1.5\n"1/a.png",dog,\n')
    lines = [{"ids": [1] * n, "words": "several words", "y": {"z": 0.25}} for n in (1, 2, 3)]
    (folder / "a.jsonl").write_text("\n".join(map(json.dumps, lines)))
    return folder


@pytest.fixture
def sweep(data, tmp_path):
    def run(job, fault, pipeline, workers=0, every=1):
        folder = data / tmp_path.name
        (folder / "cache/feedline").mkdir(parents=True)
        kernels = BUILD.parent / "build/cache/feedline/kernels"
        if kernels.exists():
            (folder / "cache/feedline/kernels").symlink_to(kernels)
        text = pipeline if job == "table" else f"[{pipeline}]"
        every = 1 if os.environ.get("EVERY_FAULT") else every
        result = execute(BUILD / "tests/faults/sweep", job, fault, workers, text, every, cwd=folder)
        assert result.returncode == 0, result.stderr
        assert int(result.stdout) > 0

    return run


@pytest.mark.parametrize("fault", ["memory", "read"])
@pytest.mark.parametrize("source", SOURCES)
def test_reading_each_source(sweep, source, fault):
    # A read that fails is a bad sample, which may be skipped. A lack of memory never is.
    pipeline = (
        SOURCES[source].replace(", on_error: skip", "") if fault == "read" else SOURCES[source]
    )
    sweep("run", fault, pipeline)


@pytest.mark.parametrize("source", ["webdataset", "shards"])
def test_threads_that_work_while_it_opens(sweep, source):
    sweep("run", "thread", SOURCES[source], workers=2)


@pytest.mark.parametrize("harm", ["vanish", "shrink"])
@pytest.mark.parametrize("source", SOURCES)
def test_files_that_go_in_mid_run(data, tmp_path, source, harm):
    """The run is held up by a full pipe, and then gives a right beginning, and else an error."""
    copy = shutil.copytree(data, tmp_path / "data", ignore=shutil.ignore_patterns("test_*_*"))
    (copy / "here").mkdir()
    pipeline = SOURCES[source].replace(", on_error: skip", "").replace(", map: true", "")
    (tmp_path / "p.yaml").write_text(f"[{pipeline}]")
    command = [BUILD / "feedline", "dump", tmp_path / "p.yaml", "--workers=0", "--epochs=1000"]
    options = {"cwd": copy / "here", "env": {**os.environ, **SANITIZERS}, "text": True}
    command.append(f"--steps={12 if 'decode_image' in pipeline or source == 'cifar' else 1000}")
    whole = subprocess.check_output(command, **options)
    with subprocess.Popen(command, stdout=PIPE, stderr=PIPE, pipesize=4096, **options) as process:
        select.select([process.stdout], [], [])
        for file in filter(Path.is_file, list(copy.rglob("*"))):
            file.unlink() if harm == "vanish" else os.truncate(file, 1)
        given, said = process.communicate()
    assert len(whole) > 3 * 4096 and whole.startswith(given)
    assert (process.returncode, given) == (0, whole) or (
        process.returncode == 1 and "sample" in said
    )


@pytest.mark.parametrize("killed", [False, True])
@pytest.mark.parametrize("job", ["dump", "show"])
def test_the_commands_own_files_are_whole_or_old(data, tmp_path, job, killed):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if killed else signal.SIG_IGN)

    file = tmp_path / ("sheet.png" if job == "show" else "image-000000.npy")
    old = "old" if job == "show" else None  # dump replaces no file
    if old:
        file.write_text(old)
    where = ["-o", file] if job == "show" else ["--npy", tmp_path, "--columns", "image"]
    pipeline = f"[image_folder: {{path: {data}/images}}, {CROP}]"
    result = execute(BUILD / "feedline", job, "-", *where, text=pipeline, preexec_fn=limit_files)
    assert result.returncode == (-signal.SIGXFSZ if killed else 1)
    assert (file.read_text() if file.exists() else None) == old
    assert killed or "File too large" in result.stderr


@pytest.mark.parametrize("fault", ["write", "full_disk", "kill"])
def test_writing_to_the_cache_folder(sweep, fault):
    sweep("run", fault, SOURCES["webdataset"])


@pytest.mark.parametrize("fault", ["memory", "thread", "read", "write", "full_disk", "kill"])
@pytest.mark.parametrize("source", REMOTE)
def test_reading_from_a_server(sweep, data, tmp_path, monkeypatch, source, fault):
    servers.isolate(monkeypatch, tmp_path)
    every = {"memory": 19, "thread": 1}.get(fault, 7)
    with servers.own_server(data) as server:
        sweep("run", fault, REMOTE[source].replace("URL", server.url), workers=1, every=every)


@pytest.mark.parametrize("fault", ["memory", "thread", "read", "write", "full_disk", "kill"])
@pytest.mark.parametrize("job", ["watch", "resume", "pack"])
def test_jobs_that_write(sweep, job, fault):
    sweep(
        job,
        fault,
        PACKED if job == "pack" else TREE,
        workers=2,
        every=7 if fault in ("memory", "read") else 1,
    )


def test_the_table_on_the_host(sweep):
    sweep("table", "memory", "host")


@needs_device
@pytest.mark.skipif("asan" in BUILD.name and not os.environ.get("EVERY_FAULT"), reason="it is slow")
@pytest.mark.parametrize("fault", ["memory", "opencl"])
@pytest.mark.parametrize("step", ["table", "to_device", "cache"])
def test_the_device(sweep, step, fault):
    if step == "table":
        sweep("table", fault, "opencl", every=41)
    else:
        sweep(
            "run",
            fault,
            f"shards: {{path: ../shards}}, {step}: {{device: opencl}}, {CROP}",
            every=1 if (step, fault) == ("to_device", "memory") else 41,
        )


@needs_device
@pytest.mark.skipif("asan" in BUILD.name and not os.environ.get("EVERY_FAULT"), reason="it is slow")
@pytest.mark.parametrize("fault", ["memory", "opencl"])
def test_views_that_the_device_makes_in_parts(sweep, fault):
    pipeline = (
        "image_folder: {path: ../images}, take: {count: 2}, to_device: {device: opencl},"
        " decode_image, copy: {to: other}, center_crop: {size: 8, column: other},"
        " random_resized_crop: {size: 8}, normalize, batch: {size: 2}, mixup"
    )
    sweep("parts", fault, pipeline, every=23)
