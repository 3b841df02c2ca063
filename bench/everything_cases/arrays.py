"""Shuffled rows of numbers, from memory, `.npy` files, token files and shards."""

import ctypes
import weakref
from collections.abc import Iterator
from ctypes import c_int64
from pathlib import Path
from typing import Any

import feedline
import lmdb
import numpy as np
from everything_harness.declare import Pass, Peer, Race, Same, case, groups, op, slices
from everything_harness.inputs import Inputs, described
from everything_harness.sides import LOOPS, address

BATCH = 256
SHUFFLED = [op("shuffle"), op("batch", size=BATCH)]


def orders(inputs: Inputs, count: int, size: int = BATCH) -> Iterator[Any]:
    return slices(inputs.rng.permutation(count), size)


def rows_of(inputs: Inputs) -> tuple[Any, str]:
    shape = inputs.pick((20_000, 16), (100_000, 128))
    rows = inputs.once("rows", lambda rng: rng.random(shape, np.float32))
    return rows, f"{shape[0]:,} rows of {shape[1]} float32"


@case("arrays/shuffled")
def arrays(inputs: Inputs) -> Race:
    rows, what = rows_of(inputs)
    labels = inputs.generator("labels").integers(10, size=len(rows))

    def take() -> Iterator[Any]:
        return ((rows.take(some, 0), labels.take(some)) for some in orders(inputs, len(rows)))

    steps = [op("arrays", arrays={"x": rows, "label": labels}), *SHUFFLED]
    return Race(what, steps, ["x", "label"], [Peer("NumPy's take", take, Same.RECORDS, target=1.5)])


def wide_rows_of(inputs: Inputs) -> tuple[Any, str]:
    shape = (inputs.pick(2000, 40_000), 768)
    rows = inputs.once("wide rows", lambda rng: rng.random(shape, np.float32))
    return rows, f"{shape[0]:,} rows of {shape[1]} float32"


@case("npy/{shuffled,too-large-to-keep,wide-too-large-to-keep}/{c-order,fortran-order}")
def npy(inputs: Inputs, setting: str, order: str) -> Race:
    rows, what = (wide_rows_of if setting.startswith("wide") else rows_of)(inputs)
    stored = rows if order == "c-order" else np.asfortranarray(rows)
    path = inputs.file(f"{order}-{rows.shape[1]}.npy", lambda path, _: np.save(path, stored))
    mapped = np.asarray(np.load(path, mmap_mode="r"))  # as a plain array, it is indexed sooner

    def index() -> Iterator[Any]:
        return ((np.ascontiguousarray(mapped[some]),) for some in orders(inputs, len(rows)))

    peer = Peer("indexing a memmap", index, Same.RECORDS, "a cut file ends its process", 1.5)
    keep = {} if setting == "shuffled" else {"keep_records": 0}
    return Race(what, [op("npy", path=path, **keep), *SHUFFLED], ["data"], [peer])


@case("tokens/{default,too-large-to-keep,map}/{first-open,later}")
def tokens(inputs: Inputs, setting: str, when: str) -> Race:
    (count, length), size = inputs.pick((16_384, 128), (65_536, 1024)), 32
    path = inputs.file(
        "tokens.bin",
        lambda path, rng: rng.integers(50_000, size=count * length + 1, dtype="u2").tofile(path),
    )
    kept = np.memmap(path, "u2", "r")
    batch = np.empty((2, size, length), np.int32)

    def mapping() -> Any:
        return kept if when == "later" else np.memmap(path, "u2", "r")

    def in_c() -> Iterator[Any]:
        file, order = mapping(), inputs.rng.permutation(count)
        LOOPS.copy_windows(
            address(file), c_int64(length), address(order), c_int64(count),
            address(batch[0]), address(batch[1]), c_int64(size),
        )  # fmt: skip
        yield (order,)

    def in_numpy() -> Iterator[Any]:
        windows = np.lib.stride_tricks.sliding_window_view(mapping(), length + 1)[::length]
        for some in orders(inputs, count, size):
            rows = windows[some]
            yield rows[:, :-1].astype(np.int32), rows[:, 1:].astype(np.int32)

    note, target = "a cut file ends its process", None if setting == "map" else 0.8
    peers = [
        Peer("a C loop over a mapping", in_c, Same.COUNT, f"fills one batch; {note}", target),
        Peer("indexing a memmap", in_numpy, Same.RECORDS, note),
    ]
    keep = {"keep_records": 0} if setting == "too-large-to-keep" else {}
    source = op("tokens", path=path, dtype="uint16", length=length, map=setting == "map", **keep)
    steps = [source, op("shuffle"), op("batch", size=size)]
    what = described(count, f"windows of {length:,}", path)
    return Race(what, steps, ["tokens", "targets"], peers, first_open=when == "first-open")


def write_lmdb(path: Path, keys: list[bytes], rows: Any, numbered: bool = False) -> None:
    with lmdb.open(str(path), 4 << 30, subdir=False, lock=False, sync=False, max_dbs=1) as file:
        database = file.open_db(b"records", integerkey=True) if numbered else None
        with file.begin(database, write=True) as transaction:
            transaction.cursor().putmulti(zip(keys, map(bytes, rows), strict=True), append=True)


def records_of(inputs: Inputs) -> tuple[Any, str]:
    shape = inputs.pick((50_000, 64), (200_000, 784))
    rows = inputs.once("records", lambda rng: rng.integers(256, size=shape, dtype=np.uint8))
    return rows, f"{shape[0]:,} records of {shape[1]} bytes"


@case("shards/{too-large-to-keep,kept}")
def shards(inputs: Inputs, setting: str) -> Race:
    rows, what = records_of(inputs)
    keys = [number.to_bytes(8, "little") for number in range(len(rows))]
    file = inputs.file("plain.mdb", lambda path, _: write_lmdb(path, keys, rows, numbered=True))
    packed = inputs.file("packed", lambda path, _: feedline.arrays({"image": rows}).pack(path))
    transaction = ctypes.c_void_p(LOOPS.open_lmdb(bytes(file)))
    if not transaction:
        raise OSError(f"cannot open {file}")

    def loop(batch: Any) -> Pass:
        def run() -> Iterator[Any]:
            order, to = inputs.rng.permutation(len(rows)), None if batch is None else address(batch)
            if LOOPS.get_records(
                transaction, address(order), c_int64(len(rows)), to, c_int64(BATCH)
            ):
                raise OSError(f"cannot read {file}")
            yield (order,)

        return run

    keep = {"keep_records": 0} if setting == "too-large-to-keep" else {}
    peers = [
        Peer("a bare LMDB loop", loop(None), Same.COUNT, "makes no batch", 1 if keep else None),
        Peer("an LMDB loop that fills a batch", loop(rows[:BATCH].copy()), Same.COUNT),
    ]
    race = Race(what, [op("shards", path=packed, **keep), *SHUFFLED], ["image"], peers)
    weakref.finalize(race, LOOPS.close_lmdb, transaction)
    return race


@case("lmdb/{in-order,shuffled}")
def lmdb_file(inputs: Inputs, order: str) -> Race:
    rows, what = records_of(inputs)
    keys = [b"%08d" % number for number in range(len(rows))]
    path = inputs.file("named.mdb", lambda path, _: write_lmdb(path, keys, rows))
    file = inputs.once("opened", lambda _: lmdb.open(str(path), subdir=False, lock=False))

    def run() -> Iterator[Any]:
        with file.begin() as transaction:
            if order == "in-order":
                values = transaction.cursor().iternext(keys=False)
                yield from ((group,) for group in groups(values, BATCH))
                return
            for some in orders(inputs, len(keys)):
                yield ([transaction.get(keys[number]) for number in some.tolist()],)

    steps = [op("lmdb", path=path, values="bytes"), *SHUFFLED[order == "in-order" :]]
    peer = Peer("py-lmdb", run, Same.RECORDS, "damage to the file ends its process")
    return Race(what, steps, ["value"], [peer])
