"""MindRecord files, beside MindSpore's own reader."""

from pathlib import Path

import numpy as np
from everything_harness.declare import Peer, Race, case, op
from everything_harness.inputs import Inputs
from mindspore import dataset
from mindspore.mindrecord import FileWriter

BATCH = 64


@case("mindrecord")
def mindrecord(inputs: Inputs) -> Race:
    count, length = inputs.pick((4096, 16), (1024, 16_384))

    def write(path: Path, rng: np.random.Generator) -> None:
        writer = FileWriter(str(path))
        writer.add_schema({"x": {"type": "float32", "shape": [length]}, "label": {"type": "int64"}})
        rows = rng.random((count, length), np.float32)
        writer.write_raw_data([{"x": x, "label": number % 10} for number, x in enumerate(rows)])
        writer.commit()

    path = inputs.file("rows.mindrecord", write)
    rows = dataset.MindDataset(str(path), ["x", "label"], num_parallel_workers=1, shuffle=False)
    batches = rows.batch(BATCH, num_parallel_workers=1).create_tuple_iterator(
        columns=["x", "label"], num_epochs=-1, output_numpy=True, do_copy=False
    )
    steps = [op("mindrecord", path=path), op("batch", size=BATCH)]
    what = f"{count:,} rows of {length:,} float32"
    return Race(what, steps, ["x", "label"], [Peer("MindDataset", lambda: batches)])
