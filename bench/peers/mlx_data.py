"""mlx-data's streams. It has no operator to normalise, so NumPy does that on its threads."""

import measure
import mlx.data
import work


def photos(data: str, threads: int) -> measure.Loader:
    paths, labels = work.list_photos(data)
    records = [
        {"image": path.encode(), "label": label} for path, label in zip(paths, labels, strict=True)
    ]
    stream = (
        mlx.data.buffer_from_vector(records)
        .shuffle()
        .to_stream()
        .repeat(-1)
        .shuffle(len(records))
        .load_image("image")
        .image_random_area_crop("image", work.AREA, work.ASPECT, work.CROP_ATTEMPTS)
        .image_resize("image", work.SIDE, work.SIDE)
        .image_random_h_flip("image", 0.5)
        .batch(work.PHOTO_BATCH)
        .key_transform("image", work.normalize)
        .prefetch(threads, threads)
    )
    note = "crop's aspect is relative to the photo's; threads repeat each other's random draws"
    return measure.Loader((batch["image"] for batch in stream), note)


if __name__ == "__main__":
    measure.main("mlx-data", photos)
