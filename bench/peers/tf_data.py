"""tf.data, with every degree of parallelism left to AUTOTUNE unless a setting turns it off."""

import math
from collections.abc import Callable
from typing import Any

import measure
import tensorflow as tf
import work

AUTOTUNE = tf.data.AUTOTUNE


def mapped(dataset: Any, function: Callable[..., Any], size: int, calls: str) -> Any:
    """Cheap functions can be faster with calls=serial, which skips the hand-over to a pool."""
    if calls == "serial":
        dataset = dataset.map(function)
    else:
        dataset = dataset.map(function, num_parallel_calls=AUTOTUNE, deterministic=False)
    return dataset.batch(size, drop_remainder=True).prefetch(AUTOTUNE)


def shuffled(records: Any, labels: Any) -> Any:
    return tf.data.Dataset.from_tensor_slices((records, labels)).shuffle(len(labels)).repeat()


def random_crop(shape: Any) -> Any:
    """Top, left, height and width. All attempts are drawn at once, as a graph loop is slow.

    tf.image.sample_distorted_bounding_box would be shorter, but draws from another distribution.
    """
    size = tf.cast(shape[:2], tf.float32)
    attempts = [work.CROP_ATTEMPTS, 1]
    area = tf.reduce_prod(size) * tf.random.uniform(attempts, *work.AREA)
    log_aspect = tf.random.uniform(attempts, *map(math.log, work.ASPECT))
    drawn = tf.sqrt(area * tf.exp(log_aspect * [-1.0, 1.0]))
    fallback = tf.minimum(size, size[::-1] * work.ASPECT[1])
    choices = tf.round(tf.concat([drawn, [fallback]], 0))
    crop = choices[tf.argmax(tf.reduce_all(choices <= size, 1))]
    corner = tf.random.uniform([2]) * (size - crop + 1)
    return tf.cast(tf.concat([tf.minimum(corner, size - crop), crop], 0), tf.int32)


def photos(data: str, quality: str) -> measure.Loader:
    full = quality == "full"

    def load(path: Any, label: Any) -> tuple[Any, Any]:
        jpeg = tf.io.read_file(path)
        window = random_crop(tf.io.extract_jpeg_shape(jpeg))
        method = "INTEGER_ACCURATE" if full else "INTEGER_FAST"
        image = tf.io.decode_and_crop_jpeg(jpeg, window, channels=3, dct_method=method)
        image = tf.image.resize(image, [work.SIDE, work.SIDE], antialias=full)
        image = tf.transpose(tf.image.random_flip_left_right(image), [2, 0, 1])
        return image * work.SCALE + work.OFFSET, label

    dataset = mapped(shuffled(*work.list_photos(data)), load, work.PHOTO_BATCH, "autotune")
    note = "" if full else "no antialiasing; fast IDCT"
    return measure.Loader((images for images, _ in dataset), note)


def small(data: str, labels: str, calls: str) -> measure.Loader:
    side, padding = work.SMALL_SIDE, work.SMALL_PADDING

    def augment(image: Any, label: Any) -> tuple[Any, Any]:
        padded = tf.pad(image, [[0, 0], [padding, padding], [padding, padding]])
        # One draw and one slice cost far less than tf.image.random_crop with its assertions.
        corner = tf.random.uniform([3], 0, 2 * padding + 1, tf.int32) * [0, 1, 1]
        crop = tf.slice(padded, corner, [1, side, side])
        crop = tf.where(tf.random.uniform([]) < 0.5, tf.reverse(crop, [2]), crop)
        return (tf.cast(crop, tf.float32) - 255 * work.SMALL_MEAN) / (255 * work.SMALL_STD), label

    images, classes = work.read_small(data, labels)
    dataset = mapped(shuffled(images[:, None], classes), augment, work.SMALL_BATCH, calls)
    return measure.Loader(images for images, _ in dataset)


def overhead(calls: str) -> measure.Loader:
    def cast(index: Any) -> Any:
        return tf.cast(index, tf.float32)

    dataset = mapped(tf.data.Dataset.range(1 << 40), cast, work.SMALL_BATCH, calls)
    return measure.Loader(batch for batch in dataset)


if __name__ == "__main__":
    measure.main("tensorflow-cpu", photos, small, overhead)
