"""dedup, cache and devices, as users meet them."""

import json
import re

import numpy as np
import pytest
from harness import (
    BUILD,
    EXAMPLES,
    arrays,
    difference,
    execute,
    failure,
    feedline,
    folder,
    idx,
    needs_device,
    noise,
    plain_build_only,
    save,
    shared,
    summary,
    values,
)


@pytest.fixture
def sets(tmp_path):
    seeds = {"train": {"cat": [0, 1, 0], "dog": [2, 1]}, "test": {"dog": [9, 2, 0]}}
    for name, classes in seeds.items():
        for label, images in classes.items():
            for number, seed in enumerate(images):
                save(tmp_path / name / label / f"{number}.png", noise(4, 4, seed=seed))
    return tmp_path / "train", tmp_path / "test"


def pairs(*arguments):
    lines = map(json.loads, feedline("dedup", *arguments, "--json").stdout.splitlines())
    return [(p["record"]["index"], p["same_as"]["index"], p["labels_disagree"]) for p in lines]


def test_dedup_lists_duplicates_disagreements_and_leaks(sets, tmp_path):
    train, test = sets
    feedline("pack", train, tmp_path / "packed")
    for dataset in (train, tmp_path / "packed"):
        assert pairs(dataset) == [(2, 0, False), (4, 1, True)]
        assert pairs(test, "--against", dataset) == [(1, 3, False), (2, 0, True)]
    result = feedline("dedup", train)
    assert (
        f"4 {train}/dog/1.png (dog) = 1 {train}/cat/1.png (cat)  labels disagree" in result.stdout
    )
    assert "2 of 5 records repeat an earlier one; the labels of 1 disagree" in result.stderr
    assert pairs(test) == []


def test_the_operator_leaves_duplicates_out_and_bad_records_to_on_error(sets, tmp_path):
    train, _ = sets
    feedline("pack", train, tmp_path / "packed")
    assert values([{"shards": {"path": tmp_path / "packed"}}, "dedup"], "index") == [0, 1, 3]
    (train / "dog/2.png").symlink_to("nowhere.png")
    assert "2.png" in failure([folder(train), "dedup"])
    assert values([folder(train, on_error="skip"), "dedup"], "index") == [0, 1, 3]
    assert "name a key" in failure("[range: {count: 3}, dedup]", status=2)


def test_without_opencl_auto_takes_the_host_and_opencl_is_an_error(sets, tmp_path):
    (tmp_path / "none").mkdir()
    env = {"OCL_ICD_VENDORS": str(tmp_path / "none"), "OCL_ICD_FILENAMES": ""}
    pipeline = [folder(sets[0]), "dedup", "decode_image", "cache", {"batch": {"size": 2}}]
    run = summary(pipeline, "--epochs", 2, "--workers", 0, env=env)
    assert run["device"] == "host" and run["operators"][3]["counters"]["hits"] == 3
    assert "no OpenCL device" in failure(pipeline, "--device", "opencl", status=2, env=env)
    assert execute(BUILD / "feedline", "devices", env=env).stdout.startswith("host")
    assert "FEEDLINE_DEVICE is 'cuda'" in failure(
        pipeline, status=2, env={"FEEDLINE_DEVICE": "cuda"}
    )


def test_the_kernels_are_listed():
    listing = execute(BUILD / "feedline", "devices", "--kernels").stdout
    assert "warp(plan: int32 input, source: uint8 input, target: float16 output" in listing


@needs_device
@pytest.mark.parametrize("start", [["to_device"], [{"resize": {"size": 256}}, "cache"]])
def test_photos_on_the_device_are_within_one_level(start):
    source = [folder(shared("photos")), {"take": {"count": 8}}, {"decode_image": {"draft": True}}]
    pipeline = [
        *source,
        *start,
        {"random_resized_crop": {"size": 100}},
        "random_flip",
        {"batch": {"size": 4}},
    ]
    host, device = (
        arrays(pipeline, "--epochs", 2, "--device", name) for name in ("host", "opencl")
    )
    assert difference(host, device) <= 1
    assert "opencl:" in failure(pipeline, "--device", "opencl:99", status=2)


@needs_device
@plain_build_only
def test_the_example_learns_on_the_device(tmp_path):
    labels = (np.arange(1280) % 10).astype(np.uint8)
    images = noise(1280, 28, 28) // 4
    images[np.arange(1280), 2 * labels + 4] += 190
    feedline("pack", [idx(tmp_path, images, labels)], tmp_path / "packed")
    result = execute(
        BUILD / "examples/train_opencl",
        EXAMPLES / "mnist_cached.yaml",
        f"data={tmp_path}/packed",
    )
    shares = [float(share) for share in re.findall(r"([\d.]+)% right", result.stdout)]
    assert result.returncode == 0 and shares[2] > max(shares[0], 40), result.stderr
