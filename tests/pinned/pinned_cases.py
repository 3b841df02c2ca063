"""The pinned pipelines. A case's name seeds its generator, and the name begins with its family.

A change to a generator changes its cases, which must then be recorded again. To pin a new operator,
add a family instead.
"""

import json

from harness import ROOT
from pinned_draws import Case, Draw
from pinned_images import (
    auto_case,
    device_case,
    image_case,
    masks_case,
    views_case,
)
from pinned_orders import (
    MNIST,
    join_case,
    order_case,
    sequence_case,
    stream_case,
)

FAMILIES = {
    "order": (order_case, 81),
    "stream": (stream_case, 30),
    "join": (join_case, 45),
    "sequence": (sequence_case, 35),
    "image": (image_case, 140),
    "image_views": (views_case, 30),
    "image_masks": (masks_case, 40),
    "device": (device_case, 44),
    "device_auto": (auto_case, 12),
}


def random_case(family, number):
    name = f"{family}-{number:03}"
    draw = Draw(name)
    case = Case(name, "", seed=draw.randrange(1000), epochs=draw.one(1, 2, 2, 3))
    operators = FAMILIES[family][0](draw, case)
    case.text = "".join(f"- {json.dumps(each)}\n" for each in operators).replace('"', "'")
    case.pause = draw.randint(1, 2 * case.epochs + 1)
    return case


PHOTOS, SPLITS = ["data=photos/val"], ["data=photos"]
EXAMPLES = {
    "examples/pipelines/cifar": ["data=cifar"],
    "examples/pipelines/deit": PHOTOS,
    "examples/pipelines/imagenet_train": SPLITS,
    "examples/pipelines/imagenet_validation": SPLITS,
    "examples/pipelines/language_model": ["data=tokens", "windows=70"],
    "examples/pipelines/mnist": ["data=mnist"],
    "examples/pipelines/mnist_test": ["data=mnist"],
    "examples/pipelines/photos": PHOTOS,
    "examples/pipelines/photos_cached": PHOTOS,
    "examples/pipelines/photos_shards": ["data=photos.shards"],
    "examples/pipelines/photos_validation": SPLITS,
    "examples/pipelines/scans": ["data=scans"],
    "examples/pipelines/segmentation": ["data=objects"],
    "examples/pipelines/simclr": PHOTOS,
    "bench/pipelines/overhead": [],
    "bench/pipelines/small": [f"data={MNIST['idx']['images']}", f"labels={MNIST['idx']['labels']}"],
}


def example_case(path, variables):
    lines = (ROOT / f"{path}.yaml").read_text().splitlines(keepends=True)
    text = "".join(line for line in lines if not line.startswith("#"))
    return Case(f"example-{path.rpartition('/')[2]}", text, variables)


CASES = {
    case.name: case
    for case in [
        *(random_case(name, i) for name, (_, count) in FAMILIES.items() for i in range(count)),
        *(example_case(*example) for example in EXAMPLES.items()),
    ]
}
