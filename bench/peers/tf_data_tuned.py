"""tf.data's AUTOTUNE in a scenario of bench/autotune.

It keeps the order, as Feedline does, except on photos.
"""

from typing import Any

import tensorflow as tf
import tf_data
import tuned

THREADS = 256  # the default pool has one for each core, which would cap the waiting stages


def costly(run: tuned.Run) -> Any:
    records = run.asked["records"]
    dataset = tf.data.Dataset.range(records).shuffle(records).repeat()
    for stage in run.stages():
        function = tf.numpy_function(Tout=tf.int64)(stage)
        dataset = dataset.map(function, num_parallel_calls=tf.data.AUTOTUNE)
    options = tf.data.Options()
    options.autotune.enabled = True
    options.threading.private_threadpool_size = THREADS
    return dataset.batch(run.asked["batch"]).prefetch(tf.data.AUTOTUNE).with_options(options)


if __name__ == "__main__":
    run = tuned.Run()
    if run.asked["costs"]:
        run.train(iter(costly(run)), "tensorflow-cpu")
    else:
        run.train(tf_data.photos(run.asked["photos"], "full").batches, "tensorflow-cpu")
