"""`feedline pack` and `info`, and that a dataset appears whole or not at all."""

import base64
import io
import json
import os
import random
import resource
import signal
import subprocess
import time

import numpy as np
import pytest
from harness import (
    BUILD,
    arrays,
    difference,
    execute,
    feedline,
    folder,
    idx,
    noise,
    rows,
    save,
    shards,
    shared,
    summary,
    values,
)
from PIL import Image

SLOW = [{"range": {"count": 10**6}}, {"delay": {"wait_us": 1000}}]


def contents(dataset):
    return {path.name: path.read_bytes() for path in dataset.glob("*")}


def start_packing(pipeline, out, *arguments):
    command = [BUILD / "feedline", "pack", "-", out, *arguments]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
    with process.stdin:
        process.stdin.write(json.dumps(pipeline, default=str).encode())
    return process


def wait_for(path, process):
    while not path.exists() and process.poll() is None:
        time.sleep(0.0005)


@pytest.fixture
def photos(tmp_path):
    for i in range(9):
        save(tmp_path / "photos" / "abc"[i % 3] / f"{i}.png", noise(20 + i, 30, seed=i))
    return tmp_path / "photos"


@pytest.fixture
def out(tmp_path):
    (tmp_path / "packed").mkdir()
    return tmp_path / "packed/out"


def test_a_folder_comes_back_as_it_was(photos, out):
    assert "9 records in 3 shards" in feedline("pack", photos, out, "--shard-size", "7.5K").stdout
    assert rows([shards(out)]) == rows([folder(photos)])
    info = json.loads(feedline("info", out, "--json").stdout)
    assert [column["name"] for column in info["columns"]] == ["image", "label", "path"]
    assert info["columns"][1]["classes"] == ["a", "b", "c"]
    assert info["size"] == sum(path.stat().st_size for path in out.glob("*.mdb"))
    assert "3 classes: a, b, c" in feedline("info", out).stdout


def test_public_photos_train_alike_from_shards(out):
    feedline("pack", shared("photos"), out, "--shard-size", "4M")
    recipe = ["shuffle", "decode_image", {"random_resized_crop": {"size": 32}}]
    digests = [
        summary([s, *recipe], "--steps", 20) for s in (shards(out), folder(shared("photos")))
    ]
    assert digests[0]["digest"] == digests[1]["digest"]


def test_class_names_need_not_be_utf8(tmp_path, out):
    save(tmp_path / "photos" / os.fsdecode(b"caf\xe9") / "a.png", noise(4, 4))
    feedline("pack", tmp_path / "photos", out)
    assert os.fsdecode(b"caf\xe9") in feedline("info", out).stdout


def test_the_files_depend_on_neither_workers_batches_nor_a_launcher(tmp_path):
    source = [idx(tmp_path, noise(50, 6, 6), np.arange(50, dtype="u1")), "shuffle", "partition"]
    feedline("pack", source, tmp_path / "plain", "--workers", 0)
    for name, more, env in [
        ("torchrun", [], {"RANK": "1", "WORLD_SIZE": "4"}),
        ("mpirun", [], {"OMPI_COMM_WORLD_RANK": "9", "OMPI_COMM_WORLD_SIZE": "2"}),
        ("batched", [{"batch": {"size": 7}}], {}),
    ]:
        feedline("pack", source + more, tmp_path / name, "--workers", 3, env=env)
        assert contents(tmp_path / name) == contents(tmp_path / "plain")
    packed = rows([shards(tmp_path / "plain")], "--columns", "label,index")
    assert [row["label"] for row in packed] == values(source, "label")
    assert [row["index"] for row in packed] == list(range(50))


@pytest.mark.parametrize("seed", ["010", 2**64 - 1])
def test_a_seed_gives_the_order_that_it_gives_a_run(tmp_path, seed):
    source = [idx(tmp_path, noise(50, 6, 6), np.arange(50, dtype="u1")), "shuffle"]
    feedline("pack", source, tmp_path / "out", "--seed", seed)
    assert values([shards(tmp_path / "out")], "label") == values(source, "label", "--seed", seed)


def test_joined_batches_become_single_records(tmp_path, out):
    batched = [idx(tmp_path, noise(5, 2, 2)), {"batch": {"size": 2}}]
    feedline("pack", [{"concat": {"inputs": [batched, batched]}}], out)
    assert values([shards(out)], "image") == 2 * values(batched[:1], "image")


@pytest.mark.parametrize(
    ("params", "kind", "tolerance"),
    [({"format": "png"}, "PNG", 0), ({}, "JPEG", 8), ({"full_chroma": True}, "JPEG", 4)],
)
def test_photos_can_be_shrunk_as_they_are_packed(tmp_path, out, params, kind, tolerance):
    y, x = np.mgrid[:60, :80]
    save(tmp_path / "photos/a.png", np.dstack([2 * x, 2 * y, x + y]).astype("u1"))
    shrunk = [folder(tmp_path / "photos"), "decode_image", {"resize": {"size": [30, 40]}}]
    shrunk.append({"random_flip": {"p": 1}})
    feedline("pack", [*shrunk, {"encode_image": params}], out)
    image = Image.open(io.BytesIO(base64.b64decode(values([shards(out)], "image")[0])))
    assert image.format == kind
    assert difference(image, arrays(shrunk)[0]) <= tolerance


def test_an_endless_pipeline_is_refused(out):
    endless = [{"range": {"count": 3}}, "repeat"]
    assert "never ends" in feedline("pack", endless, out, status=2).stderr
    assert "7 records" in feedline("pack", [*endless, {"take": {"count": 7}}], out).stdout


def test_a_bad_sample_leaves_nothing(photos, out):
    (photos / "c/8.png").write_text("no picture")
    assert "8.png" in feedline("pack", [folder(photos), "decode_image"], out, status=1).stderr
    assert not os.listdir(out.parent)


def test_only_force_replaces_a_dataset(photos, out):
    feedline("pack", photos, out)
    before = contents(out)
    assert "--force" in feedline("pack", photos, out, status=1).stderr
    assert contents(out) == before
    feedline("pack", [shards(out), {"take": {"count": 2}}], out, "--force")
    assert rows([shards(out)]) == rows([folder(photos)])[:2]
    assert os.listdir(out.parent) == ["out"]


def test_force_replaces_nothing_but_a_dataset(photos, out):
    def refusal():
        return feedline("pack", photos, out, "--force", status=1).stderr

    out.symlink_to("nowhere")
    assert "leads nowhere" in refusal()
    out.unlink()
    out.write_text("mine")
    assert "Not a directory" in refusal() and out.read_text() == "mine"
    out.unlink()
    out.mkdir()
    assert "working folder" in execute(BUILD / "feedline", "pack", photos, ".", cwd=out).stderr
    (out / "manifest.json").write_text("{}")
    assert "not a Feedline dataset" in refusal() and contents(out) == {"manifest.json": b"{}"}
    (out / "manifest.json").unlink()
    feedline("pack", photos, out)
    (out / "notes.txt").write_text("mine")
    before = contents(out)
    assert "would lose 'notes.txt'" in refusal() and contents(out) == before


@pytest.mark.parametrize("limit", [100, 9000, 16384, 30_000])
def test_a_full_disk_leaves_the_old_dataset(photos, out, limit):
    feedline("pack", [{"range": {"count": 3}}], out)
    before = contents(out)
    result = execute(
        *(BUILD / "feedline", "pack", photos, out, "--force"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert result.returncode == 1 and "shard-00000.mdb: cannot write it" in result.stderr
    assert limit == 100 or "File too large" in result.stderr
    assert contents(out) == before and os.listdir(out.parent) == ["out"]


def test_a_second_writer_is_refused_and_an_interrupt_leaves_nothing(photos, out):
    with start_packing(SLOW, out) as process:
        try:
            wait_for(out.parent / ".out.partial/shard-00000.mdb", process)
            assert "another writer" in feedline("pack", photos, out, status=1).stderr
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 1 and not os.listdir(out.parent)


@pytest.mark.parametrize("replacing", [False, True])
def test_a_kill_at_any_moment_leaves_the_old_dataset_or_the_new(tmp_path, photos, replacing):
    pipeline, arguments = [folder(photos)], ("--force", "--shard-size", "5K")

    def start(out):
        """Gives the process once it has begun to write."""
        if replacing:
            feedline("pack", [{"range": {"count": 3}}], out)
        old = contents(out)
        process = start_packing(pipeline, out, *arguments)
        wait_for(out.parent / ".out.partial", process)
        return process, old

    process, _ = start(tmp_path / "whole/out")
    began = time.monotonic()
    assert process.wait() == 0
    duration, new = time.monotonic() - began, contents(tmp_path / "whole/out")

    moments = random.Random(replacing)
    for attempt in range(12):
        out = tmp_path / str(attempt) / "out"
        process, old = start(out)
        time.sleep(moments.uniform(0, 1.1 * duration))
        process.kill()
        process.wait()
        assert contents(out) in (old, new) and out.exists() == bool(contents(out))
        feedline("pack", pipeline, out, *arguments)
        assert contents(out) == new and os.listdir(out.parent) == ["out"]
