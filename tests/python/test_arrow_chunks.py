"""A resident table is read a chunk at a time where it goes straight into batches."""

import feedline
import numpy as np
import pytest

pa = pytest.importorskip("pyarrow")

COUNT = 3000
BAD = {700: "number", 1500: "text", 1501: "category"}


def table(with_nulls):
    generator = np.random.default_rng(1)
    texts = [
        "é" * int(size) + "x" * (i % 2) for i, size in enumerate(generator.integers(9, size=COUNT))
    ]
    values = {"number": list(range(COUNT)), "text": list(texts), "category": list(texts)}
    for row, name in BAD.items() if with_nulls else ():
        values[name][row] = None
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
            "inner": [{"value": i / 2} for i in range(COUNT)],
        }
    )
    return pa.Table.from_batches(whole.to_batches(max_chunksize=777))


@pytest.mark.parametrize("workers", [0, 4])
@pytest.mark.parametrize("size", [8, 100, 2048])
@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("with_nulls", [False, True])
def test_batches_have_the_tables_values(workers, size, shuffled, with_nulls):
    data = table(with_nulls)
    pipeline = feedline.arrow(data, on_error="skip")
    loader = (pipeline.shuffle() if shuffled else pipeline).batch(size).loader(workers=workers)
    wanted, seen = data.flatten().to_pydict(), []
    for batch in loader:
        rows = batch["index"].tolist()
        seen += rows
        for name, values in wanted.items():
            got = batch[name]
            assert (got if isinstance(got, list) else got.tolist()) == [values[i] for i in rows]
    assert sorted(seen) == [i for i in range(COUNT) if not (with_nulls and i in BAD)]


def test_a_null_fails_its_own_batch():
    sizes = []
    with pytest.raises(feedline.DataError, match="column 'number', row 700: it is null"):
        sizes.extend(len(b["index"]) for b in feedline.arrow(table(True)).batch(100).loader())
    assert sizes == [100] * 7


def test_a_column_that_nobody_reads_is_not_read():
    batches = feedline.arrow(table(True)).batch(1000).loader("flag")
    assert sum(len(flags) for (flags,) in batches) == COUNT
