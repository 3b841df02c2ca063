"""Operators on samples whose lengths vary. Their source is an Arrow table in memory."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from everything_harness.declare import Pass, Peer, Race, Same, Step, case, op, slices
from everything_harness.inputs import Inputs
from torch.nn.utils.rnn import pad_sequence

BATCH = 64


def sequences_of(inputs: Inputs) -> tuple[list[Any], Step, int]:
    """The sequences, their source, and their mean length."""
    rng, mean = inputs.generator("sequences"), inputs.pick(32, 1024)
    lengths = rng.integers(mean // 4, mean * 7 // 4, 8192)
    rows = [rng.integers(1, 50_000, length, np.int32) for length in lengths]
    return rows, op("arrow", table=pa.table({"tokens": rows}), resident=True), mean


def padded(rows: list[Any]) -> Any:
    batch = np.zeros((len(rows), max(map(len, rows)), *rows[0].shape[1:]), rows[0].dtype)
    for number, row in enumerate(rows):
        batch[number, : len(row)] = row
    return batch


def race(mean: int, steps: list[Step], peer: Peer, columns: Iterable[str] = ("tokens",)) -> Race:
    return Race(f"about {mean:,} tokens", steps, list(columns), [peer])


@case("{pad_batch,truncate}")
def padding(inputs: Inputs, name: str) -> Race:
    rows, source, mean = sequences_of(inputs)
    tensors = [*map(torch.from_numpy, rows)]

    def batches(samples: list[Any]) -> Iterator[list[Any]]:
        whole = slices(samples, BATCH)
        return whole if name == "pad_batch" else ([row[:mean] for row in some] for some in whole)

    settings: dict[str, Pass] = {
        "pad_sequence": lambda: ((pad_sequence(some, True),) for some in batches(tensors)),
        "NumPy": lambda: ((padded(some),) for some in batches(rows)),
    }
    cut = [op("truncate", columns=["tokens"], length=mean)] if name == "truncate" else []
    return race(mean, [source, *cut, op("pad_batch", size=BATCH)], Peer("padding", settings))


@case("bucket")
def bucket(inputs: Inputs) -> Race:
    rows, source, mean = sequences_of(inputs)
    boundaries = [mean // 2, mean, mean * 3 // 2]

    def run() -> Iterator[Any]:
        buckets: list[list[Any]] = [[] for _ in range(len(boundaries) + 1)]
        for row in rows:
            waiting = buckets[bisect_left(boundaries, len(row))]
            waiting.append(row)
            if len(waiting) == BATCH:
                yield (padded(waiting),)
                waiting.clear()
        yield from ((padded(waiting),) for waiting in buckets if waiting)

    step = op("bucket", column="tokens", boundaries=boundaries, size=BATCH)
    return race(mean, [source, step], Peer("a NumPy loop", run, Same.RECORDS))


@case("pack_sequences")
def pack_sequences(inputs: Inputs) -> Race:
    rows, source, mean = sequences_of(inputs)
    length, size = 4 * mean, 8
    counting = np.arange(length, dtype=np.int32)

    def run() -> Iterator[Any]:
        """One open row, which is first fit's quickest setting."""
        batch, row, used, segment = np.zeros((3, size, length), np.int32), 0, 0, 0
        for tokens in rows:
            if used + len(tokens) > length:
                row, used, segment = row + 1, 0, 0
            if row == size:
                yield batch
                batch, row = np.zeros_like(batch), 0
            start, used, segment = used, used + len(tokens), segment + 1
            batch[0, row, start:used] = tokens
            batch[1, row, start:used] = segment
            batch[2, row, start:used] = counting[: len(tokens)]
        yield batch[:, : row + 1]

    pack = op("pack_sequences", columns=["tokens"], length=length, open_rows=1)
    steps, columns = [source, pack, op("batch", size=size)], ["tokens", "segment_ids", "positions"]
    return race(mean, steps, Peer("a NumPy loop", run), columns)


@case("drop_empty_boxes")
def drop_empty_boxes(inputs: Inputs) -> Race:
    rng, mean = inputs.generator("boxes"), inputs.pick(8, 200)
    samples = []
    for count in rng.integers(mean // 2, mean * 3 // 2, 2048):
        corners, sides = rng.integers(2, 500, (count, 2)), rng.integers(9, size=(count, 2))
        boxes = np.hstack([corners, corners + sides]).astype(np.float32)
        samples.append((boxes, rng.integers(80, size=count)))
    columns = {"boxes": [one.tolist() for one, _ in samples], "labels": [one for _, one in samples]}
    types = {"boxes": pa.list_(pa.list_(pa.float32(), 4)), "labels": pa.list_(pa.int64())}

    def without_empty(boxes: Any, labels: Any) -> tuple[Any, Any]:
        keep = (boxes[:, 2:] - boxes[:, :2] >= 1).all(1)
        return boxes[keep], labels[keep]

    def run() -> Iterator[Any]:
        for some in slices(samples, BATCH):
            kept = [without_empty(*sample) for sample in some]
            yield [padded(list(column)) for column in zip(*kept, strict=True)]

    source = op("arrow", table=pa.table(columns, pa.schema(types)), resident=True)
    steps = [source, op("drop_empty_boxes", labels=["labels"]), op("pad_batch", size=BATCH)]
    return Race(f"about {mean} boxes", steps, list(columns), [Peer("a NumPy loop", run)])
