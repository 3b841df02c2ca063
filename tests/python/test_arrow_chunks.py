"""A table is read a chunk at a time where it goes straight into batches."""

import subprocess
import sys
import weakref
from itertools import chain

import feedline
import numpy as np
import pytest

pa = pytest.importorskip("pyarrow")

COUNT = 3000
BAD = {700: "number", 1500: "text", 1501: "category", 2000: "ids", 2001: "grid", 2999: "names"}


def table(with_nulls):
    generator = np.random.default_rng(1)
    texts = [
        "é" * int(size) + "x" * (i % 2) for i, size in enumerate(generator.integers(9, size=COUNT))
    ]
    values = {"number": list(range(COUNT)), "text": list(texts), "category": list(texts)}
    values["ids"] = [[i] * (i % 5) for i in range(COUNT)]
    values["grid"] = [[[i, 1, 2][: i % 4]] * (1 + i % 3) for i in range(COUNT)]
    values["names"] = [[text, "b"] for text in texts]
    for row, name in BAD.items() if with_nulls else ():
        values[name][row] = None
    if with_nulls:
        values["ids"][11][0] = None
        values["grid"][13] = [[1], [1, 2]]
    whole = pa.table(
        {
            "number": pa.array(values["number"], pa.int16()),
            "text": values["text"],
            "category": pa.array(values["category"]).dictionary_encode(),
            "large": pa.array(texts, pa.large_string()),
            "view": pa.array([text * 2 for text in texts], pa.string_view()),
            "code": pa.array([b"%04d" % i for i in range(COUNT)], pa.binary(4)),
            "flag": generator.random(COUNT) < 0.5,
            "pair": pa.array([[i, -i] for i in range(COUNT)], pa.list_(pa.float32(), 2)),
            "ids": pa.array(values["ids"], pa.large_list(pa.int32())),
            "grid": values["grid"],
            "names": values["names"],
            "level": pa.array(generator.integers(7, size=COUNT) / 2).dictionary_encode(),
            "inner": [{"value": i / 2} for i in range(COUNT)],
        }
    )
    return pa.Table.from_batches(whole.to_batches(max_chunksize=777))


def unpadded(batch, name):
    """The column's rows as Python's values."""
    values = batch[name]
    if f"{name}_length" not in batch:
        return values if isinstance(values, list) else values.tolist()
    shapes = batch[f"{name}_length"].reshape(len(values), -1)
    rows = [row[tuple(map(slice, shape))] for row, shape in zip(values, shapes, strict=True)]
    assert (values == -1).sum() == values.size - sum(row.size for row in rows)
    return [row.tolist() for row in rows]


SOURCES = {
    "in order": lambda data: feedline.arrow(data, on_error="skip"),
    "shuffled": lambda data: feedline.arrow(data, on_error="skip").shuffle(),
    "stream": lambda data: feedline.arrow(data.to_reader, on_error="skip"),
}


@pytest.mark.parametrize(("size", "workers"), [(8, 0), (100, 4), (2048, 0), (2048, 4)])
@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
@pytest.mark.parametrize("with_nulls", [False, True])
def test_batches_have_the_tables_values(workers, size, source, with_nulls):
    data = table(with_nulls)
    wanted, seen = data.flatten().to_pydict(), []
    for batch in source(data).pad_batch(size, value=-1).loader(workers=workers):
        rows = batch["index"].tolist()
        seen += rows
        for name, values in wanted.items():
            assert unpadded(batch, name) == [values[i] for i in rows]
    assert sorted(seen) == [i for i in range(COUNT) if not (with_nulls and i in (11, 13, *BAD))]


@pytest.mark.parametrize("resident", [False, True])
def test_a_row_of_another_shape_is_named(resident):
    data = pa.table({"x": [[1] * (3 if i == 1234 else 2) for i in range(COUNT)]})
    batches = iter(feedline.arrow(data, resident=resident).batch(1000).loader("x"))
    assert next(batches)[0].tolist() == [[1, 1]] * 1000
    with pytest.raises(feedline.UsageError, match=r"\[2\] in .*1000, but int64 \[3\] in .*1234;"):
        next(batches)


@pytest.mark.parametrize("size", [1, 250, 999, 5000])
@pytest.mark.parametrize("drop_last", [False, True])
def test_a_stream_that_shares_a_stage_with_batch_gives_the_same_states(size, drop_last):
    data = table(True).slice(0, 40 if size == 1 else 2000)
    source = feedline.arrow(data.to_reader, ["number", "text"], on_error="skip")
    drop_last &= size < COUNT
    pipeline = source.cast("int64", column="number").batch(size, drop_last=drop_last)

    def steps(loader):
        batches = (batch for _ in range(2) for batch in loader)
        return [(b["number"].tolist(), b["text"], loader.state_dict()) for b in batches]

    fused = pipeline.loader()
    assert "in 1 stage" in fused.plan()
    wanted = steps(pipeline.loader(fuse=False))
    assert steps(fused) == wanted
    fused.load_state_dict(wanted[0][2])
    rest = steps(fused)
    assert rest and rest == wanted[1 : 1 + len(rest)]


@pytest.mark.parametrize("workers", [0, 4])
def test_packed_rows_come_out_whole_and_resume(workers):
    data = table(True).select(["number", "text", "flag", "pair", "code"])
    data = data.append_column("long", pa.array(["x" * (i % 600) for i in range(COUNT)]))
    source = feedline.arrow(data.to_reader, on_error="skip")
    loader = source.skip(5).shuffle_buffer(400).batch(700).loader(workers=workers)
    assert "7 columns travel as one value" in loader.plan()
    wanted, states, seen = data.to_pydict(), [], []
    for batch in loader:
        seen.append(rows := batch["index"].tolist())
        states.append(loader.state_dict())
        for name, values in wanted.items():
            assert unpadded(batch, name) == [values[i] for i in rows]
    assert sorted(chain(*seen)) == [i for i in range(5, COUNT) if i not in (700, 1500)]
    loader.load_state_dict(states[1])
    assert [(b["index"].tolist(), b["long"]) for b in loader] == [
        (rows, [wanted["long"][i] for i in rows]) for rows in seen[2:]
    ]


def test_a_producer_that_fails_ends_the_run_after_its_whole_batches():
    def batches():
        yield from table(False).select(["number"]).to_batches()[:2]
        raise OSError("the disk is gone")

    reader = pa.RecordBatchReader.from_batches(pa.schema({"number": pa.int16()}), batches())
    sizes = []
    with pytest.raises(feedline.Error, match="the disk is gone"):
        loader = feedline.arrow(reader, on_error="skip").batch(500).loader("number")
        sizes.extend(len(numbers) for (numbers,) in loader)
    assert sizes == [500] * 3


@pytest.mark.parametrize("dtype", [pa.string(), pa.binary()])
def test_strings_that_nearly_repeat_stay_apart(dtype):
    """They differ in one byte, at any place and of any size, and some are not UTF-8."""
    distinct = [
        b"a" * before + byte + b"a" * (size - before)
        for size in (*range(18), 31, 32, 62, 63, 64)
        for before in range(size + 1)
        for byte in (b"", b"\0", b"b", "é".encode(), b"\xff")
    ]
    rows = [distinct[i] for i in np.random.default_rng(2).integers(len(distinct), size=70_000)]
    column = pa.array(rows, pa.binary()).view(dtype)
    ((got,),) = feedline.arrow(pa.table({"x": column})).batch(len(rows)).loader("x")
    assert got == (
        rows if dtype == pa.binary() else [row.decode(errors="surrogateescape") for row in rows]
    )


@pytest.mark.parametrize("distinct", [5, 300, 3000, 10**9])
def test_strings_are_right_while_they_are_shared_between_batches(distinct):
    """These counts make the table of strings stay, start again when it is full, and pause."""
    numbers = np.random.default_rng(3).integers(distinct, size=40_000).tolist()
    rows = [f"{'é' * (n % 2)}{n}" for n in numbers]
    batches = list(feedline.arrow(pa.table({"x": rows})).batch(1000).loader("x"))
    got = [text for (texts,) in batches for text in texts]
    assert got == rows
    assert distinct > 300 or len({id(text) for text in got}) == distinct


def test_lists_of_strings_are_the_callers_to_keep_or_change():
    rows = [f"text {i % 3000}" for i in range(12 * 1024)]
    loader = feedline.arrow(pa.table({"x": rows})).batch(1024).loader("x")
    kept, single, dropped = {}, {}, []
    for step, (texts,) in enumerate(loader):
        assert texts == rows[step * 1024 : (step + 1) * 1024]
        single[step] = texts[7]
        if step % 3 == 0:
            kept[step] = texts
        elif step % 3 == 1:
            texts[5:] = [np.zeros(1)]
            dropped.append(weakref.ref(texts[5]))
    assert all(texts == rows[step * 1024 :][:1024] for step, texts in kept.items())
    assert single == {step: rows[step * 1024 + 7] for step in range(12)}
    loader.close()
    assert [array() for array in dropped] == [None] * 4


def test_a_null_fails_its_own_batch():
    data, sizes = table(True).select(["number", "text"]), []
    with pytest.raises(feedline.DataError, match="column 'number', row 700: it is null"):
        sizes.extend(len(b["index"]) for b in feedline.arrow(data).batch(100).loader())
    assert sizes == [100] * 7


def test_a_column_that_nobody_reads_is_not_read():
    batches = feedline.arrow(table(True)).batch(1000).loader("flag")
    assert sum(len(flags) for (flags,) in batches) == COUNT


LONG_AFTER_SHORT = """
import feedline, pyarrow as pa
def peak():
    return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
words = pa.array([0] * 40_000 + [1] * 200, pa.int32())
table = pa.table({"x": pa.DictionaryArray.from_arrays(words, [b"a", b"a" * (2 << 20)])})
before = peak()
for source in (table, table.to_reader()):
    loader = feedline.arrow(source).batch(9).loader("x", workers=1, memory="16M")
    assert sum(len(value) for (values,) in loader for value in values) == 40_000 + (400 << 20)
print((peak() - before) >> 10)
"""


def test_long_strings_after_short_ones_are_not_held_together():
    assert int(subprocess.check_output([sys.executable, "-c", LONG_AFTER_SHORT])) < 200
