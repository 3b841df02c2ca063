"""The pinned pipelines. A case's name seeds its generator, and the name begins with its family.

A change to a generator changes its cases, which must then be recorded again. To pin a new operator,
add a family instead.
"""

import json
import random
from dataclasses import dataclass, field

from harness import ROOT


@dataclass
class Case:
    name: str
    text: str
    variables: list = field(default_factory=list)
    seed: int = 7
    epochs: int = 2
    rank: int = 0
    world: int = 1
    steps: int = 60  # ends an endless pipeline
    pause: int = 1  # the step after which the state is saved
    resumed_world: int = 0  # if not 0, the state is also resumed on this many ranks
    dumped: str = ""  # the columns to ask `dump` for
    device: str = "host"


def op(name, **params):
    """An operator, without the parameters that are None."""
    params = {key: value for key, value in params.items() if value is not None}
    return {name: params} if params else name


class Draw(random.Random):
    def chance(self, p):
        return self.random() < p

    def one(self, *values):
        return self.choice(values)

    def maybe(self, *values):
        return self.choice(values) if self.chance(0.5) else None

    def some(self, values):
        return self.sample(values, self.randint(1, len(values)))

    def size(self, least=6, most=48):
        sides = [self.randint(least, most), self.randint(least, most)]
        return sides if self.chance(0.5) else sides[0]

    def padding(self):
        return [self.randint(0, 9) for _ in range(self.one(1, 2, 4))]


def with_params(operator, **params):
    name, own = (operator, {}) if isinstance(operator, str) else next(iter(operator.items()))
    return op(name, **(own | params))


# Sources and the order of their records


@dataclass
class Source:
    operator: dict
    columns: str = ""  # apart from `index`
    label: str = ""  # a stored column of classes
    weight: str = ""  # a stored column of positive numbers
    ragged: bool = False  # whether a column's length varies

    @property
    def names(self):
        return [*self.columns.split(), "index"]


def stored(source, path, names, label="", weight="", ragged=False, **params):
    return Source(op(source, path=f"stored/{path}", **params), names, label, weight, ragged)


MNIST = op(
    "idx", images="mnist/train-images-idx3-ubyte.gz", labels="mnist/train-labels-idx1-ubyte.gz"
)
TARS = op("webdataset", path="records/{0..3}.tar", fields={"image": "jpg", "label": "cls"})
TFRECORDS = op("tfrecord", path="records/*.tfrecord", features=["image", "label"])
SEQUENCE_COLUMNS = "ids targets mel label tags weight"
SEQUENCES = [
    Source(op("jsonl", path="sequences.jsonl"), SEQUENCE_COLUMNS, "label", "weight", True),
    Source(op("shards", path="sequences.shards"), SEQUENCE_COLUMNS, "label", "weight", True),
]
RECORD_FILES = [
    stored("webdataset", "{0..2}.tar.gz", "cls txt key"),
    stored("tfrecord", "*.tfrecord", "n name"),
    stored("tfrecord", "*.tfrecord", "record", raw=True),
    Source(op("webdataset", path="records/{0..3}.tar"), "jpg cls txt key"),
    Source(op("tfrecord", path="records/*.tfrecord"), "image label ids", ragged=True),
    Source(TARS, "image label key"),
]
SOURCES = [
    *SEQUENCES,
    *RECORD_FILES,
    stored("csv", "table.csv", "id label weight", "label", "weight"),
    stored("csv", "table.csv.gz", "id label weight", "label", "weight", types={"id": "float32"}),
    stored("csv", "table.csv", "kind id", "kind", columns={"kind": "label", "id": "id"}),
    stored("jsonl", "rows.jsonl", "ids name", ragged=True),
    stored("text", "lines.txt", "text"),
    stored("mindrecord", "rows.mindrecord", "label", ragged=True),
    stored("lmdb", "rows.mdb.gz", "key value"),
    stored("npy", "x.npy", "data"),
    stored("npy", "y.npy", "y", column="y"),
    stored("cifar", "cifar_batch.gz", "image label", "label"),
    stored("tokens", "flat.bin", "tokens targets", dtype="uint16", length=16),
    stored("tokens", "tokens.npy", "tokens targets", length=12, map=True),
    stored("tokens", "megatron.bin", "tokens targets", dtype="int32", length=8),
    stored("shards", "packed", "image label path", "label", keep_records="0"),
    Source(op("shards", path=["photos.shards", "rotated.shards"]), "image label path", "label"),
    Source(op("image_folder", path="photos/train"), "image label path", "label"),
    Source(MNIST, "image label", "label"),
    Source(op("range", count=50)),
    Source(op("range", count=23)),
]


def shuffle(draw):
    mode = draw.one(None, None, None, "files", "infile", "window")
    window = draw.randint(3, 12) if mode == "window" else None
    return op("shuffle", mode=mode, window=window, reshuffle=draw.one(None, None, None, False))


def partition(draw):
    remainder = draw.one(None, "drop", "wrap", "pad")
    return op("partition", layout=draw.one(None, None, "block"), remainder=remainder)


def batch(draw, padded=False):
    params = {"size": draw.randint(2, 5), "drop_last": draw.one(None, None, None, True)}
    if padded:
        return op("pad_batch", **params, value=draw.maybe(1, 7))
    return op("batch", **params)


def fixed_choice(draw, source):
    """An operator that takes the same records in every epoch."""
    split = op("split", parts={"a": 0.7, "b": 0.3}, part="a", seed=draw.maybe(1, 5))
    choices = [
        split,
        op("skip", count=draw.randint(0, 4)),
        op("sample", start=draw.randint(1, 3)),
        op("sample", indices=[draw.randrange(9) for _ in range(11)]),
        op("dedup") if source.columns else split,
    ]
    if source.label:
        choices.append(with_params(split, stratify=source.label))
    if source.weight:
        choices += [with_params(split, group=source.weight), op("dedup", key=source.weight)]
    if source in SEQUENCES:
        choices.append(op("category", values=[0, 2]))
    return draw.choice(choices)


def drawn_choice(draw, source):
    """An operator that reads a stored column, and takes other records in each epoch."""
    choices = [
        op("category", column=source.label, balance=True),
        op("category", column=source.label, per_class=draw.randint(3, 6)),
    ]
    if source.weight:
        choices.append(op("sample", weights=source.weight, count=draw.maybe(19, 33)))
    return draw.choice(choices)


def reordering(draw):
    return draw.one(
        draw.one("shuffle", op("shuffle", reshuffle=False), shuffle(draw)),
        "shuffle",
        op("sample", fraction=draw.one(0.6, 0.85)),
        op("sample", replacement=True, count=draw.randint(12, 40)),
        op("take", count=draw.randint(9, 30)),
        op("skip", count=draw.randint(1, 3), varying=draw.one(True, True, True, None)),
        op("repeat", count=draw.randint(2, 3)),
    )


def ordered(draw, source):
    operators = [source.operator]
    if draw.chance(0.45):
        operators.append(fixed_choice(draw, source))
    if draw.chance(0.25):
        operators.insert(draw.randint(1, len(operators)), shuffle(draw))
    if source.label and draw.chance(0.35):
        operators.append(drawn_choice(draw, source))
    return operators + [reordering(draw) for _ in range(draw.randint(0, 3))]


def on_ranks(draw, case, p=0.4):
    """Returns the `partition` that the case needs, as a list."""
    if draw.chance(p):
        case.world = draw.randint(2, 3)
        case.rank = draw.randrange(case.world)
        case.resumed_world = draw.one(0, 1, 4)
    return [partition(draw)] if case.world > 1 or draw.chance(0.15) else []


def column_changes(draw, case, names, keep=()):
    """Copies, renames and drops columns. The columns in `keep` stay as they are."""
    names, operators = list(names), []
    for number in range(draw.one(0, 1, 1, 2, 3)):
        column, new = draw.choice(names), f"new{number}"
        kind = draw.one("select", "select", "select", "copy", "rename", "delay")
        if kind == "select":
            names = list(dict.fromkeys([*draw.some(names), *keep]))
            operators.append(op("select", columns=list(names)))
        elif kind == "delay":
            operators.append(op("delay", wait_us=1, workers=draw.maybe(2)))
        elif kind == "copy" or column in (*keep, "index"):
            operators.append(op("copy", column=column, to=new))
            names.append(new)
        else:
            operators.append(op("rename", column=column, to=new))
            names[names.index(column)] = new
    if draw.chance(0.4):
        case.dumped = draw.choice(names)
    return operators


def order_case(draw, case):
    source = SOURCES[int(case.name[-3:]) % len(SOURCES)]
    if source.label and draw.chance(0.12):
        batches = op("category", column=source.label, per_class=2, classes_per_batch=2)
        last = op("pad_batch" if source.ragged else "batch", size=4)
        return [source.operator, batches, *on_ranks(draw, case, 0.2), last]
    operators = ordered(draw, source) + on_ranks(draw, case)
    if draw.chance(0.2):
        operators.insert(draw.randint(1, len(operators)), op("cache", size=draw.maybe("2K")))
    if draw.chance(0.2):
        operators.append(op("cast", column="index", dtype=draw.one("float32", "int32", "float64")))
    operators += column_changes(draw, case, source.names)
    if draw.chance(0.25):
        operators.append(op("shuffle_buffer", size=draw.randint(2, 12)))
    if draw.chance(0.85):
        operators.append(batch(draw, source.ragged))
        operators += draw.one([], [], [], [op("take", count=4)], [op("repeat", count=2)])
    return operators


def streamed(draw, source):
    operators = [with_params(source.operator, stream=True)]
    if draw.chance(0.7):
        mode = draw.one(*["files"] * 30, "window", None)
        operators.append(op("shuffle", mode=mode, reshuffle=draw.one(None, None, False)))
    return operators


def stream_case(draw, case):
    source = draw.choice(RECORD_FILES)
    operators = streamed(draw, source)
    if on_ranks(draw, case):
        operators.insert(len(operators) if draw.chance(0.93) else 1, "partition")
    endless = draw.chance(0.9 if case.world > 1 else 0.2)
    if endless or draw.chance(0.2):
        operators.append(op("repeat", count=None if endless else 2))
    operators += column_changes(draw, case, source.names)
    if draw.chance(0.6):
        operators.append(op("shuffle_buffer", size=draw.randint(2, 12)))
    if draw.chance(0.15):
        operators.append(op("skip", count=2, varying=True))
    operators.append(batch(draw, source.ragged))
    if draw.chance(0.8 if endless else 0.2):
        operators.append(op("take", count=draw.randint(3, 7)))
    case.resumed_world = 0  # each rank has a state of its own
    return operators


def join(draw, source, depth):
    """A `concat` or `mix` of inputs that all have the source's columns."""

    def branch():
        if depth and draw.chance(0.25):
            return [join(draw, source, depth - 1)]
        if source in RECORD_FILES and draw.chance(0.4):
            return streamed(draw, source)
        buffer = [op("shuffle_buffer", size=4)] if draw.chance(0.1) else []
        return ordered(draw, source)[:3] + buffer

    inputs = [branch() for _ in range(draw.randint(2, 3))]
    if depth == 0 or draw.chance(0.4):
        return op("concat", inputs=inputs)
    weights = draw.maybe([draw.randint(1, 5) for _ in inputs])
    return op("mix", inputs=inputs, weights=weights, count=draw.one(None, 25, 40))


def zip_of_two(draw):
    """Returns the operator and its columns."""
    inputs = [[op("npy", path=f"stored/{name}.npy", column=name)] for name in "xy"]
    kind = draw.one("plain", "split", "text", "shuffled", "unrelated")
    if kind == "text":
        inputs.append([op("text", path="stored/lines.txt")])
    elif kind == "split":
        inputs = [[*each, op("split", parts={"a": 0.7, "b": 0.3}, part="a")] for each in inputs]
    elif kind == "shuffled":
        inputs = [[*each, "shuffle"] for each in inputs]
    elif kind == "unrelated":
        inputs[1] += ["shuffle", "repeat", *draw.one([], [op("shuffle_buffer", size=3)])]
    by_position = True if kind in ("shuffled", "unrelated") and draw.chance(0.8) else None
    return op("zip", inputs=inputs, by_position=by_position), ["x", "y", "index"]


def join_case(draw, case):
    source = draw.choice(SOURCES)
    first, names = join(draw, source, 1), source.names
    if draw.chance(0.3):
        first, names = zip_of_two(draw)
    elif draw.chance(0.12):
        inputs = [[op("range", count=3 + i), shuffle(draw)] for i in range(draw.randint(17, 20))]
        first, names = op(draw.one("mix", "concat"), inputs=inputs), ["index"]
    operators = [first]
    if "stream" not in str(first) and "buffer" not in str(first):
        operators += draw.one([], ["shuffle"], [op("take", count=20)]) + on_ranks(draw, case)
    return [*operators, *column_changes(draw, case, names), batch(draw, source.ragged)]


def sequence_case(draw, case):
    source = draw.choice(SEQUENCES)
    operators = [source.operator, shuffle(draw), *on_ranks(draw, case, 0.3)]
    endless = case.world > 1 and draw.chance(0.9)
    operators += ["repeat"] * endless
    if draw.chance(0.4):
        keep = draw.maybe("end")
        operators.append(op("truncate", columns=["ids", "targets"], length=9, keep=keep))
    if draw.chance(0.4):
        multi_hot = draw.maybe(False)
        operators.append(op("encode_label", column="tags", separator="|", multi_hot=multi_hot))
    if draw.chance(0.3):
        operators.append(op("one_hot", classes=4, dtype=draw.maybe("uint8", "bfloat16")))
    if draw.chance(0.3):  # a number above 255 makes a bad sample
        policy = draw.one("skip", "skip", "replace")
        operators.append(op("cast", column="ids", dtype="uint8", on_error=policy))
    operators += column_changes(draw, case, source.names, keep=("ids", "targets"))
    if draw.chance(0.3):
        operators.append(op("shuffle_buffer", size=draw.randint(2, 9)))
    padding = {"multiple": draw.maybe(2, 4), "value": draw.maybe(1)}
    kind = draw.one("pad_batch", "bucket", "bucket", "pack", "pack")
    if kind == "pad_batch":
        operators.append(op("pad_batch", size=draw.randint(2, 6), **padding))
    elif kind == "bucket":
        limit = draw.one(
            {"size": 3}, {"size": [5, 3, 2]}, {"tokens": 30}, {"size": 4, "tokens": 24}
        )
        limit["drop_last"] = draw.one(None, None, True)
        operators.append(op("bucket", column="ids", boundaries=[4, 8], **limit, **padding))
    else:
        length = draw.one(12, 16, 24)
        packing = op("pack_sequences", columns=["ids", "targets"], length=length, value=[0, -100])
        policy = "skip" if length == 12 else None
        operators.append(with_params(packing, open_rows=draw.maybe(1, 3), on_error=policy))
        operators += draw.one([], [batch(draw)])
        case.dumped = case.dumped and draw.one("ids", "positions")
    return operators + [op("take", count=7)] * endless


# Images


@dataclass
class View:
    """What is known of a column of images, so that most operators that are drawn fit it."""

    column: str | None = None
    channels: int = 3
    deep: bool = False  # whether it has 16 bits
    same_size: bool = False
    moved: dict = field(default_factory=dict)  # the masks and boxes that move with it


GEOMETRY = ["resize", "center_crop", "random_crop", "random_resized_crop", "random_flip"]
WARPS = ["pad", "random_affine"]
ANY_DEPTH = ["gaussian_blur", "random_erase"]
EIGHT_BITS = ["color_jitter", "random_grayscale", "rand_augment", "trivial_augment"]
FILLS_MASKS = ["center_crop", "random_crop", *WARPS, "rand_augment", "trivial_augment"]
POLICY_STEPS = ["shear_x", "translate_y", "rotate", "color", "sharpness", "equalize", "solarize"]


def image_params(draw, name, view):
    filtering = {"interpolation": draw.one(None, None, "nearest", "bicubic")}
    fill = draw.maybe(128, [draw.randrange(256) for _ in range(view.channels)])
    p = draw.maybe(0.3, 0.7, 1)
    warp = {"interpolation": draw.maybe("bilinear"), "fill": fill, "p": p}
    policy = warp | {"operations": draw.maybe(draw.some(POLICY_STEPS))}
    return {
        "resize": {"size": draw.size(), **filtering},
        "center_crop": {"size": draw.size(most=64)},
        "random_crop": {
            "size": draw.size(),
            "padding": draw.maybe(draw.padding()),
            "pad_if_needed": True if draw.chance(0.93) else None,
        },
        "random_resized_crop": {
            "size": draw.size(),
            "scale": draw.maybe([0.3, 1], [0.02, 0.2], [0.9, 2]),
            "ratio": draw.maybe([0.4, 2.5], [1, 1]),
            **filtering,
        },
        "random_flip": {"p": p},
        "pad": {
            **draw.one({"padding": draw.padding()}, {"size": draw.size(20, 60)}),
            **draw.one({"fill": fill}, {"mode": draw.one("edge", "reflect", "symmetric")}),
        },
        "random_affine": {
            "degrees": draw.one(15, [-90, 170]),
            "translate": draw.maybe(0.2, [0.4, 0.1]),
            "scale": draw.maybe([0.6, 1.5]),
            "shear": draw.maybe(10, [-5, 20, -10, 10]),
            **warp,
        },
        "gaussian_blur": {"kernel_size": draw.one(3, 9, [5, 1]), "sigma": draw.maybe(1.5), "p": p},
        "random_erase": {
            **draw.one({}, {"noise": True}, {"value": 1}),
            "scale": draw.maybe([0.1, 0.5]),
            "p": p,
        },
        "color_jitter": {
            "brightness": draw.one(0.4, [0.5, 2]),
            "contrast": draw.maybe(0.5),
            "saturation": draw.maybe(0.8),
            "hue": draw.maybe(0.1, [-0.5, 0.2]),
            "p": p,
        },
        "random_grayscale": {"p": draw.one(0.5, 1)},
        "rand_augment": {"num_ops": draw.maybe(1, 4), "magnitude": draw.maybe(3, 25), **policy},
        "trivial_augment": {"num_magnitude_bins": draw.maybe(5), **policy},
    }[name]


def image_operator(draw, name, view):
    params = image_params(draw, name, view)
    if name in GEOMETRY + FILLS_MASKS and draw.chance(0.985):
        params |= view.moved
    if name in FILLS_MASKS and "masks" in params:
        params["mask_fill"] = draw.maybe(255)
    if name == "resize":
        view.same_size = view.same_size or isinstance(params["size"], list)
    elif name.endswith("crop"):
        view.same_size = True
    return op(name, column=view.column, **params)


def image_chain(draw, view, length):
    names = GEOMETRY * 3 + WARPS * 2 + ANY_DEPTH + ([] if view.deep else EIGHT_BITS)
    # Most chains begin with the operators that the decoder can take over.
    first = draw.randint(0, 3)
    return [
        image_operator(draw, draw.choice(GEOMETRY if i < first else names), view)
        for i in range(length)
    ]


def normalize(draw, view):
    return op(
        "normalize",
        column=view.column,
        mean=draw.maybe(0.5, [0.485, 0.456, 0.406][: view.channels]),
        std=draw.maybe(0.25, [0.229, 0.224, 0.225][: view.channels]),
        dtype=draw.maybe("float16", "bfloat16"),
        layout=draw.one(None, None, "hwc"),
    )


def image_source(draw, case, p_ranks=0.25):
    """Returns the operators before the decoder, the decoder as a list, and the view."""
    kind = draw.one(*["photos"] * 6, "rotated", "rotated", "damaged", "damaged", "scans", "other")
    view, policy = View(), None
    if kind == "other":
        source = draw.one(TARS, TFRECORDS, MNIST, op("cifar", path="cifar"))
    elif draw.chance(0.55):
        plain = kind == "photos" and draw.chance(0.1)
        source = op("shards", path="plain.shards" if plain else f"{kind}.shards")
    else:
        source = op("image_folder", path="photos/train" if kind == "photos" else kind)
    if kind == "damaged":
        policy = draw.one(*["skip", "replace"] * 5, None)
    elif draw.chance(0.15):
        policy = draw.one("skip", "replace")
    order = on_ranks(draw, case, p_ranks)
    order.insert(draw.randint(0, len(order)), "shuffle")
    operators = [with_params(source, on_error=policy), *order]
    if "idx" in source or "cifar" in source:
        return operators, [], View(channels=1 if "idx" in source else 3, same_size=True)
    view.channels = 1 if draw.chance(0.7 if kind == "scans" else 0.15) else 3
    view.deep = draw.chance(0.8 if kind == "scans" else 0.12)
    decoder = op(
        "decode_image",
        channels=1 if view.channels == 1 else None,
        dtype="uint16" if view.deep else "uint8" if kind == "scans" else None,
        exif=draw.maybe(True, False) if kind == "rotated" else None,
    )
    return operators, [decoder], view


def mixing(draw, view):
    params = {"alpha": draw.maybe(0.3), "smoothing": draw.maybe(0.1), "p": draw.maybe(0.6)}
    params |= {"classes": 12, "column": view.column}
    return draw.one(op("mixup", cutmix_p=draw.maybe(0.5), **params), op("cutmix", **params))


def image_ending(draw, case, view):
    operators = []
    if not view.same_size and draw.chance(0.6):
        operators.append(image_operator(draw, draw.choice(GEOMETRY[1:4]), view))
    kind = draw.one(*["normalize"] * 6, *["none"] * 3, "cast", "encode")
    if kind == "normalize":
        operators.append(normalize(draw, view))
        if draw.chance(0.25):
            operators.append(image_operator(draw, "random_erase", view))
    elif kind == "cast":
        operators.append(op("cast", dtype=draw.one("float32", "int32")))
    elif kind == "encode":
        jpeg = {"quality": draw.maybe(60), "full_chroma": draw.maybe(True)}
        params = {"format": "png"} if view.deep or draw.chance(0.3) else jpeg
        return [*operators, op("encode_image", **params), batch(draw)]
    if draw.chance(0.35):
        columns = draw.one(["image", "label"], ["image", "label"], ["image"], ["label", "index"])
        return [*operators, op("select", columns=columns), batch(draw, not view.same_size)]
    if draw.chance(0.2):
        case.dumped = draw.one("index", "label")
    if not view.same_size:
        return operators + draw.one([], [batch(draw, padded=True)])
    operators.append(batch(draw))
    if (kind == "normalize" or (kind == "none" and not view.deep)) and draw.chance(0.35):
        operators.append(mixing(draw, view))
    return operators


def image_case(draw, case):
    operators, decoder, view = image_source(draw, case)
    if decoder and draw.chance(0.2):
        first = image_operator(draw, draw.one("resize", "random_resized_crop"), view)
        decoder = [with_params(decoder[0], draft=True), with_params(first, size=draw.size(4, 16))]
        view.same_size = "random_resized_crop" in first
    operators += decoder
    if draw.chance(0.2):
        operators += draw.one([], [image_operator(draw, "resize", view)])
        cache = op("cache", size=draw.maybe("30K"), key=draw.one(None, None, "label"))
        operators.insert(draw.one(len(operators), len(operators), 2), cache)
    chain = image_chain(draw, view, draw.randint(1, 8))
    if draw.chance(0.25):
        pinned = draw.randrange(len(chain))
        chain[pinned] = with_params(chain[pinned], workers=2)
    if draw.chance(0.25):
        between = draw.one(
            op("one_hot", classes=12),
            op("shuffle_buffer", size=4),
            op("select", columns=["label", "image", "index"]),
            op("take", count=11),
            "to_device",
        )
        chain.insert(draw.randrange(len(chain)), between)
    return operators + chain + image_ending(draw, case, view)


def views_case(draw, case):
    operators, decoder, view = image_source(draw, case)
    names = draw.one(["view"], ["view", "local"])
    copy = op("copy", to=names)
    if decoder and draw.chance(0.3):
        operators += [copy, *decoder, *(with_params(decoder[0], column=name) for name in names)]
    else:
        operators += [*decoder, *image_chain(draw, view, draw.one(0, 0, 1, 2)), copy]
    chains = []
    for name in ["image", *names]:
        own = View(name, view.channels, view.deep)
        chain = image_chain(draw, own, draw.randint(0, 4))
        chain += [] if own.same_size else [image_operator(draw, "random_resized_crop", own)]
        chains.append(chain + draw.one([], [normalize(draw, own)]))
    interleaved = draw.chance(0.4)
    while chains := [chain for chain in chains if chain]:
        operators.append((draw.choice(chains) if interleaved else chains[0]).pop(0))
    # A view that is dropped still counts among the random operators.
    return [*operators, *column_changes(draw, case, ["image", *names, "label"]), batch(draw)]


def annotated_source(draw, case):
    """Returns the operators up to the decoders, and the view."""
    order = ["shuffle", *on_ranks(draw, case, 0.2)]
    if draw.chance(0.5):
        operators = [op("shards", path="objects.shards"), *order]
    else:
        operators = [op("jsonl", path="objects/rows.jsonl"), *order]
        operators += ["load_file", op("load_file", column="outline", to="mask")]
    moved = draw.one({"masks": "mask"}, {"boxes": "boxes"}, {"masks": "mask", "boxes": "boxes"})
    decoders = ["decode_image"]
    if "masks" in moved:
        decoders.insert(draw.one(0, 0, 1), op("decode_mask", dtype=draw.maybe("uint16")))
    return operators + decoders, View(moved=moved)


def masks_case(draw, case):
    operators, view = annotated_source(draw, case)
    if draw.chance(0.15):
        operators.append("cache")
    operators += image_chain(draw, view, draw.randint(1, 7))
    if "boxes" in view.moved and draw.chance(0.6):
        operators.append(op("drop_empty_boxes", labels="kinds", min_size=draw.maybe(3)))
    operators += draw.one([], [normalize(draw, view)])
    operators += column_changes(draw, case, ["image", "kinds", *view.moved.values()])
    return operators + draw.one([], [batch(draw, padded=True)], [batch(draw, padded=True)])


def device_pipeline(draw, case, names):
    """`names` are the operators that may follow the move to the device."""
    if draw.chance(0.12):
        operators, view = annotated_source(draw, case)
        operators.append(op("select", columns=["image", "label", "index", *view.moved.values()]))
        decoder = []
    else:
        operators, decoder, view = image_source(draw, case, p_ranks=0.15)
    move = draw.one("to_device", "to_device", "cache", op("cache", size="40K"))
    if decoder and draw.chance(0.45):
        operators += [move, *decoder]
    elif move == "to_device":
        operators += [*decoder, *image_chain(draw, view, draw.randint(0, 2)), move]
    else:
        operators += [*decoder, *draw.one([], [image_operator(draw, "resize", view)]), move]
    operators += [image_operator(draw, draw.choice(names), view) for _ in range(draw.randint(0, 4))]
    if not view.same_size:
        operators.append(image_operator(draw, "center_crop", view))
    if draw.chance(0.7):
        operators.append(normalize(draw, view))
    if draw.chance(0.25):
        operators.append(op("select", columns=draw.one(["label", "image"], ["index", "label"])))
        return [*operators, batch(draw)]
    operators.append(batch(draw, padded="boxes" in view.moved))
    return operators + [mixing(draw, view)] * draw.chance(0.15)


def device_case(draw, case):
    case.device = "opencl"
    return device_pipeline(draw, case, GEOMETRY * 8 + ["color_jitter", "pad"])


def auto_case(draw, case):
    """Nothing is resized after the move, so a GPU gives the bytes that the host gives."""
    case.device = "auto"
    names = ["center_crop", "random_crop", "random_flip", "pad", "gaussian_blur"]
    return device_pipeline(draw, case, names)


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
