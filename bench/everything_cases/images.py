"""Operators on decoded images in memory, beside torchvision's v2 transforms."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
import work
from everything_harness.declare import Pass, Peer, Race, Same, Step, case, op, slices
from everything_harness.inputs import Inputs
from torchvision.transforms import InterpolationMode, v2

BILINEAR, BICUBIC = InterpolationMode.BILINEAR, InterpolationMode.BICUBIC
CLASSES = 100


class Images:
    """The same images for every contender, each in the form that it takes."""

    def __init__(self, inputs: Inputs) -> None:
        count, self.width, self.height, self.size = inputs.pick(
            (1024, 32, 32, 128), (64, 320, 240, 16)
        )
        self.side = inputs.pick(28, 224)  # of a crop
        self.pictures = inputs.pictures(count, self.width, self.height)
        self.array = np.stack(self.pictures)
        self.tensor = torch.from_numpy(self.array).permute(0, 3, 1, 2)
        self.planes = self.tensor.contiguous()

    def race(self, step: Step, peer: Peer, tolerance: float = 0) -> Race:
        steps = [op("arrays", arrays={"image": self.array}), step, op("batch", size=self.size)]
        return Race(f"{self.width}x{self.height}", steps, ["image"], [peer], tolerance=tolerance)

    def each(self, transform: Callable[[Any], Any], pillow: bool = True) -> dict[str, Pass]:
        """The settings for a transform of one image at a time."""

        def on_tensors(images: Any) -> Pass:
            batches = list(slices(images.unbind(), self.size))
            return lambda: ((torch.stack([*map(transform, some)]),) for some in batches)

        def on_pictures() -> Iterator[Any]:
            for some in slices(self.pictures, self.size):
                stacked = np.stack([np.asarray(transform(one)) for one in some])
                yield (torch.from_numpy(stacked).permute(0, 3, 1, 2),)

        settings = {"channels last": on_tensors(self.tensor), "planes": on_tensors(self.planes)}
        return settings | ({"Pillow": on_pictures} if pillow else {})

    def whole(self, transform: Callable[[Any], Any]) -> dict[str, Pass]:
        """The settings for a transform that draws nothing, and so can take a whole batch."""

        def on_batches(images: Any) -> Pass:
            return lambda: ((transform(batch),) for batch in images.split(self.size))

        return {"channels last": on_batches(self.tensor), "planes": on_batches(self.planes)}


def images_of(inputs: Inputs) -> Images:
    return inputs.once("images", lambda _: Images(inputs))


def torchvision(settings: dict[str, Pass], same: Same, note: str = "") -> Peer:
    return Peer("torchvision", settings, same, note, convert=lambda batch: [batch.movedim(1, 3)])


def random_transforms(side: int) -> dict[str, tuple[dict[str, Any], Any]]:
    """Each case's parameters, and its transform."""
    jitter = {"brightness": 0.4, "contrast": 0.4, "saturation": 0.4, "hue": 0.1}
    kernel = side // 20 * 2 + 1
    return {
        "color_jitter": (jitter, v2.ColorJitter(**jitter)),
        "gaussian_blur": ({"kernel_size": kernel}, v2.GaussianBlur(kernel)),
        "rand_augment": ({}, v2.RandAugment()),
        "random_affine/nearest": ({"degrees": 20}, v2.RandomAffine(20)),
        "random_affine/bilinear": (
            {"degrees": 20, "interpolation": "bilinear"},
            v2.RandomAffine(20, interpolation=BILINEAR),
        ),
        "random_crop": ({"size": side, "padding": 4}, v2.RandomCrop(side, padding=4)),
        "random_erase": ({}, v2.RandomErasing()),
        "random_flip": ({}, v2.RandomHorizontalFlip()),
        "random_grayscale": ({"p": 0.5}, v2.RandomGrayscale(0.5)),
        "random_resized_crop": ({"size": side}, v2.RandomResizedCrop(side)),
        "trivial_augment": ({}, v2.TrivialAugmentWide()),
    }


@case("{color_jitter,gaussian_blur,rand_augment,trivial_augment,random_resized_crop}")
@case("{random_crop,random_erase,random_flip,random_grayscale}")
@case("{random_affine/nearest,random_affine/bilinear}")
def random_transform(inputs: Inputs, name: str) -> Race:
    images = images_of(inputs)
    params, transform = random_transforms(images.side)[name]
    settings = images.each(transform, pillow=name != "random_erase")
    return images.race(op(name.split("/")[0], **params), torchvision(settings, Same.SHAPES))


@case("resize/{bilinear,bicubic,nearest}")
def resize(inputs: Inputs, method: str) -> Race:
    images = images_of(inputs)
    size = [images.side, images.side]
    mode = InterpolationMode("nearest-exact" if method == "nearest" else method)
    settings = images.whole(v2.Resize(size, mode))
    # Where a pixel's centre lies midway between two, the nearest is a matter of rounding.
    peer = torchvision(settings, Same.SHAPES if method == "nearest" else Same.VALUES)
    return images.race(op("resize", size=size, interpolation=method), peer, tolerance=2)


@case("center_crop")
def center_crop(inputs: Inputs) -> Race:
    images = images_of(inputs)
    crop = v2.CenterCrop(images.side)
    settings = images.whole(lambda batch: crop(batch).clone())
    return images.race(op("center_crop", size=images.side), torchvision(settings, Same.VALUES))


@case("pad/{constant,reflect}")
def pad(inputs: Inputs, mode: str) -> Race:
    images = images_of(inputs)
    peer = torchvision(images.whole(v2.Pad(4, padding_mode=mode)), Same.VALUES)
    return images.race(op("pad", padding=4, mode=mode), peer)


@case("normalize/{float32,float16}")
def normalize(inputs: Inputs, dtype: str) -> Race:
    images, to = images_of(inputs), getattr(torch, dtype)
    scale, offset = torch.from_numpy(work.SCALE), torch.from_numpy(work.OFFSET)

    def transform(batch: Any) -> Any:
        floats = batch.to(torch.float32, memory_format=torch.contiguous_format)
        return floats.mul_(scale).add_(offset).to(to)

    step = op("normalize", mean=list(work.MEAN), std=list(work.STD), dtype=dtype)
    return images.race(step, Peer("PyTorch", images.whole(transform)), tolerance=0.004)


@case("{mixup,cutmix}")
def mixing(inputs: Inputs, name: str) -> Race:
    images = images_of(inputs)
    floats = images.planes.float()
    labels = torch.from_numpy(inputs.generator("labels").integers(CLASSES, size=len(floats)))
    mix = {"mixup": v2.MixUp, "cutmix": v2.CutMix}[name](num_classes=CLASSES)

    def run() -> Iterator[Any]:
        return map(mix, floats.split(images.size), labels.split(images.size))

    source = op("arrays", arrays={"image": floats.numpy(), "label": labels.numpy()})
    steps = [source, op("batch", size=images.size), op(name, classes=CLASSES)]
    peer = Peer("torchvision", run, Same.SHAPES, "its batches are made beforehand")
    return Race(f"{images.width}x{images.height} float32", steps, ["image", "label"], [peer])


@case("cache")
def cache(inputs: Inputs) -> Race:
    """Only the warm-up decodes the files."""
    images = images_of(inputs)
    files = inputs.jpegs(len(images.array), images.width, images.height)
    kept = dict(enumerate(map(np.array, images.array)))

    def run() -> Iterator[Any]:
        for some in slices(inputs.rng.permutation(len(kept)).tolist(), images.size):
            yield (np.array([kept[number] for number in some]),)

    steps = [op("arrays", arrays={"image": files}), op("shuffle"), op("decode_image")]
    steps += [op("cache"), op("batch", size=images.size)]
    peer = Peer("a dict of arrays", run, Same.SHAPES)
    return Race(f"{images.width}x{images.height}", steps, ["image"], [peer])


@case("to_device")
def to_device(inputs: Inputs) -> Race:
    images = images_of(inputs)
    settings = images.each(v2.RandomResizedCrop(images.side))
    note = "a crop and resize; with PoCL the device's work is CPU time too"
    race = images.race(op("to_device", device="opencl"), torchvision(settings, Same.SHAPES, note))
    race.steps.insert(2, op("random_resized_crop", size=images.side))
    return race
