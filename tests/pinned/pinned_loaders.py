"""The pinned Python loaders, and the public names. Run as a program, it records both.

See README.md in this folder.
"""

import functools
import hashlib
import inspect
import itertools
import json
import random
import subprocess
from pathlib import Path

import feedline
import numpy as np
import pyarrow as pa

DATA = Path(__file__).resolve().parents[1] / "stored/0.1.0/data"
RECORDED = Path(__file__).with_name("recorded_loaders.jsonl")
RECORDED_NAMES = Path(__file__).with_name("public_names.txt")
LIBRARY = Path(feedline.__file__).parents[2] / "src/libfeedline.so"
MODES = [{"workers": 0}, {"workers": 3, "connector": 1}, {"workers": 1, "fuse": False}]
NAMES = [f"loader-{number:02}" for number in range(48)]
COUNT = 26


def item(i):
    image = (np.arange(12 * 14 * 3) * (2 * i + 3) % 251).astype(np.uint8).reshape(12, 14, 3)
    return {"image": image, "label": i % 3, "ids": list(range(i, i + 1 + i % 7)), "name": f"n{i}"}


def items():
    return map(item, range(COUNT))


def drawn_item(i, rng):
    return item(i) | {"label": int(rng.integers(3))}


def unreliable_item(i):
    if i % 9 == 4:
        raise OSError("this record is lost")
    return item(i)


class Tuples:
    def __len__(self):
        return COUNT

    def __getitem__(self, i):
        return tuple(item(i).values())


class Iterable:
    def __iter__(self):
        return items()


def with_ids_and_image(pipeline):
    return pipeline.map(lambda row: {key: item(int(row["index"]))[key] for key in ("ids", "image")})


def from_arrays():
    columns = {key: [row[key] for row in items()] for key in ("label", "name")}
    return with_ids_and_image(feedline.arrays(columns, classes={"label": ["a", "b", "c"]}))


def from_arrow(resident):
    table = pa.Table.from_pylist([{"label": row["label"], "name": row["name"]} for row in items()])
    return with_ids_and_image(feedline.arrow(table, resident=resident))


def from_files(source):
    named = source.rename("path", "name").decode_image().resize((12, 14))
    return named.map(lambda row: {"ids": item(int(row["index"]))["ids"]})


def from_join(join):
    return join([feedline.source(item, count=count).shuffle() for count in (COUNT, 9)])


# Each gives the columns `image`, `label`, `ids`, `name` and `index`.
RANDOM_ACCESS = [
    lambda: feedline.source(item, count=COUNT),
    lambda: feedline.source(drawn_item, count=COUNT),
    lambda: feedline.source(Tuples(), "image", "label", "ids", "name", serial=True),
    lambda: feedline.source(unreliable_item, count=COUNT, on_error="skip"),
    lambda: feedline.source(unreliable_item, count=COUNT, on_error="replace"),
    from_arrays,
    lambda: from_arrow(resident=True),
    lambda: from_files(feedline.image_folder(DATA / "photos")),
    lambda: from_files(feedline.shards(DATA / "packed")),
    lambda: from_join(feedline.mix),
    lambda: from_join(feedline.concat),
]
STREAMS = [
    lambda: feedline.source(items),
    lambda: feedline.source(Iterable()),
    lambda: from_arrow(resident=False),
    lambda: feedline.concat([feedline.source(items), feedline.source(items).take(5)]),
    lambda: feedline.mix([feedline.source(items), feedline.source(Iterable())], count=30),
]
ONE_TO_ONE = [
    lambda p: p.map(lambda image: 255 - image, "image"),
    lambda p: p.map(lambda ids, rng: ids + rng.integers(100), "ids"),
    lambda p: p.map(lambda row, rng: {"drawn": rng.integers(1000, size=2)}),
    lambda p: p.map(lambda row: {"total": row["ids"].sum(), "upper": row["name"].upper()}),
    lambda p: p.map(lambda row: {"label": len(row) + int(row["label"])}, serial=True),
    lambda p: p.map(lambda row: {"half": row["index"] / 2}, columns={"half": HALF}),
    lambda p: p.random_crop(10, padding=3).random_flip(),
    lambda p: p.random_resized_crop(9).color_jitter(brightness=0.4),
    lambda p: p.copy("view").random_crop(7, column="view"),
    lambda p: p.truncate("ids", 5),
]
FILTERS = [
    lambda p: p.filter(lambda label: label != 1, "label"),
    lambda p: p.filter(lambda row, rng: rng.integers(4) > 0),
]
HALF = feedline.Column("float32", ())
LOADED = [(), (), ("image", "label"), ("label",), ("ids", "index"), ("name", "image"), ("index",)]


def random_loader(name):
    """Returns the pipeline, the columns to load and the loader's options."""
    draw, sources = random.Random(name), RANDOM_ACCESS + STREAMS
    source = sources[NAMES.index(name) % len(sources)]
    pipeline, columns = source(), draw.choice(LOADED)
    world = draw.choice([1, 1, 2, 3])
    if source in RANDOM_ACCESS:
        pipeline = pipeline.shuffle()
    if world > 1:
        pipeline = pipeline.partition().repeat()
    steps = draw.sample(ONE_TO_ONE, draw.randint(1, 4)) + draw.sample(FILTERS, draw.randint(0, 1))
    draw.shuffle(steps)
    pipeline = functools.reduce(lambda before, step: step(before), steps, pipeline)
    if draw.random() < (0.7 if source in STREAMS else 0.15):
        pipeline = pipeline.shuffle_buffer(draw.randint(2, 6))
    ending = draw.choice(["batch", "pad_batch", "pad_batch", "bucket", "pack_sequences", "map"])
    if ending == "batch":
        kept = ["image", "label", "name", "index"]
        pipeline = pipeline.select(kept).batch(3)
        columns = tuple(column for column in columns if column in kept)
    elif ending == "bucket":
        pipeline = pipeline.bucket("ids", [3], size=3)
    elif ending == "pack_sequences":
        pipeline = pipeline.pack_sequences("ids", 12, open_rows=2).batch(2)
        columns = columns and ("positions",)
    else:
        pipeline = pipeline.pad_batch(3)
    if ending == "map":
        pipeline = pipeline.map(lambda batch: {"label": batch["label"] + batch["ids_length"]})
    if world > 1:
        pipeline = pipeline.take(5)
    options = {"seed": draw.randrange(1000), "rank": draw.randrange(world), "world": world}
    return pipeline, columns, options


def digest(batches):
    hashed, steps = hashlib.sha256(), 0
    for batch in batches:
        for key, value in batch.items() if isinstance(batch, dict) else enumerate(batch):
            if isinstance(value, np.ndarray):
                value = (value.dtype.name, value.shape, value.tobytes())
            hashed.update(repr((key, value)).encode())
        steps += 1
    return f"{hashed.hexdigest()[:16]}, {steps} steps"


def observe(name, mode):
    pipeline, columns, options = random_loader(name)
    options |= mode | {"compute_device": "host"}
    with pipeline.loader(*columns, **options) as loader:
        seen = {"epochs": [digest(loader)]}
        loop = iter(loader)
        seen["epochs"].append(digest(itertools.islice(loop, 2)))
        seen["state"] = loader.state_dict()
        seen["epochs"].append(digest(loop))
        seen["columns"] = list(loader.columns)
        try:
            seen["length"] = len(loader)
        except TypeError:
            seen["length"] = None
    with pipeline.loader(*columns, **options) as loader:
        loader.load_state_dict(seen["state"])
        seen["resumed"] = [digest(loader), digest(loader)]
    return seen


def parameters(value):
    return list(inspect.signature(value).parameters) if inspect.isfunction(value) else []


def public_names():
    """Each exported symbol and each public Python name, with its parameters if it has any."""
    listing = ["nm", "--dynamic", "--defined-only", "--format=just-symbols", LIBRARY]
    names = {symbol: [] for symbol in subprocess.check_output(listing, text=True).split()}
    for name, value in inspect.getmembers(feedline):
        if name.startswith("_"):
            continue
        names[f"feedline.{name}"] = parameters(value.__init__ if type(value) is type else value)
        if inspect.isclass(value):
            inherited = {member for base in (Exception, int, tuple) for member in dir(base)}
            for member in {*dir(value), *getattr(value, "__annotations__", ())} - inherited:
                if not member.startswith("_"):
                    names[f"feedline.{name}.{member}"] = parameters(getattr(value, member, None))
    return names


def main():
    lines = [json.dumps({"name": name, **observe(name, MODES[0])}) for name in NAMES]
    RECORDED.write_text("\n".join(lines) + "\n")
    lines = [" ".join([name, *rest]) for name, rest in sorted(public_names().items())]
    RECORDED_NAMES.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
