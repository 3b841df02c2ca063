"""What a user is told who gives a source, or a command, a path that it cannot read."""

import sqlite3
import zipfile

import numpy as np
import pytest
from harness import failure, feedline, folder, noise, save, shards, summary

SOURCES = {
    "image_folder": {},
    "shards": {},
    "webdataset": {},
    "tfrecord": {},
    "mindrecord": {},
    "lmdb": {},
    "npy": {},
    "cifar": {},
    "tokens": {"dtype": "uint8", "length": 2},
    "csv": {},
    "jsonl": {},
    "text": {},
}

PARQUET = b"PAR1\x15\x04\x15\x30" + bytes(3073 - 12) + b"PAR1"  # as long as a record of CIFAR


def starting(head):
    return lambda path: path.write_bytes(head + bytes(200))


def archive(member):
    def write(path):
        with zipfile.ZipFile(path, "w") as out:
            out.writestr(member, "content")

    return write


def database(path):
    connection = sqlite3.connect(path)
    connection.execute("create table rows (a)")
    connection.close()


FILES = {
    "a.parquet": (lambda path: path.write_bytes(PARQUET), "a Parquet file", "feedline.arrow("),
    "parquet.csv": (lambda path: path.write_bytes(PARQUET), "a Parquet file", "ParquetFile"),
    "a.feather": (starting(b"ARROW1"), "an Arrow file", "read_table"),
    "a.arrow": (starting(b"\xff\xff\xff\xff\x78"), "an Arrow stream", "Dataset.from_file"),
    "a.h5": (starting(b"\x89HDF\r\n\x1a\n"), "an HDF5 file", "h5py"),
    "a.sqlite": (database, "an SQLite database", "read_sql"),
    "a.zip": (archive("cat/1.jpg"), "a zip file", "unzip"),
    "a.npz": (lambda path: np.savez(path, x=[1]), "a .npz archive", "`npy`"),
    "a.pt": (archive("a/data.pkl"), "a file from torch.save()", "torch.load()"),
    "a.xlsx": (archive("xl/workbook.xml"), "an Excel workbook", "save it as CSV"),
    "a.tar": (starting(b"version https://git-lfs.github"), "only Git LFS's", "git lfs pull"),
}


def assert_named(message, path):
    _, name, advice = FILES[path.name]
    assert f"{path}: it is {name}" in message and advice in message
    assert "not text" not in message and "directory" not in message


@pytest.mark.parametrize("name", FILES)
def test_a_format_that_no_source_reads_is_named_by_the_commands(tmp_path, name):
    path = tmp_path / name
    FILES[name][0](path)
    assert_named(feedline("info", path, status=1).stderr, path)
    assert_named(feedline("pack", path, tmp_path / "out", status=1).stderr, path)


@pytest.mark.parametrize("name", ["a.parquet", "a.zip"])
def test_it_is_named_by_every_source_and_as_a_pipeline(tmp_path, name):
    path = tmp_path / name
    FILES[name][0](path)
    for source, params in SOURCES.items():
        assert_named(failure([{source: {"path": path, **params}}]), path)
    assert_named(failure([{"idx": {"images": path}}]), path)
    assert_named(failure(path, status=2), path)
    assert_named(feedline("verify", path, status=1).stderr, path)
    assert_named(feedline("info", tmp_path / "a.*", status=1).stderr, path)


def test_one_such_file_among_tokens_is_not_read_as_tokens(tmp_path):
    (tmp_path / "a.bin").write_bytes(bytes(100))
    (tmp_path / "a.parquet").write_bytes(PARQUET)
    pipeline = [{"tokens": {"path": sorted(tmp_path.iterdir()), **SOURCES["tokens"]}}]
    assert_named(failure(pipeline), tmp_path / "a.parquet")


def test_tokens_may_begin_with_a_short_signature(tmp_path):
    np.full(9, 2**16 - 1, "uint16").tofile(tmp_path / "a.bin")
    pipeline = [{"tokens": {"path": tmp_path / "a.bin", "dtype": "uint16", "length": 4}}]
    assert summary(pipeline)["samples"] == 2


@pytest.mark.parametrize("below", [".", "data"])
def test_a_folder_of_such_files_is_explained(tmp_path, below):
    path = tmp_path / "set" / below / "a.parquet"
    path.parent.mkdir(parents=True)
    path.write_bytes(PARQUET)
    (tmp_path / "set/README.md").write_text("# A dataset\n")
    (tmp_path / "set/state.json").write_text('{"split": "train"}')
    assert_named(feedline("info", tmp_path / "set", status=1).stderr, path)
    for source in "shards", "csv", "webdataset":
        assert_named(failure([{source: {"path": tmp_path / "set"}}]), path)


@pytest.fixture
def packed(tmp_path):
    for part in "train", "val":
        feedline("pack", "- range: {count: 3}\n- copy: {to: n}", tmp_path / "set" / part)
    return tmp_path / "set"


def test_shards_one_folder_further_down_are_mentioned(packed):
    hint = f"further down there is data for the source `shards`: {packed}/train, {packed}/val"
    assert hint in failure([shards(packed)]) and hint in failure([folder(packed)])
    for command in "info", "verify", "dedup":
        assert hint in feedline(command, packed, status=1).stderr
    (packed / "arrays").mkdir()
    np.save(packed / "arrays/a.npy", [1])
    message = failure([shards(packed)])
    assert hint in message and "feedline pack" not in message


def test_other_files_one_folder_further_down_are_mentioned(tmp_path):
    (tmp_path / "train").mkdir()
    (tmp_path / "train/a.jsonl").write_text('{"a": 1}\n')
    assert f"the source `jsonl`: {tmp_path}/train" in failure([{"jsonl": {"path": tmp_path}}])


def test_data_for_another_source_is_mentioned(packed, tmp_path):
    assert "looks like data for the source `shards`" in failure([folder(packed / "train")])
    np.save(tmp_path / "a.npy", [1])
    assert "looks like data for the source `npy`" in failure([folder(tmp_path / "a.npy")])


def test_a_damaged_file_gets_no_hint_about_its_neighbours(tmp_path):
    (tmp_path / "a.npy").write_text("damaged")
    archive("a.npy")(tmp_path / "download.zip")
    assert failure([{"npy": {"path": tmp_path}}]).endswith("it is not a .npy file\n")


def test_a_folder_of_images_is_still_to_be_packed(tmp_path):
    save(tmp_path / "cat/1.jpg", noise(8, 8))
    assert "`feedline pack` makes" in failure([shards(tmp_path)])
