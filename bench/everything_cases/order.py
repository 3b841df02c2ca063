"""Operators that choose, order and join records. The records are numbers, so that no time goes into
reading them."""

import random
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
from everything_harness.declare import Peer, Race, Same, Step, case, groups, op, slices
from everything_harness.inputs import Inputs
from torch.utils import data

BATCH = 256
CLASSES = 10


def count_of(inputs: Inputs) -> int:
    return inputs.pick(10_000, 500_000)


def labels_of(inputs: Inputs) -> Any:
    return inputs.generator("labels").zipf(1.5, count_of(inputs)) % CLASSES


def loop(name: str, numbers: Callable[[], Iterable[int]], same: Same = Same.VALUES) -> Peer:
    """A peer that gives one number at a time, as a DataLoader's sampler does."""
    return Peer(name, lambda: ((np.array(some),) for some in groups(numbers(), BATCH)), same)


def numpy(numbers: Callable[[], Any], same: Same = Same.SHAPES) -> Peer:
    note = "holds the whole epoch's order, and its batches are views"
    return Peer("NumPy", lambda: ((some,) for some in slices(numbers(), BATCH)), same, note)


def race(inputs: Inputs, steps: list[Step], *peers: Peer, first_open: bool = False) -> Race:
    steps = [*steps, op("batch", size=BATCH)]
    return Race(f"{count_of(inputs):,} records", steps, ["index"], list(peers), first_open)


def numbers_of(inputs: Inputs) -> tuple[int, Step]:
    return count_of(inputs), op("range", count=count_of(inputs))


@case("range")
def range_source(inputs: Inputs) -> Race:
    count, source = numbers_of(inputs)
    return race(inputs, [source], loop("SequentialSampler", lambda: range(count)))


@case("shuffle")
def shuffle(inputs: Inputs) -> Race:
    count, source = numbers_of(inputs)
    sampler = loop("RandomSampler", lambda: data.RandomSampler(range(count)), Same.RECORDS)
    permutation = numpy(lambda: inputs.rng.permutation(count), Same.RECORDS)
    return race(inputs, [source, op("shuffle")], sampler, permutation)


@case("partition")
def partition(inputs: Inputs) -> Race:
    count, source = numbers_of(inputs)
    sampler = data.DistributedSampler(range(count), 1, 0, shuffle=False)
    return race(inputs, [source, op("partition")], loop("DistributedSampler", lambda: sampler))


@case("sample/replacement")
def sample_with_replacement(inputs: Inputs) -> Race:
    count, source = numbers_of(inputs)
    sampler = data.RandomSampler(range(count), replacement=True)
    peer = loop("RandomSampler", lambda: sampler, Same.SHAPES)
    return race(inputs, [source, op("sample", replacement=True)], peer)


@case("sample/weights")
def sample_by_weights(inputs: Inputs) -> Race:
    count = count_of(inputs)
    weights = inputs.generator("weights").random(count)
    steps = [op("arrays", arrays={"weight": weights}), op("sample", weights="weight")]
    sampler, shares = data.WeightedRandomSampler(weights, count), weights / weights.sum()
    peers = [
        loop("WeightedRandomSampler", lambda: sampler, Same.SHAPES),
        numpy(lambda: inputs.rng.choice(count, count, p=shares)),
    ]
    return race(inputs, steps, *peers)


@case("category/balance")
def category_balance(inputs: Inputs) -> Race:
    labels = labels_of(inputs)
    sampler = data.WeightedRandomSampler(1 / np.bincount(labels)[labels], len(labels))
    steps = [op("arrays", arrays={"label": labels}), op("category", balance=True)]
    return race(inputs, steps, loop("WeightedRandomSampler", lambda: sampler, Same.SHAPES))


@case("category/values/first-open")
def category_values(inputs: Inputs) -> Race:
    labels = labels_of(inputs)
    steps = [op("arrays", arrays={"label": labels}), op("category", values=[1, 3])]
    peer = numpy(lambda: np.flatnonzero(np.isin(labels, [1, 3])), Same.RECORDS)
    return race(inputs, steps, peer, first_open=True)


@case("split/first-open")
def split(inputs: Inputs) -> Race:
    count, source = numbers_of(inputs)
    steps = [source, op("split", parts={"train": 0.8, "val": 0.2}, part="train")]
    peer = loop(
        "random_split", lambda: data.random_split(range(count), [0.8, 0.2])[0].indices, Same.SHAPES
    )
    return race(inputs, steps, peer, first_open=True)


@case("dedup/first-open")
def dedup(inputs: Inputs) -> Race:
    count, rng = count_of(inputs) // 5, inputs.generator("duplicates")
    rows = rng.integers(256, size=(count, 256), dtype=np.uint8)[rng.integers(count, size=count)]

    def firsts() -> Iterator[int]:
        seen = set()
        for number, content in enumerate(rows.view("V256").ravel().tolist()):
            if content not in seen:
                seen.add(content)
                yield number

    steps = [op("arrays", arrays={"image": rows}), op("dedup"), op("batch", size=BATCH)]
    what = f"{count:,} records of 256 bytes"
    return Race(what, steps, ["index"], [loop("a set", firsts)], first_open=True)


@case("{take,skip}")
def take_or_skip(inputs: Inputs, name: str) -> Race:
    count, source = numbers_of(inputs)
    limit = count * 9 // 10 if name == "take" else count // 10
    bounds = (0, limit) if name == "take" else (limit, None)
    peer = loop("itertools.islice", lambda: islice(range(count), *bounds))
    return race(inputs, [source, op(name, count=limit)], peer)


@case("{repeat,concat}")
def twice(inputs: Inputs, name: str) -> Race:
    half = count_of(inputs) // 2
    source = op("range", count=half)
    steps = [source, op(name, count=2)] if name == "repeat" else [op(name, inputs=[[source]] * 2)]
    return race(inputs, steps, loop("itertools.chain", lambda: chain(range(half), range(half))))


@case("zip")
def zipped(inputs: Inputs) -> Race:
    count, source = numbers_of(inputs)
    labels = labels_of(inputs)
    items = labels.tolist()

    def run() -> Iterator[Any]:
        for pairs in groups(zip(range(count), items, strict=True), BATCH):
            yield [np.array(column) for column in zip(*pairs, strict=True)]

    join = op("zip", inputs=[[source], [op("arrays", arrays={"label": labels})]])
    result = race(inputs, [join], Peer("Python's zip", run))
    result.columns = ["index", "label"]
    return result


@case("mix")
def mix(inputs: Inputs) -> Race:
    count, source = numbers_of(inputs)

    def draws() -> Iterator[int]:
        sources = [iter(range(count)) for _ in range(3)]
        return map(next, random.choices(sources, [3, 2, 1], k=count))

    join = op("mix", inputs=[[source]] * 3, weights=[3, 2, 1], count=count)
    return race(inputs, [join], loop("random.choices", draws, Same.SHAPES))


@case("shuffle_buffer")
def shuffle_buffer(inputs: Inputs) -> Race:
    (count, source), size = numbers_of(inputs), inputs.pick(1000, 10_000)

    def shuffled() -> Iterator[int]:
        numbers = iter(range(count))
        held = list(islice(numbers, size))
        for number in numbers:
            place = int(random.random() * size)
            yield held[place]
            held[place] = number
        random.shuffle(held)
        yield from held

    peer = loop("a Python loop", shuffled, Same.RECORDS)
    return race(inputs, [source, op("shuffle_buffer", size=size)], peer)
