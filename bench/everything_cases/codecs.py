"""Decoding and encoding images that are in memory, beside Pillow and torchvision."""

import io
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from everything_harness.declare import Peer, Race, Same, case, op, slices
from everything_harness.inputs import Inputs, encoded
from PIL import Image
from torchvision import io as torch_io

OPTIONS: dict[str, dict[str, Any]] = {
    "jpeg": {"quality": 90},
    "progressive-jpeg": {"quality": 90, "progressive": True},
    "png": {"compress_level": 1},
    "webp": {"method": 0},
    "tiff": {"compression": "tiff_lzw"},
}


def pictures_of(inputs: Inputs) -> tuple[list[Any], Any, str]:
    """Also gives the step that makes their batches, and their description."""
    count, width, height, size = inputs.pick((512, 64, 64, 64), (4, 2000, 1500, 1))
    return inputs.pictures(count, width, height), op("batch", size=size), f"{width}x{height}"


def with_palette(picture: Any) -> Any:
    return picture.quantize(method=Image.Quantize.FASTOCTREE)


@case("decode_image/{jpeg,progressive-jpeg}/{first-open,later}")
@case("decode_image/{png,webp,gif,bmp,tiff,ppm}")
def decode_image(inputs: Inputs, kind: str, when: str = "later") -> Race:
    """Of these formats, only JPEG leaves anything in the disk cache for later epochs."""
    pictures, batch, what = pictures_of(inputs)
    stored = map(with_palette, pictures) if kind == "gif" else pictures
    files = [encoded(one, kind.split("-")[-1], **OPTIONS.get(kind, {})) for one in stored]
    tensors = [torch.frombuffer(bytearray(file), dtype=torch.uint8) for file in files]

    def with_pillow(file: bytes) -> Any:
        image = Image.open(io.BytesIO(file))
        return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))

    def pillow() -> Iterator[Any]:
        return (([*map(with_pillow, some)],) for some in slices(files, batch.params["size"]))

    def torchvision() -> Iterator[Any]:
        for some in slices(tensors, batch.params["size"]):
            yield ([torch_io.decode_image(file, "RGB").permute(1, 2, 0) for file in some],)

    target = 1 if kind in ("progressive-jpeg", "gif") and inputs.size == "large" else None
    peers = [Peer("Pillow", pillow, note="makes no batch", target=target)]
    if kind not in ("bmp", "tiff", "ppm"):
        peers.append(Peer("torchvision.io", torchvision, note="makes no batch"))
    steps = [op("arrays", arrays={"image": files}), op("decode_image"), batch]
    return Race(what, steps, ["image"], peers, first_open=when == "first-open")


@case("decode_mask")
def decode_mask(inputs: Inputs) -> Race:
    pictures, batch, what = pictures_of(inputs)
    coarse = (with_palette(one.reduce(16)).resize(one.size) for one in pictures)
    files = [encoded(mask, "png") for mask in coarse]

    def pillow() -> Iterator[Any]:
        for some in slices(files, batch.params["size"]):
            yield ([np.asarray(Image.open(io.BytesIO(file))) for file in some],)

    steps = [op("arrays", arrays={"mask": files}), op("decode_mask"), batch]
    return Race(what, steps, ["mask"], [Peer("Pillow", pillow, note="makes no batch")])


@case("encode_image/{jpeg,png}")
def encode_image(inputs: Inputs, kind: str) -> Race:
    pictures, batch, what = pictures_of(inputs)
    if kind == "png" and inputs.size == "large":
        pictures, what = inputs.pictures(2, 640, 480), "640x480"
    options = OPTIONS[kind] if kind == "jpeg" else {}

    def pillow(**more: Any) -> Iterator[Any]:
        for some in slices(pictures, batch.params["size"]):
            yield ([encoded(picture, kind, **options, **more) for picture in some],)

    source = op("arrays", arrays={"image": np.stack(pictures)})
    peers = [Peer("Pillow", pillow, Same.SHAPES)]
    if kind == "jpeg":
        peers = [
            Peer("Pillow", pillow, Same.SHAPES, "does not optimise the Huffman tables", target=1),
            Peer("Pillow with optimize=True", partial(pillow, optimize=True)),
        ]
    return Race(what, [source, op("encode_image", format=kind), batch], ["image"], peers)
