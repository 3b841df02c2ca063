"""The sources `jsonl` and `text`, against Python's json module and its reading of lines."""

import json
import lzma
import random

import pytest
from harness import assert_repeats_and_resumes, failure, feedline, values
from tables import columns, dtypes, records, table


def jsonl(folder, objects, **params):
    return table(folder, "".join(json.dumps(row) + "\n" for row in objects), "jsonl", **params)


def test_whatever_python_writes_is_read_back(tmp_path):
    draw = random.Random(0)
    objects = [
        {
            "text": "".join(draw.choices('a"\\\n\0é猫😀 ', k=draw.randrange(9))),
            "int": draw.randrange(-(2**63), 2**63),
            "float": draw.gauss(0, 1e5),
            "bool": draw.random() < 0.5,
            "tokens": [draw.randrange(9) for _ in range(draw.randrange(300))],
            "boxes": [[draw.random() for _ in range(4)] for _ in range(draw.randrange(3))],
            "pair": ["a", str(draw.random())],
        }
        for _ in range(700)
    ]
    source = jsonl(tmp_path, objects)
    assert records(source) == objects
    found = columns(source)
    assert [found[name]["shape"] for name in ("tokens", "boxes", "pair")] == [
        [None],
        [None, 4],
        [2],
    ]


def test_a_field_that_is_null_in_the_first_file(tmp_path):
    jsonl(tmp_path, [{"n": 1, "note": None}, {"n": 2, "note": None}], name="a.jsonl")
    jsonl(tmp_path, [{"note": "late", "n": 2.5, "new": [1]}], name="b.ndjson")
    assert records({"jsonl": {"path": tmp_path}}) == [
        {"n": 1, "note": "", "new": []},
        {"n": 2, "note": "", "new": []},
        {"n": 2.5, "note": "late", "new": [1]},
    ]


@pytest.mark.parametrize(
    "written, dtype, expected",
    [
        ([1, None], "float64", [1, "NaN"]),
        ([1.5, float("nan"), -float("inf")], "float64", [1.5, "NaN", "-Infinity"]),
        ([float("nan"), float("nan")], "float64", ["NaN", "NaN"]),
        (["cat", float("nan")], "text", ["cat", ""]),
        (["007", "12", "NaN"], "text", ["007", "12", "NaN"]),
        ([1, 2**64, -(2**70)], "text", ["1", str(2**64), str(-(2**70))]),
        ([2**53 + 1, None], "text", [str(2**53 + 1), ""]),
        (["a", 0.1, True], "text", ["a", "0.1", "true"]),
        (["a", ["b", "c"], None], "text", [["a"], ["b", "c"], []]),
        ([[1, None], [2, 3]], "float64", [[1, "NaN"], [2, 3]]),
        ([[[1], [2, 3]], []], "text", ["[[1],[2,3]]", "[]"]),
        ([[{"a": 2**70, "b": '"'}], None], "text", [f'[{{"a":{2**70},"b":"\\""}}]', ""]),
        ([{"a": 1}, 2], "text", ['{"a":1}', "2"]),
        ([{}, {}], "text", ["{}", "{}"]),
        ([[[[[[[[1]]]]]]]], "text", ["[[[[[[[1]]]]]]]"]),
    ],
)
def test_a_type_holds_every_value(tmp_path, written, dtype, expected):
    source = jsonl(tmp_path, [{"x": value} for value in written])
    assert dtypes(source) == {"x": dtype}
    assert values([source], "x") == expected


def test_nested_objects_are_columns(tmp_path):
    objects = [{"index": 7, "m": {"a": 1, "b": {"c": "x"}}}, {"index": 8, "m": {"a": 2, "b": None}}]
    assert records(jsonl(tmp_path, objects)) == [
        {"table_index": 7, "m.a": 1, "m.b.c": "x"},
        {"table_index": 8, "m.a": 2, "m.b.c": ""},
    ]
    chosen = jsonl(tmp_path, objects, columns={"label": "m.a", "n": "m.b"})
    assert list(dtypes(chosen)) == ["label", "n.c"]
    whole = values([jsonl(tmp_path, objects, types={"m": "text"})], "m")
    assert [json.loads(text) for text in whole] == [row["m"] for row in objects]
    mappings = [{"counts": {f"word{n}": n}} for n in range(300)]
    assert values([jsonl(tmp_path, mappings)], "counts")[299] == '{"word299":299}'


def test_types_are_the_users_to_choose(tmp_path):
    objects = [{"t": [1, 2], "s": "3", "u": 2**64 - 1}, {"t": [70000], "s": "4", "u": 0}]
    types = {"t": "int32", "s": "int8", "u": "uint64"}
    source = jsonl(tmp_path, objects, types=types)
    assert dtypes(source) == types
    assert records(source) == [{**row, "s": int(row["s"])} for row in objects]
    narrow = jsonl(tmp_path, objects, types={"t": "uint16"})
    assert "line 2: column 't': 70000 does not fit in uint16" in failure([narrow])
    for odd in [[1], [2, 3]], [[[1]]], [[]] * 2 + [{"a": 1}], {"a": 1}, 5:
        lists = [{"x": [[1, 2]]}, {"x": odd}]
        kept = values([jsonl(tmp_path, lists, types={"x": "int64"}, on_error="skip")], "x")
        assert len(kept) == 1


@pytest.mark.parametrize(
    "line, cause",
    [
        (b'{"n": 2', "it is not JSON"),
        (b'{"n": 2} {"n": 2}', "it is not JSON"),
        (b'{"n": 2, "n": NaN}', "it is not JSON: duplicate"),
        (b'{"n": "\\', "it is not JSON"),
        (b"[" * 5000, "it is not JSON"),
        (b"[2]", "it is not an object"),
        (b'{"n": "\xff"}', "it is not UTF-8"),
    ],
    ids=range(7),
)
def test_a_bad_row_names_its_line(tmp_path, line, cause):
    content = b'\xef\xbb\xbf{"n": 1, "s": "\xc3\xa9"}\r\n \r\n' + line + b'\r\n{"n": 3}'
    assert f"table.jsonl): line 3: {cause}" in failure([table(tmp_path, content, "jsonl")])
    assert values([table(tmp_path, content, "jsonl", on_error="skip")], "n") == [1, 3]


def test_other_json_is_refused_at_open(tmp_path):
    for content, cause in [
        (json.dumps([{"a": 1}]), "jq -c '.[]'"),
        (json.dumps({"a": 1}, indent=1), "jq -c '.'"),
        ("a,b\n1,2\n", "line 1: it is not JSON"),
    ]:
        assert cause in feedline("plan", [table(tmp_path, content, "jsonl")], status=1).stderr


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_lines_are_those_of_python(tmp_path, ending):
    draw = random.Random(ending)
    lines = ["".join(draw.choices("ab é\t\u2028\f", k=draw.randrange(40))) for _ in range(3000)]
    # The first ends where the scan's first read does.
    lines = ["first", "x" * (2**18 - 6 - len(ending)), *lines, "y" * 600000, "last"]
    source = table(tmp_path, ending.join(lines) + ending * 3, "text")
    result = feedline("dump", [source]).stdout.split("\n")[:-1]
    assert [json.loads(row)["text"] for row in result] == lines


def test_blank_lines_and_stray_returns_keep_files_aligned(tmp_path):
    content = "\ufeffone\n\ntwo\rmore\n \nthree"
    lines = ["one", "", "two\rmore", " ", "three"]
    assert values([table(tmp_path, content, "text")], "text") == lines
    assert values([table(tmp_path, content, "text", skip_blank=True)], "text") == lines[::2]
    assert "has no records" in failure([table(tmp_path, "\n \n", "text")])


def test_encodings(tmp_path):
    for content, params in [
        ("猫\n表\n".encode("utf-16"), {}),
        (lzma.compress("猫\n表\n".encode()), {}),
        ("猫\n表\n".encode("cp932"), {"encoding": "cp932"}),
    ]:
        assert values([table(tmp_path, content, "text", **params)], "text") == ["猫", "表"]
    assert "line 2 is not UTF-8" in failure([table(tmp_path, b"a\n\xe9\n", "text")])
    vouched = table(tmp_path, b"a\n\xe9\n", "text", encoding="utf-8", on_error="skip")
    assert values([vouched], "text") == ["a"]
    for name in "utf-16", "klingon":
        assert "extends ASCII" in failure([table(tmp_path, "a", "text", encoding=name)], status=2)
    marked = table(tmp_path, "\ufeffé", "text", encoding="latin1")
    assert "marked as UTF-8" in failure([marked], status=2)


@pytest.mark.parametrize("kind", ["jsonl", "text"])
def test_repeats_resumes_and_packs(tmp_path, kind):
    content = "".join(json.dumps({"n": n % 4, "t": ["a"] * n}) + "\n" for n in range(9))
    source = table(tmp_path, content + content, kind)
    key = "n" if kind == "jsonl" else "text"
    assert_repeats_and_resumes([source, {"dedup": {"key": key}}, "shuffle"])
    path = source[kind]["path"]
    assert json.loads(feedline("info", path, "--json").stdout)["source"] == kind
    feedline("pack", path, tmp_path / "out")
    assert records({"shards": {"path": tmp_path / "out"}}) == records(source)
