"""The types and values of the columns that Python functions return, and which they read."""

import feedline
import numpy as np
import pytest
from feedline import Column, DataError, UsageError

HASHES = [(i + 1) * 0x9E3779B97F4A7C15 % 2**64 for i in range(300)]


def values(pipeline, **options):
    return [value.tolist() for (value,) in pipeline.loader("x", **options)]


def every_kind_of_function(rows, column):
    columns, start = column and {"x": column}, feedline.range(len(rows))
    many = {"columns": columns, "batched": True, "min_rows": 50}
    return [
        feedline.source(lambda i: {"x": rows[i]}, count=len(rows), columns=columns),
        feedline.source(lambda some: {"x": [rows[i] for i in some]}, count=len(rows), **many),
        start.map(lambda sample: {"x": rows[sample["index"]]}, columns=columns),
        start.map(lambda chunk: {"x": [rows[i] for i in chunk["index"]]}, **many),
        start.flat_map(lambda sample: [{"x": rows[sample["index"]]}], columns=columns),
    ]


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize(
    ("rows", "column"),
    [
        (HASHES, Column("uint64")),
        (HASHES, None),
        ([[h, h // 2] for h in HASHES], Column("uint64", (2,))),
        ([[h, h // 2] for h in HASHES], None),
        ([[h] for h in HASHES], None),
        ([[[h], [1.0]] for h in HASHES], Column("uint64", (None, 1))),
        ([(np.uint64, np.int64)[i % 2](h // 2) for i, h in enumerate(HASHES)], Column("int64")),
        ([1.0 if i % 7 == 6 else -(h // 2) for i, h in enumerate(HASHES)], None),
        ([-1, 2**63, 0.5, float("inf")] * 50, Column("float64")),
    ],
)
def test_no_integer_is_rounded(rows, column, workers):
    wanted = [row.item() if isinstance(row, np.generic) else row for row in rows]
    for pipeline in every_kind_of_function(rows, column):
        assert values(pipeline, workers=workers) == wanted


def test_arrays_rounds_no_integer():
    assert values(feedline.arrays({"x": HASHES})) == HASHES


@pytest.mark.parametrize(
    ("good", "bad", "column"),
    [
        (0.5, 2**24 + 1, Column("float32")),
        (0.5, 2**53 + 1, Column("float64")),
        ([0.5], [2**24 + 1], Column("float32", (None,))),
        ([0.5], [0.5, 2**53 + 1], None),
        ([1], [-1, 2**63 + 1], None),
    ],
)
def test_an_integer_that_does_not_fit_is_refused_whatever_its_neighbours(good, bad, column):
    for pipeline in every_kind_of_function([good] * 150 + [bad] + [good] * 50, column):
        with pytest.raises(UsageError, match=r"sample 150: column 'x' (is .* cannot hold|has the)"):
            values(pipeline)


def test_the_frames_of_a_video_are_images():
    videos = feedline.source([{"image": np.full((k, 6, 6, 3), k, np.uint8)} for k in (3, 1, 2)])
    ((frames,),) = videos.unbatch().resize(4).batch(6).loader("image")
    assert frames.shape == (6, 4, 4, 3)
    assert frames[:, 0, 0, 0].tolist() == [3, 3, 3, 1, 2, 2]
    assert videos.loader().columns["image"].shape == (None,) * 4

    bands = feedline.source([{"image": np.zeros((2, 6, 6, 9), np.uint8)}])
    with pytest.raises(UsageError, match="give the last axis a size in the `columns` of"):
        list(bands.unbatch().resize(4).loader())


@pytest.mark.parametrize("name", ["x", "$x", "a, b"])
def test_a_function_of_one_column_lets_the_others_be_dropped(name):
    ragged = feedline.source([{name: i, "t": [1] * (i + 1)} for i in range(4)])
    for pipeline, wanted in (
        (ragged.batch(2).map(lambda x: x * 2, name), [[0, 2], [4, 6]]),
        (ragged.map(lambda x: x * 2, name, batched=True).batch(2), [[0, 2], [4, 6]]),
        (ragged.batch(2).filter(lambda x: x[0] > 0, name), [[2, 3]]),
        (ragged.batch(2).flat_map(lambda x: [x[:1]], name), [[0], [2]]),
    ):
        loader = pipeline.loader(name)
        assert [x.tolist() for (x,) in loader] == wanted
        assert "after source(list) (0), nothing reads t" in loader.plan()


def test_a_function_of_one_column_keeps_what_it_reads_and_what_is_read_later():
    source = feedline.arrays({"x": [1, 2], "y": [3, 4]})
    assert values(source.filter(lambda y: y > 3, "y")) == [2]
    assert values(source.map(lambda y: -y, "y")) == [1, 2]
    assert values(source.map(lambda y: -y, "y").map(lambda s: {"x": s["y"]})) == [-3, -4]
    assert values(source.map(lambda x: -x, "x", columns={"y": "float32"})) == [-1, -2]


def test_an_output_that_is_none_makes_a_bad_sample():
    def outputs(sample):
        return [{"x": sample["index"]}, None if sample["index"] == 1 else {"x": 9}]

    assert values(feedline.range(3).flat_map(outputs, on_error="skip")) == [0, 9, 2, 9]
    with pytest.raises(DataError, match="an output is None"):
        values(feedline.range(3).flat_map(outputs))


def test_an_unknown_parameter_is_answered_with_those_that_python_has():
    with pytest.raises(UsageError, match=r"no parameter 'batched'.* workers, connector, on_error$"):
        feedline.range(3).flat_map(list, batched=True)
