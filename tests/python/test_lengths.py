"""A function's arrays are padded, grouped and cut along the axes in which its samples differ."""

import itertools
import json

import feedline
import numpy as np
import pytest

LENGTHS = [5, 5, 5, 5, 3, 9, 2, 7]


def source(make, lengths=LENGTHS, **options):
    return feedline.source([make(length) for length in lengths], **options)


def shapes(pipeline, name="x"):
    return [tuple(batch[name].shape) for batch in pipeline.loader(to="numpy")]


@pytest.mark.parametrize("size", [1, 4])
def test_features_are_not_rounded_up(size):
    rounded = [16 if 9 in LENGTHS[i : i + size] else 8 for i in range(0, 8, size)]
    rows = source(lambda n: {"x": np.ones((n, 13))}).pad_batch(size, multiple=8)
    assert shapes(rows) == [(size, n, 13) for n in rounded]
    mels = source(lambda n: {"x": np.ones((13, n))}).pad_batch(size, multiple=8)
    assert shapes(mels) == [(size, 13, n) for n in rounded]


def test_boxes_keypoints_and_embeddings_keep_their_width():
    def sample(n):
        return {
            "image": np.ones((n + 10, 20 - n, 3), np.uint8),
            "boxes": [[0.0, 0.0, 1.0, 1.0]] * (n - 2),
            "keypoints": np.ones((n, 17, 3), np.float32),
            "embedding": np.ones(13),
        }

    pipeline = source(sample).cast("float16", column="keypoints").pad_batch(8, multiple=32)
    assert [shapes(pipeline, name)[0] for name in sample(2)] == [
        (8, 32, 32, 3),
        (8, 32, 4),
        (8, 32, 17, 3),
        (8, 13),
    ]


@pytest.mark.parametrize("shape", [lambda n: (80, n), lambda n: (3, n, n + 1), lambda n: (n, 13)])
def test_bucket_goes_by_an_axis_that_varies(shape):
    plain = feedline.range(8).map(lambda s: {"x": np.ones(shape(LENGTHS[s["index"]]))})
    assert len(shapes(plain.pad_batch(8))) == 1  # this finds the types without looking at lengths
    loader = plain.bucket("x", boundaries=[4], size=8).loader(to="numpy")
    assert [batch["index"].tolist() for batch in loader] == [[4, 6], [0, 1, 2, 3, 5, 7]]


def test_truncate_cuts_the_axis_that_varies():
    pipeline = source(lambda n: {"x": np.ones((80, n))}).truncate("x", length=4)
    assert shapes(pipeline) == [(80, min(n, 4)) for n in LENGTHS]


def test_samples_that_all_agree_at_first_need_axis():
    alike = source(lambda n: {"x": np.ones((n, 13))}, [5] * 40 + [9])
    with pytest.raises(feedline.UsageError, match="axis"):
        shapes(alike.pad_batch(1, multiple=8))
    assert shapes(alike.pad_batch(1, multiple=8, axis=0)) == [(1, 8, 13)] * 40 + [(1, 16, 13)]


def test_one_axis_that_never_varied_may_or_may_not_be_a_length():
    alike = source(lambda n: {"x": np.ones(n)}, [13] * 40)
    with pytest.raises(feedline.UsageError, match=r"`axis: 0`.*`axis: \{x: none\}`"):
        shapes(alike.pad_batch(40, multiple=8))
    assert shapes(alike.pad_batch(40, multiple=8, axis=0)) == [(40, 16)]
    assert shapes(alike.pad_batch(40, multiple=8, axis={"x": "none"})) == [(40, 13)]
    assert shapes(alike.bucket("x", boundaries=[4], size=40, multiple=8)) == [(40, 16)]


def test_an_axis_that_begins_to_vary_later_is_padded_to_the_largest():
    late = source(lambda n: {"x": np.ones((n + 1, 13 + n // 40))}, range(42))
    (batch,) = late.pad_batch(42, multiple=8).loader(to="numpy")
    expected = [
        np.pad(np.ones((n + 1, 13 + n // 40)), [(0, 47 - n), (0, 1 - n // 40)]) for n in range(42)
    ]
    assert np.array_equal(batch["x"], expected)
    assert shapes(late.pad_batch(42, multiple=8, axis="all")) == [(42, 48, 16)]


def test_shapes_do_not_depend_on_the_seed_or_the_rank():
    def load(sample):
        index = int(sample["index"])
        return {"tokens": np.ones(3 + index % 5), "x": np.ones(3 if index % 40 == 39 else 2)}

    def is_rounded(**options):
        pipeline = feedline.range(2000).shuffle().partition().map(load).pad_batch(1, multiple=8)
        with pipeline.loader(to="numpy", **options) as loader:
            return next(iter(loader))["x"].shape == (1, 8)

    assert len({is_rounded(seed=seed, rank=seed % 2, world=2) for seed in range(8)}) == 1


def test_shapes_do_not_depend_on_what_was_opened_before():
    def boxes():
        return feedline.range(6).map(
            lambda s: {"x": [[1.0, 2, 3, 4]] * int((s["index"] + 1) % 3), "y": np.ones(13)}
        )

    endings = [
        lambda rows: rows.pad_batch(2, multiple=8),
        lambda rows: rows,
        lambda rows: rows.truncate("x", length=1),
        lambda rows: rows.bucket("x", boundaries=[1], size=2, multiple=4),
    ]
    for order in (endings, endings[::-1]):
        shared = boxes()
        for end, name in itertools.product(order, "xy"):
            assert shapes(end(shared), name) == shapes(end(boxes()), name)


@pytest.mark.parametrize("rows", [8, 4096])
def test_an_arrow_table_keeps_the_widths_that_json_lines_keep(tmp_path, rows):
    pa = pytest.importorskip("pyarrow")
    samples = [
        {
            "tokens": [1] * (3 + i % 4),
            "embedding": [0.5] * 13,
            "boxes": [[1.0] * 4] * ((i + 1) % 4),
            "mel": [[1.0] * (1 + i % 2)] * 5,
        }
        for i in range(rows)
    ]
    path = tmp_path / "rows.jsonl"
    path.write_text("".join(json.dumps(sample) + "\n" for sample in samples))
    table = pa.Table.from_pylist(samples)
    for read in (feedline.arrow(table), feedline.jsonl(path)):
        pipeline = read.take(4).pad_batch(4, multiple=8)
        found = [shapes(pipeline, name)[0] for name in samples[0]]
        assert found == [(4, 8), (4, 13), (4, 8, 4), (4, 5, 8)]
    alone = feedline.arrow(table.select(["embedding"])).take(4).pad_batch(4, multiple=8)
    assert shapes(alone, "embedding") == [(4, 13)]


def test_an_arrow_list_that_varies_only_near_the_end_is_a_length():
    pa = pytest.importorskip("pyarrow")
    table = pa.table({"x": [[1] * 5] * 5000 + [None] + [[1] * 6] * 10})
    assert shapes(feedline.arrow(table).take(4).pad_batch(4, multiple=8)) == [(4, 8)]


def test_a_bad_sample_among_the_first_is_reported_at_its_own_step():
    def load(sample):
        return {"x": np.ones((sample["index"] + 1, 13)) * (1 // int(sample["index"] != 3))}

    batches = iter(feedline.range(8).map(load).pad_batch(2, multiple=8).loader(to="numpy"))
    assert next(batches)["x"].shape == (2, 8, 13)
    with pytest.raises((feedline.DataError, ZeroDivisionError)):
        next(batches)
