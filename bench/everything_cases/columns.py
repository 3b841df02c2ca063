"""Operators on columns, whose source is arrays in memory."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from everything_harness.declare import Peer, Race, case, op
from everything_harness.inputs import Inputs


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
