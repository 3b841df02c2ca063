"""A table of paths and labels as a dataset: `load_file` and `encode_label`."""

import base64
import json
import os
import unicodedata

import pytest
from harness import (
    assert_repeats_and_resumes,
    failure,
    feedline,
    folder,
    noise,
    rows,
    save,
    values,
)
from tables import columns, table


def labels(path, *names, **params):
    return table(path, "label,n\n" + "".join(f"{name},1\n" for name in names), **params)


def encode(**params):
    return {"encode_label": params}


def classes(*pipeline):
    return columns(*pipeline)["label"]["classes"]


def loaded(path, name, **params):
    source = table(path, json.dumps({"path": name}), "jsonl")
    return [source, {"load_file": params}]


def test_a_table_gives_what_the_folder_does(tmp_path):
    names = [(f"{kind}/{n}.png", kind) for kind in ("Zebra", "ant", "bee") for n in range(2)]
    for seed, (name, _) in enumerate(names):
        save(tmp_path / "images" / name, noise(4, 4, seed=seed))
    source = table(tmp_path, "path,label\n" + "".join(f"{a},{b}\n" for a, b in names))
    start = [source, {"load_file": {"root": tmp_path / "images"}}, "encode_label"]
    rest = ["shuffle", "decode_image", "one_hot", {"batch": {"size": 2}}]
    kept = ("--columns", "image,label")
    assert rows(start + rest, *kept) == rows([folder(tmp_path / "images"), *rest], *kept)
    assert_repeats_and_resumes(start + rest)
    feedline("pack", start, tmp_path / "out")
    assert classes({"shards": {"path": tmp_path / "out"}}) == ["Zebra", "ant", "bee"]


def test_paths_as_people_write_them(tmp_path):
    root = tmp_path / "root"
    (root / "a").mkdir(parents=True)
    for name in "a/x y.bin", "12.bin", "../secret":
        (root / name).write_bytes(b"\0content")
    for name, params in [
        ("a\\x y.bin", {"root": root}),
        ("./a/../a/x y.bin", {"root": f"{root}/"}),
        (str(root / "12.bin"), {"root": root}),
        (str(root / "12.bin"), {}),
        (os.path.relpath(root / "12.bin"), {}),
        (12, {"root": root, "suffix": ".bin"}),
        ("../secret", {"root": root, "outside": True}),
    ]:
        [data] = values(loaded(tmp_path, name, to="data", **params), "data")
        assert base64.b64decode(data) == b"\0content"


def test_a_second_file_does_not_replace_the_image_unasked(tmp_path):
    (tmp_path / "a").write_bytes(b"photo")
    (tmp_path / "b").write_bytes(b"mask")
    source = table(tmp_path, "image,mask\na,b\n")
    first = {"load_file": {"root": tmp_path, "column": "image"}}
    second = {"root": tmp_path, "column": "mask"}
    assert "with `to`" in failure([source, first, {"load_file": second}], status=2)
    [row] = rows([source, first, {"load_file": {**second, "to": "mask"}}])
    assert [base64.b64decode(row[name]) for name in ("image", "mask")] == [b"photo", b"mask"]


def test_a_file_that_cannot_be_loaded_is_a_bad_sample(tmp_path):
    root = tmp_path / "root"
    (root / "a").mkdir(parents=True)
    os.mkfifo(root / "pipe")
    for name, cause in [
        ("b.jpg", f"{root}/b.jpg: cannot open the file: No such file"),
        ("b", "suffix"),
        ("a", "it is a folder"),
        ("pipe", "not a regular file"),
        ("", "the path is empty"),
        ("a\0b", "a zero byte"),
        ("a/../../table.jsonl", "outside the root"),
        ("..\\table.jsonl", "outside the root"),
        (f"{root}/../table.jsonl", "outside the root"),
        (f"{root}2/a", "outside the root"),
    ]:
        message = failure(loaded(tmp_path, name, root=root))
        assert cause in message and "sample 0" in message
    assert "`root` names the folder" in failure(loaded(tmp_path, "missing.jpg"))
    assert "cannot find the folder" in failure(loaded(tmp_path, "a", root=tmp_path / "none"))
    assert "not one path" in failure(loaded(tmp_path, ["a"]), status=2)


@pytest.mark.parametrize(
    "names, expected",
    [
        (["dog", "cat", '" dog "', "A", "a"], ["A", "a", "cat", "dog"]),
        ([100, 9, -3, 2**60 + 1, 2**60], ["-3", "9", "100", str(2**60), str(2**60 + 1)]),
        (["10.0", "2.0"], ["2", "10"]),
        (["true", "false"], ["false", "true"]),
    ],
)
def test_classes_are_the_sorted_labels(tmp_path, names, expected):
    pipeline = [labels(tmp_path, *names), "encode_label"]
    assert classes(*pipeline) == expected
    plain = [str(name).strip('" ').removesuffix(".0") for name in names]
    assert values(pipeline, "label") == [expected.index(name) for name in plain]


def test_every_part_and_rank_has_the_same_classes(tmp_path):
    names = [f"c{n:02}" for n in range(12)]
    source = labels(tmp_path, *names)
    for part, rank in ("a", 0), ("b", 1):
        split = {"split": {"parts": "a=0.5,b=0.5", "part": part}}
        found = rows(
            [source, split, "shuffle", "partition", "encode_label"], "--rank", rank, "--world", 2
        )
        assert len(found) == 3 and all(row["label"] == row["index"] for row in found)
    both = {"concat": {"inputs": [[labels(tmp_path, "z", "b", name="2.csv")], [source]]}}
    assert classes(both, "encode_label") == ["b", *names, "z"]


def test_given_classes_fix_the_numbers(tmp_path):
    source = labels(tmp_path, "c", "a")
    (tmp_path / "names.txt").write_bytes("\ufeffa\r\nb, or B \r\nc\r\n\r\n".encode())
    for name in "abc":
        (tmp_path / "train" / name).mkdir(parents=True)
    for given in ["a", "b", "c"], "a,b,c", tmp_path / "names.txt", tmp_path / "train":
        assert values([source, encode(classes=given)], "label") == [2, 0]
    save(tmp_path / "train" / "b" / "1.png", noise(2, 2))
    assert values([folder(tmp_path / "train"), encode(classes=["b", "a"])], "label") == [0]
    assert "the label 'c' is not among" in failure([source, encode(classes=["a", "b"])])
    assert "'a' is listed twice" in failure([source, encode(classes=["a", "a"])], status=2)
    assert "names.tx: cannot open" in failure([source, encode(classes=tmp_path / "names.tx")])
    assert "not a table" in failure([source, encode(classes=source["csv"]["path"])], status=2)
    (tmp_path / "names.txt").write_text("a\n\nc\n")
    assert "line 2 is blank" in failure([source, encode(classes=tmp_path / "names.txt")], status=2)


def test_several_labels(tmp_path):
    cells = table(tmp_path, "label,n\nc | a,1\n,1\nb|b|,1\n")
    objects = [{"label": ["c", "a"]}, {"label": None}, {"label": ["b", "b"]}]
    lists = table(tmp_path, "\n".join(map(json.dumps, objects)), "jsonl")
    for source, params in (cells, {"separator": "|"}), (lists, {}):
        assert values([source, encode(**params)], "label") == [[1, 0, 1], [0, 0, 0], [0, 1, 0]]
        assert values([source, encode(multi_hot=False, **params)], "label") == [[2, 0], [], [1, 1]]
    assert classes(labels(tmp_path, "16 0", 2), encode(separator="space")) == ["0", "2", "16"]


def test_lists_that_pandas_wrote_into_cells(tmp_path):
    cells = "\"['a, b', 'c']\"", '"[""it\'s""]"', "[]", "\"['c' 'a, b']\"", "[noise]"
    source = labels(tmp_path, *cells)
    assert classes(source, encode(separator=",")) == ["[noise]", "a, b", "c", "it's"]
    found = values([source, encode(separator=",", multi_hot=False)], "label")
    assert found == [[1, 2], [3], [], [2, 1], [0]]
    assert "['a, b', 'c'] looks like a list" in failure([labels(tmp_path, cells[0]), encode()])
    assert classes(labels(tmp_path, '"[10, 2]"', "[ 3 10]"), encode(separator="|")) == [
        "2",
        "3",
        "10",
    ]


def test_given_classes_may_spell_numbers_and_bools_as_the_table_does(tmp_path):
    for cells, given in [
        (["2.0", "1.50"], ["1.50", "2.0"]),
        ([7, 1], ["01", "07"]),
        (["True", "False"], ["False", "True"]),
    ]:
        pipeline = [labels(tmp_path, *cells), encode(classes=given)]
        assert (values(pipeline, "label"), classes(*pipeline)) == ([1, 0], given)
    codes = ["1.1", "1.10"]
    assert "are one value" in failure([labels(tmp_path, *codes), encode(classes=codes)], status=2)


def test_codes_that_look_like_fractions_are_not_merged(tmp_path):
    source = labels(tmp_path, "1.1", "1.10")
    assert "`types: {label: text}`" in failure([source, "encode_label"])
    assert classes(source, encode(exact=True)) == ["1.1"]
    source["csv"]["types"] = {"label": "text"}
    assert classes(source, "encode_label") == ["1.1", "1.10"]


def test_slips_are_not_classes(tmp_path):
    for slip in "Cat", "cat.", "\uff43at":
        source = labels(tmp_path, "cat", slip)
        assert "exact: true" in failure([source, "encode_label"])
    assert len(classes(source, encode(exact=True))) == 2
    accents = labels(tmp_path, unicodedata.normalize("NFD", "café"), "café")
    assert classes(accents, "encode_label") == ["café"]
    assert values([accents, "encode_label"], "label") == [0, 0]


def test_missing_labels_and_bad_rows_are_bad_samples(tmp_path):
    source = labels(tmp_path, 7, "", "5,x", 3, on_error="skip")
    assert values([source, "encode_label"], "label") == [1, 0]
    assert "it has no label" in failure([labels(tmp_path, "a", ""), "encode_label"])
    cast = {"cast": {"dtype": "int32", "column": "label"}}
    assert "give `classes`" in failure([labels(tmp_path, 1), cast, "encode_label"], status=2)


@pytest.mark.parametrize(
    ("names", "given"), [(["b", " a", "", "c"], ["a", "b"]), ([30, 7, 8, 9], [7, 30])]
)
def test_batches_lose_only_their_bad_labels(tmp_path, names, given):
    source = labels(tmp_path, *names * 200)
    batches = rows([source, encode(classes=given, on_error="skip"), {"batch": {"size": 100}}])
    found = [pair for b in batches for pair in zip(b["index"], b["label"], strict=True)]
    assert found == [(index, 1 - index % 4) for index in range(800) if index % 4 < 2]
