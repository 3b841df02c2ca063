"""Decoding and resizing, with Pillow as the oracle."""

import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from harness import (
    arrays,
    assert_fusion_changes_nothing,
    difference,
    failure,
    feedline,
    folder,
    noise,
    save,
    shards,
    shared,
    summary,
    values,
)
from PIL import Image, ImageOps

REFUSED = {"monkey12.jpg": "12-bit JPEG", "ultrahdr.jpg": "cut off"}
FILTERS = {"nearest": Image.NEAREST, "bilinear": Image.BILINEAR, "bicubic": Image.BICUBIC}
EXTENSIONS = "jpg,mpo,png,webp,bmp,gif,tif,ppm"
PUBLIC_SETS = ["images", "photos", "photos-large"]
DEPTH_CUT = "images whose depth was cut to 8 bits"
SIXTEEN_BITS = np.array([[0, 32896, 65535]], np.uint16)


def upright(path, mode="RGB"):
    image = Image.open(path)
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    image.info.pop("transparency", None)
    return ImageOps.exif_transpose(image).convert(mode)


def resize_across_then_down(image, size, resample):
    """One pass a call, since Pillow 13 would choose their order by the shape."""
    return image.resize((size[0], image.height), resample).resize(size, resample)


def decode_public(name, *operators):
    source = folder(shared(name), extensions=EXTENSIONS, on_error="skip")
    paths = [Path(path) for path in values([source], "path")]
    paths = [path for path in paths if path.name not in REFUSED]
    images = arrays([source, *operators])
    assert len(images) == len(paths) > 0
    return zip(paths, images, strict=True)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("name", PUBLIC_SETS)
def test_decoding_equals_pillow(name, channels):
    for path, image in decode_public(
        name, {"decode_image": {"channels": channels, "dtype": "uint8"}}
    ):
        wanted = np.atleast_3d(upright(path, "RGB" if channels == 3 else "L"))
        assert difference(image, wanted) <= (2 if Image.open(path).mode == "CMYK" else 0), path


def test_unusable_public_files_are_refused_by_name():
    source = folder(shared("images/jpeg"), on_error="skip")
    listed = summary([source, "decode_image", {"center_crop": {"size": 8}}])["bad_samples"]
    assert [Path(bad["name"]).name for bad in listed] == list(REFUSED)
    assert all(REFUSED[Path(bad["name"]).name] in bad["message"] for bad in listed)


@pytest.mark.parametrize("interpolation", FILTERS)
@pytest.mark.parametrize("name", PUBLIC_SETS)
def test_resizing_equals_pillows(name, interpolation):
    resize = {"resize": {"size": 100, "interpolation": interpolation}}
    for path, image in decode_public(name, {"decode_image": {"dtype": "uint8"}}, resize):
        whole = upright(path)
        size = [100 * side // min(whole.size) for side in whole.size]
        wanted = resize_across_then_down(whole, size, FILTERS[interpolation])
        assert difference(image, wanted) == 0, path


@pytest.mark.parametrize("interpolation", FILTERS)
@pytest.mark.parametrize("size", [17, 60, 131, 300])
def test_a_random_crop_is_resized_within_one_level_of_pillow(tmp_path, size, interpolation):
    path = save(tmp_path / "a.png", noise(120, 120))
    whole = {"size": size, "scale": [1, 1], "ratio": [1, 1], "interpolation": interpolation}
    (image,) = arrays([folder(tmp_path), "decode_image", {"random_resized_crop": whole}])
    assert difference(image, upright(path).resize((size, size), FILTERS[interpolation])) <= 1


@pytest.mark.parametrize("size", [(40, 10), (10, 40)])
def test_resizing_goes_across_first_whatever_the_shape(tmp_path, size):
    path = save(tmp_path / "a.png", noise(30, 30) // 128 * 255)
    resize = {"resize": {"size": size[::-1], "interpolation": "bicubic"}}
    (image,) = arrays([folder(tmp_path), "decode_image", resize])
    assert difference(image, resize_across_then_down(upright(path), size, Image.BICUBIC)) == 0


@pytest.mark.parametrize(
    "crop",
    [
        [{"random_crop": {"size": [19, 5], "pad_if_needed": True}}],
        ["random_flip", {"random_resized_crop": {"size": 20}}],
        [{"resize": {"size": 50}}, "random_flip", {"center_crop": {"size": 21}}],
    ],
)
def test_a_cropped_decode_equals_the_crop_of_a_whole_decode(crop):
    source = folder(shared("images"), extensions=EXTENSIONS, on_error="skip")
    pipeline = [source, {"decode_image": {"dtype": "uint8"}}, *crop]
    assert_fusion_changes_nothing(pipeline, epochs=6)


def test_content_tells_the_format_and_extensions_match_in_any_case(tmp_path):
    pixels = noise(5, 4)
    save(tmp_path / "a.JPEG", pixels, format="PNG")
    save(tmp_path / "b.Png", pixels, format="WEBP", lossless=True)
    assert difference(arrays([folder(tmp_path), "decode_image"]), [pixels, pixels]) == 0


def test_every_colour_model_gives_three_channels(tmp_path):
    orange = Image.new("RGB", (16, 16), (255, 102, 0))
    names = {"CMYK": "a.jpg", "L": "b.jpg", "P": "c.png", "RGBA": "d.png", "LA": "e.png"}
    for mode, name in names.items():
        orange.convert(mode).save(tmp_path / name, quality=100)
    (batch,) = arrays([folder(tmp_path), "decode_image", {"batch": {"size": 5}}])
    colour, grey = [255, 102, 0], [136] * 3
    assert difference(batch[:, 8, 8], [colour, grey, colour, colour, grey]) <= 2


def test_sixteen_bits_are_scaled_and_the_cut_is_counted(tmp_path):
    save(tmp_path / "deep.png", SIXTEEN_BITS)
    save(tmp_path / "plain.png", noise(1, 3))
    pipeline = [folder(tmp_path), {"decode_image": {"channels": 1, "dtype": "uint8"}}]
    assert arrays(pipeline)[0].ravel().tolist() == [0, 128, 255]
    assert summary(pipeline)["operators"][1]["counters"][DEPTH_CUT] == 1


def test_sixteen_bits_can_be_kept_through_crop_resize_and_normalize(tmp_path):
    scan = np.random.default_rng(0).integers(30000, 30200, (40, 40), dtype=np.uint16)
    save(tmp_path / "scan.png", scan)
    decode = [folder(tmp_path), {"decode_image": {"channels": 1, "dtype": "uint16"}}]
    assert difference(arrays(decode)[0][..., 0], scan) == 0
    assert summary(decode)["operators"][1]["counters"][DEPTH_CUT] == 0

    steps = [{"center_crop": {"size": 30}}, {"resize": {"size": 12}}, "normalize"]
    wanted = Image.fromarray(scan[5:35, 5:35].astype(np.float32)).resize((12, 12), Image.BILINEAR)
    assert difference(arrays(decode + steps)[0][0] * 65535, wanted) <= 1


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
def test_crops_come_from_the_upright_picture(tmp_path, suffix):
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        save(tmp_path / f"{orientation}.{suffix}", noise(40, 60), exif=exif.tobytes())
    paths = sorted(tmp_path.iterdir())
    crops = arrays([folder(tmp_path), "decode_image", {"center_crop": {"size": [8, 20]}}])
    stored = arrays([folder(tmp_path), {"decode_image": {"exif": False}}])
    for path, crop, as_stored in zip(paths, crops, stored, strict=True):
        whole = np.asarray(upright(path))
        top, left = (whole.shape[0] - 8) // 2, (whole.shape[1] - 20) // 2
        assert difference(crop, whole[top : top + 8, left : left + 20]) == 0
        assert difference(as_stored, Image.open(path)) == 0


def test_a_cut_jpeg_is_caught_wherever_the_crop_falls(tmp_path):
    paths = [save(tmp_path / "c" / f"{i}.jpg", noise(200, 200, seed=i)) for i in range(10)]
    whole = paths[6].read_bytes()
    paths[6].write_bytes(whole[: len(whole) * 6 // 10])
    paths[2].write_bytes(whole.replace(b"\xff\xdb", b"stray\xff\xdb", 1))

    crop = {"random_crop": {"size": 8}}
    assert f"sample 6 ({paths[6]}): the JPEG is cut off" in failure(
        [folder(tmp_path), "decode_image", crop]
    )
    result = summary(
        [folder(tmp_path), {"decode_image": {"on_error": "skip"}}, crop], "--epochs", 20
    )
    assert (result["samples"], result["skipped"]) == (9 * 20, 20)
    assert [bad["name"] for bad in result["bad_samples"]] == [str(paths[6])]


@pytest.mark.parametrize(
    "shrink",
    [
        {"resize": {"size": 64}},
        {"resize": {"size": 64, "interpolation": "bicubic"}},
        {"random_resized_crop": {"size": 64, "scale": [0.9, 1]}},
    ],
)
@pytest.mark.parametrize("draft", [False, True])
def test_a_checkerboard_shrinks_to_flat_grey(tmp_path, shrink, draft):
    board = (np.indices((512, 512)).sum(0) % 2 * 255).astype(np.uint8)
    save(tmp_path / "board.png", board)
    save(tmp_path / "board.jpg", board, quality=100)
    for image in arrays([folder(tmp_path), {"decode_image": {"draft": draft}}, shrink]):
        assert difference(image, np.full((64, 64, 3), 127.5)) <= 2


def test_draft_scales_only_when_asked_and_the_same_fused_or_not(tmp_path):
    path = save(tmp_path / "big.jpg", noise(800, 1000))
    draft = {"decode_image": {"draft": True}}
    resize = {"resize": {"size": [150, 150]}}
    wanted = Image.open(path)
    wanted.draft("RGB", (150, 150))
    assert wanted.size == (250, 200)
    wanted = wanted.resize((150, 150), Image.BILINEAR)
    assert difference(arrays([folder(tmp_path), draft, resize])[0], wanted) <= 1
    assert difference(arrays([folder(tmp_path), "decode_image", resize])[0], wanted) > 1
    assert arrays([folder(tmp_path), draft])[0].shape == (800, 1000, 3)

    pipeline = [folder(tmp_path), draft, "random_flip", {"random_resized_crop": {"size": 90}}]
    assert_fusion_changes_nothing(pipeline, epochs=30)


def test_the_pixel_limit_is_checked_on_the_header(tmp_path):
    path = save(tmp_path / "a.png", noise(10, 10))
    assert summary([folder(tmp_path), {"decode_image": {"max_pixels": 100}}])["samples"] == 1
    assert "max_pixels" in failure([folder(tmp_path), {"decode_image": {"max_pixels": 99}}])

    png = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", 900_000, 900_000) + png[24:29]
    path.write_bytes(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])
    assert "max_pixels" in failure([folder(tmp_path), "decode_image"])


def test_an_overlong_side_is_refused_fused_or_not(tmp_path):
    save(tmp_path / "a.png", np.zeros((1, 2**24 + 1), np.uint8))
    pipeline = [folder(tmp_path), "decode_image", {"center_crop": {"size": 1}}]
    fused, unfused = failure(pipeline), failure(pipeline, "--no-fuse")
    assert fused == unfused and "the limit for a side is 16777216" in fused


@pytest.mark.parametrize("options", [{"method": 4}, {"method": 0, "lossless": True}])
def test_a_good_webp_may_end_in_zeros(tmp_path, options):
    pixels = np.zeros((1200, 256, 3), np.uint8)
    pixels[:40] = noise(40, 256, 1) // 128 * 255
    path = save(tmp_path / "a.webp", pixels, **options)
    assert path.read_bytes().endswith(bytes(16))
    assert difference(arrays([folder(tmp_path), "decode_image"])[0], upright(path)) == 0


def test_unequal_images_in_a_batch_are_both_named(tmp_path):
    first, second = save(tmp_path / "a.png", noise(4, 5)), save(tmp_path / "b.png", noise(5, 4))
    message = failure([folder(tmp_path), "decode_image", {"batch": {"size": 2}}])
    assert str(first) in message and str(second) in message and "add resize" in message


def test_the_report_does_not_advise_packing_packed_images(tmp_path):
    save(tmp_path / "photos/cat/1.jpg", noise(400, 400))
    feedline("pack", tmp_path / "photos", tmp_path / "packed")
    pipeline = [shards(tmp_path / "packed"), "decode_image", {"repeat": {"count": 200}}]
    assert "pack" not in summary(pipeline)["advice"]
