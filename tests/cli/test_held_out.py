"""A folder or a pattern does not mix training data with held-out data unasked."""

import numpy as np
import pytest
from harness import failure, feedline, values


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(folder, *names):
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        np.save(folder / name, [number])


def npy(path, **params):
    return [{"npy": {"path": path, **params}}]


@pytest.mark.parametrize(
    "names,path",
    [
        (["d/train.npy", "d/val.npy"], "d"),
        (["d/train.npy", "d/val.npy"], ["d"]),
        (["test/x_Train_0.npy", "test/x_validation_0.npy"], "test/*.npy"),
        (["d/train/0.npy", "d/valid/0.npy"], "d/*/*.npy"),
        (["d/data_batch_1.npy", "d/test_batch.npy"], "d/*batch*"),
        (["d/train_news.npy", "d/val_books.npy"], "d/*.npy"),
        (["train/train_news.npy", "train/val_news.npy"], "train"),
        (["train/train_full.npy", "train/val_small.npy"], "train"),
        (["train/train-0-abc.npy", "train/val-0-def.npy"], "train"),
    ],
)
def test_both_splits_are_refused_until_all_are_asked_for(tmp_path, names, path):
    write(tmp_path, *names)
    message = failure(npy(path), status=2)
    assert f"both {names[0]} and {names[1]}" in message and "`all_splits: true`" in message
    assert values(npy(path, all_splits=True), "data") == [0, 1]
    assert values(npy(names), "data") == [0, 1]


def test_a_path_that_leaves_no_doubt_is_taken(tmp_path):
    write(tmp_path, "d/train-0.npy", "d/train-1.npy", "d/val-0.npy")
    assert values(npy("d/train*"), "data") == [0, 1]
    for path in "d/{train,val}*", "d/train*, d/val*":
        assert values(npy(path), "data") == [0, 1, 2]
    write(tmp_path, "test/latest.npy", "test/train.npy", "test/train_val.npy")
    assert values(npy("test"), "data") == [0, 1, 2]


def test_words_that_are_part_of_a_topic_name_no_split(tmp_path):
    write(tmp_path, "train/dev_tools.npy", "train/train_travel.npy")
    for path in "train", "train/", "./train/*":
        assert values(npy(path), "data") == [0, 1]
    topics = "art", "dev_tools", "food", "music", "train_travel"
    write(tmp_path, *(f"topics/{topic}.npy" for topic in topics))
    assert values(npy("topics"), "data") == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("source,ending", [("csv", "csv"), ("jsonl", "jsonl"), ("text", "txt")])
def test_tables_are_refused_too(tmp_path, source, ending):
    for split in "train", "dev":
        (tmp_path / f"{split}.{ending}").write_text("n\n1\n" if source == "csv" else '{"n": 1}\n')
    assert "held-out data" in failure([{source: {"path": "."}}], status=2)
    assert values([{source: {"path": ".", "all_splits": True}}], "index") == [0, 1]


def test_shards_are_refused_too(tmp_path):
    write(tmp_path, "a.npy")
    for split in "train", "val":
        feedline("pack", npy("a.npy"), f"{split}.shards")
    assert "held-out data" in failure([{"shards": {"path": "*.shards"}}], status=2)
    assert values([{"shards": {"path": "*.shards", "all_splits": True}}], "data") == [0, 0]
