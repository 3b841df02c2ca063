"""Operators on columns, whose source is arrays in memory."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from everything_harness.declare import Pass, Peer, Race, Step, case, op, slices
from everything_harness.inputs import Inputs

BATCH = 256


@case("cast/{uint8,int64,float64}-to-float32")
def cast_to_float32(inputs: Inputs, dtype: str) -> Race:
    return cast(inputs, dtype, "float32")


@case("cast/float32-to-{float16,bfloat16,uint8}")
def cast_from_float32(inputs: Inputs, dtype: str) -> Race:
    return cast(inputs, "float32", dtype)


@case("cast/{int64}-to-{int32}")
def cast(inputs: Inputs, dtype: str, new: str) -> Race:
    count, length, size = inputs.pick((8192, 784, 256), (64, 224 * 224 * 3, 16))
    rows = (inputs.generator("cast").random((count, length), np.float32) * 255).astype(dtype)
    batches, to = torch.from_numpy(rows).split(size), getattr(torch, new)

    def run() -> Iterator[Any]:
        return ((batch.to(to),) for batch in batches)

    steps = [op("arrays", arrays={"image": rows}), op("cast", dtype=new), op("batch", size=size)]
    peers = [Peer("PyTorch", run, note="does not check that values fit", target=1)]
    return Race(f"rows of {length:,}", steps, ["image"], peers, to="torch")


def rows_of(inputs: Inputs) -> tuple[Any, Step, str]:
    shape = inputs.pick((32_768, 16), (4096, 3072))
    rows = inputs.once("rows", lambda rng: rng.random(shape, np.float32))
    source = op("arrays", arrays={"x": rows, "label": np.zeros(len(rows), np.int64)})
    return rows, source, f"rows of {shape[1]:,} float32"


@case("{batch,rename,select,copy,unbatch}")
def rearranging(inputs: Inputs, name: str) -> Race:
    """The peer is what a DataLoader does with a Dataset that gives these columns."""
    rows, source, what = rows_of(inputs)
    if name == "unbatch":
        source = op("arrays", arrays={"x": rows.reshape(-1, 8, rows.shape[1])})
    steps, columns = {
        "batch": ([], ["x"]),
        "rename": ([op(name, column="x", to="y")], ["y"]),
        "select": ([op(name, columns=["x"])], ["x"]),
        "copy": ([op(name, column="x", to=["y"])], ["x", "y"]),
        "unbatch": ([op(name, columns=["x"])], ["x"]),
    }[name]

    def stacking(stack: Any, samples: list[Any]) -> Pass:
        return lambda: ([stack(some) for _ in columns] for some in slices(samples, BATCH))

    settings = {
        "NumPy": stacking(np.array, list(rows)),
        "PyTorch": stacking(torch.stack, torch.from_numpy(rows).unbind()),
    }
    steps = [source, *steps, op("batch", size=BATCH)]
    return Race(what, steps, columns, [Peer("stacking rows", settings)])


@case("one_hot")
def one_hot(inputs: Inputs) -> Race:
    classes = inputs.pick(10, 1000)
    labels = inputs.generator("labels").integers(classes, size=32_768)

    def with_numpy() -> Iterator[Any]:
        for some in slices(labels, BATCH):
            rows = np.zeros((len(some), classes), np.float32)
            rows[np.arange(len(some)), some] = 1
            yield (rows,)

    steps = [op("arrays", arrays={"label": labels}), op("one_hot", classes=classes)]
    steps.append(op("batch", size=BATCH))
    return Race(f"{classes:,} classes", steps, ["label"], [Peer("NumPy", with_numpy)])


@case("encode_label")
def encode_label(inputs: Inputs) -> Race:
    classes = [f"n{number:08}" for number in range(inputs.pick(10, 20_000))]
    drawn = inputs.generator("names").integers(len(classes), size=32_768)
    names = [f"n{number:08}" for number in drawn]
    numbers = {name: number for number, name in enumerate(classes)}

    def run() -> Iterator[Any]:
        return ((np.array([numbers[name] for name in some]),) for some in slices(names, BATCH))

    steps = [op("arrays", arrays={"label": names}), op("encode_label", classes=classes)]
    steps.append(op("batch", size=BATCH))
    return Race(f"{len(classes):,} classes", steps, ["label"], [Peer("a dict", run)])
