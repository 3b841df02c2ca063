"""A function's arrays are padded, grouped and cut along the axes in which its samples differ."""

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
    assert shapes(source(sample).pad_batch(1, multiple=32), "boxes")[6] == (1, 0, 4)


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
    tokens = source(lambda n: {"x": np.ones(n)}, [5] * 40)
    assert shapes(tokens.pad_batch(40, multiple=8)) == [(40, 8)]


def test_an_axis_that_begins_to_vary_later_needs_axis():
    late = source(lambda n: {"x": np.ones((n + 1, 13 + n // 40))}, range(42))
    with pytest.raises(feedline.UsageError, match="give `axis`"):
        shapes(late.pad_batch(42, multiple=8))
    assert shapes(late.pad_batch(42, multiple=8, axis="all")) == [(42, 48, 16)]


def test_a_bad_sample_among_the_first_is_reported_at_its_own_step():
    def load(sample):
        return {"x": np.ones((sample["index"] + 1, 13)) * (1 // int(sample["index"] != 3))}

    batches = iter(feedline.range(8).map(load).pad_batch(2, multiple=8).loader(to="numpy"))
    assert next(batches)["x"].shape == (2, 8, 13)
    with pytest.raises((feedline.DataError, ZeroDivisionError)):
        next(batches)
