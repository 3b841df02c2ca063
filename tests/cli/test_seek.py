"""Seek indexes, as users meet them."""

import io
import json
import os
import struct

import numpy as np
import odd_jpegs
import pytest
import seek_oracle
import shard_oracle
from harness import (
    ROOT,
    arrays,
    failure,
    feedline,
    folder,
    needs_device,
    noise,
    save,
    shards,
    shared,
    summary,
)
from PIL import Image, ImageOps

INDEXED = "JPEGs decoded by their seek index"
COMMITTED = ROOT / "tests/shard/version-1-indexed"
CACHE = {"cache": {"size": "1M"}}
HALF_HWC = {"normalize": {"dtype": "float16", "layout": "hwc"}}
CROP = [{"random_resized_crop": {"size": 32}}, "random_flip", {"batch": {"size": 5}}]


def digest_and_indexed(pipeline, *arguments, env=None):
    """Nothing is kept, so a file has only the index that it was packed with."""
    run = summary(pipeline, *arguments, env={"FEEDLINE_CACHE_SIZE": "0", **(env or {})})
    return run["digest"], sum(op["counters"].get(INDEXED, 0) for op in run["operators"])


def files_and_indexes(dataset):
    """Of a dataset of one shard, whose only payload is its files."""
    (shard,) = shard_oracle.read_manifest(dataset)["shards"]
    whole = (dataset / shard["file"]).read_bytes()
    for number in range(shard["records"]):
        row = shard_oracle.ROW.unpack_from(whole, shard["table_offset"] + 64 * number)
        payload = whole[row[3] :][: row[5]]
        end = 4 + struct.unpack_from("<I", payload)[0]
        yield payload[4:end], payload[end + 5 : -1]


@pytest.fixture
def packed(tmp_path):
    """Six JPEGs that can have an index and two images that cannot, packed with and without."""
    photos = tmp_path / "photos/a"
    for i in range(5):
        save(photos / f"{i}.jpg", noise(50 + i, 99, seed=i), subsampling=i % 3, optimize=i > 2)
    save(photos / "grey.jpg", noise(40, 200, 1))
    save(photos / "progressive.jpg", noise(50, 50), progressive=True)
    save(photos / "other.png", noise(9, 9))
    feedline("pack", photos.parent, tmp_path / "indexed")
    feedline("pack", photos.parent, tmp_path / "plain", "--no-seek-index")
    return tmp_path / "indexed", tmp_path / "plain"


def test_the_index_has_the_documented_format_and_size(packed, tmp_path):
    stored = list(files_and_indexes(packed[0]))
    originals = sorted((tmp_path / "photos/a").iterdir())
    assert [file for file, _ in stored] == [path.read_bytes() for path in originals]
    assert [bool(index) for _, index in stored] == 6 * [True] + 2 * [False]
    for file, index in stored[:6]:
        assert index == seek_oracle.index_of(file, index[0])
        assert len(index) + 5 <= 0.04 * len(file)
    with_index, without = (shard_oracle.read_manifest(path)["columns"] for path in packed)
    name = "image seek index"
    assert with_index == [
        *without,
        shard_oracle.column(name, "bytes", optional=True, seek_index_of="image"),
    ]
    assert not any(index for _, index in files_and_indexes(packed[1]))


def test_the_committed_dataset_opens_and_its_index_is_used(tmp_path):
    for file, index in files_and_indexes(COMMITTED):
        assert index == seek_oracle.index_of(file, index[0])
    feedline("verify", COMMITTED)
    feedline("pack", COMMITTED, tmp_path / "plain", "--no-seek-index")
    corner = ["decode_image", {"random_crop": {"size": 9}}]
    wanted, _ = digest_and_indexed([shards(tmp_path / "plain"), *corner], "--epochs", 9)
    assert digest_and_indexed([shards(COMMITTED), *corner], "--epochs", 9) == (wanted, 9 * 4)


@pytest.mark.parametrize(
    "between",
    [[], ["shuffle", "cache"], [{"shuffle_buffer": {"size": 3}}], [{"delay": {"wait_us": 1}}]],
)
def test_the_index_travels_with_its_file_and_changes_no_byte(packed, between):
    arguments = ("--epochs", 3, "--device", "host")
    (got, indexed), (wanted, none) = (
        digest_and_indexed([shards(path), *between, "decode_image", *CROP], *arguments)
        for path in packed
    )
    assert (got, none) == (wanted, 0) and indexed > 0
    files = [summary([shards(path), *between], *arguments)["digest"] for path in packed]
    assert files[0] == files[1]


@pytest.mark.parametrize(
    "steps",
    [
        [{"random_resized_crop": {"size": 112}}, "random_flip", "normalize"],
        [{"resize": {"size": 130}}, {"center_crop": {"size": 117}}, "random_flip", HALF_HWC],
        [{"resize": {"size": [190, 140]}}, {"resize": {"size": 30, "interpolation": "bicubic"}}],
        [{"resize": {"size": 120}}, {"random_crop": {"size": 112, "padding": 4}}, "normalize"],
        ["random_flip", {"center_crop": {"size": 128}}, "normalize"],
    ],
)
def test_rows_that_are_made_as_they_are_read_equal_those_of_separate_steps(tmp_path, steps):
    """The oracle is libjpeg-turbo's decode, and plain C on one whole image after another."""
    for i in range(8):
        exif = Image.Exif()
        exif[0x112] = 1 + i % 2 if i < 6 else i - 2  # the orientation
        pixels = noise(140 + i, 190, 1 if i == 3 else 3, seed=i)
        save(tmp_path / f"photos/a/{i}.jpg", pixels, subsampling=i % 3, exif=exif)
    feedline("pack", tmp_path / "photos", tmp_path / "indexed")
    rest, arguments = ["decode_image", *steps], ("--epochs", 3, "--device", "host")
    wanted, _ = digest_and_indexed(
        [folder(tmp_path / "photos"), *rest], *arguments, "--no-fuse", env={"FEEDLINE_CPU": "c"}
    )
    for isa in ("avx2", "avx512"):
        pipeline = [shards(tmp_path / "indexed"), *rest]
        got, indexed = digest_and_indexed(pipeline, *arguments, env={"FEEDLINE_CPU": isa})
        assert got == wanted and indexed > 0


def test_datasets_with_and_without_are_read_as_one(packed):
    indexed, plain = packed
    rest = ["shuffle", "decode_image", {"center_crop": {"size": 9}}]
    for join in (shards, lambda paths: {"concat": {"inputs": [[shards(p)] for p in paths]}}):
        wanted, _ = digest_and_indexed([join([plain, plain]), *rest])
        assert digest_and_indexed([join([plain, indexed]), *rest]) == (wanted, 6)


def test_packing_again_adds_drops_or_renews_the_index(packed, tmp_path):
    indexed, plain = packed
    again = tmp_path / "again"
    for source, options, wanted in [(plain, [], indexed), (indexed, ["--no-seek-index"], plain)]:
        for batching in ([], [{"batch": {"size": 3}}]):
            feedline("pack", [shards(source), *batching], again, "--force", *options)
            assert list(files_and_indexes(again)) == list(files_and_indexes(wanted))
    feedline("pack", [shards(indexed), "decode_image", "encode_image"], again, "--force")
    for file, index in list(files_and_indexes(again))[:6]:
        assert index == seek_oracle.index_of(file, index[0])


@pytest.mark.parametrize("setting", ["c", "best", pytest.param("opencl", marks=needs_device)])
def test_crops_of_every_shared_jpeg_are_the_same_with_the_index(tmp_path, setting):
    """CROP_EPOCHS=2000 makes it thousands of each."""
    source = folder(shared(""), extensions=["jpg", "jpeg"], metadata=False)
    feedline("pack", [source], tmp_path / "indexed")
    feedline("pack", [source], tmp_path / "plain", "--no-seek-index")
    epochs = int(os.environ.get("CROP_EPOCHS", 2))
    rest = [
        "to_device",
        {"decode_image": {"on_error": "skip"}},
        {"random_resized_crop": {"size": 61, "scale": [0.001, 1], "interpolation": "nearest"}},
        {"batch": {"size": 16}},
    ]
    wanted, _ = digest_and_indexed(
        [shards(tmp_path / "plain"), *rest], "--epochs", epochs, "--device", "host"
    )
    got, indexed = digest_and_indexed(
        [shards(tmp_path / "indexed"), *rest],
        *("--epochs", epochs, "--device", "opencl" if setting == "opencl" else "host"),
        env={"FEEDLINE_CPU": "c"} if setting == "c" else None,
    )
    assert got == wanted and indexed > 50 * epochs  # plain C seeks only for small crops


def store(dataset, files, indexes):
    """With sound checksums, whatever the indexes hold."""
    index = shard_oracle.column("seek", "bytes", optional=True, seek_index_of="image")
    records = [
        {"image": np.array(file, object), "seek": np.array(own, object)}
        for file, own in zip(files, indexes, strict=True)
    ]
    return shard_oracle.write(dataset, [shard_oracle.column("image", "bytes"), index], records)


WITH_INDEX = [
    {"steps": (1, 1)},
    {"steps": (0, 3)},
    {"steps": (1, 1500)},
    {"ids": (0, 255, 7)},
    {"ids": (3, 2, 1), "markers": []},
    {"ids": b"RGB"},
    {"ids": b"RGB", "markers": [odd_jpegs.adobe(1)]},
    {"markers": [odd_jpegs.JFIF, odd_jpegs.adobe(0)]},
    {"markers": [odd_jpegs.exif(7, thumbnail=odd_jpegs.write(0, (8, 8), restarts=[1]))]},
    {"ids": (9,)},
    {"restarts": (5, 1)},
    {"restarts": (2, 0)},
    {"restarts": (2,), "padding": "0"},
    {"tables": (1,)},
    {"size": (700, 1)},
]
WITHOUT_INDEX = [
    {"energy": 2100},
    {"steps": (30000, 65535)},
    {"ids": b"RGB", "markers": []},
    {"markers": [odd_jpegs.adobe(0)]},
    {"restarts": (2,), "fill": b"\xff"},
    {"tables": (2, 3)},
]


@pytest.mark.parametrize("device", ["host", pytest.param("opencl", marks=needs_device)])
def test_odd_files_give_libjpegs_pixels(tmp_path, device):
    kinds = [
        {"sampling": sampling, **kind}
        for kind in WITH_INDEX + WITHOUT_INDEX
        for sampling in [(1, 1), (2, 1), (2, 2)]
    ]
    files = [odd_jpegs.write(seed, **kind) for seed, kind in enumerate(kinds)]
    photos, dataset = tmp_path / "photos/a", tmp_path / "odd"
    photos.mkdir(parents=True)
    for number, file in enumerate(files):
        (photos / f"{number:03}.jpg").write_bytes(file)
    feedline("pack", photos.parent, dataset)
    indexed = [bool(index) for _, index in files_and_indexes(dataset)]
    assert indexed == 3 * len(WITH_INDEX) * [True] + 3 * len(WITHOUT_INDEX) * [False]
    pipeline = [shards(dataset), "to_device", "decode_image", {"batch": {"size": 1}}]
    decoded = arrays(pipeline, "--device", device)
    for kind, file, (got,) in zip(kinds, files, decoded, strict=True):
        wanted = ImageOps.exif_transpose(Image.open(io.BytesIO(file))).convert("RGB")
        assert np.array_equal(got, wanted), kind


@pytest.mark.parametrize("device", ["host", pytest.param("opencl", marks=needs_device)])
def test_a_stale_index_is_refused_whatever_the_crop_and_the_cache(packed, tmp_path, device):
    file, index = next(files_and_indexes(packed[0]))
    commented = file[:2] + odd_jpegs.segment(0xFE, b"edited") + file[2:]
    without_jfif = file[:2] + file[20:]
    files = [file, commented, without_jfif, file, file]
    indexes = [index, index, index, index[:2] + bytes(8) + index[10:], index[:5]]
    start = [shards(store(tmp_path / "stale", files, indexes)), CACHE]
    rest = [{"decode_image": {"on_error": "skip"}}, {"random_crop": {"size": 1}}, CROP[-1]]
    result = feedline("run", start + rest, "--json", "--epochs", 8, "--device", device)
    run = json.loads(result.stdout)
    assert run["samples"] == 8
    assert sorted(bad["index"] for bad in run["bad_samples"]) == [1, 2, 3, 4]
    assert all("does not agree with its seek index" in bad["message"] for bad in run["bad_samples"])


@needs_device
def test_a_device_cache_counts_the_headers_that_the_host_keeps_too(tmp_path):
    file = odd_jpegs.write(0, markers=[(0xFE, bytes(60000))])
    pipeline = [shards(store(tmp_path / "one", [file], [b""])), CACHE, "decode_image", *CROP]
    held = summary(pipeline, "--device", "opencl")["operators"][1]["counters"]["bytes"]
    assert 0 < held - len(file) - 60000 < 2000


@needs_device
def test_what_a_device_cannot_do_with_files_is_refused_by_name(packed):
    start = [shards(packed[0]), {"to_device": {"device": "opencl"}}]
    assert "no drafts" in failure([*start, {"decode_image": {"draft": True}}, *CROP], status=2)
    assert "put decode_image before" in failure([*start, CROP[-1]], status=2)
