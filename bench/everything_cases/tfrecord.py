"""TFRecord files, beside tf.data."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from everything_harness.declare import Peer, Race, case, op
from everything_harness.inputs import Inputs


@case("tfrecord/{files,numbers}/{first-open,later}")
def tfrecord(inputs: Inputs, kind: str, when: str) -> Race:
    if kind == "files":
        (count, length), size = inputs.pick((5000, 1000), (500, 110_000)), 64
        what, spec = f"{length // 1000} kB", tf.io.FixedLenFeature([], tf.string)
    else:
        (count, length), size = inputs.pick((20_000, 16), (5000, 1024)), 256
        what, spec = f"{length:,} integers", tf.io.FixedLenFeature([length], tf.int64)

    def write(path: Path, rng: np.random.Generator) -> None:
        with tf.io.TFRecordWriter(str(path)) as writer:
            for number in range(count):
                example = tf.train.Example()
                features = example.features.feature
                features["label"].int64_list.value.append(number % 10)
                if kind == "files":
                    features["x"].bytes_list.value.append(rng.bytes(length))
                else:
                    features["x"].int64_list.value.extend(
                        rng.integers(50_000, size=length).tolist()
                    )
                writer.write(example.SerializeToString())

    path = inputs.file(f"{kind}.tfrecord", write)
    specs = {"x": spec, "label": tf.io.FixedLenFeature([], tf.int64)}
    records = tf.data.TFRecordDataset(str(path)).batch(size)
    parsed = records.map(lambda batch: tf.io.parse_example(batch, specs))

    def run() -> Iterator[Any]:
        return ((batch["x"], batch["label"]) for batch in parsed.as_numpy_iterator())

    def convert(x: Any, labels: Any) -> tuple[Any, Any]:
        return x.tolist() if kind == "files" else x, labels

    peer = Peer("tf.data", run, note="has no random access", convert=convert)
    steps = [op("tfrecord", path=path), op("batch", size=size)]
    return Race(f"{count:,} records of {what}", steps, ["x", "label"], [peer], when == "first-open")
