"""The pictures that `show` draws."""

import numpy as np
import pytest
from harness import feedline, folder, idx, save
from PIL import Image

MARGIN, CELL = 6, 112


@pytest.mark.parametrize("last", [[], ["normalize", {"batch": {"size": 4}}]])
def test_show_draws_each_image_with_a_caption(tmp_path, last):
    colours = {"red": (255, 0, 0), "green": (0, 255, 0), "blue": (0, 0, 255)}
    for name, colour in colours.items():
        save(tmp_path / name / "1.png", np.full((20, 30, 3), colour, np.uint8))
    feedline("show", [folder(tmp_path), "decode_image", *last], "-o", tmp_path / "sheet")
    sheet = np.asarray(Image.open(tmp_path / "sheet").convert("RGB"))
    assert [(sheet == colour).all(2).sum() for colour in colours.values()] == [120 * 80] * 3
    assert (sheet.max(2) < 128).any()


def drawn(tmp_path, pipeline, count):
    """The colours of a picture that is one row of `count` pixels."""
    feedline("show", pipeline, "-o", tmp_path / "sheet")
    sheet = np.asarray(Image.open(tmp_path / "sheet").convert("RGB"))
    return sheet[MARGIN + CELL - 2, MARGIN + 2 : MARGIN + CELL : CELL // count].tolist()


def greys(*levels):
    return [[level] * 3 for level in levels]


@pytest.mark.parametrize("last", [[], ["normalize"], [{"normalize": {"mean": 0.5, "std": 0.2}}]])
def test_twelve_bits_span_black_to_white(tmp_path, last):
    save(tmp_path / "a.png", np.array([[0, 1365, 2730, 4095]], np.uint16).repeat(2, 1))
    pipeline = [folder(tmp_path), {"decode_image": {"dtype": "uint16"}}, *last]
    assert drawn(tmp_path, pipeline, 4) == greys(0, 85, 170, 255)


@pytest.mark.parametrize(
    "dtype,row,levels",
    [
        ("u1", [10, 20, 30, 40], [10, 20, 30, 40]),
        ("i2", [1000, 1010, 1020, 1030], [0, 85, 170, 255]),
        ("f4", [0.001, 0.004, np.inf, np.nan], [0, 255, 255, 0]),
        ("f4", [0.5] * 4, [255] * 4),
        ("f4", [0] * 4, [0] * 4),
    ],
)
def test_all_but_uint8_is_drawn_over_its_real_range(tmp_path, dtype, row, levels):
    assert drawn(tmp_path, [idx(tmp_path, np.array([[row]], dtype))], 4) == greys(*levels)


def test_stretching_keeps_hues(tmp_path):
    image = np.array([[[[0, 0, 0], [3000, 1000, 2000]] * 2]], "i2")
    assert drawn(tmp_path, [idx(tmp_path, image)], 4) == [[0, 0, 0], [255, 85, 170]] * 2


@pytest.mark.parametrize("last", [[], [{"batch": {"size": 1}}]])
def test_a_mask_is_drawn_as_a_grey_picture(tmp_path, last):
    np.save(tmp_path / "a.npy", np.array([[[0, 1, 2, 3]]]))
    pipeline = [{"npy": {"path": tmp_path / "a.npy", "column": "image"}}, *last]
    assert drawn(tmp_path, pipeline, 4) == greys(0, 85, 170, 255)
