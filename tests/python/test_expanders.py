"""The oracles are plain Python loops over the same documents."""

import itertools

import feedline
import numpy as np
import pytest

DOCUMENTS = [np.arange(100 * n, 100 * n + n * 7 % 17, dtype=np.int32) for n in range(14)]
PASSAGES = [
    (n, tokens[start : start + 4].tolist())
    for n, tokens in enumerate(DOCUMENTS)
    for start in range(0, len(tokens), 4)
]


def documents():
    return feedline.source(DOCUMENTS, "tokens")


def passages(sample):
    for start in range(0, len(sample["tokens"]), 4):
        yield {"tokens": sample["tokens"][start : start + 4], "title": f"from {start}"}


def plain(batches):
    return [{name: np.asarray(value).tolist() for name, value in b.items()} for b in batches]


@pytest.mark.parametrize("workers", [0, 4])
def test_outputs_come_in_order_with_the_columns_that_carry_over(workers):
    """The first document has no passage, so the types come from the second."""
    got = plain(documents().flat_map(passages).loader(workers=workers))
    assert [(row["index"], row["tokens"]) for row in got] == PASSAGES
    assert [row["title"] for row in got[:3]] == ["from 0", "from 4", "from 0"]


def test_a_function_of_one_column_may_return_a_list():
    lines = feedline.source(["a b", "", "c"], "text").flat_map(str.split, "text")
    assert [(row["index"], row["text"]) for row in lines.loader()] == [(0, "a"), (0, "b"), (2, "c")]


def test_draws_differ_between_outputs_and_not_between_runs():
    def views(sample, rng):
        return [{"own": rng.random()} for _ in range(3)]

    pipeline = (
        feedline.range(5).flat_map(views, count=3).map(lambda _, rng: {"later": rng.random()})
    )
    assert len(pipeline.loader()) == 15
    got = plain(pipeline.loader(workers=0))
    assert len({row[name] for row in got for name in ("own", "later")}) == 30
    assert got == plain(pipeline.loader(workers=3)) != plain(pipeline.loader(seed=1))


def test_a_generator_draws_from_the_samples_own_pytorch_generator():
    torch = pytest.importorskip("torch")

    def views(sample):
        for _ in range(2):
            yield {"draw": torch.rand(())}

    pipeline = feedline.range(5).flat_map(views)
    got = plain(pipeline.loader(workers=0))
    assert len({row["draw"] for row in got}) == 10
    assert got == plain(pipeline.loader(workers=3))


def test_an_exception_takes_all_of_its_samples_outputs():
    def fragile(sample):
        yield {"part": 0}
        if sample["index"] == 1:
            raise KeyError("broken")
        yield {"part": 1}

    with pytest.raises(KeyError, match="broken") as raised:
        list(feedline.range(3).flat_map(fragile).loader())
    assert "flat_map(fragile): sample 1" in raised.value.__notes__[0]
    loader = feedline.range(3).flat_map(fragile, on_error="skip").loader()
    assert [int(row["index"]) for row in loader] == [0, 0, 2, 2]
    assert loader.report().skipped == 1


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda sample: {"a": 1}, "must yield its outputs, or return a list, not a dict"),
        (lambda sample: None, "not None"),
        (lambda sample: [1], "each output must be a dict of columns, not a int"),
        (lambda sample: [{"a": 1}, {"a": 2, "b": 3}], "column 'b' is new"),
        (lambda sample: [{"a": 1}, {}], "column 'a' is missing"),
    ],
)
def test_mistakes_are_named_even_where_bad_samples_are_skipped(function, message):
    with pytest.raises(feedline.UsageError, match=message):
        list(feedline.range(3).flat_map(function, on_error="skip").loader())


def test_a_function_that_never_gives_an_output_has_no_types():
    with pytest.raises(feedline.DataError, match="delivered nothing"):
        list(feedline.range(3).flat_map(lambda sample: []).loader())
    with pytest.raises(feedline.UsageError, match="give `columns`"):
        list(feedline.range(3).repeat().flat_map(lambda sample: []).loader())


def test_unbatch_repeats_the_columns_that_it_does_not_split():
    frames = np.arange(24).reshape(3, 4, 2)
    videos = feedline.arrays({"frames": frames, "label": np.eye(3)}).unbatch("frames")
    assert len(videos.loader()) == 12
    assert plain(videos.loader()) == [
        {"frames": frame.tolist(), "label": np.eye(3)[n].tolist(), "index": n}
        for n in range(3)
        for frame in frames[n]
    ]


def test_after_unbatch_the_batch_size_does_not_show():
    def rows(size):
        texts = feedline.source([f"text {n}" for n in range(11)], "text").shuffle().batch(size)
        upper = texts.map(lambda batch: [text.upper() for text in batch], "text").unbatch()
        loader = upper.map(lambda _, rng: {"draw": rng.random()}).batch(2).loader()
        assert (len(loader), loader.batch_size) == (6, 2)
        return plain(loader)

    assert rows(1) == rows(4) == rows(20)
    assert all(b["text"] == [f"TEXT {n}" for n in b["index"]] for b in rows(4))


def test_a_map_of_batches_may_change_their_number_of_rows():
    doubled = feedline.range(5).batch(2).map(lambda batch: np.repeat(batch, 2), "index").unbatch()
    assert [int(row["index"]) for row in doubled.loader()] == [n // 2 for n in range(10)]


ENDINGS = {
    "samples": lambda pipeline: pipeline,
    "shuffle_buffer": lambda pipeline: pipeline.shuffle_buffer(5).pad_batch(3),
    "bucket": lambda pipeline: pipeline.bucket("tokens", [2], size=3),
    "pack_sequences": lambda pipeline: pipeline.pack_sequences("tokens", 7, open_rows=2),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_loader_resumes_from_the_middle_of_a_documents_passages(ending):
    pipeline = ENDINGS[ending](documents().shuffle().flat_map(passages))
    loader, batches, states = pipeline.loader(), [], []
    for batch in loader:
        batches += plain([batch])
        states.append(loader.state_dict())
    next_epoch = plain(loader)
    tokens = np.concatenate([np.ravel(batch["tokens"]) for batch in batches])
    assert sorted(tokens[tokens > 0]) == list(itertools.chain(*DOCUMENTS))

    for step, state in enumerate(states, 1):
        resumed = pipeline.loader(workers=step % 3)
        resumed.load_state_dict(state)
        got = plain(resumed)
        got += plain(resumed) if len(got) < len(batches) - step + len(next_epoch) else []
        assert got == batches[step:] + next_epoch


def resumed_from(pipeline, state):
    loader = pipeline.loader(workers=0)
    loader.load_state_dict(state)
    return loader


@pytest.mark.parametrize("count", [None, 4])
@pytest.mark.parametrize("held", [False, True])
@pytest.mark.parametrize("fails_first", [False, True])
@pytest.mark.parametrize("where", ["before", "inside"])
def test_a_passing_error_neither_repeats_nor_loses_other_samples(where, fails_first, held, count):
    """Sample 6 fails either before the state is saved, or after it."""

    def check(sample):
        if failing and sample["index"] == 6:
            raise OSError("timeout")
        return {}

    def four(sample):
        if where == "inside":
            check(sample)
        return [{"id": int(sample["index"]) * 10 + k} for k in range(4)]

    pipeline = feedline.range(12)
    if where == "before":
        pipeline = pipeline.map(check, columns={}, on_error="skip")
    pipeline = pipeline.flat_map(four, on_error="skip", **({"count": count} if count else {}))
    pipeline = pipeline.shuffle_buffer(16) if held else pipeline
    for steps in range(1, 44):
        failing = fails_first
        first = pipeline.loader(workers=0)
        rows = iter(first)
        ids = [int(next(rows)["id"]) for _ in range(steps)]
        state, failing = first.state_dict(), not fails_first
        second = resumed_from(pipeline, state)
        ids += [int(row["id"]) for row in second]
        assert len(ids) == len(set(ids))
        missing = {10 * n + k for n in range(12) for k in range(4)} - set(ids)
        assert missing <= {60, 61, 62, 63}
        assert not missing or first.report().skipped + second.report().skipped > 0


def test_a_resumed_run_does_not_take_another_sample_for_the_one_under_way():
    def keeps(sample):
        if failing and sample["index"] == 1:
            raise OSError("timeout")
        return sample["index"] != 1

    failing = False
    pipeline = feedline.range(3).filter(keeps, on_error="skip").flat_map(lambda _: [{}] * 3)
    first = pipeline.loader(workers=0)
    rows = iter(first)
    assert [int(row["index"]) for row in itertools.islice(rows, 4)] == [0, 0, 0, 2]
    failing = True
    with pytest.raises(feedline.UsageError, match="another sample came here"):
        list(resumed_from(pipeline, first.state_dict()))


def test_a_resumed_run_does_not_split_a_batch_that_has_lost_a_row_in_other_places():
    def check(sample):
        if failing and sample["index"] == 0:
            raise OSError("timeout")
        return {}

    failing = False
    batches = feedline.range(8).map(check, columns={}, on_error="skip").batch(4)
    pipeline = batches.flat_map(lambda index: [index[:2], index[2:]], "index")
    first = pipeline.loader(workers=0)
    rows = iter(first)
    assert next(rows)["index"].tolist() == [0, 1]
    failing = True
    with pytest.raises(feedline.UsageError, match="another sample came here"):
        list(resumed_from(pipeline, first.state_dict()))


@pytest.mark.parametrize("ending", ["bucket", "pack_sequences"])
def test_an_output_that_is_held_for_long_does_not_make_a_resume_replay_the_epoch(ending):
    """The first document's output fits with no other."""
    seen = []

    def one(sample):
        seen.append(int(sample["index"]))
        return [{"tokens": np.ones(5 if sample["index"] == 0 else 4, np.int32)}]

    outputs = feedline.range(2000).flat_map(one)
    pipeline = (
        outputs.bucket("tokens", [4], size=2)
        if ending == "bucket"
        else outputs.pack_sequences("tokens", 8)
    )
    first = pipeline.loader(workers=0)
    rows = iter(first)
    for _ in range(900):
        next(rows)
    state, rest = first.state_dict(), plain(rows)
    seen.clear()
    assert plain(resumed_from(pipeline, state)) == rest
    assert 0 in seen
    assert not set(seen) & set(range(100, 1790))


def test_held_outputs_of_a_stream_resume_in_the_middle_of_a_sample():
    stream = feedline.source(lambda: ({"tokens": tokens} for tokens in DOCUMENTS[1:]))
    pipeline = stream.flat_map(passages).shuffle_buffer(5)
    first = pipeline.loader()
    steps = [(plain([row])[0], first.state_dict()) for row in first]
    for step, (_, state) in enumerate(steps[:-1], 1):
        assert plain(resumed_from(pipeline, state)) == [row for row, _ in steps[step:]]


def test_the_parts_of_a_batch_count_their_own_rows():
    parts = feedline.range(8).batch(4).flat_map(lambda index: [index[:1], index[1:]], "index")
    loader = parts.loader()
    assert [loader.combined_size for _ in loader] == [1, 3, 1, 3]
    assert loader.report().samples == 8


def test_rows_that_a_map_may_have_reordered_are_not_named_by_position():
    def fragile(sample):
        if sample["index"] == 0:
            raise KeyError("broken")
        return {}

    rows = feedline.range(4).batch(4).map(lambda index: index[::-1], "index").unbatch()
    with pytest.raises(KeyError) as raised:
        list(rows.map(fragile, columns={}).loader())
    assert "batch 0" in raised.value.__notes__[0]


def test_unbatch_splits_the_index_with_the_columns_that_are_named():
    rows = feedline.arrays({"x": np.arange(5) * 2}).batch(2).unbatch("x")
    assert plain(rows.loader()) == [{"x": 2 * n, "index": n} for n in range(5)]


@pytest.mark.parametrize("columns", [(), ("x",)])
@pytest.mark.parametrize("ndim", [1, 2, 3])
def test_unbatch_undoes_padding(ndim, columns):
    rng = np.random.default_rng(0)
    source = feedline.source([rng.random(rng.integers(0, 4, ndim)) for _ in range(20)], "x")
    rows = source.pad_batch(3).unbatch(*columns)
    assert plain(rows.loader()) == plain(source.loader())
    assert plain(rows.pad_batch(5).loader()) == plain(source.pad_batch(5).loader())


def test_rows_keep_their_padding_beside_a_column_that_was_made_from_the_batch():
    rows = documents().pad_batch(3).map(lambda batch: {"mask": batch["tokens"] > 0}).unbatch()
    for row, tokens in zip(rows.loader(), DOCUMENTS, strict=True):
        assert row["tokens"].shape == row["mask"].shape
        assert row["tokens"][: row["tokens_length"]].tolist() == tokens.tolist()
    with pytest.raises(feedline.UsageError, match="still has the padding of an earlier batch"):
        list(rows.pad_batch(2).loader())
