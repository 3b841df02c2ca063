"""Functions with batched=True, compared with the same function on each sample."""

from collections import deque

import feedline
import numpy as np
import pytest
from feedline import Column, DataError, UsageError

COUNT = 300
WAYS = [{"workers": 0}, {"workers": 1}, {"workers": 4}, {"workers": 3, "fuse": False}]


def record(index):
    return {
        "text": "é" * (index % 5) + str(index),
        "blob": bytes(range(index % 4)),
        "tokens": np.arange(index % 6, dtype=np.int32) + index,
        "grid": np.full((index % 3 + 1, 2), index, np.float32),
        "words": ["w"] * (index % 3) + [str(index)],
    }


def records():
    return feedline.source(record, count=COUNT)


def numbers():
    return feedline.arrays({"x": np.arange(COUNT * 3, dtype=np.float32).reshape(COUNT, 3)})


def on_rows(function):
    """The batched form of a function of one sample, which returns lists."""

    def batched(columns):
        rows = [
            function(dict(zip(columns, row, strict=True)))
            for row in zip(*columns.values(), strict=True)
        ]
        return {name: [row[name] for row in rows] for name in rows[0]}

    return batched


def plain(loader):
    return [
        {
            name: (value.dtype.name, value.tolist()) if hasattr(value, "dtype") else value
            for name, value in step.items()
        }
        for step in loader
    ]


def indices(loader):
    return [index for batch in loader for index in batch["index"].tolist()]


def rewrite(sample):
    return {
        "text": sample["text"].upper(),
        "blob": sample["blob"] * 2,
        "tokens": sample["tokens"][::-1],
        "grid": sample["grid"].T.astype(np.float64),
        "words": sample["words"][::-1],
        "codes": [ord(letter) for letter in sample["text"]],
        "size": len(sample["text"]),
    }


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("min_rows", [None, 7, 1000])
def test_every_kind_of_column_is_as_from_a_function_of_one_sample(way, min_rows):
    wanted = plain(records().shuffle().map(rewrite).loader(workers=0))
    batched = records().shuffle().map(on_rows(rewrite), batched=True, min_rows=min_rows)
    assert plain(batched.loader(**way)) == wanted


@pytest.mark.parametrize("way", WAYS)
def test_arrays_have_the_rows_first(way):
    def scale(columns):
        assert columns["x"].shape == (len(columns["index"]), 3)
        return {"y": columns["x"][:, :2] * 2, "odd": columns["index"] % 2 == 1}

    loader = numbers().map(scale, batched=True).batch(64).loader(**way)
    x = np.arange(COUNT * 3).reshape(COUNT, 3)
    assert np.array_equal(np.concatenate([batch["y"] for batch in loader]), x[:, :2] * 2)
    assert loader.columns["y"].shape[1:] == (2,)
    assert np.concatenate([batch["odd"] for batch in loader]).tolist() == [False, True] * 150


@pytest.mark.parametrize("start", [feedline.range(600), feedline.source(lambda: range(600), "x")])
def test_min_rows_makes_calls_long_even_after_a_slow_function_or_a_stream(start):
    sizes = []

    def slow(sample):
        return {"sum": sum(range(20000))}

    def note(index):
        sizes.append(len(index))
        return index

    pipeline = start.map(slow).map(note, "index", batched=True, min_rows=100)
    assert indices(pipeline.batch(8).loader(workers=2)) == list(range(600))
    assert max(sizes) >= 100


@pytest.mark.parametrize("way", WAYS)
def test_a_filter_returns_a_mask(way):
    pipeline = numbers().filter(lambda index: index % 3 > 0, "index", batched=True, min_rows=50)
    assert indices(pipeline.batch(16).loader(**way)) == [i for i in range(COUNT) if i % 3]


@pytest.mark.parametrize("way", WAYS)
def test_a_source_gets_indices(way):
    table = np.arange(COUNT * 2).reshape(COUNT, 2)
    wanted = feedline.source(lambda i: (table[i], str(i)), "x", "name", count=COUNT)
    batched = feedline.source(
        lambda rows: (table[rows], list(map(str, rows))), "x", "name", count=COUNT, batched=True
    )
    assert plain(batched.shuffle().batch(32).loader(**way)) == plain(
        wanted.shuffle().batch(32).loader()
    )
    whole = feedline.source(table, "x", batched=True).batch(COUNT).loader("x", **way)
    assert np.array_equal(next(iter(whole))[0], table)


def test_other_sequences_and_series_serve_as_columns():
    pandas = pytest.importorskip("pandas")

    def describe(columns):
        index = pandas.Series(columns["index"])
        return {"name": index.astype(str), "half": index / 2, "zero": deque([0] * len(index))}

    batch = next(iter(numbers().map(describe, batched=True).batch(COUNT).loader()))
    assert batch["name"] == [str(i) for i in range(COUNT)]
    assert (batch["half"] + batch["zero"]).tolist() == [i / 2 for i in range(COUNT)]


def test_bfloat16_and_empty_values_pass_through():
    pipeline = feedline.arrays({"x": np.arange(100.0), "none": np.zeros((100, 0))})
    pipeline = pipeline.cast("bfloat16", column="x").map(
        lambda columns: {"x": -columns["x"], "none": columns["none"]},
        columns={"x": "bfloat16"},
        batched=True,
    )
    batch = next(iter(pipeline.cast("float32", column="x").batch(100).loader()))
    assert batch["x"].tolist() == [-i for i in range(100)]
    assert batch["none"].shape == (100, 0)


def picky(index):
    if np.any(index % 41 == 40):
        raise ValueError("no good")
    return index * 2


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("policy", ["skip", "replace"])
def test_an_exception_costs_only_the_bad_row(way, policy):
    def run(**options):
        loader = numbers().map(picky, "index", on_error=policy, **options).batch(32).loader(**way)
        return plain(loader), [bad.message for bad in loader.report().bad_samples]

    batches, messages = run(batched=True, min_rows=64)
    assert batches == run()[0]
    assert "sample 40: " in messages[0]
    assert "ValueError: no good" in messages[0]


@pytest.mark.parametrize("way", WAYS)
def test_an_exception_is_raised_at_its_own_step(way):
    delivered = []
    with pytest.raises(ValueError, match="no good") as caught:
        for sample in numbers().map(picky, "index", batched=True, min_rows=64).loader(**way):
            delivered.append(sample["index"] // 2)
    assert delivered == list(range(40))
    assert "sample 40" in caught.value.__notes__[0]


def test_a_row_that_is_none_is_a_bad_sample():
    def names(rows):
        return {"name": [None if row == 77 else str(row) for row in rows]}

    source = feedline.source(names, count=100, batched=True, on_error="skip")
    assert indices(source.batch(10).loader()) == [i for i in range(100) if i != 77]
    with pytest.raises(DataError, match=r"column 'name' is None\n.*sample 77"):
        list(feedline.source(names, count=100, batched=True).loader())


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda c: {"y": c["x"][:1]}, r"was given \d+ rows, but column 'y' has 1 row;"),
        (lambda c: {"y": c["x"].T}, "was given 1 row, but column 'y' has 3 rows"),
        (lambda c: {"y": c["x"].sum()}, "column 'y' is a single value"),
        (lambda c: {"y": "a"}, "column 'y' is a single value"),
        (lambda c: c["x"], "must return a dict of columns"),
        (lambda c, rng: {"y": rng.random(1)}, "`rng` is a list"),
        (
            lambda c: {"y": np.zeros((len(c["x"]), 1 + c["index"].max()))},
            r"sample 1: column 'y' has the shape \(1,\), not \(2,\).*without padding",
        ),
    ],
)
def test_mistakes_are_named_and_not_skipped(function, message):
    pipeline = numbers().map(function, batched=True, min_rows=8, on_error="skip")
    with pytest.raises(UsageError, match=message):
        list(pipeline.loader(workers=0))


def test_what_cannot_be_batched_is_refused():
    with pytest.raises(UsageError, match="one bool for each row, not int64"):
        list(numbers().filter(lambda c: c["index"], batched=True).loader())
    with pytest.raises(UsageError, match="its result is a single value"):
        list(numbers().filter(lambda c: True, batched=True).loader())
    with pytest.raises(UsageError, match="gets whole batches; leave out batched"):
        list(numbers().batch(4).map(lambda c: c, batched=True).loader())
    with pytest.raises(UsageError, match="batched needs random access"):
        feedline.source(lambda: iter([1]), "x", batched=True)
    with pytest.raises(UsageError, match="min_rows needs batched=True"):
        numbers().map(abs, min_rows=4)
    with pytest.raises(UsageError, match="min_rows is a number from 1 up, not 0"):
        numbers().map(abs, batched=True, min_rows=0)


def test_a_function_that_takes_only_single_rows_is_warned_of():
    def halve(index):
        return index // 2 if index > 0 else index

    with pytest.warns(UserWarning, match="halve works on single rows, but is slow"):
        got = indices(numbers().map(halve, "index", batched=True).batch(9).loader(workers=0))
    assert got == [i // 2 for i in range(COUNT)]


@pytest.mark.parametrize("way", WAYS)
def test_each_row_has_its_own_generator(way):
    one = numbers().map(lambda sample, rng: {"noise": rng.normal(size=2)})
    many = numbers().map(
        lambda columns, rng: {"noise": np.stack([row.normal(size=2) for row in rng])}, batched=True
    )
    assert plain(many.batch(50).loader(seed=3, **way)) == plain(one.batch(50).loader(seed=3))


def test_lists_of_tokens_can_be_padded_and_resumed():
    def tokenize(texts):
        return {"ids": [[ord(letter) for letter in text] for text in texts["text"]]}

    def pipeline(function, **options):
        texts = feedline.arrays({"text": ["x" * (i % 7) for i in range(COUNT)]})
        return texts.shuffle().map(function, **options).pad_batch(16, multiple=4)

    wanted = plain(pipeline(lambda s: {"ids": [ord(letter) for letter in s["text"]]}).loader())
    first = pipeline(tokenize, batched=True, min_rows=100).loader()
    steps = iter(first)
    assert plain(next(steps) for _ in range(5)) == wanted[:5]
    second = pipeline(tokenize, batched=True).loader()
    second.load_state_dict(first.state_dict())
    assert plain(second) == wanted[5:]


def test_tables_and_their_columns_serve_as_results():
    pa, polars = pytest.importorskip("pyarrow"), pytest.importorskip("polars")
    wanted = {
        "name": [str(i) for i in range(COUNT)],
        "id": [2**62 + i for i in range(COUNT)],
        "ids": [[i] * (i % 3 + 1) for i in range(COUNT)],
    }
    table = pa.table(wanted)
    for take in (
        table.take,
        lambda rows: table.take(rows).to_pandas(),
        lambda rows: polars.from_arrow(table.take(rows)),
        lambda rows: {name: table[name].take(rows) for name in wanted},
    ):
        for pipeline in (
            feedline.source(take, count=COUNT, batched=True),
            feedline.range(COUNT).map(lambda c, take=take: take(c["index"]), batched=True),
        ):
            got = [(name, int(id), ids.tolist()) for name, id, ids in pipeline.loader(*wanted)]
            assert got == list(zip(*wanted.values(), strict=True))


def test_a_null_is_a_bad_sample_and_rounds_no_other_row():
    pa = pytest.importorskip("pyarrow")
    ids = [None if i % 10 == 5 else 2**62 + i for i in range(COUNT)]
    source = feedline.source(pa.array(ids).take, "id", count=COUNT, batched=True, on_error="skip")
    assert [int(id) for (id,) in source.loader("id")] == [id for id in ids if id]


@pytest.mark.parametrize("function", [lambda t: t / 2, lambda t: t * 2, lambda t: t.sum(1)])
def test_a_list_that_is_taken_for_an_array_gets_the_cure(function):
    def halves(columns):
        ones = feedline.range(9).map(lambda sample: {"t": np.ones(2)}, columns=columns)
        return list(ones.map(function, "t", batched=True).loader())

    cure = r'columns={"t": feedline.Column\("float64", \(2,\)\)}'
    with pytest.raises((TypeError, AttributeError, UsageError), match=cure):
        halves(None)
    assert len(halves({"t": Column("float64", (2,))})) == 9


def test_only_a_wrong_shape_gets_advice_on_shapes():
    halves = numbers().map(lambda c: {"y": c["index"] / 2}, columns={"y": "int8"}, batched=True)
    with pytest.raises(UsageError, match=r"cannot hold 0\.5") as caught:
        list(halves.loader())
    assert "padding" not in str(caught.value)
