import io

import datasets
import duckdb
import feedline
import numpy as np
import polars
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest
from helpers import flat, lists, make_folder
from PIL import Image

ROWS = {
    "n": list(range(10)),
    "ok": [n % 3 == 0 for n in range(10)],
    "text": ["é" * 2 * n for n in range(10)],
    "ids": [[n] * (n % 4) for n in range(10)],
}
TABLE = pa.Table.from_batches(pa.table(ROWS).to_batches(max_chunksize=3))


def rows_of(loader):
    samples = list(loader)
    return {name: [np.asarray(s[name]).tolist() for s in samples] for name in ROWS}


def parquet(folder):
    pq.write_table(TABLE, folder / "t.parquet", row_group_size=4)
    return folder / "t.parquet"


def mapped(folder):
    with pa.ipc.new_file(folder / "t.arrow", TABLE.schema) as writer:
        writer.write_table(TABLE)
    return pa.ipc.open_file(pa.memory_map(str(folder / "t.arrow"))).read_all()


RESIDENT = {
    "pyarrow": lambda folder: TABLE,
    "sliced": lambda folder: pa.concat_tables([TABLE, TABLE]).combine_chunks().slice(10),
    "mapped": mapped,
    "polars": lambda folder: polars.DataFrame(ROWS),
    "pandas": lambda folder: TABLE.to_pandas(),
    "datasets": lambda folder: datasets.Dataset.from_dict(ROWS).shuffle(0).sort("n"),
}
STREAMS = {
    "parquet": lambda folder: pq.ParquetFile(parquet(folder)),
    "parquet folder": lambda folder: pyarrow.dataset.dataset(parquet(folder).parent),
    "duckdb": lambda folder: duckdb.connect().from_parquet(str(parquet(folder))),
    "function": lambda folder: TABLE.to_reader,
}


@pytest.mark.parametrize("make", RESIDENT.values(), ids=RESIDENT)
def test_a_table_has_random_access(make, tmp_path):
    source = feedline.arrow(make(tmp_path))
    assert rows_of(source.loader()) == ROWS
    assert lists(source.shuffle().loader("n")) == lists(
        feedline.range(10).shuffle().loader("index")
    )
    assert lists(source.category("n", values=[7, 2]).loader("text")) == ["é" * 4, "é" * 14]


@pytest.mark.parametrize("make", STREAMS.values(), ids=STREAMS)
def test_a_reader_is_a_stream_that_can_be_packed_or_kept(make, tmp_path):
    table = make(tmp_path)
    with feedline.arrow(table).loader() as loader:
        assert rows_of(loader) == rows_of(loader) == ROWS
    with pytest.raises(feedline.UsageError, match="stream"):
        len(feedline.arrow(table).shuffle().loader())
    assert len(feedline.arrow(table, resident=True).shuffle().loader()) == 10
    feedline.arrow(table).pack(tmp_path / "_out")
    assert rows_of(feedline.shards(tmp_path / "_out").loader()) == ROWS


@pytest.mark.parametrize("open_file", [pq.ParquetFile, pyarrow.dataset.dataset])
@pytest.mark.parametrize("resident", [False, True])
def test_only_the_named_columns_of_parquet_are_decoded(open_file, resident, tmp_path):
    path = tmp_path / "t.parquet"
    columns = {"broken": ["x"] * 3, "s": [{"a": 1, "b": 2}] * 3, "t.u": [3] * 3, "index": [4] * 3}
    pq.write_table(pa.table(columns), path)
    with path.open("r+b") as file:
        file.write(b"PAR1" + b"\xff" * 16)  # over the header of the first page

    def first(names):
        source = feedline.arrow(open_file(path), names, resident=resident)
        return {name: int(value) for name, value in next(iter(source.loader())).items()}

    assert first(["t.u", "s.b", "index"]) == {"t.u": 3, "s.b": 2, "table_index": 4, "index": 0}
    assert first("s") == {"s.a": 1, "s.b": 2, "index": 0}
    with pytest.raises(feedline.Error, match="record batch"):
        first(["s", "broken"])
    with pytest.raises(feedline.UsageError, match=r"no column 'brokn'.*broken"):
        first(["s", "brokn"])


@pytest.mark.parametrize("open_file", [pq.ParquetFile, pyarrow.dataset.dataset])
def test_only_the_columns_that_the_pipeline_reads_are_decoded(open_file, tmp_path):
    path, numbers = tmp_path / "t.parquet", list(range(10))
    columns = {"broken": ["x"] * 10, "s": [{"a": n, "b": -n} for n in numbers], "n": numbers}
    pq.write_table(pa.table(columns), path, row_group_size=4)
    with feedline.arrow(pa.table(columns), resident=False).batch(3).loader("n") as whole:
        batches = iter(whole)
        next(batches)
        state = whole.state_dict()
    with path.open("r+b") as file:
        file.write(b"PAR1" + b"\xff" * 16)  # over the header of the first page
    source = feedline.arrow(lambda: open_file(path))

    loader = source.batch(3).loader("n")
    assert flat(loader) == numbers == flat(loader)
    loader = source.batch(3).loader("n")
    loader.load_state_dict(state)
    assert flat(loader) == numbers[3:]
    assert flat(source.select(["s.b"]).batch(3).loader("s.b")) == [-n for n in numbers]
    assert flat(feedline.arrow(open_file(path), "s").batch(3).loader("index")) == numbers
    with pytest.raises(feedline.Error, match="record batch"):
        list(feedline.arrow(open_file(path), on_error="skip").loader("n"))


@pytest.mark.parametrize("open_file", [pq.ParquetFile, pyarrow.dataset.dataset])
@pytest.mark.parametrize("names", [["n"], ["n", "m"]])
def test_a_later_file_that_lacks_a_column_is_a_change_of_schema(open_file, names, tmp_path):
    path, table = tmp_path / "t.parquet", pa.table({"n": [1, 2], "m": [3, 4], "other": [5, 6]})
    pq.write_table(table, path)
    loader = feedline.arrow(lambda: open_file(path)).batch(2).loader(*names)
    assert len(list(loader)) == 1
    pq.write_table(table.drop_columns("n"), path)
    with pytest.raises(feedline.UsageError, match="the schema has changed at column 'n'"):
        list(loader)


def test_a_reader_that_can_be_read_once_fails_only_at_the_second_epoch():
    loader = feedline.arrow(TABLE.to_reader(), "n").batch(4).loader("n")
    assert flat(loader) == ROWS["n"]
    with pytest.raises(feedline.UsageError, match="only once"):
        flat(loader)


def test_hugging_face_images_and_class_names(tmp_path):
    paths = sorted(make_folder(tmp_path, 3).rglob("*.png"))
    stored = [{"bytes": paths[0].read_bytes(), "path": None}, *map(str, paths[1:])]
    features = {"image": datasets.Image(), "label": datasets.ClassLabel(names=["a", "b"])}
    table = datasets.Dataset.from_dict(
        {"image": stored, "label": [1, 0, 1]}, datasets.Features(features)
    )
    loader = feedline.arrow(table, root=tmp_path).decode_image().loader("image", "label")
    for (image, label), path, wanted in zip(loader, paths, [1, 0, 1], strict=True):
        assert np.array_equal(image, Image.open(io.BytesIO(path.read_bytes()))) and label == wanted
    assert loader.classes == ["a", "b"]


def test_a_file_that_a_row_names_has_a_limit(tmp_path):
    with (tmp_path / "huge.png").open("wb") as file:
        file.truncate(2**30 + 1)
    table = pa.table({"image": [{"bytes": None, "path": file.name}]})
    with pytest.raises(feedline.DataError, match=r"huge\.png: .* the limit is 1 GiB"):
        list(feedline.arrow(table, root=tmp_path).loader())


def test_an_image_folder_of_hugging_face_needs_its_root(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    photos = make_folder(tmp_path / "photos", 4)
    table = datasets.load_dataset(
        "imagefolder", data_dir=str(photos), split="train", cache_dir=str(tmp_path / "cache")
    )
    with pytest.raises(feedline.UsageError, match="as `root`, or `outside: true`"):
        list(feedline.arrow(table, on_error="skip").loader())
    found = feedline.arrow(table, root=photos).decode_image().loader("image")
    for (image,), row in zip(found, table, strict=True):
        assert np.array_equal(image, row["image"])


@pytest.mark.parametrize("resident", [True, False])
def test_a_path_leads_only_into_the_root_or_the_cache(tmp_path, monkeypatch, resident):
    monkeypatch.delenv("HF_DATASETS_CACHE", raising=False)
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    cached = tmp_path / "datasets/downloads/file"
    cached.parent.mkdir(parents=True)
    cached.write_bytes(b"photo")
    (tmp_path / "token").write_bytes(b"secret")
    (cached.parent / "link").symlink_to(tmp_path / "token")

    def source(path, **params):
        table = pa.table({"image": [{"bytes": None, "path": str(path)}]})
        return feedline.arrow(table, resident=resident, **params)

    assert list(source(cached).loader("image")) == [(b"photo",)]
    for path in tmp_path / "token", cached.parent / "../../token", cached.parent / "link":
        with pytest.raises(feedline.UsageError, match="outside Hugging Face's cache"):
            source(path).pack(tmp_path / "out")
        with pytest.raises(feedline.UsageError, match="outside the root"):
            list(source(path, root=cached.parent).loader())
        for params in {"outside": True}, {"allow": tmp_path}:
            assert list(source(path, **params).loader("image")) == [(b"secret",)]
    assert not (tmp_path / "out").exists()


def test_paths_from_python_need_a_root(tmp_path):
    (tmp_path / "a").write_bytes(b"photo")
    table = feedline.arrow(pa.table({"path": ["a"]}))
    with pytest.raises(feedline.UsageError, match="`root`"):
        list(table.load_file().loader())
    assert list(table.load_file(tmp_path).loader("image")) == [(b"photo",)]


def test_a_null_is_a_bad_sample_and_a_producers_error_comes_through():
    table = pa.table({"n": [1, None, 3]})
    assert lists(feedline.arrow(table, on_error="skip").loader("n")) == [1, 3]
    with pytest.raises(feedline.DataError, match="null"):
        lists(feedline.arrow(table).loader("n"))
    with pytest.raises(FileNotFoundError):
        len(feedline.arrow(lambda: pq.ParquetFile("missing.parquet")).loader())
    with pytest.raises(feedline.UsageError, match="a str is no Arrow table"):
        feedline.arrow("t.parquet")


def test_a_query_that_allows_one_reader_can_be_left_and_resumed():
    with feedline.arrow(duckdb.connect().sql("from range(10000000)")).loader("range") as loader:
        loader.load_state_dict(next(loader.state_dict() for _ in loader))
        assert next(iter(loader)) == (1,)


def test_a_datasets_transform_is_not_passed_over():
    with pytest.raises(feedline.UsageError, match="transform"):
        feedline.arrow(datasets.Dataset.from_dict(ROWS).with_transform(dict))
