"""truncate and pack_sequences, against slices and a first fit in Python."""

import numpy as np
import pytest
from harness import assert_repeats_and_resumes, failure, feedline, idx, rows, summary, values
from record_oracles import example, frame


def documents(lengths):
    return [[100 * number + at for at in range(length)] for number, length in enumerate(lengths, 1)]


def random_documents(count, longest):
    return documents(np.random.default_rng(count).integers(0, longest + 1, count).tolist())


def source(directory, tokens, labels=None):
    """By default, the labels are the tokens negated."""
    labels = labels or [[-token for token in one] for one in tokens]
    records = [example(tokens=a, labels=b) for a, b in zip(tokens, labels, strict=True)]
    (directory / "a.tfrecord").write_bytes(b"".join(map(frame, records)))
    return {"tfrecord": {"path": directory / "a.tfrecord", "lists": "tokens,labels"}}


def pack(length, **params):
    return {"pack_sequences": {"columns": "tokens,labels", "length": length, **params}}


def first_fit(samples, length, open_rows):
    waiting = []
    for sample in filter(None, samples):
        row = next((row for row in waiting if sum(map(len, row)) + len(sample) <= length), None)
        if row is None:
            waiting.append(row := [])
        row.append(sample)
        if sum(map(len, row)) == length:
            waiting.remove(row)
            yield row
        if len(waiting) > open_rows:
            yield waiting.pop(0)
    yield from waiting


def packed(samples, length, open_rows=32, pads=(0, 0)):
    def padded(numbers, value=0):
        return numbers + [value] * (length - len(numbers))

    return [
        {
            "tokens": padded([token for one in row for token in one], pads[0]),
            "labels": padded([-token for one in row for token in one], pads[1]),
            "segment_ids": padded([number for number, one in enumerate(row, 1) for _ in one]),
            "positions": padded([at for one in row for at in range(len(one))]),
        }
        for row in first_fit(samples, length, open_rows)
    ]


def counters(result, position):
    return list(result["operators"][position]["counters"].values())


@pytest.mark.parametrize("keep, part", [("start", slice(5)), ("end", slice(-5, None))])
def test_truncate_keeps_one_end_of_the_columns_named(tmp_path, keep, part):
    samples = documents([1, 0, 4, 5, 6, 40])
    cut = {"truncate": {"columns": "tokens", "length": 5, "keep": keep}}
    pipeline = [source(tmp_path, samples), cut]
    assert values(pipeline, "tokens") == [one[part] for one in samples]
    assert [len(one) for one in values(pipeline, "labels")] == [len(one) for one in samples]
    assert counters(summary(pipeline), 1) == [2]
    assert_repeats_and_resumes(pipeline)


def test_a_token_may_be_a_vector_and_a_length_fixed(tmp_path):
    frames = np.arange(4 * 5 * 2, dtype=np.float32).reshape(4, 5, 2, 1)
    pipeline = [
        idx(tmp_path, frames),
        {"truncate": {"columns": "image", "length": 3, "keep": "end"}},
    ]
    assert values([*pipeline, {"batch": {"size": 4}}], "image") == [frames[:, 2:].tolist()]
    pipeline += [{"pack_sequences": {"columns": "image", "length": 7, "value": 0.5}}]
    wanted = [[*pair.tolist(), [[0.5], [0.5]]] for pair in frames[:, 2:].reshape(2, 6, 2, 1)]
    assert values(pipeline, "image") == wanted


@pytest.mark.parametrize(
    "length, open_rows", [(16, 1), (16, 3), (17, 9), (16, 200), (16, 65536), (61, 2), (5000, 4)]
)
def test_rows_are_those_of_first_fit_in_every_epoch(tmp_path, length, open_rows):
    samples = random_documents(300, 16)
    pipeline = [source(tmp_path, samples), pack(length, open_rows=open_rows, value=[7, -100])]
    assert rows(pipeline, "--epochs", 2) == packed(samples, length, open_rows, (7, -100)) * 2
    assert counters(summary(pipeline), 1) == [samples.count([])]


def test_rows_are_batched_repeated_and_resumed(tmp_path):
    samples = random_documents(60, 12)
    pipeline = [source(tmp_path, samples), pack(20), {"batch": {"size": 4}}]
    batches = values(pipeline, "segment_ids")
    wanted = [row["segment_ids"] for row in packed(samples, 20)]
    assert [row for batch in batches for row in batch] == wanted
    assert {len(batch) for batch in batches[:-1]} == {4}
    assert_repeats_and_resumes([pipeline[0], "shuffle", *pipeline[1:]], steps=range(1, 7))


def test_a_sample_that_cannot_be_packed_is_bad(tmp_path):
    samples = documents([3, 9, 2, 4])
    data = source(tmp_path, samples)
    message = failure([data, pack(8)])
    assert "sample 1" in message and "its length is 9, and a row's is 8; put truncate" in message
    assert rows([data, pack(8, on_error="skip")]) == packed([samples[0], *samples[2:]], 8)
    assert [bad["index"] for bad in summary([data, pack(8, on_error="skip")])["bad_samples"]] == [1]

    data = source(tmp_path, samples, documents([3, 9, 1, 4]))
    assert "column 'tokens' has length 2, but 'labels' has 1" in failure([data, pack(9)])


def test_a_sample_skipped_earlier_takes_no_room(tmp_path):
    samples = documents([3, 4, 2])
    cast = {"cast": {"column": "tokens", "dtype": "uint8", "on_error": "skip"}}
    pipeline = [source(tmp_path, samples), cast, pack(9)]
    assert rows(pipeline) == packed(samples[:2], 9) and summary(pipeline)["skipped"] == 1


def test_held_samples_may_have_changed_since_the_state_was_saved(tmp_path):
    samples, state = [[1, 2], [300] * 2, [3, 4], [5] * 8], tmp_path / "state"
    data = source(tmp_path, samples)
    feedline("run", [data, pack(8)], "--steps", 1, "--save-state", state)
    cast = {"cast": {"column": "tokens", "dtype": "uint8", "on_error": "skip"}}
    assert rows([data, cast, pack(8)], "--resume", state) == packed([[1, 2], [3, 4]], 8)

    data = source(tmp_path, [[1] * 9, [2] * 9, [3] * 5])
    cut = {"truncate": {"columns": "tokens,labels", "length": 5}}
    feedline("run", [data, cut, pack(8, open_rows=1)], "--steps", 1, "--save-state", state)
    message = failure([data, pack(8, open_rows=1)], "--resume", state)
    assert "other lengths when the state was saved" in message


def test_several_ranks_need_an_endless_input_and_then_pack_their_own_shares(tmp_path):
    samples = random_documents(40, 9)
    start = [source(tmp_path, samples), "partition"]
    assert "repeat" in failure([*start, pack(12)], "--rank", 0, "--world", 2, status=2)
    for rank in range(2):
        pipeline = [*start, "repeat", pack(12, open_rows=2), {"take": {"count": 30}}]
        wanted = packed(samples[rank::2] * 9, 12, 2)[:30]
        assert rows(pipeline, "--rank", rank, "--world", 2) == wanted


@pytest.mark.parametrize(
    "operators, words",
    [
        ([pack(8, columns="index")], "not a sequence of numbers"),
        ([pack(8, columns="tokens,tokens")], "lists 'tokens' twice"),
        ([pack(8, value=[1, 2, 3])], "one for each column"),
        ([pack(8, value=0.5)], "cannot be padded with 0.5"),
        ([pack(8, on_error="replace")], "use on_error: skip"),
        ([pack(8), {"shuffle_buffer": {"size": 2}}], "put it before"),
        (
            [{"rename": {"column": "labels", "to": "positions"}}, pack(8, columns="positions")],
            "it adds a column 'positions'",
        ),
        (
            [{"pad_batch": {"size": 2}}, {"truncate": {"columns": "tokens", "length": 1}}],
            "put it before the batch",
        ),
    ],
)
def test_mistakes_are_named(tmp_path, operators, words):
    assert words in failure([source(tmp_path, documents([3, 4])), *operators], status=2)
