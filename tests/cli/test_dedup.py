"""The command and the operator `dedup`."""

import json

import pytest
from harness import failure, feedline, folder, noise, save, shards, values


@pytest.fixture
def sets(tmp_path):
    seeds = {"train": {"cat": [0, 1, 0], "dog": [2, 1]}, "test": {"dog": [9, 2, 0]}}
    for name, classes in seeds.items():
        for label, images in classes.items():
            for number, seed in enumerate(images):
                save(tmp_path / name / label / f"{number}.png", noise(4, 4, seed=seed))
    return tmp_path / "train", tmp_path / "test"


def pairs(*arguments):
    lines = map(json.loads, feedline("dedup", *arguments, "--json").stdout.splitlines())
    return [(p["record"]["index"], p["same_as"]["index"], p["labels_disagree"]) for p in lines]


def test_dedup_lists_duplicates_disagreements_and_leaks(sets, tmp_path):
    train, test = sets
    feedline("pack", train, tmp_path / "packed")
    for dataset in (train, tmp_path / "packed"):
        assert pairs(dataset) == [(2, 0, False), (4, 1, True)]
        assert pairs(test, "--against", dataset) == [(1, 3, False), (2, 0, True)]
    result = feedline("dedup", train)
    assert (
        f"4 {train}/dog/1.png (dog) = 1 {train}/cat/1.png (cat)  labels disagree" in result.stdout
    )
    assert "2 of 5 records repeat an earlier one; the labels of 1 disagree" in result.stderr
    assert pairs(test) == []


def test_the_operator_leaves_duplicates_out_and_bad_records_to_on_error(sets, tmp_path):
    train, _ = sets
    feedline("pack", train, tmp_path / "packed")
    assert values([shards(tmp_path / "packed"), "dedup"], "index") == [0, 1, 3]
    (train / "dog/2.png").symlink_to("nowhere.png")
    assert "2.png" in failure([folder(train), "dedup"])
    assert values([folder(train, on_error="skip"), "dedup"], "index") == [0, 1, 3]
    assert "name a key" in failure("[range: {count: 3}, dedup]", status=2)
