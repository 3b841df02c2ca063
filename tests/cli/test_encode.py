"""encode_image to JPEG. The oracle is libjpeg-turbo's own optimal coding, through Pillow."""

import base64
import io

import numpy as np
import pytest
from harness import folder, noise, save, values
from PIL import Image


def pictures(channels):
    """Blocks that are empty, full, extreme or mostly zeros, and sides that end inside a block."""
    y, x = np.mgrid[:40, :72]
    patterns = [0 * x, x + 2 * y, (x + y) % 2 * 255, (x // 8 + y // 8) % 2 * 255]
    patterns.append(
        128 + 40 * np.cos((x + 0.5) * np.pi * 7 / 8) * np.cos((y + 0.5) * np.pi * 7 / 8)
    )
    yield from (np.dstack([p, 255 - p, p][:channels]).astype("u1") for p in patterns)
    for seed, size in enumerate([(1, 1), (1, 40), (9, 7), (17, 33), (24, 8), (64, 50)]):
        yield noise(*size, channels, seed)
    # Its symbols are so unevenly common that the best codes would have over 16 bits.
    yield (noise(600, 800, channels) * np.linspace(0, 1, 800)[:, None] ** 6).astype("u1")


@pytest.mark.parametrize("channels", [1, 3])
def test_a_jpeg_has_the_bytes_of_libjpegs_optimal_coding(tmp_path, channels):
    paths = [
        save(tmp_path / f"{i:02}.png", each, compress_level=0)
        for i, each in enumerate(pictures(channels))
    ]
    for quality, full_chroma in [(1, False), (50, True), (90, False), (100, True)]:
        encode = {"encode_image": {"quality": quality, "full_chroma": full_chroma}}
        files = values(
            [folder(tmp_path), {"decode_image": {"channels": channels}}, encode], "image"
        )
        subsampling = 0 if full_chroma or channels == 1 else 2
        for path, file in zip(paths, files, strict=True):
            wanted = io.BytesIO()
            Image.open(path).save(
                wanted, "JPEG", quality=quality, subsampling=subsampling, optimize=True
            )
            assert base64.b64decode(file) == wanted.getvalue(), (path.name, quality)
