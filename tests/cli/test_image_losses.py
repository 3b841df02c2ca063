"""decode_image drops bands, pages and depth only when it is told to."""

import io

import numpy as np
import pytest
import tifffile
from harness import arrays, difference, failure, folder, needs_device, noise, summary
from PIL import Image
from test_formats import DEEP, RGB, decoded, pillows, pnm, saved, source, tiff

BANDS = noise(*RGB.shape[:2], 6)
TWELVE_BITS = DEEP[..., :3] >> 4


def refusal(directory, file, *more, **params):
    return failure([source(directory, [file]), {"decode_image": params}, *more])


def bands(count, photometric="rgb", **options):
    extras = ["unspecified"] * (count - (3 if photometric == "rgb" else 1))
    options = {"extrasamples": extras, "planarconfig": "contig", **options}
    return tiff(BANDS[..., :count], photometric, **options)


def pages(*pictures):
    """Each is the pixels and the page's NewSubfileType."""
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        for pixels, kind in pictures:
            writer.write(pixels, photometric="rgb", subfiletype=kind, metadata=None)
    return file.getvalue()


@pytest.mark.parametrize(
    "count, options",
    [
        (4, {}),
        (6, {"planarconfig": "separate", "tile": (16, 16)}),
        (5, {"extrasamples": ["unassalpha", "unspecified"]}),
        (3, {"photometric": "minisblack"}),
        (6, {"photometric": "minisblack"}),
    ],
)
def test_bands_are_kept_or_dropped_as_channels_says(tmp_path, count, options):
    file = bands(count, **options)
    message = refusal(tmp_path, file)
    assert f"has {count} bands" in message and f"`channels: {count}`" in message
    for channels in 3, count:
        assert (
            difference(decoded(tmp_path, [file], channels=channels)[0], BANDS[..., :channels]) == 0
        )
    assert "at least that many bands" in refusal(tmp_path, file, channels=7)


@pytest.mark.parametrize("device", ["host", pytest.param("opencl", marks=needs_device)])
def test_kept_bands_are_cropped_resized_and_batched(tmp_path, device):
    steps = [{"center_crop": {"size": [15, 21]}}, {"resize": {"size": [8, 9]}}]
    start = [source(tmp_path, [bands(6)]), {"to_device": {"device": device}}]
    (batch,) = arrays([*start, {"decode_image": {"channels": 6}}, *steps, {"batch": {"size": 1}}])
    for band in range(6):
        wanted = Image.fromarray(BANDS[3:18, 7:28, band]).resize((9, 8), Image.BILINEAR)
        assert difference(batch[0, ..., band], wanted) <= (device != "host")


def test_only_a_tiff_has_other_numbers_of_channels(tmp_path):
    assert "needs a grey or RGB TIFF" in refusal(tmp_path, saved("JPEG", "RGB"), channels=4)


@pytest.mark.parametrize(
    "stack",
    [
        lambda: pages((RGB, 0), (RGB[::-1], 0)),
        lambda: pages((RGB, 0), (RGB[::4, ::4], 1), (RGB[:-3], 0)),
        lambda: pages((RGB, 2), (RGB[::4, ::4], 2)),
        lambda: tiff(RGB, description="ImageJ=1.54\nimages=9\nslices=9\n"),
        lambda: pnm(6, RGB, 255) + pnm(6, RGB[::-1], 255),
    ],
)
def test_a_stack_gives_its_first_page_only_when_asked(tmp_path, stack):
    assert "`pages: first`" in refusal(tmp_path, stack(), channels=3, dtype="uint8")
    assert difference(decoded(tmp_path, [stack()], pages="first")[0], RGB) == 0


def test_alpha_thumbnails_pyramids_and_animations_need_no_parameter(tmp_path):
    later = {"save_all": True, "append_images": [Image.fromarray(RGB)]}
    contents = [
        bands(4, extrasamples=["unassalpha"]),
        pages((RGB, 0), (RGB[:-1], 1)),
        pages((RGB, 0), (RGB[::2, ::2], 0), (RGB[::4, ::4], 0)),
        tiff(RGB, description="ImageJ=1.54\nimages=1\n"),
        *(saved(kind, "RGB", **later) for kind in ("GIF", "WEBP", "PNG", "MPO")),
    ]
    assert difference(decoded(tmp_path, contents), [pillows(file) for file in contents]) == 0


def grey_png(values):
    file = io.BytesIO()
    Image.fromarray(values).save(file, "PNG")
    return file.getvalue()


@pytest.mark.parametrize(
    "write, values",
    [
        (grey_png, TWELVE_BITS[..., 0]),
        (grey_png, DEEP[..., 0]),
        (lambda values: tiff(values, "minisblack"), TWELVE_BITS[..., 0]),
        (lambda values: pnm(5, values, 65535), TWELVE_BITS[..., 0]),
        (tiff, TWELVE_BITS),
        (lambda values: pnm(6, values, 65535), DEEP[..., :3] >> 6),
    ],
)
def test_depth_is_cut_only_when_asked(tmp_path, write, values):
    file, wanted = write(values), np.broadcast_to(np.atleast_3d(values), RGB.shape)
    message = refusal(tmp_path, file, channels=3)
    assert "`dtype: uint16`" in message and "`dtype: uint8`" in message
    assert difference(decoded(tmp_path, [file], dtype="uint16")[0], wanted) == 0
    assert difference(decoded(tmp_path, [file], dtype="uint8")[0], wanted >> 8) == 0


def test_a_colour_picture_is_judged_whole_wherever_the_crop_falls(tmp_path):
    crop = {"center_crop": {"size": 3}}
    night = TWELVE_BITS.copy()
    night[0] = 65535
    contents = [tiff(night, tile=(16, 16)), pnm(6, night, 65535), tiff(night * 0)]
    wanted = night[9:12, 16:19] >> 8
    found = arrays([source(tmp_path, contents), "decode_image", crop])
    assert difference(found, [wanted, wanted, wanted * 0]) == 0


@pytest.mark.parametrize("more", [[], [{"center_crop": {"size": 1}}]])
def test_a_hot_pixel_does_not_hide_twelve_bit_values(tmp_path, more):
    hot = TWELVE_BITS.copy()
    hot[10, 17] = 65535
    assert "nearly black" in refusal(tmp_path, tiff(hot), *more)


def test_dim_pictures_and_black_backgrounds_need_no_parameter(tmp_path):
    dim, dot = DEEP[..., :3] // 6, np.zeros_like(TWELVE_BITS)
    dot[3, 3] = 50000
    assert difference(decoded(tmp_path, [tiff(dim), tiff(dot)]), [dim >> 8, dot >> 8]) == 0


@pytest.mark.parametrize("policy", ["skip", "replace"])
def test_on_error_does_not_drop_such_files(tmp_path, policy):
    causes = {
        "`channels: 4`": bands(4),
        "`pages: first`": pages((RGB, 0), (RGB, 0)),
        "nearly black": tiff(TWELVE_BITS),
        "more than 8 bits": grey_png(DEEP[..., 0]),
    }
    for cause, file in causes.items():
        source(tmp_path, [tiff(RGB), file])
        assert cause in failure([folder(tmp_path, on_error=policy), "decode_image"])


def test_a_damaged_file_of_that_kind_is_still_a_bad_sample(tmp_path):
    source(tmp_path, [tiff(RGB), grey_png(DEEP[..., 0])[:200]])
    assert summary([folder(tmp_path, on_error="skip"), "decode_image"])["samples"] == 1
