"""The families of pinned pipelines that choose, order, join and batch records."""

from dataclasses import dataclass

from pinned_draws import op, with_params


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
