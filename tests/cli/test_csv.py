"""The source `csv`, against Python's csv module."""

import csv
import gzip
import io
import json
import math
import random
import struct

import pytest
from harness import (
    BUILD,
    assert_repeats_and_resumes,
    execute,
    failure,
    feedline,
    rows,
    shared,
    values,
)
from tables import dtypes, records, table

CLEAN = 'path,label,size\na.jpg,café,0.5\nb.jpg,"x, y",1234.25\nc.jpg,dog,-2\n'
ROWS = [
    {"path": "a.jpg", "label": "café", "size": 0.5},
    {"path": "b.jpg", "label": "x, y", "size": 1234.25},
    {"path": "c.jpg", "label": "dog", "size": -2},
]
HEADER, BODY = CLEAN.split("\n", 1)
SEMICOLONS = "path;label;size\na.jpg;café;0.5\nb.jpg;x, y;1234.25\nc.jpg;dog;-2\n"
UNITS = f"{HEADER}\n,,(kg)\n{BODY}"
COMMAS = SEMICOLONS.replace("0.5", "0,5").replace("1234.25", "1.234,25")
NAMES = ["path", "label", "size"]


def test_public_files_read_as_their_json(tmp_path):
    paths = sorted(shared("csv").glob("*.csv"))
    assert len(paths) >= 11
    for path in paths:
        expected = json.loads(path.with_suffix(".json").read_text())
        if path.stem.endswith("_crlf"):  # a checkout may have taken their CRs
            path = table(tmp_path, path.read_text().replace("\n", "\r\n"))["csv"]["path"]
        assert records({"csv": {"path": path, "types": "text"}}) == expected
        inferred = records({"csv": {"path": path, "types": {next(iter(expected[0])): "text"}}})
        assert [{k: str(v).replace("NaN", "") for k, v in r.items()} for r in inferred] == expected


@pytest.mark.parametrize(
    "delimiter, ending", [(",", "\n"), (";", "\r\n"), ("\t", "\r"), ("|", "\n")]
)
def test_whatever_python_writes_is_read_back(tmp_path, delimiter, ending):
    draw = random.Random(delimiter)
    pieces = ["a", "é", "猫", '"', ",", ";", "\t", "|", "\n", "\r\n", " x ", "\\", "long" * 300]
    cells = [
        [f"<{''.join(draw.choices(pieces, k=draw.randrange(6)))}>" for _ in range(3)]
        for _ in range(700)
    ]
    text = io.StringIO()
    for row in [list("abc"), *cells]:
        csv.writer(text, delimiter=delimiter).writerow(row)
        text.seek(text.tell() - 2)
        text.write(ending)
        text.truncate()
    assert [list(row.values()) for row in records(table(tmp_path, text.getvalue()))] == cells


@pytest.mark.parametrize("cpu, ending", [("c", "\r\n"), ("avx2", "\n"), ("avx512", "\r\n")])
def test_a_large_file_is_scanned_in_pieces_and_read_in_chunks(tmp_path, cpu, ending):
    draw = random.Random(cpu)
    texts = ["plain " * 60 + "é"] * 20 + ["", "a, b", 'say "so"', "two\n1,2.5,3.5,lines"]
    cells = [
        [i - 99, round(draw.gauss(0, 9), 3), draw.gauss(0, 1), draw.choice(texts)]
        for i in range(7000)
    ]
    names, text = ["id", "short", "long", "text"], io.StringIO()
    csv.writer(text, lineterminator=ending).writerows([names, *cells])
    source = table(tmp_path, text.getvalue())
    for order in [], ["shuffle"]:
        pipeline = [source, *order, {"batch": {"size": 1000}}]
        found = {
            index: row
            for batch in rows(pipeline, "--workers", 2, env={"FEEDLINE_CPU": cpu})
            for index, *row in zip(*(batch[name] for name in ["index", *names]), strict=True)
        }
        assert found == dict(enumerate(cells))


def batched(source, env=None):
    """The rows as lists of cells, from batches that are read as chunks."""
    batches = rows([source, {"batch": {"size": 150}}], env=env)
    columns = ([cells for name, cells in batch.items() if name != "index"] for batch in batches)
    return [list(row) for own in columns for row in zip(*own, strict=True)]


# What one row in the middle of a file of regular rows may look like. Each reads as 7 and "x y".
ODD_ROWS = {
    "plain": "7,x y\n",
    "crlf": "7,x y\r\n",
    "cr": "7,x y\r",
    "two crs": "7,x y\r\r\n",
    "quotes": '7,"x y"\n',
    "blanks": "7, x y\t\n",
    "spare cell": "7,x y,\n",
    "byte order mark": "\ufeff7,x y\n",
    "blank line": "\n7,x y\n",
    "empty cells": ",\n7,x y\n",
    "header": "id,text\n7,x y\n",
}


@pytest.mark.parametrize("name", ODD_ROWS)
@pytest.mark.parametrize("quote, special", [("", 'a "b'), ('"', " a, b")])
def test_one_odd_row_among_regular_rows(tmp_path, name, quote, special):
    cells = [[i, ["", "é", special, "word " * 20 + "end"][i % 4]] for i in range(400)]
    lines = [f"{i},{quote}{text}{quote}\n" for i, text in cells]
    cells[200], lines[200] = [7, "x y"], ODD_ROWS[name]
    source = table(tmp_path, "id,text\n" + "".join(lines).rstrip("\n"))
    for cpu in "c", "avx2", "avx512":  # the first makes the index, and the others load it
        assert batched(source, env={"FEEDLINE_CPU": cpu}) == cells


def test_a_bad_cell_among_regular_rows_names_its_line(tmp_path):
    lines = [f"{i},{1.5 if i == 250 else i}\n" for i in range(400)]
    source = table(tmp_path, "a,b\n" + "".join(lines), types={"b": "int64"})
    assert "line 252: " in failure([source, {"batch": {"size": 150}}])
    source["csv"]["on_error"] = "skip"
    assert batched(source) == [[i, i] for i in range(400) if i != 250]


def test_numbers_are_those_of_python(tmp_path):
    draw = random.Random(1)
    bits = [struct.unpack("d", draw.randbytes(8))[0] for _ in range(500)]
    texts = [repr(number) for number in bits if math.isfinite(number)]
    texts += [f"{draw.uniform(-1e4, 1e4):.{draw.randrange(14)}{draw.choice('feE')}}" for _ in bits]
    texts += ["1.", ".5", "+2.5", "5e-324", "1e22", "1e23", "9007199254740993.0"]
    assert values([table(tmp_path, "\n".join(["x", *texts]))], "x") == [float(t) for t in texts]


@pytest.mark.parametrize(
    "cells, dtype, expected",
    [
        (["null", "NA", "None", "007"], "text", None),
        (["007", "8"], "text", None),
        (["+4915112345678", "1"], "text", None),
        (["Nan", "Ann"], "text", None),
        (["1", "16 0", "1,5"], "text", None),
        (["1", "18446744073709551616"], "text", None),
        (["1", "1e999"], "text", None),
        (["0.5", "9007199254740993"], "text", None),
        (["", "9007199254740993"], "text", None),
        (["", ""], "text", None),
        (["-9223372036854775808", "9223372036854775807"], "int64", [-(2**63), 2**63 - 1]),
        (["1"] * 500 + ["0.5"], "float64", [1] * 500 + [0.5]),
        (["1", "", "-inf"], "float64", [1, "NaN", "-Infinity"]),
        (["TRUE", "false"], "bool", [True, False]),
        (["True", ""], "float64", [1, "NaN"]),
    ],
)
def test_a_type_holds_every_cell(tmp_path, cells, dtype, expected):
    source = table(tmp_path, "\ufeffx;id\n" + "".join(f"{cell};k\n" for cell in cells))
    assert dtypes(source)["x"] == dtype
    assert values([source], "x") == (expected or cells)


def test_types_are_the_users_to_choose(tmp_path):
    content = "a,b,c,d\n007,NA,18446744073709551615,1\n2.0,1.5,0,2\n"
    types = {"a": "uint8", "b": "float32", "c": "uint64", "d": "text"}
    source = table(tmp_path, content, types=types)
    assert dtypes(source) == types
    assert records(source) == [
        {"a": 7, "b": "NaN", "c": 2**64 - 1, "d": "1"},
        {"a": 2, "b": 1.5, "c": 0, "d": "2"},
    ]
    for cell, cause in [
        ("300", "300 does not fit"),
        ("1.5", "1.5 does not fit"),
        ("", "it has no"),
    ]:
        source = table(tmp_path, f"a,b\n1,1\n{cell},2\n", types={"a": "uint8"})
        assert f"line 3: column 'a': {cause}" in failure([source])
    assert "mean 'int64'" in failure([table(tmp_path, content, types={"a": "int65"})], status=2)
    assert "no column 'e'" in failure([table(tmp_path, content, types={"e": "text"})], status=2)


def test_names_of_columns(tmp_path):
    content = ",index,Kind ,\n0,5,a,\n1,6,b,\n"
    assert list(dtypes(table(tmp_path, content))) == ["column_1", "table_index", "Kind"]
    chosen = table(tmp_path, content, columns={"label": "kind", "n": "index"}, types={"n": "text"})
    assert records(chosen) == [{"label": "a", "n": "5"}, {"label": "b", "n": "6"}]
    assert records(table(tmp_path, "1;2,5\n", header=False, decimal="comma")) == [
        {"column_1": 1, "column_2": 2.5}
    ]


SAVED = {
    "crlf": (CLEAN.replace("\n", "\r\n"), {}),
    "cr": (CLEAN.replace("\n", "\r"), {}),
    "cr cr lf": (CLEAN.replace("\n", "\r\r\n"), {}),
    "no last end": (CLEAN.strip(), {}),
    "dos end": (CLEAN + "\x1a", {}),
    "blank rows": (CLEAN.replace("\n", "\n\n  \n,,\n"), {}),
    "utf-16": (CLEAN.encode("utf-16"), {}),
    "gzip": (gzip.compress(CLEAN.encode(), mtime=0), {}),
    "semicolons": (SEMICOLONS, {}),
    "tabs": (SEMICOLONS.replace(";", "\t"), {}),
    "spaces": (SEMICOLONS.replace(";", " ; "), {}),
    "sep line": ("\ufeffsep=:\n" + SEMICOLONS.replace(";", ":"), {}),
    "title": ("Animals, by size\n" + CLEAN, {}),
    "padded title": ("Animals,,\n,,\n" + CLEAN, {}),
    "comments": ("# made by hand, in May\n# v2\n" + CLEAN, {}),
    "wide comment": ("# by A, B, C\n" + CLEAN, {}),
    "empty columns": (CLEAN.replace("\n", ",,\n"), {}),
    "longer rows": (HEADER + "\n" + BODY.replace("\n", ",\n"), {}),
    "longer header": (f"{HEADER},\n{BODY}", {"header_line": 1}),
    "joined files": (CLEAN.replace("c.jpg", f"\ufeff{HEADER}\nc.jpg"), {}),
    "windows-1252": (CLEAN.encode("cp1252"), {"encoding": "windows-1252"}),
    "decimal commas": (COMMAS, {"decimal": "comma"}),
    "accounts": (SEMICOLONS.replace("1234", "1,234").replace("-2", "(2)"), {"decimal": "point"}),
    "no header": (BODY, {"names": NAMES}),
    "names as in the header": (CLEAN, {"names": NAMES}),
    "other names": ("a,a,b\n" + BODY, {"names": NAMES, "header_line": 1}),
    "units": (UNITS, {"first_line": 3}),
    "totals": (CLEAN + "Total,,1232.75\n", {"totals": "skip"}),
}


@pytest.mark.parametrize("name", SAVED)
def test_tables_as_people_save_them(tmp_path, name):
    content, params = SAVED[name]
    assert records(table(tmp_path, content, **params)) == ROWS


REFUSED = {
    "windows-1252": (CLEAN.encode("cp1252"), "line 2 is not UTF-8", "encoding: windows-1252"),
    "header in 1252": (b"caf\xe9,b\n1,2\n", "line 1", "encoding: windows-1252"),
    "bare utf-16": (CLEAN.encode("utf-16-le"), "UTF-16", "save it as UTF-8"),
    "decimal commas": (COMMAS, "line 2: column 'size' has '0,5'", "decimal: comma"),
    "no header": (BODY, "line 1 looks like data", "header: false"),
    "only files": ("a.jpg,cat\nb.jpg,dog\n", "'a.jpg'", "names"),
    "spaced": ("a.jpg 1\nb.jpg 2\n", "looks like data", "names"),
    "details above": ("Made,today\n\npath,label\na.jpg,x\nb.jpg,y\n", "line 3", "header_line: 3"),
    "only words": ("good,yes\nbad,no\nfine,yes\n", "'yes'", "names"),
    "title or header": ("text\na,b\nc,d\n", "either could be", "header_line: 2"),
    "units": (UNITS, "line 2 has words", "first_line: 3"),
    "totals": (CLEAN + "Total,,1232.75\n", "line 5", "totals: skip"),
    "twice": ("a,b,a\n1,2,3\n", "columns 1 and 3 are both named 'a'", "names"),
    "too wide": ("," * 20000 + "a\n", "20001 columns", "limit"),
    "no rows": (HEADER, "table.csv has no records", ""),
    "empty": ("", "table.csv has no records", ""),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_is_ambiguous_is_refused_at_open(tmp_path, name):
    content, cause, fix = REFUSED[name]
    message = feedline("plan", [table(tmp_path, content)], status=1).stderr
    assert cause in message and fix in message


@pytest.mark.parametrize(
    "row, cause",
    [
        (b"3", "it has 1 cell, but the table has 2 columns"),
        (b"3,x,y", "it has 3 cells"),
        (b'3,"x" y', "its cell 2 goes on after the closing quote"),
        (b'3,"x', "its cell 2 opens a quote that is not closed"),
        (b"3,\xff", "it is not UTF-8"),
    ],
)
def test_a_bad_row_names_its_line_and_takes_no_other(tmp_path, row, cause):
    content = b'n,s\n1,"two\nlines"\n\n2,\xc3\xa9\n' + row + b'\n4,5" disk\n5,"q"\n'
    assert f"table.csv): line 6: {cause}" in failure([table(tmp_path, content)])
    skipping = [table(tmp_path, content, on_error="skip")]
    assert values(skipping, "s") == ["two\nlines", "é", '5" disk', "q"]
    assert dtypes(*skipping)["n"] == "int64"


def test_quotes_can_be_text(tmp_path):
    source = table(tmp_path, 'a\tb\n"Hi" he said\t"x\nend"\ty\n', quotes=False)
    assert records(source) == [{"a": '"Hi" he said', "b": '"x'}, {"a": 'end"', "b": "y"}]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\n\n"])
def test_stray_quotes_join_no_rows_of_tsv(tmp_path, end):
    content = end.join(["n\ts", "0\tx", '1\t"Well', "2\tplain", '3\ta disk of 5"', "4\ty", ""])
    message = failure([table(tmp_path, content)])
    assert "further rows; give `quotes: false`" in message
    assert values([table(tmp_path, content, quotes=False)], "n") == [0, 1, 2, 3, 4]
    assert values([table(tmp_path, content, quotes=True)], "n") == [0, 1, 4]
    ragged = content.replace("2\tplain", "2")
    assert "further rows" in failure([table(tmp_path, ragged)])
    assert values([table(tmp_path, content, quotes="no")], "n") == [0, 1, 2, 3, 4]
    assert values([table(tmp_path, 'n\ts\n1\t"two\nlines"\n')], "s") == ["two\nlines"]
    assert values([table(tmp_path, 'n,s\n1,"one\n2, too"\n')], "s") == ["one\n2, too"]


def test_quotes_that_never_close_are_searched_once(tmp_path):
    content = "a,b\n1,2\n" + 'x","y\n' * 50000
    source = table(tmp_path, content, header_line=1, on_error="skip")
    assert "Bad rows: 50000" in feedline("run", [source], "--json", "--steps", 1).stdout


def test_files_share_their_types_and_match_by_name(tmp_path):
    table(tmp_path, "a,b\n1,2\n", name="1.csv")
    table(tmp_path, "a,b,other\n", name="2.csv")
    table(tmp_path, "b\ta\n0.5\tx\n", name="3.tsv")
    source = {"csv": {"path": tmp_path}}
    assert records(source) == [{"a": "1", "b": 2}, {"a": "x", "b": 0.5}]
    table(tmp_path, "b\n7\n", name="2.csv")
    assert "2.csv has no column 'a'" in failure([source])
    assert values([{"csv": {"path": tmp_path, "columns": "b"}}], "b") == [2, 7, 0.5]


def test_commas_are_text_in_a_tsv_of_one_column(tmp_path):
    cells = ["hello, world", "plain", "one, two, three", "so,", "plain too"]
    source = table(tmp_path, "text\n" + "\n".join(cells), name="table.tsv")
    assert records(source) == [{"text": cell} for cell in cells]


def test_a_zero_byte_does_not_end_a_language_code(tmp_path):
    content = "en,fr\0\0\0ab\nno,si\n"
    assert "could be the header or data" in failure([table(tmp_path, content)])
    assert records(table(tmp_path, content.replace("\0\0\0ab", ""))) == [{"en": "no", "fr": "si"}]


def test_damage_is_never_a_crash(tmp_path):
    draw = random.Random(2)
    for _ in range(12):
        content = bytearray(("sep=,\nTitle\n\n" + CLEAN + BODY * 3).encode())
        for _ in range(6):
            content[draw.randrange(len(content))] = draw.choice(b'",;\r\n\0\xff\xef 1')
        source = table(tmp_path, bytes(content), on_error="skip")
        result = execute(BUILD / "feedline", "dump", "-", text=json.dumps([source], default=str))
        assert result.returncode in (0, 1), result.stderr


def test_shard_operators_see_the_columns(tmp_path):
    lines = [f"{'abc'[n % 3]},{n // 2},{int(n < 5)},{'x' * (n % 50)}\n" for n in range(600)]
    source = table(tmp_path, "label,pair,weight,filler\n" + "".join(lines))
    assert values([source, {"category": {"values": "b"}}], "index") == list(range(1, 600, 3))
    assert values([source, {"dedup": {"key": "pair"}}], "index") == list(range(0, 600, 2))
    drawn = values([source, {"sample": {"weights": "weight", "count": 5}}], "index")
    assert len(drawn) == 5 and max(drawn) < 5
    part = rows([source, {"split": {"parts": "a=0.5,b=0.5", "part": "a", "stratify": "label"}}])
    assert sorted(row["label"] for row in part) == sorted("abc" * 100)


def test_repeats_resumes_and_packs(tmp_path):
    source = table(tmp_path, CLEAN + BODY)
    assert_repeats_and_resumes([source, "shuffle", {"batch": {"size": 2}}])
    path = table(tmp_path, COMMAS)["csv"]["path"]
    described = json.loads(feedline("info", path, "decimal=comma", "--json").stdout)
    assert (described["source"], described["records"]) == ("csv", 3)
    feedline("pack", path, tmp_path / "out", "decimal=comma")
    assert records({"shards": {"path": tmp_path / "out"}}) == ROWS


def test_only_an_empty_column_with_no_name_is_left_out(tmp_path):
    assert records(table(tmp_path, "column_name,n,\n,1,\n")) == [{"column_name": "", "n": 1}]


def test_a_list_divided_by_spaces_asks_for_its_delimiter(tmp_path):
    text, names = "a.jpg 1\nb.jpg 2\n", ["path", "label"]
    assert "such as `space`" in failure([table(tmp_path, text, names=names)], status=2)
    found = records(table(tmp_path, text, names=names, delimiter="space"))
    assert found[1] == {"path": "b.jpg", "label": 2}


def test_names_do_not_turn_a_header_into_a_sample(tmp_path):
    text, names = "file,kind\na.jpg,cat\nb.jpg,dog\n", ["path", "label"]
    assert "`header_line: 1` if it is the header" in failure([table(tmp_path, text, names=names)])
    assert len(records(table(tmp_path, text, names=names, header_line=1))) == 2
    assert len(records(table(tmp_path, text, names=names, first_line=1))) == 3
