"""Transforms against NumPy, and random ones against the distributions that torchvision defines."""

import math

import numpy as np
import pytest
from harness import arrays, difference, failure, idx, noise, values

MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def coordinates(height, width):
    """One image whose channels hold each pixel's row and column, counted from 1."""
    return (np.indices((height, width)).transpose(1, 2, 0)[None] + 1).astype(np.uint8)


def draws(tmp_path, image, operator, count):
    pipeline = [idx(tmp_path, image.repeat(500, 0)), operator, {"batch": {"size": 500}}]
    return np.concatenate(arrays(pipeline, "--epochs", count // 500)).astype(int)


def same_distribution(a, b):
    """Kolmogorov and Smirnov's test, at a level of one in a million."""
    points = np.union1d(a, b)
    below = [np.searchsorted(np.sort(x), points, "right") / len(x) for x in (a, b)]
    return np.abs(below[0] - below[1]).max() < 2.7 * math.sqrt(1 / len(a) + 1 / len(b))


@pytest.mark.parametrize("layout", ["chw", "hwc"])
@pytest.mark.parametrize("dtype,error", [("float32", 5e-7), ("float16", 1e-3), ("bfloat16", 8e-3)])
def test_normalize(tmp_path, dtype, error, layout):
    image = noise(17, 45)
    params = {"mean": list(MEAN), "std": list(STD), "dtype": dtype, "layout": layout}
    (result,) = arrays([idx(tmp_path, image[None]), {"normalize": params}])
    wanted = (image / 255 - MEAN) / STD
    assert difference(result, wanted.transpose(2, 0, 1) if layout == "chw" else wanted) <= error


@pytest.mark.parametrize("params", [{"mean": 123.675}, {"std": 58.395}, {"std": 255}])
def test_normalize_knows_values_for_the_wrong_scale(tmp_path, params):
    pipeline = [idx(tmp_path, noise(2, 2)[None]), {"normalize": params}]
    assert "meant for 0..255 by 255" in failure(pipeline, status=2)


def test_normalize_by_default_spans_exactly_zero_to_one(tmp_path):
    (result,) = arrays([idx(tmp_path, np.array([[[0, 255]]], np.uint8)), "normalize"])
    assert result.dtype == np.float32 and result.tolist() == [[[0, 1]]]


@pytest.mark.parametrize("size", [(4, 4), (5, 6), (7, 8), (10, 11), (13, 6), (15, 14)])
def test_center_crop_rounds_and_pads_as_torchvision(tmp_path, size):
    image = coordinates(10, 11)
    lacking = [max(want - have, 0) for want, have in zip(size, (10, 11), strict=True)]
    padded = np.pad(image[0], [(n // 2, (n + 1) // 2) for n in lacking] + [(0, 0)])
    top, left = (round((padded.shape[i] - size[i]) / 2) for i in (0, 1))
    (result,) = arrays([idx(tmp_path, image), {"center_crop": {"size": size}}])
    assert difference(result, padded[top : top + size[0], left : left + size[1]]) == 0


@pytest.mark.parametrize(
    "params,rows,columns",
    [
        ({"size": [6, 5]}, (0, 0), (0, 0)),
        ({"size": 8, "padding": 2}, (2, 2), (2, 2)),
        ({"size": 8, "padding": [1, 2]}, (2, 2), (1, 1)),
        ({"size": 8, "padding": [0, 1, 2, 3]}, (1, 3), (0, 2)),
        ({"size": [10, 8], "pad_if_needed": True}, (2, 2), (0, 0)),
    ],
)
def test_random_crop_takes_every_place_equally_often(tmp_path, params, rows, columns):
    image = coordinates(8, 9)
    crops = draws(tmp_path, image, {"random_crop": params}, 4000)
    padded = np.pad(image[0], [rows, columns, (0, 0)])
    places = np.lib.stride_tricks.sliding_window_view(padded, crops.shape[1:])
    counts = [
        (crops == place).all((1, 2, 3)).sum() for place in places.reshape(-1, *crops.shape[1:])
    ]
    expected = len(crops) / len(counts)
    assert sum(counts) == len(crops)
    assert np.abs(np.array(counts) - expected).max() < 5 * math.sqrt(expected)


def test_a_crop_may_fall_wholly_in_the_padding(tmp_path):
    crops = draws(tmp_path, coordinates(1, 1), {"random_crop": {"size": 1, "padding": 1}}, 1000)
    assert set(crops.ravel()) == {0, 1}


def test_an_image_smaller_than_the_crop_is_an_error(tmp_path):
    assert "too small" in failure([idx(tmp_path, coordinates(8, 9)), {"random_crop": {"size": 9}}])


def torchvision_crop(random, height, width):
    for _ in range(10):
        area = height * width * random.uniform(0.08, 1)
        ratio = math.exp(random.uniform(math.log(3 / 4), math.log(4 / 3)))
        w, h = round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))
        if 0 < w <= width and 0 < h <= height:
            return random.integers(height - h + 1), random.integers(width - w + 1), h, w
    w, h = min(width, round(height * 4 / 3)), min(height, round(width * 4 / 3))
    return (height - h) // 2, (width - w) // 2, h, w


@pytest.mark.parametrize("height,width", [(30, 40), (40, 6), (2, 40)])
def test_random_resized_crop_has_torchvisions_distribution(tmp_path, height, width):
    operator = {"random_resized_crop": {"size": 40, "interpolation": "nearest"}}
    crops = draws(tmp_path, coordinates(height, width), operator, 5000)
    ours = np.hstack([crops[:, 0, 0] - 1, crops[:, -1, -1] - crops[:, 0, 0] + 1])
    random = np.random.default_rng(1)
    theirs = np.array([torchvision_crop(random, height, width) for _ in range(20000)])
    for i in range(4):
        assert same_distribution(ours[:, i], theirs[:, i])
    assert same_distribution(ours[:, 2] / ours[:, 3], theirs[:, 2] / theirs[:, 3])


def test_flips_follow_numpys_philox(tmp_path):
    image = coordinates(3, 40)
    pipeline = [idx(tmp_path, image.repeat(50, 0)), {"random_flip": {"p": 0.3}}]
    for step, result in enumerate(arrays(pipeline, "--epochs", 2, "--seed", 9)):
        counter = (step % 50 + (step // 50 << 64) - 1) % 2**256  # NumPy adds 1 before it draws
        draw = np.random.Generator(np.random.Philox(key=9, counter=counter)).random()
        assert difference(result, image[0, :, ::-1] if draw < 0.3 else image[0]) == 0


def test_crops_differ_by_sample_and_epoch_but_not_by_workers(tmp_path):
    source = idx(tmp_path, noise(90, 90)[None].repeat(64, 0))
    pipeline = [source, {"random_resized_crop": {"size": 8}}]
    one, four = (arrays(pipeline, "--epochs", 2, "--workers", count) for count in (1, 4))
    assert len({crop.tobytes() for crop in one}) == 128
    assert difference(one, four) == 0


def test_each_epoch_has_its_own_order_and_seeds_do_not_alias_epochs():
    pipeline = [{"range": {"count": 2000}}, "shuffle", {"batch": {"size": 2000}}]
    orders = values(pipeline, "index", "--epochs", 3) + values(pipeline, "index", "--seed", 1)
    assert len({tuple(order) for order in orders}) == 4
    assert all(sorted(order) == list(range(2000)) for order in orders)

    pipeline[1] = {"shuffle": {"reshuffle": False}}
    assert values(pipeline, "index", "--epochs", 2) == [orders[0]] * 2


def test_the_first_shuffled_batch_has_all_classes(tmp_path):
    labels = np.arange(20, dtype=np.uint8).repeat(1000)
    pipeline = [idx(tmp_path, labels[:, None], labels), "shuffle", {"batch": {"size": 256}}]
    assert len(set(values(pipeline, "label", "--steps", 1)[0])) == 20


@pytest.mark.parametrize("dtype", ["int8", "int16", "int32", "int64", "float16", "float32"])
def test_cast_equals_numpy(tmp_path, dtype):
    numbers = np.random.default_rng(0).uniform(-128, 127, (2, 700))
    results = arrays([idx(tmp_path, numbers), {"cast": {"dtype": dtype}}])
    assert results[0].dtype == dtype
    assert difference(results, numbers.astype(np.float32).astype(dtype)) == 0


@pytest.mark.parametrize(
    "number,dtype", [(256, "uint8"), (-1, "uint16"), (70000, "float16"), (math.nan, "int64")]
)
def test_cast_refuses_what_does_not_fit(tmp_path, number, dtype):
    source = idx(tmp_path, np.array([[number]], float))
    assert f"does not fit in {dtype}" in failure([source, {"cast": {"dtype": dtype}}])


def test_one_hot_before_and_after_batch(tmp_path):
    labels = np.array([2, 0, 3], np.uint8)
    source, batch = idx(tmp_path, labels[:, None], labels), {"batch": {"size": 3}}
    assert values([source, "one_hot", batch], "label") == [np.eye(4)[labels].tolist()]
    wider = {"one_hot": {"classes": 6, "dtype": "uint8"}}
    assert values([source, batch, wider], "label") == [np.eye(6)[labels].tolist()]
    assert "the label 3 is not from 0 to 2" in failure([source, {"one_hot": {"classes": 3}}])


@pytest.mark.parametrize(
    "operators,advice",
    [
        (["normalize", "random_flip"], "put this before normalize"),
        ([{"batch": {"size": 1}}, "normalize"], "put it before batch"),
        ([{"cast": {"dtype": "float32"}}, {"resize": {"size": 2}}], "takes uint8 or uint16"),
        ([{"normalize": {"mean": [0.1, 0.2, 0.3]}}], "mean has 3 values"),
        ([{"normalize": {"mean": 127.5}}], "127.5 is more than 1"),
        ([{"normalize": {"std": 0}}], "0 is less than"),
        ([{"random_resized_crop": {"size": 2, "scale": [1, 0.5]}}], "[least, most]"),
        ([{"random_crop": {"size": 2, "padding": [1, 2, 3]}}], "1, 2 or 4 values"),
        (["decode_image"], "not the bytes of one file"),
        ([{"select": {"columns": ["image", "image"]}}], "twice"),
    ],
)
def test_a_misplaced_or_misconfigured_transform_says_what_to_do(tmp_path, operators, advice):
    assert advice in failure([idx(tmp_path, coordinates(4, 4)), *operators], status=2)
