"""Masks and boxes that would not fit their photo: above all, one with an EXIF orientation."""

import json

import numpy as np
import pytest
from harness import (
    arrays,
    difference,
    failure,
    feedline,
    folder,
    needs_device,
    noise,
    save,
    shards,
    summary,
    values,
)
from PIL import Image, ImageOps

SIDE = 128  # square, so that no size gives the rotation away, and large enough for a seek index
MASK = noise(SIDE, SIDE, 1, seed=1)
BATCH = {"batch": {"size": 1}}


def tagged(path, pixels, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return save(path, pixels, exif=exif.tobytes())


def dataset(directory, orientation=6, photo="a.jpg", **columns):
    """Operators that give the photo's file as `image`, beside the columns."""
    tagged(directory / photo, noise(SIDE, SIDE), orientation)
    save(directory / "mask.png", MASK)
    (directory / "rows.jsonl").write_text(json.dumps({"path": photo, **columns}))
    return [{"jsonl": {"path": directory / "rows.jsonl"}}, {"load_file": {"root": directory}}]


def with_mask(directory, **options):
    load = {"load_file": {"root": directory, "column": "target", "to": "target"}}
    return [*dataset(directory, target="mask.png", **options), load]


DECODE_MASK = {"decode_mask": {"column": "target"}}


def assert_refused(pipeline, column, *arguments):
    message = failure(pipeline, *arguments)
    assert f"column '{column}'" in message, message
    assert "`exif: true`" in message and "`exif: false`" in message


@pytest.mark.parametrize(
    "name, params",
    [
        ("resize", {"size": 8}),
        ("center_crop", {"size": 8}),
        ("random_crop", {"size": 8}),
        ("random_resized_crop", {"size": 8}),
        ("random_flip", {}),
        ("pad", {"padding": 1}),
        ("random_affine", {"degrees": 5}),
        ("rand_augment", {}),
        ("trivial_augment", {}),
        ("drop_empty_boxes", {"labels": "where"}),
    ],
)
def test_every_operator_that_takes_annotations_needs_the_choice(tmp_path, name, params):
    start = [*dataset(tmp_path, where=[[1, 2, 9, 9]], what=MASK[..., 0].tolist()), "decode_image"]
    for more in [], ["--no-fuse"]:
        assert_refused([*start, {name: {"boxes": "where", **params}}], "where", *more)
    if name != "drop_empty_boxes":
        assert_refused([*start, {name: {"masks": "what", **params}}], "what")
        assert summary([*start, {name: params}])["samples"] == 1


@pytest.mark.parametrize("photo", ["a.jpg", "a.png", "a.webp", "a.tif"])
def test_each_choice_gives_its_pixels_and_leaves_the_mask(tmp_path, photo):
    start = with_mask(tmp_path, photo=photo)
    assert_refused([*start, "decode_image", DECODE_MASK], "target")
    stored = noise(SIDE, SIDE) if photo == "a.tif" else np.asarray(Image.open(tmp_path / photo))
    for exif, wanted in (True, np.rot90(stored, -1)), (False, stored):
        flip = {"random_flip": {"p": 1, "masks": "target"}}
        pipeline = [*start, DECODE_MASK, {"decode_image": {"exif": exif}}, flip]
        assert difference(arrays(pipeline)[0], wanted[:, ::-1]) == 0
        assert difference(arrays(pipeline, column="target")[0], MASK[:, ::-1, 0]) == 0


@pytest.mark.parametrize("orientation", range(1, 9))
def test_only_an_upright_photo_needs_no_choice(tmp_path, orientation):
    pipeline = [*with_mask(tmp_path, orientation=orientation), DECODE_MASK, "decode_image"]
    feedline("run", pipeline, status=0 if orientation == 1 else 1)


@pytest.mark.parametrize("policy", ["skip", "replace"])
def test_on_error_does_not_hide_it(tmp_path, policy):
    decode = {"decode_image": {"on_error": policy}}
    assert_refused([*with_mask(tmp_path), DECODE_MASK, decode], "target")


def test_annotations_are_found_past_caches_copies_and_joins(tmp_path):
    start = dataset(tmp_path, where=[[1, 2, 9, 9]])
    flip = {"random_flip": {"boxes": "where"}}
    assert_refused([*start, "decode_image", {"cache": {"device": "host"}}, flip], "where")
    view = {"random_flip": {"column": "view", "boxes": "where"}}
    assert_refused([*start, "decode_image", {"copy": {"to": "view"}}, view], "where")
    assert_refused([{"concat": {"inputs": [[*start, "decode_image"]] * 2}}, flip], "where")
    photos = [folder(tmp_path, extensions="jpg"), "decode_image", {"select": {"columns": "image"}}]
    assert_refused([{"zip": {"inputs": [photos, start[:1]]}}, flip], "where")


@pytest.mark.parametrize("device", ["host", pytest.param("opencl", marks=needs_device)])
@pytest.mark.parametrize("holder", ["to_device", "cache"])
def test_a_photo_with_a_seek_index_needs_the_choice_too(tmp_path, device, holder):
    feedline("pack", dataset(tmp_path, where=[[1, 2, 9, 9]]), tmp_path / "out")
    start = [shards(tmp_path / "out"), {holder: {"device": device}}]
    crop = {"center_crop": {"size": 8, "boxes": "where"}}
    assert_refused([*start, "decode_image", crop, BATCH], "where")
    result = summary([*start, {"decode_image": {"exif": True}}, crop, BATCH])
    assert result["operators"][2]["counters"]["JPEGs decoded by their seek index"] == 1


@pytest.mark.parametrize(
    "column, value",
    [("boxes", [[1, 2, 3, 4]]), ("bbox_x1", 5), ("keypoints", [1, 2]), ("mask_path", "mask.png")],
)
def test_a_column_that_no_operator_takes_is_known_by_its_name(tmp_path, column, value):
    start = [*dataset(tmp_path, **{column: value}), "decode_image"]
    assert_refused([*start, BATCH], column)
    (image,) = arrays([*start, {"select": {"columns": "image"}}])
    assert difference(image, ImageOps.exif_transpose(Image.open(tmp_path / "a.jpg"))) == 0


def test_other_columns_need_no_choice(tmp_path):
    start = dataset(tmp_path, attention_mask=[1, 0], wears_mask=True, boxer="yes")
    assert values([*start, "decode_image", BATCH], "attention_mask") == [[[1, 0]]]


@pytest.mark.parametrize("names", ["x1 y1 x2 y2", "x y width height", "xmin ymin xmax ymax"])
def test_a_box_in_four_columns_needs_the_choice(tmp_path, names):
    start = [*dataset(tmp_path, **dict.fromkeys(names.split(), 5)), "decode_image", BATCH]
    assert_refused(start, names.split()[0])
    assert summary([*start, {"select": {"columns": "image"}}])["samples"] == 1


@pytest.mark.parametrize("value", [7, "seven"])
def test_scalars_with_such_words_are_not_annotations(tmp_path, value):
    columns = dict.fromkeys(["landmark_id", "box_office", "x1", "width", "height"], value)
    assert summary([*dataset(tmp_path, **columns), "decode_image", BATCH])["samples"] == 1


def decode_target(**params):
    return {"decode_image": {"column": "target", **params}}


@pytest.mark.parametrize("more", [[], ["--no-fuse"]])
def test_a_second_image_that_would_not_turn_needs_the_choice(tmp_path, more):
    start = with_mask(tmp_path, orientation=3)
    *first, load = start
    for pipeline in (
        [*start, "decode_image", decode_target()],
        [*start, decode_target(exif=False), "decode_image"],
        [*first, "decode_image", load, decode_target()],
    ):
        assert_refused(pipeline, "target", *more)
    stored = np.asarray(Image.open(tmp_path / "a.jpg"))
    settled = [*start, {"decode_image": {"exif": False}}, decode_target()]
    assert difference(arrays(settled)[0], stored) == 0


def test_images_that_turn_alike_or_never_meet_need_no_choice(tmp_path):
    start = with_mask(tmp_path, orientation=3)
    tagged(tmp_path / "mask.png", MASK, 3)
    found = arrays([*start, "decode_image", decode_target(channels=1)], column="target")
    assert difference(found[0], MASK[::-1, ::-1]) == 0
    photos = [*dataset(tmp_path), "decode_image", {"select": {"columns": "image"}}]
    renamed = [*photos[:2], {"copy": {"to": "target"}}, decode_target()]
    renamed += [{"select": {"columns": "target"}}]
    assert_refused([{"zip": {"inputs": [photos, renamed]}}], "target")
    renamed += [{"rename": {"column": "target", "to": "image"}}]
    assert summary([{"concat": {"inputs": [photos, renamed]}}])["samples"] == 2


def test_a_mask_with_its_own_orientation_needs_the_choice(tmp_path):
    start = with_mask(tmp_path, orientation=1)
    tagged(tmp_path / "mask.png", MASK, 3)
    assert "orientation of its own" in failure([*start, DECODE_MASK])
    for exif, wanted in (True, MASK[::-1, ::-1, 0]), (False, MASK[..., 0]):
        decode = {"decode_mask": {"column": "target", "exif": exif}}
        assert difference(arrays([*start, decode], column="target")[0], wanted) == 0


def test_a_random_operator_cannot_leave_a_decoded_mask_behind(tmp_path):
    start = [*with_mask(tmp_path, orientation=1), "decode_image"]
    cast = {"cast": {"column": "target", "dtype": "int64"}}
    joined = {"concat": {"inputs": [[*start, DECODE_MASK]] * 2}}
    for before in [*start, DECODE_MASK], [*start, DECODE_MASK, cast], [joined]:
        assert "give `masks: target`" in failure([*before, "random_flip"], status=2)
    assert summary([*start, "random_flip", DECODE_MASK])["samples"] == 1


def test_boxes_in_fractions_of_the_picture_are_not_taken_for_pixels(tmp_path):
    steps = ["decode_image", *[{"resize": {"size": size, "boxes": "where"}} for size in (2, SIDE)]]
    fractions = dataset(tmp_path, orientation=1, where=[[0.1, 0.2, 0.5, 1]])
    assert "must be in pixels" in failure([*fractions, *steps])
    shrunk_on_the_way = dataset(tmp_path, orientation=1, where=[[8, 8, 16, 32]])
    assert values([*shrunk_on_the_way, *steps], "where") == [[[8, 8, 16, 32]]]


def test_a_box_that_one_step_makes_small_is_not_taken_for_fractions(tmp_path):
    save(tmp_path / "a.png", noise(1, 3))
    (tmp_path / "rows.jsonl").write_text(json.dumps({"path": "a.png", "boxes": [[0, 0, 1.5, 1]]}))
    shifts = {"num_ops": 3, "magnitude": 30, "operations": ["translate_x"], "boxes": "boxes"}
    start = [{"jsonl": {"path": tmp_path / "rows.jsonl"}}, "load_file", "decode_image"]
    found = values([*start, {"rand_augment": shifts}], "boxes", "--epochs", 20)
    assert len(found) == 20 and [[0, 0, 0.5, 1]] in found
