"""What the planner does with the operators that order, join and group samples."""

import json

import pytest
from harness import plan, rows, values

SOURCE = {"range": {"count": 20}}
SPLIT = {"split": {"parts": {"a": 0.5, "b": 0.5}, "part": "a"}}


def notes(pipeline, name):
    return next(step["notes"] for step in plan(pipeline)["planner"] if step["name"] == name)


def test_a_split_goes_before_the_shuffles():
    written = [SOURCE, "shuffle", "shuffle", SPLIT]
    assert notes(written, "describe") == [
        "split (3) goes before shuffle (1), which then shuffles what it chose"
    ]
    assert values(written, "index") == values([SOURCE, SPLIT, "shuffle", "shuffle"], "index")


@pytest.mark.parametrize(
    ("params", "skips"),
    [
        ({"weights": "index"}, True),
        ({"weights": "index", "start": 1, "varying": True}, False),
        ({"replacement": True}, False),
    ],
)
def test_only_weighted_draws_from_all_records_skip_a_shuffle(params, skips):
    pipeline = [SOURCE, {"shuffle": {"reshuffle": False}}, {"sample": params}]
    expected = ["sample (2) draws its own order, so it skips shuffle (1)"]
    assert notes(pipeline, "describe") == (expected if skips else [])


@pytest.mark.parametrize("by_position", [False, True])
def test_the_pairs_of_a_zip_are_checked(by_position):
    pipeline = [{"zip": {"inputs": [[SOURCE], [SOURCE]], "by_position": by_position}}]
    expected = ["the inputs of zip (2) give their records in the same order"]
    assert notes(pipeline, "check_pairs") == ([] if by_position else expected)


@pytest.fixture
def words(tmp_path):
    lines = [
        {"title": f"t{n}", "tags": [n] * (n % 3 + 1), "ids": [n] * (n % 5 + 1)} for n in range(20)
    ]
    (tmp_path / "words.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return {"jsonl": {"path": tmp_path / "words.jsonl"}}


@pytest.mark.parametrize(
    ("operator", "column"),
    [
        ({"bucket": {"column": "ids", "boundaries": [2], "size": 3}}, "index"),
        ({"pack_sequences": {"columns": ["ids"], "length": 6}}, "positions"),
        ({"shuffle_buffer": {"size": 5}}, "index"),
    ],
)
def test_unread_columns_are_not_held(words, operator, column):
    pipeline = [words, operator]
    assert values(pipeline, column) == [row[column] for row in rows(pipeline)]
    assert notes([*pipeline, {"select": {"columns": column}}], "drop_columns")[0].startswith(
        "after jsonl (0), nothing reads title, tags"
    )


def test_a_zipped_stream_may_have_no_column_that_is_read(words):
    unread = [SOURCE, {"shuffle_buffer": {"size": 4}}]
    pipeline = [{"zip": {"inputs": [[words], unread], "by_position": True}}]
    assert values(pipeline, "title") == [f"t{n}" for n in range(20)]
