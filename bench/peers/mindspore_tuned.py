"""MindSpore's AutoTune in a scenario of bench/autotune.

It starts from its default workers, not from one: its tuner sits out the first steps, which with one
worker would outlast the run.
"""

import os
from collections.abc import Iterator
from typing import Any

import mindspore_dataset
import numpy as np
import tuned
from mindspore import dataset

# By default it tunes once an epoch, from a sample each second: too seldom for a run this short.
STEPS_BETWEEN_TUNING = 10
SAMPLING_MILLISECONDS = 100


def costly(run: tuned.Run) -> Iterator[Any]:
    indices = np.arange(run.asked["records"]).reshape(-1, 1)
    rows = dataset.NumpySlicesDataset({"index": indices}, shuffle=True).repeat()
    for stage in run.stages():
        rows = rows.map(stage, "index")
    batches = rows.batch(run.asked["batch"])
    return (row[0] for row in batches.create_tuple_iterator(num_epochs=1, output_numpy=True))


if __name__ == "__main__":
    dataset.config.set_enable_autotune(True)
    dataset.config.set_autotune_interval(STEPS_BETWEEN_TUNING)
    dataset.config.set_monitor_sampling_interval(SAMPLING_MILLISECONDS)
    run = tuned.Run()
    if run.asked["costs"]:
        run.train(costly(run), "mindspore")
    else:
        cores = len(os.sched_getaffinity(0))
        run.train(mindspore_dataset.photos(run.asked["photos"], cores).batches, "mindspore")
