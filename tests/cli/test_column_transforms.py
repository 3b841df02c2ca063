"""The column transforms read only the columns that they name, so the planner may drop the rest."""

import json

import pytest
from harness import failure, plan, rows
from tables import table

RECORDS = [
    {"path": f"{n}.txt", "label": "cba"[n % 3], "ids": list(range(n, 2 * n + 3)), "note": f"n{n}"}
    for n in range(7)
]
EXPECTED = {
    "path": [record["path"] for record in RECORDS],
    "label": ["abc".index(record["label"]) for record in RECORDS],
    "ids": [record["ids"][:3] for record in RECORDS],
    "note": [record["note"] for record in RECORDS],
}


def pipeline(folder, column):
    for record in RECORDS:
        (folder / record["path"]).write_text(record["note"])
    return [
        table(folder, "\n".join(map(json.dumps, RECORDS)), "jsonl"),
        {"delay": {"wait_us": 1}},
        "load_file",
        "encode_label",
        {"truncate": {"columns": "ids", "length": 3}},
        {"select": {"columns": column}},
    ]


@pytest.mark.parametrize("mode", [("--workers", 0), ("--workers", 2, "--no-fuse")])
@pytest.mark.parametrize("column", EXPECTED)
def test_one_column_is_right_when_the_others_are_dropped(tmp_path, column, mode):
    assert [row[column] for row in rows(pipeline(tmp_path, column), *mode)] == EXPECTED[column]


def test_a_missing_file_fails_even_if_its_bytes_are_dropped(tmp_path):
    steps = pipeline(tmp_path, "note")
    (tmp_path / "4.txt").unlink()
    assert "4.txt" in failure(steps)


def test_each_column_is_dropped_after_the_last_transform_that_reads_it(tmp_path):
    notes = {step["name"]: step["notes"] for step in plan(pipeline(tmp_path, "ids"))["planner"]}
    assert notes["drop_columns"] == [
        "after jsonl (0), nothing reads note, index",
        "after load_file (2), nothing reads path, image",
        "after encode_label (3), nothing reads label",
    ]
