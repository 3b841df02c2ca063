"""`pad_batch`, `bucket` and `truncate` work along the axis that is a length, or ask for it."""

import json

import numpy as np
import pytest
from harness import arrays, failure, feedline, folder, noise, save, shards, values
from tables import table

LENGTHS = [5, 5, 3, 9, 2, 7]
SEQUENCES = [np.arange(length * 13).reshape(length, 13) + 1 for length in LENGTHS]


def op(name, **params):
    return {name: params}


def nested(tmp_path, **columns):
    """Nested lists. A last row, which is not taken, differs in all axes and so leaves them open."""
    samples = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    samples.append({name: np.ones(np.add(np.shape(x), 1), int) for name, x in samples[0].items()})
    lines = (json.dumps(sample, default=np.ndarray.tolist) + "\n" for sample in samples)
    return [table(tmp_path, "".join(lines), "jsonl"), op("take", count=len(samples) - 1)]


def padded(samples, shape):
    return np.stack([np.pad(x, [(0, n) for n in np.subtract(shape, x.shape)]) for x in samples])


def images(tmp_path, sizes):
    for number, size in enumerate(sizes):
        save(tmp_path / "images" / f"{number}.png", noise(*size))
    return [folder(tmp_path / "images"), "decode_image", op("select", columns=["image", "index"])]


@pytest.mark.parametrize(
    "step",
    [
        op("pad_batch", size=1, multiple=8),
        op("bucket", column="x", boundaries=[4], size=2),
        op("truncate", columns="x", length=4),
    ],
)
def test_a_type_that_leaves_two_axes_open_needs_axis(tmp_path, step):
    message = failure([*nested(tmp_path, x=SEQUENCES), step], status=2)
    assert "column 'x'" in message and "`axis: 0`" in message


@pytest.mark.parametrize("size", [1, 2, 6])
@pytest.mark.parametrize("axis", [0, 1, -1, {"x": 1}])
def test_only_the_length_is_rounded_up(tmp_path, size, axis):
    samples = SEQUENCES if axis == 0 else [x.T for x in SEQUENCES]
    step = op("pad_batch", size=size, multiple=8, axis=axis)
    for number, batch in enumerate(arrays([*nested(tmp_path, x=samples), step], column="x")):
        rows = slice(number * size, (number + 1) * size)
        length = 16 if 9 in LENGTHS[rows] else 8
        assert np.array_equal(batch, padded(samples[rows], (13, length)[:: 1 if axis else -1]))


def test_an_axis_that_a_table_fixes_is_no_length(tmp_path):
    lines = "".join(json.dumps({"x": x.T.tolist()}) + "\n" for x in SEQUENCES)
    source, cut = table(tmp_path, lines, "jsonl"), op("truncate", columns="x", length=6)
    pipeline = [source, cut, op("bucket", column="x", boundaries=[4], size=6, multiple=8)]
    assert values(pipeline, "index") == [[2, 4], [0, 1, 3, 5]]
    expected = padded([SEQUENCES[i].T[:, :6] for i in (0, 1, 3, 5)], (13, 8))
    assert np.array_equal(arrays(pipeline, column="x")[1], expected)


def test_padding_to_the_longest_needs_no_axis(tmp_path):
    pipeline = [*nested(tmp_path, x=SEQUENCES), op("pad_batch", size=6)]
    assert np.array_equal(arrays(pipeline, column="x")[0], padded(SEQUENCES, (9, 13)))


def test_each_column_may_have_its_own_axis(tmp_path):
    source = nested(tmp_path, x=SEQUENCES, mel=[x.T for x in SEQUENCES], embedding=[[1, 2, 3]] * 6)
    step = op("pad_batch", size=6, multiple=8, axis={"x": "all", "mel": 1, "embedding": "none"})
    shapes = [arrays([*source, step], column=name)[0].shape for name in ("x", "mel", "embedding")]
    assert shapes == [(6, 16, 16), (6, 13, 16), (6, 3)]


@pytest.mark.parametrize(
    "axis, words",
    [(2, "has no axis 2"), ("last", "not a number"), ({"z": 0}, "there is no column 'z'")],
)
def test_an_axis_that_is_not_there_is_refused(tmp_path, axis, words):
    pipeline = [*nested(tmp_path, x=SEQUENCES), op("pad_batch", size=2, axis=axis)]
    assert words in failure(pipeline, status=2)


def test_bucket_goes_by_the_axis_that_is_named(tmp_path):
    step = op("bucket", column="x", boundaries=[4], size=6, axis=1)
    assert values([*nested(tmp_path, x=[x.T for x in SEQUENCES]), step], "index") == [
        [2, 4],
        [0, 1, 3, 5],
    ]


@pytest.mark.parametrize("layout", [[], ["normalize"], [op("normalize", layout="hwc")]])
@pytest.mark.parametrize("packed", [False, True])
def test_images_go_by_height_and_are_padded_both_ways(tmp_path, layout, packed):
    source = [*images(tmp_path, [(5, 20), (20, 5), (6, 9), (17, 3)]), *layout]
    if packed:
        feedline("pack", source, tmp_path / "packed")
        source = [shards(tmp_path / "packed")]
    params = {"column": "image", "boundaries": [10], "size": 2, "multiple": 8}
    if packed and layout not in ([], ["normalize"]):
        # Stored floats of this shape could be keypoints as well.
        assert "`axis: 0`" in failure([*source, op("bucket", **params)], status=2)
        params["axis"] = "all"
    pipeline = [*source, op("bucket", **params)]
    assert values(pipeline, "index") == [[0, 2], [1, 3]]
    expected = [(2, 3, 8, 24), (2, 3, 24, 8)]
    if layout != ["normalize"]:
        expected = [(n, height, width, channels) for n, channels, height, width in expected]
    assert [batch.shape for batch in arrays(pipeline)] == expected


def test_boxes_stay_four_wide_beside_padded_images(tmp_path):
    boxes = [[[0, 0, 2, 2]], [[1, 1, 3, 3], [0, 0, 4, 4]]]
    pair = op("zip", inputs=[images(tmp_path, [(5, 20), (20, 5)]), nested(tmp_path, boxes=boxes)])
    flipped = [pair, op("random_flip", boxes="boxes"), op("pad_batch", size=2, multiple=32)]
    named = [pair, op("pad_batch", size=2, multiple=32, axis=0)]
    for pipeline in (flipped, named):
        assert arrays(pipeline, column="boxes")[0].shape == (2, 32, 4)
        assert arrays(pipeline)[0].shape == (2, 32, 32, 3)


@pytest.mark.parametrize("keep, kept", [("start", slice(4)), ("end", slice(-4, None))])
def test_truncate_cuts_the_axis_that_is_named(tmp_path, keep, kept):
    samples = [np.stack([x, -x]) for x in SEQUENCES]
    step = op("truncate", columns="x", length=4, keep=keep, axis=1)
    assert values([*nested(tmp_path, x=samples), step], "x") == [
        x[:, kept].tolist() for x in samples
    ]


def test_truncate_asks_only_if_another_fixed_axis_could_be_meant(tmp_path):
    data = np.arange(2 * 20 * 6).reshape(2, 20, 6)
    np.save(tmp_path / "x.npy", data)
    source = op("npy", path=tmp_path / "x.npy", column="x")
    assert values([source, op("truncate", columns="x", length=6)], "x") == data[:, :6].tolist()
    assert "`axis: 0`" in failure([source, op("truncate", columns="x", length=5)], status=2)
