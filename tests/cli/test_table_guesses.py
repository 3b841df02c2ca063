"""What a table leaves open is refused until a parameter settles it, and nothing else is."""

import csv
import io
import itertools
import json

import pytest
from harness import failure, feedline, values
from tables import dtypes, records, table


def written(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def refusal(source):
    return feedline("plan", [source], status=1).stderr


def test_a_word_among_numbers_needs_a_type(tmp_path):
    content = "x,y,z\n1,5,a\n2,NA,b\n#DIV/0!,7,c\n3,8,d\n"
    message = refusal(table(tmp_path, content))
    assert "line 4: column 'x' has '#DIV/0!'" in message and "the same goes for 'y'" in message
    assert "`types: {x: text}`" in message and "`types: {x: float64}`" in message
    source = table(tmp_path, content, types={"x": "text", "y": "float64"})
    assert values([source], "x") == ["1", "2", "#DIV/0!", "3"]
    assert values([source], "y") == [5, "NaN", 7, 8]
    assert values([table(tmp_path, content, columns="z")], "z") == list("abcd")


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
@pytest.mark.parametrize("word", ["A/5 21171", "PC 17599", "X", "blank"])
def test_whole_numbers_beside_ordinary_words_are_text(tmp_path, kind, word):
    cells = [*range(1, 23), word]
    content = {
        "csv": written([["x"], *([cell] for cell in cells)]),
        "jsonl": "".join(json.dumps({"x": cell}) + "\n" for cell in cells),
    }[kind]
    source = table(tmp_path, content, kind)
    assert values([source], "x") == [str(cell) for cell in cells]
    assert "text" in feedline("info", source[kind]["path"]).stdout


@pytest.mark.parametrize(
    "cells",
    [
        *(
            [1, 2, word, 4]
            for word in ["NA", "-", "unknown", "Not given", "12kg", "<5", "l0", "about 3"]
        ),
        [1.5, 2.5, "broken", 4],
        [*range(200), "twelve"],
    ],
)
def test_marks_of_missing_values_and_slips_are_not_text(tmp_path, cells):
    content = written([["x", "y"], *([cell, 0] for cell in cells)])
    assert "among its numbers" in refusal(table(tmp_path, content))


def test_a_sparse_column_of_numbers_needs_a_type(tmp_path):
    content = "x,n\n" + "NA,1\n" * 8 + "2.5,1\n"
    assert "line 2: column 'x' has 'NA'" in refusal(table(tmp_path, content))
    assert dtypes(table(tmp_path, content.replace("NA", "word")))["x"] == "text"


def test_json_is_held_to_the_same(tmp_path):
    def source(*cells, **params):
        return table(
            tmp_path, "".join(json.dumps({"x": x}) + "\n" for x in cells), "jsonl", **params
        )

    assert "line 2: column 'x' has 'n/a'" in refusal(source(1, "n/a", 3))
    assert values([source(1, "n/a", 3, types="float32")], "x") == [1, "NaN", 3]
    assert values([source([1, "a", "b"])], "x") == [["1", "a", "b"]]


def test_bad_rows_are_errors_and_are_counted_in_the_report(tmp_path):
    content = "a,b\n1,2\n3\n4,5\n"
    assert "line 3: it has 1 cell" in failure([table(tmp_path, content)])
    source = table(tmp_path, content, on_error="skip")
    assert feedline("plan", [source]).stderr == ""
    assert "Bad rows: 1" in feedline("run", [source], "--json").stdout


def test_the_widest_tables_are_matched_by_name(tmp_path):
    row = {f"Column {n}": n for n in range(16000)}
    table(tmp_path, written([row, row.values()]), name="1.csv")
    table(tmp_path, written([reversed(row), reversed(row.values())]), name="2.csv")
    columns = {f"c{n}": name.lower() for name, n in row.items()}
    source = {
        "csv": {"path": tmp_path, "columns": columns, "types": dict.fromkeys(columns, "int16")}
    }
    assert records(source) == [dict(zip(columns, row.values(), strict=True))] * 2


WORDS = [["cat", "Katze"], ["dog", "Hund"], ["horse", "Pferd"], ["mouse", "Maus"]]
SENTENCES = [["Go.", "Va !"], ["We ate well.", "Bien mangé."], ["Who is it?", "Qui est là ?"]]
SEQUENCES = [["".join(letters) * 3] for letters in itertools.permutations("acgt")]
PLACES = [["France", "Paris"], ["Spain", "Madrid"], ["Peru", "Lima"], ["Chad", "Ndjamena"]]


@pytest.mark.parametrize(
    "rows",
    [WORDS, SENTENCES, [row[:1] for row in WORDS], [["it", "es"], *WORDS], SEQUENCES, PLACES],
)
def test_a_first_row_that_may_be_data_is_not_taken_for_the_header(tmp_path, rows):
    content = written(rows, delimiter="\t")
    message = refusal(table(tmp_path, content))
    assert "line 1" in message and "`header: true`" in message and "`header: false`" in message
    assert [list(r.values()) for r in records(table(tmp_path, content, header=False))] == rows
    wanted = list(csv.DictReader(io.StringIO(content), delimiter="\t"))
    for params in {"header": True}, {"header_line": 1}, {"columns": rows[0]}:
        assert records(table(tmp_path, content, **params)) == wanted


@pytest.mark.parametrize(
    "rows",
    [
        [["Source", "Deutsch"], *WORDS],
        [["sentence1", "other"], *WORDS],
        [["a", "b"], *WORDS],
        [["EN", "DE"], *WORDS],
        [["sequence"], *SEQUENCES],
        [["country", "capital"], *PLACES[:3]],
        [["english", "french"], *SENTENCES],
        [["word", "kind"], *([word, "noun"] for word, _ in WORDS)],
        [
            ["word", "When did you see it?"],
            *([w, f"2024-01-0{n}"] for n, (w, _) in enumerate(WORDS)),
        ],
    ],
)
def test_a_header_that_shows_itself_needs_no_parameter(tmp_path, rows):
    content = written(rows)
    assert records(table(tmp_path, content)) == list(csv.DictReader(io.StringIO(content)))


@pytest.mark.parametrize("params", [{}, {"delimiter": "tab"}])
def test_stray_quotes_join_no_rows_of_one_column(tmp_path, params):
    lines = ["first", '"Well', "plain", 'a disk of 5"', "last"]
    content, params = "\n".join(["text", *lines]), {"name": "table.tsv", **params}
    assert "line 3 opens a quote" in refusal(table(tmp_path, content, **params))
    assert values([table(tmp_path, content, quotes=False, **params)], "text") == lines
    assert len(records(table(tmp_path, content, quotes=True, **params))) == 3


@pytest.mark.parametrize(
    "name, cell", [("table.csv", "two\nlines"), ("table.tsv", 'two\n"quoted" lines')]
)
def test_one_column_with_quotes_that_are_meant(tmp_path, name, cell):
    content = written([["text"], ["first"], [cell], ["last"]])
    assert values([table(tmp_path, content, name=name)], "text") == ["first", cell, "last"]
