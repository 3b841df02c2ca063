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
