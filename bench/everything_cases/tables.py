"""Tables from Arrow, Parquet, CSV and TSV, beside pyarrow."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from everything_harness.declare import Pass, Peer, Race, Same, case, op, slices
from everything_harness.inputs import Inputs, described
from pyarrow import csv, parquet

BATCH = 8192
BARE = "makes no arrays and no Python strings"


def clicks(inputs: Inputs) -> Any:
    """Like Criteo's log: 13 counts, and 26 hashed categories with few or many values."""

    def make(rng: np.random.Generator) -> Any:
        rows = inputs.pick(2, 12) * BATCH
        columns = {f"i{n}": rng.geometric(0.5**n, rows) for n in range(13)}
        for n in range(26):
            values = [f"{'abcdef'[v % 6]}{v:07x}" for v in rng.integers(1 << 28, size=4 << n % 14)]
            columns[f"c{n}"] = pa.array(values).take(rng.integers(len(values), size=rows))
        return pa.table(columns)

    return inputs.once("clicks", make)


def labels(inputs: Inputs) -> Any:
    rows, rng = inputs.pick(10_000, 500_000), inputs.generator("labels")
    names = [f"images/{number:09}.jpg" for number in rng.integers(10**9, size=rows).tolist()]
    label, score = rng.integers(1000, size=rows), rng.random(rows).round(4)
    return pa.table({"id": np.arange(rows), "path": names, "label": label, "score": score})


def features(inputs: Inputs) -> Any:
    rows, rng = inputs.pick(500, 16_000), inputs.generator("features")
    return pa.table({f"x{n}": rng.normal(size=rows).round(6) for n in range(200)})


def sentences(inputs: Inputs) -> Any:
    rows = inputs.pick(5000, 200_000)
    label = inputs.generator("sentiments").integers(5, size=rows)
    return pa.table({"label": label, "text": inputs.texts("sentences", rows, 20)})


def as_python(batches: Callable[[], Iterator[Any]]) -> dict[str, Pass]:
    """Arrays for numbers and lists for text, as Feedline's loader gives."""

    def with_lists(to_list: Callable[[Any], Any]) -> Pass:
        return lambda: (
            [to_list(one) if one.type == text else one.to_numpy() for one in batch.columns]
            for batch in batches()
        )

    text = pa.string()
    return {
        "to_pylist": with_lists(lambda column: column.to_pylist()),
        "to_numpy": with_lists(lambda column: column.to_numpy(zero_copy_only=False).tolist()),
    }


def bare(batches: Callable[[], Iterator[Any]], target: float | None = None) -> Peer:
    def run() -> Iterator[Any]:
        return ((batch,) for batch in batches())

    return Peer("pyarrow's bare batches", run, Same.COUNT, BARE, target, sides=("C",))


@case("arrow/table/{all-columns,numbers,shuffled}")
def arrow_table(inputs: Inputs, variant: str) -> Race:
    table = clicks(inputs)
    columns = table.column_names[: 13 if variant == "numbers" else None]
    steps = [op("arrow", table=table, resident=True), op("batch", size=BATCH)]
    what = f"{len(table):,} rows of 13 numbers and 26 texts"
    if variant == "shuffled":

        def shuffled() -> Iterator[Any]:
            return map(table.take, slices(inputs.rng.permutation(len(table)), BATCH))

        peers = [Peer("pyarrow", as_python(shuffled), Same.RECORDS), bare(shuffled)]
        return Race(what, [steps[0], op("shuffle"), steps[1]], columns, peers)

    def batches() -> Any:
        return iter(table.select(columns).to_batches(BATCH))

    if variant == "numbers":
        peer = Peer("pyarrow", lambda: ([*map(np.array, one.columns)] for one in batches()))
        return Race(what, steps, columns, [peer])
    note = "its arrays are read-only views"
    return Race(what, steps, columns, [Peer("pyarrow", as_python(batches), note=note, target=1)])


@case("arrow/parquet/{all-columns,two-columns}")
def arrow_parquet(inputs: Inputs, variant: str) -> Race:
    table = clicks(inputs)
    path = inputs.file("clicks.parquet", lambda path, _: parquet.write_table(table, path))
    columns = table.column_names if variant == "all-columns" else ["i3", "c9"]

    def batches() -> Any:
        return parquet.ParquetFile(path).iter_batches(BATCH, columns=columns, use_threads=False)

    file = parquet.ParquetFile(path)
    source = op("arrow", table=file, columns=columns, resident=False)
    peers = [Peer("pyarrow", as_python(batches), target=1), bare(batches)]
    what = described(len(table), "rows of 13 numbers and 26 texts", path)
    return Race(what, [source, op("batch", size=BATCH)], columns, peers)


LAYOUTS = {
    "narrow": (labels, "labels.csv"),
    "wide": (features, "features.csv"),
    "two-of-wide": (features, "features.csv"),
    "narrow-tsv": (sentences, "sentences.tsv"),
    "wide-tsv": (clicks, "clicks.tsv"),
}


@case("csv/{narrow,wide,two-of-wide,narrow-tsv,wide-tsv}/{first-open,later}")
def csv_file(inputs: Inputs, layout: str, when: str) -> Race:
    make, name = LAYOUTS[layout]
    table = inputs.once(f"table of {name}", lambda _: make(inputs))
    delimiter = "\t" if name.endswith(".tsv") else ","
    columns = ["x7", "x150"] if layout == "two-of-wide" else table.column_names

    def write(path: Path, _: object) -> None:
        with path.open("wb") as file:
            file.write(f"{delimiter.join(table.column_names)}\n".encode())
            options = csv.WriteOptions(
                include_header=False, delimiter=delimiter, quoting_style="none"
            )
            csv.write_csv(table, file, options)

    def read() -> Any:
        """It has a thread for each core, as Feedline has."""
        return csv.read_csv(
            path,
            parse_options=csv.ParseOptions(delimiter=delimiter),
            convert_options=csv.ConvertOptions(include_columns=columns),
        )

    path = inputs.file(name, write)
    peers = [
        Peer("pyarrow", as_python(lambda: slices(read(), BATCH)), target=1.5, sides=("Python",)),
        bare(lambda: iter(read().to_batches(BATCH)), target=1.5),
    ]
    steps = [op("csv", path=path, columns=columns), op("batch", size=BATCH)]
    what = described(len(table), f"rows of {table.num_columns}", path)
    return Race(what, steps, columns, peers, first_open=when == "first-open")
