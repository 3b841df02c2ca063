"""Wide records and long lists of classes, at sizes where comparing every name with every other
would take many times as long as all other tests of this file."""

import json

from harness import feedline, rows, shards, values
from tables import table


def test_a_wide_table_is_packed_and_read_back(tmp_path):
    names = [f"column_{i}" for i in range(16_000)]
    records = [{name: i + row for i, name in enumerate(names)} for row in range(3)]
    lines = [names, *(record.values() for record in records)]
    source = table(tmp_path, "".join(",".join(map(str, line)) + "\n" for line in lines))
    feedline("pack", [source], tmp_path / "set")
    assert rows([shards(tmp_path / "set"), {"select": {"columns": names[::-1]}}]) == records


def test_category_finds_each_of_many_classes_by_name(tmp_path):
    names = [f"class_{i:06}" for i in range(200_000)]
    source = table(tmp_path, "".join(json.dumps({"label": name}) + "\n" for name in names), "jsonl")
    chosen = [{"category": {"values": ",".join(names[::2])}}, {"batch": {"size": len(names)}}]
    feedline("pack", [source, "encode_label"], tmp_path / "set")
    assert values([shards(tmp_path / "set"), *chosen], "label") == [list(range(0, len(names), 2))]
