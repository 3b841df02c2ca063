"""Generated inputs, which depend on the seed alone."""

import io
import zlib
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from photos import jpegs_of

T = TypeVar("T")


class Inputs:
    """The inputs of one size, which the cases of a family share."""

    def __init__(self, size: str, seed: int, folder: Path, originals: Path) -> None:
        self.size, self.seed, self.folder, self.originals = size, seed, folder, originals
        self.rng = np.random.default_rng(seed)  # for the peers' own draws
        self.made: dict[str, Any] = {}

    def pick(self, small: T, large: T) -> T:
        return small if self.size == "small" else large

    def generator(self, name: str) -> np.random.Generator:
        """An input has a generator of its own, so it is the same whichever cases are run."""
        return np.random.default_rng([self.seed, zlib.crc32(name.encode())])

    def once(self, name: str, make: Callable[[np.random.Generator], T]) -> T:
        if name not in self.made:
            self.made[name] = make(self.generator(name))
        made: T = self.made[name]
        return made

    def file(self, name: str, write: Callable[[Path, np.random.Generator], object]) -> Path:
        self.once(name, lambda rng: write(self.folder / name, rng))
        return self.folder / name

    @cached_property
    def vocabulary(self) -> Any:
        """One word in 50 has a letter outside ASCII."""
        rng = self.generator("vocabulary")
        letters = np.array(list("etaoinshrdlucmfwypvbgk"))
        words = ["".join(rng.choice(letters, length)) for length in rng.integers(2, 9, 5000)]
        words[::50] = [word + rng.choice(["é", "ü", "—", "語"]) for word in words[::50]]
        return np.array(words, object)

    def texts(self, name: str, count: int, words: int, escapes: bool = False) -> list[str]:
        """Texts of `words` words on average. With `escapes`, they have line ends and quotes."""
        rng, vocabulary = self.generator(name), self.vocabulary.copy()
        if escapes:
            vocabulary[1::60] += ".\n"
            vocabulary[2::200] = '"' + vocabulary[2::200] + '"'
        ends = np.cumsum(rng.integers(words // 2 + 1, words * 3 // 2 + 1, count)).tolist()
        drawn = rng.choice(vocabulary, ends[-1]).tolist()
        return [" ".join(drawn[start:end]) for start, end in zip([0, *ends], ends, strict=False)]

    def pictures(self, count: int, width: int, height: int) -> list[Any]:
        """Pillow's images, tiled from random parts of real photos at their own scale. Each has its
        first photo's JPEG settings in `info["jpeg"]`."""
        from PIL import Image, JpegImagePlugin

        def make(rng: np.random.Generator) -> list[Any]:
            if not (files := jpegs_of(self.originals)):
                raise FileNotFoundError(f"{self.originals} has no JPEG files; see --photos")
            photos = [Image.open(files[n]) for n in rng.permutation(len(files))[:48]]
            photos = [photo for photo in photos if photo.mode == "RGB"]
            return [tile(photos[number % len(photos)], photos, rng) for number in range(count)]

        def tile(first: Any, photos: list[Any], rng: np.random.Generator) -> Any:
            picture, photo = Image.new("RGB", (width, height)), first
            top = -int(rng.integers(first.height // 2))
            while top < height:
                left, bottom = -int(rng.integers(photo.width // 2)), height
                while left < width:
                    picture.paste(photo, (left, top))
                    left, bottom = left + photo.width, min(bottom, top + photo.height)
                    photo = photos[rng.integers(len(photos))]
                top = bottom
            sampling = JpegImagePlugin.get_sampling(first)
            picture.info["jpeg"] = {"qtables": first.quantization, "subsampling": sampling}
            return picture

        return self.once(f"{count} pictures of {width}x{height}", make)

    def jpegs(self, count: int, width: int, height: int) -> list[bytes]:
        pictures = self.pictures(count, width, height)
        return self.once(
            f"{count} JPEGs of {width}x{height}",
            lambda _: [encoded(picture, "JPEG", **picture.info["jpeg"]) for picture in pictures],
        )


def encoded(picture: Any, kind: str, **options: Any) -> bytes:
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def described(count: int, what: str, path: Path) -> str:
    size = path.stat().st_size / 1e6
    return f"{count:,} {what}, {size:.{0 if size >= 10 else 1}f} MB"
