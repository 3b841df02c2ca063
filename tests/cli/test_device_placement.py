"""Which work the planner gives to a device, when the pipeline itself asks for none."""

import numpy as np
import pytest
from harness import failure, folder, needs_device, noise, plan, save, slow_under_tsan, summary

pytestmark = needs_device

DEVICE = ("--device", "opencl")
CROP = {"random_resized_crop": {"size": 12}}
BATCH = {"batch": {"size": 4}}
HOST_ONLY = {"cast": {"column": "image", "dtype": "uint16"}}


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    path = tmp_path_factory.mktemp("photos")
    for number in range(7):
        pixels = np.repeat(noise(10 + number, 9, seed=number), 4, axis=1)
        save(path / f"{number % 2}/{number}.{'png' if number == 3 else 'jpg'}", pixels)
    return folder(path)


def notes(pipeline, *arguments):
    passes = plan(pipeline, *arguments)["planner"]
    return next(one["notes"] for one in passes if one["name"] == "place_device")


def entries(pipeline, *arguments):
    """The operators at which a column enters the device."""
    return [note.split()[1] for note in notes(pipeline, *arguments) if note.startswith("from ")]


def view(column, *more):
    return [{"random_resized_crop": {"size": 12, "column": column}}, *more]


PLACEMENTS = {
    "plain": (["decode_image", CROP, "random_flip", "normalize", BATCH], ["decode_image"]),
    "draft": ([{"decode_image": {"draft": True}}, CROP, BATCH], ["random_resized_crop"]),
    "host-only operator": (["decode_image", CROP, HOST_ONLY, "normalize", BATCH], ["normalize"]),
    "host-only operator last": (["decode_image", CROP, HOST_ONLY, BATCH], []),
    "to_device too early": (
        ["to_device", "decode_image", CROP, HOST_ONLY, "random_flip", BATCH],
        ["random_flip"],
    ),
    "another column": (
        ["decode_image", CROP, {"cast": {"column": "label", "dtype": "int32"}}, BATCH],
        ["decode_image"],
    ),
    "no batch": (["decode_image", CROP], []),
    "dropped": (["decode_image", CROP, {"select": {"columns": "label"}}, BATCH], []),
    "padding of other columns": (
        ["decode_image", CROP, {"pad_batch": {"size": 4}}],
        ["decode_image"],
    ),
    "padding of images": (["decode_image", "random_flip", {"pad_batch": {"size": 4}}], []),
    "cache with no size": (["decode_image", "cache", CROP, BATCH], ["random_resized_crop"]),
    "files in a cache with no size": (["cache", "decode_image", CROP, BATCH], ["decode_image"]),
    "cache with a size": (["decode_image", {"cache": {"size": "1M"}}, CROP, BATCH], ["cache"]),
    "to_device on the host": (
        ["decode_image", {"to_device": {"device": "host"}}, CROP, BATCH],
        [],
    ),
    "shuffle_buffer": (
        ["decode_image", CROP, {"shuffle_buffer": {"size": 3}}, BATCH],
        ["decode_image"],
    ),
    "large shuffle_buffer": (
        ["decode_image", CROP, {"shuffle_buffer": {"size": 5000}}, "random_flip", BATCH],
        ["random_flip"],
    ),
    "to_device before a large shuffle_buffer": (
        ["decode_image", "to_device", CROP, {"shuffle_buffer": {"size": 5000}}, BATCH],
        ["to_device"],
    ),
    "views": (
        ["decode_image", {"copy": {"to": ["a", "b"]}}, CROP, *view("a"), *view("b"), BATCH],
        ["decode_image"],
    ),
    "views without the original": (
        [
            *["decode_image", "random_flip", {"copy": {"to": ["a", "b"]}}, *view("a"), *view("b")],
            *[{"select": {"columns": ["a", "b"]}}, BATCH],
        ],
        ["decode_image"],
    ),
    "an unchanged copy": (["decode_image", CROP, {"copy": {"to": "a"}}, BATCH], ["decode_image"]),
    "one view on the host": (
        ["decode_image", {"copy": {"to": "a"}}, CROP, HOST_ONLY, *view("a"), BATCH],
        ["random_resized_crop"],
    ),
}


@pytest.mark.parametrize("name", PLACEMENTS)
def test_the_device_begins_as_early_as_it_can_and_gives_the_hosts_bytes(photos, name):
    operators, expected = PLACEMENTS[name]
    pipeline = [photos, "shuffle", *operators]
    assert entries(pipeline, *DEVICE) == expected
    host = summary(pipeline, "--epochs", 2, "--device", "host")
    for fusion in ([], ["--no-fuse"]):
        device = summary(pipeline, "--epochs", 2, *DEVICE, *fusion)
        assert device["digest"] == host["digest"]
        assert (device["device"] != "host") == bool(expected)


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        ([], ["decode_image"] * 2),
        ([HOST_ONLY, {"cast": {"column": "image", "dtype": "uint8"}}], ["random_flip"]),
    ],
)
def test_a_joined_column_is_on_the_device_in_all_inputs_or_in_none(photos, second, expected):
    inputs = [[photos, "decode_image", CROP], [photos, "decode_image", CROP, *second]]
    pipeline = [{"concat": {"inputs": inputs}}, "random_flip", BATCH]
    assert entries(pipeline, *DEVICE) == expected
    assert summary(pipeline, *DEVICE)["digest"] == summary(pipeline, "--device", "host")["digest"]


SHRINK = {"resize": {"size": [12, 12]}}
SHRINKING = {
    "resize": [SHRINK],
    "flip first": [
        "random_flip",
        {"resize": {"size": 20}},
        {"center_crop": {"size": 12}},
        "normalize",
    ],
    "crop": [{"random_crop": {"size": 12}}],
    "colour first": [{"color_jitter": {"contrast": 0.5}}, CROP, "random_grayscale"],
    "blur and pad first": [{"pad": {"padding": 3}}, {"gaussian_blur": {"kernel_size": 3}}, CROP],
    "views": ["random_flip", {"copy": {"to": ["a", "b"]}}, CROP, *view("a"), *view("b")],
}


@pytest.fixture(scope="module")
def large_pictures(tmp_path_factory):
    """Returns the source, and the bytes of one picture."""
    root = tmp_path_factory.mktemp("large")
    for number in range(4):
        pixels = np.tile(noise(100, 90, seed=number), (20, 20, 1))
        save(root / f"a/{number}.bmp", pixels)
    return folder(root), pixels.size


@slow_under_tsan
@pytest.mark.parametrize("way", ["fused", "unfused", "to_device"])
@pytest.mark.parametrize("name", SHRINKING)
def test_large_pixels_are_shrunk_before_they_wait_for_their_batch(large_pictures, name, way):
    source, size = large_pictures
    entry = ["to_device"] if way == "to_device" else []
    pipeline = [source, "decode_image", *entry, *SHRINKING[name], BATCH]
    options = {"fused": DEVICE, "unfused": [*DEVICE, "--no-fuse"], "to_device": DEVICE}[way]
    device = summary(pipeline, *options)
    assert device["digest"] == summary(pipeline, "--device", "host")["digest"]
    assert 0 < device["device_memory"]["work"]["peak"] < size


@pytest.mark.parametrize("size", [1000, 1800])
def test_a_view_of_a_large_picture_may_show_only_padding(large_pictures, size):
    """After the smaller crop, the device makes the views. After the larger one, the host does."""
    padded = {"random_crop": {"size": size, "padding": [0, 0, 1500, 1500]}}
    views = [{"random_crop": {"size": 12, "column": column}} for column in ("image", "a")]
    first = [large_pictures[0], "decode_image", {"random_grayscale": {"p": 1}}, padded]
    pipeline = [*first, {"copy": {"to": "a"}}, *views, BATCH]
    host = summary(pipeline, "--epochs", 4, "--device", "host")
    assert summary(pipeline, "--epochs", 4, *DEVICE)["digest"] == host["digest"]


def test_a_missing_device_is_blamed_on_the_operator_that_names_it(photos):
    pipeline = [photos, "decode_image", {"to_device": {"device": "opencl:99"}}, CROP, BATCH]
    assert "to_device: there is no device opencl:99" in failure(pipeline, status=2)


def test_the_plan_says_why_work_stays_on_the_host(photos):
    pipeline = [photos, "cache", "decode_image", CROP, HOST_ONLY, BATCH]
    assert notes(pipeline, *DEVICE) == [
        "cache (1) stays on the host, since it has no size",
        "decode_image (2) stays on the host, since cast (4) cannot take its column from a device",
    ]


@pytest.mark.parametrize(
    ("operators", "reason"),
    [
        ([{"decode_image": {"draft": True}}], "decode_image (1) has `draft`"),
        (["decode_image", {"cache": {"size": "1M"}}], "cache (2) is filled from the host"),
    ],
)
def test_the_plan_names_the_obstacle(photos, operators, reason):
    assert reason in notes([photos, *operators, CROP, BATCH], *DEVICE)[0]


def test_batches_for_the_host_are_made_there_unless_a_device_is_named(photos):
    pipeline = [photos, "decode_image", CROP, BATCH]
    assert summary(pipeline, "--device", "auto")["device"] == "host"
    named = [photos, "decode_image", {"cache": {"device": "opencl"}}, CROP, BATCH]
    assert entries(named) == ["random_resized_crop"]


def test_an_operator_that_names_its_device_insists_on_it(photos):
    pipeline = [photos, "decode_image", {"to_device": {"device": "opencl"}}, CROP, HOST_ONLY, BATCH]
    assert "cast: column 'image' is on the device" in failure(pipeline, status=2)
