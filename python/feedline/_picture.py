"""A batch's images as HTML, for notebooks."""

import base64
import html
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import Arrays
from ._native import Batch, UsageError
from ._run import Options, Run
from ._steps import Step, sample_batching
from ._values import MAX_CHANNELS, STRINGS, from_stored

MAX_PICTURES = 64
UNBATCHED_PICTURES = 16
FIGURE = (
    '<figure style="margin:0;width:128px;font-size:small;overflow-wrap:anywhere">'
    '<img style="width:128px" src="data:image/png;base64,{}"><figcaption>{}</figcaption></figure>'
)


@dataclass(frozen=True)
class Picture:
    """Images as PNG files, with a caption for each."""

    pngs: list[bytes] = field(repr=False)
    captions: list[str]

    def _repr_html_(self) -> str:
        figures = (
            FIGURE.format(base64.b64encode(png).decode(), html.escape(caption))
            for png, caption in zip(self.pngs, self.captions, strict=True)
        )
        return f'<div style="display:flex;flex-wrap:wrap;gap:6px">{"".join(figures)}</div>'


def _values(run: Run, batch: Batch, name: str, batched: bool) -> list[Any]:
    dtype, value = run.columns[name].dtype, batch.column(name)
    if dtype not in STRINGS:
        value = from_stored(dtype, np.asarray(value))
    return list(value) if batched else [value]


def _channels_last(image: NDArray[Any]) -> NDArray[Any]:
    if image.ndim == 2:
        return image[..., None]
    last = image.shape[2] <= MAX_CHANNELS or image.shape[2] <= image.shape[0]
    image = image if last else image.transpose(1, 2, 0)
    return image[..., : 3 if image.shape[2] >= 3 else 1]


def _to_uint8(images: list[NDArray[Any]]) -> list[NDArray[Any]]:
    """Converts to uint8. Stretching each channel's range over all images nearly undoes
    `normalize`."""
    if images[0].dtype == np.uint8:
        return images
    images = [np.nan_to_num(image.astype(np.float32), posinf=0, neginf=0) for image in images]
    black = np.min([image.min(axis=(0, 1)) for image in images], axis=0)
    white = np.max([image.max(axis=(0, 1)) for image in images], axis=0)
    scale = 255 / np.where(white > black, white - black, 1)
    return [np.rint((image - black) * scale).astype(np.uint8) for image in images]


def _png(image: NDArray[Any]) -> bytes:
    source = Step("arrays", {}, Arrays({"image": image[None]}, {}), inputs=0)
    run = Run((source, Step("encode_image", {"format": "png"})), Options(workers=0, world=1))
    batch = run.next()
    assert batch
    return bytes(batch.column("image"))


def _caption(label: Any, classes: Any) -> str:
    if isinstance(label, str | bytes):
        return str(label)
    number = label.argmax() if np.size(label) > 1 else label.item()
    known = classes and isinstance(number, int | np.integer) and 0 <= number < len(classes)
    return str(classes[number] if known else number)


def picture_of(steps: tuple[Step, ...], options: Options, column: str) -> Picture:
    run = Run(steps, options)
    if column not in run.columns:
        raise UsageError(f"there is no column '{column}' to show, only {', '.join(run.columns)}")
    kind = run.columns[column]
    batched = sample_batching(steps) is not None
    if kind.dtype in STRINGS or len(kind.shape) - batched not in (2, 3):
        raise UsageError(f"column '{column}' does not hold decoded images")

    images: list[Any] = []
    captions: list[str] = []
    while len(images) < (1 if batched else UNBATCHED_PICTURES) and (batch := run.next()):
        images += _values(run, batch, column, batched)
        if "label" in run.columns:
            labels = _values(run, batch, "label", batched)
            captions += [_caption(label, run.columns["label"].classes) for label in labels]
    run.close()
    images = _to_uint8([_channels_last(image) for image in images[:MAX_PICTURES]])
    return Picture([_png(image) for image in images], captions[: len(images)] or [""] * len(images))
