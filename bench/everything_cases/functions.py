"""The user's own functions, beside a loop that calls the same ones. Feedline's C side has the
callbacks of callbacks.c, which do the same."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from everything_harness.declare import Function, Peer, Race, Step, case, groups, op, slices
from everything_harness.inputs import Inputs

BATCH = 256
BATCHED = {"batched": True}


def rows_of(inputs: Inputs) -> Any:
    return inputs.generator("rows").random(inputs.pick((8192, 16), (2048, 3072)), np.float32)


def loop(samples: Callable[[], Iterable[Any]]) -> Peer:
    return Peer("a Python loop", lambda: ((np.array(some),) for some in groups(samples(), BATCH)))


def on_batches(batches: Callable[[], Iterable[Any]]) -> Peer:
    return Peer("NumPy on whole batches", lambda: zip(batches(), strict=True), sides=("Python",))


def race(rows: Any, step: Step, peer: Peer) -> Race:
    steps = [op("arrays", arrays={"x": rows}), step, op("batch", size=BATCH)]
    return Race(f"rows of {rows.shape[1]:,} float32", steps, ["x"], [peer])


@case("callback/{each,batched}")
def callback(inputs: Inputs, mode: str) -> Race:
    count = inputs.pick(2048, 65_536)

    def square(index: Any) -> Any:
        return index * index

    peer, options = loop(lambda: map(square, range(count))), {}
    if mode == "batched":
        peer, options = on_batches(lambda: map(square, slices(np.arange(count), BATCH))), BATCHED
    function = Function("squares", lambda index: {"x": square(index)}, options)
    steps = [op("callback", function=function, count=count), op("batch", size=BATCH)]
    return Race(f"{count:,} numbers", steps, ["x"], [peer])


@case("map/{each,batched}")
def mapped(inputs: Inputs, mode: str) -> Race:
    def double(x: Any) -> Any:
        return x * 2

    rows = rows_of(inputs)
    peer, options = loop(lambda: map(double, rows)), {}
    if mode == "batched":
        peer, options = on_batches(lambda: map(double, slices(rows, BATCH))), BATCHED
    function = Function("doubled", double, {"column": "x", **options})
    return race(rows, op("map", function=function), peer)


@case("filter/{each,batched}")
def filtered(inputs: Inputs, mode: str) -> Race:
    def is_low(x: Any) -> Any:
        return x[0] < 0.75

    def are_low(x: Any) -> Any:
        return x[:, 0] < 0.75

    rows = rows_of(inputs)
    peer, function = loop(lambda: filter(is_low, rows)), Function("low", is_low, {"column": "x"})
    if mode == "batched":
        peer = on_batches(lambda: map(rows.__getitem__, slices(are_low(rows).nonzero()[0], BATCH)))
        function = Function("low", are_low, {"column": "x", **BATCHED})
    return race(rows, op("filter", function=function), peer)


@case("flat_map")
def flat_map(inputs: Inputs) -> Race:
    def both(x: Any) -> Iterator[Any]:
        yield x
        yield x * 2

    rows = rows_of(inputs)
    peer = loop(lambda: (output for row in rows for output in both(row)))
    return race(rows, op("flat_map", function=Function("both", both, {"column": "x"})), peer)


@case("delay")
def delay(inputs: Inputs) -> Race:
    microseconds = inputs.pick(20, 200)

    def waiting() -> Iterator[int]:
        for number in range(BATCH):
            time.sleep(microseconds / 1e6)
            yield number

    steps = [op("range", count=BATCH), op("delay", wait_us=microseconds), op("batch", size=BATCH)]
    return Race(f"{microseconds} µs", steps, ["index"], [loop(waiting)])
