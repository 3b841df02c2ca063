"""Pipelines as people write and save them."""

import pytest
from harness import failure, feedline, folder, plan, rows, summary

CLEAN = "- range: {count: 10}\n- shuffle\n- batch: {size: 4, drop_last: true}\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "  \n\n").encode(),
        CLEAN.rstrip().encode(),
        f"---\n# caf\u00e9\n{CLEAN}...\n".encode(),
        b"- range:\n    count: 1e1\n- shuffle:\n- batch:\n    size: '4'\n    drop_last: Yes\n",
        b'[{"range": {"count": 1_0}}, {"shuffle": {}}, {"batch": {"size": 4.0, "drop_last": 1}}]',
        b"[range: {count: 10}, shuffle: {reshuffle: &y true}, batch: {size: 4, drop_last: *y}]",
    ],
    ids=range(9),
)
def test_every_spelling_gives_the_same_result(tmp_path, content):
    (tmp_path / "p.yaml").write_bytes(content)
    assert rows(tmp_path / "p.yaml") == rows(CLEAN)


@pytest.mark.parametrize(
    "text,place,advice",
    [
        ("- range: {count: 1}\n- shufle", "2:3", "did you mean 'shuffle'?"),
        ("- range: {count: 1}\n- flip", "2:3", "did you mean 'random_flip'?"),
        ("- range: {count: 1}\n- random_horizontal_flip", "2:3", "mean 'random_flip'?"),
        ("- range: {cuont: 1}", "1:11", "did you mean 'count'?"),
        ("- range: {count: 1}\n- select: {columns: [indx]}", "2:22", "did you mean 'index'?"),
        ("- range: {count: 1}\n- cast: {dtype: flot32}", "2:17", "did you mean 'float32'?"),
        ("- range: {count: $n}", "1:18", "the variable 'n' has no value"),
        ("- range: {count: $n*2}", "1:18", "stands for a whole value"),
        ("- range: {count: ten}", "1:18", "'ten' is not a whole number"),
        ("- range: {count: 0}", "1:18", "0 is less than 1"),
        ("- range: {count: [1]}", "1:11", "one value, not a list"),
        ("- range: {count: }", "1:11", "it has no value"),
        ("- range: {count:1}", "1:11", "with a colon and a space"),
        ("- range: {count: 1, count: 2}", "1:21", "given twice"),
        ("- range", "1:3", "it needs 'count'"),
        ("- range: 5", "1:10", "given by name"),
        ("- range:\n  count: 5", "2:3", "indent a parameter under its operator"),
        ("- range:\n\tcount: 5", "2:1", "not tabs"),
        ("range: {count: 5}", "1:1", "a list of operators"),
        ("- range: {count: 5\n", "2:1", "expected ',' or '}'"),
        ("- range: {count: 5}\n---\n- shuffle", "3:1", "a second begins here"),
        ("- range: {count: 5}\n- map: {function: f}", "2:19", "only by a program"),
        ('- image_folder: {path: "a\\0b"}', "1:24", "zero byte"),
    ],
)
def test_a_slip_is_reported_with_its_place_and_the_fix(text, place, advice):
    message = failure(text, status=2)
    assert f"<stdin>:{place}: " in message and advice in message


def test_a_slip_is_found_before_the_source_is_opened():
    assert "no operator 'bach'" in failure([folder("/missing"), "bach"], status=2)


def test_a_variable_is_never_parsed_as_yaml(tmp_path):
    odd = tmp_path / "a: {b, $c} #=*"
    odd.mkdir()
    (odd / "1.jpg").touch()
    assert summary([folder("$data")], f"data={odd}")["samples"] == 1
    assert "$nowhere: cannot open" in failure([folder("$$nowhere")])


def test_a_variable_for_a_list_is_split_at_commas(tmp_path):
    (tmp_path / "1.jpg").touch()
    pipeline = [folder(tmp_path), "decode_image", {"resize": {"size": "$size"}}]
    assert plan(pipeline, "size=3, 5")["columns"][0]["shape"] == [3, 5, 3]


@pytest.mark.parametrize(
    "text,limit",
    [
        ("#" * (4 * 2**20 + 1), "at most 4 MiB"),
        ("[" * 10**6, "nested more than 64"),
        ("- range: {count: 1}\n" + "- shuffle\n" * 256, "at most 256 operators"),
        ("".join(f"- &a{i} shuffle\n" for i in range(10**5)), "256 anchors"),
        (f"- a: {{b: [&x {'y' * 10**6}{', *x' * 10**5}]}}", "more than 64 MiB"),
        ("- &a {a: *a}", "a flat list"),
    ],
    ids=range(6),
)
def test_input_past_a_limit_is_refused(text, limit):
    assert limit in feedline("plan", text, status=2).stderr


def test_a_file_that_is_no_pipeline(tmp_path):
    (tmp_path / "latin").write_bytes(b"# caf\xe9\n")
    (tmp_path / "empty").touch()
    assert "not text in UTF-8" in failure(tmp_path / "latin", status=2)
    assert "no operators" in failure(tmp_path / "empty", status=2)
    assert "No such file" in failure(tmp_path / "missing", status=2)
    assert "Is a directory" in failure(tmp_path, status=2)
