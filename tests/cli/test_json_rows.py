"""The parser of JSON Lines, against Python's json module, with each instruction set."""

import json
import math
import random
import re

import pytest
from harness import failure, feedline, rows, values
from tables import dtypes, table

CHARACTERS = [
    ["a"] * 9 + ["é", "n", "u", r"\n", r"\"", r"\\"],
    [r"\\", r"\"", "u", "n"],
    [r"\u4e2d", r"\u0416", r"\uD7FF", r"\u0800", r"\u07ff", r"\u0080", r"\ud83d\ude00", " "],
    ["x", "/", "😀", r"\/", r"\t", r"\b", r"\f", r"\r", r"\u0022", r"\u001f", r"\u0000", r"\u007F"],
]
NUMBERS = ["-0", "-0.0", "1E+5", "2.5e-7", "1e-400", "NaN", "-Infinity", str(2**63), str(-(2**63))]
DAMAGE = [*'"\\,:[]{} 0-+.e\t\x01x', "", r"\u", r"\ud800", r"\udc00", "e999", ", "]
EACH_CPU = pytest.mark.parametrize("cpu", ["c", "avx2", "avx512"])


def random_string(draw):
    return '"' + "".join(draw.choices(draw.choice(CHARACTERS), k=draw.randrange(70))) + '"'


def random_integers(draw):
    limit = 10 ** draw.choice([1, 5, 5, 9, 15, 17])
    numbers = [str(draw.randrange(-limit // 9, limit)) for _ in range(draw.randrange(40))]
    return "[" + draw.choice([",", ", ", ", ", " , "]).join(numbers) + "]"


def random_value(draw, depth=0):
    kind = draw.randrange(6 if depth < 2 else 4)
    if kind < 2:
        return (random_string, random_integers)[kind](draw)
    if kind < 4:
        return draw.choice([*NUMBERS, "true", "null"]) if kind == 2 else repr(draw.gauss(0, 99))
    items = [random_value(draw, depth + 1) for _ in range(draw.choice([0, 1, 2, 3, 10]))]
    if kind == 4:
        return "[" + ",\t".join(items) + "]"
    keys = draw.sample([*"abcdefghijklmnopqrst", r"\u0061", r"\"", ""], len(items))
    return "{" + ", ".join(f'"{key}": {item}' for key, item in zip(keys, items, strict=True)) + "}"


def perhaps_damaged(draw, text):
    if draw.random() < 0.5:
        return text
    at = draw.randrange(len(text))
    return text[:at] + draw.choice(DAMAGE) + text[at + draw.randrange(2) :]


def strict_loads(text):
    """Python's reading, or None if Python or one of Feedline's further rules refuses the text."""

    def checked_object(pairs):
        if len(dict(pairs)) < len(pairs) or any("\0" in key for key, _ in pairs):
            raise ValueError
        return dict(pairs)

    def checked_float(number):
        if math.isinf(float(number)):
            raise ValueError
        return float(number)

    try:
        value = json.loads(text, object_pairs_hook=checked_object, parse_float=checked_float)
        json.dumps(value, ensure_ascii=False).encode()  # refuses half of a surrogate pair
    except ValueError:
        return None
    return value


def read_both(folder, cpu, written, **params):
    """Python's and Feedline's column `x`, by line. Each leaves out the rows that it refuses."""
    lines = [f'{{"x": {text}}}' for text in written]
    source = table(folder, "\n".join(lines), "jsonl", columns=["x"], on_error="skip", **params)
    expected = {n: row["x"] for n, row in enumerate(map(strict_loads, lines)) if row}
    assert 0.5 < len(expected) / len(lines) < 0.95
    return expected, {row["index"]: row["x"] for row in rows([source], env={"FEEDLINE_CPU": cpu})}


@EACH_CPU
def test_strings(tmp_path, cpu):
    draw = random.Random(1)
    written = ['"a' + perhaps_damaged(draw, random_string(draw)[1:]) for _ in range(2000)]
    expected, found = read_both(tmp_path, cpu, written)
    assert found == expected


@EACH_CPU
@pytest.mark.parametrize("dtype", ["int64", "int32"])
def test_lists_of_integers(tmp_path, cpu, dtype):
    draw = random.Random(2)
    written = ["[1" + perhaps_damaged(draw, ", " + random_integers(draw)[1:]) for _ in range(1000)]
    expected, found = read_both(tmp_path, cpu, written, types=dtype)
    limit = 2 ** (int(dtype[3:]) - 1)
    assert found == {
        line: numbers
        for line, numbers in expected.items()
        if all(isinstance(n, int | float) and n == int(n) and -limit <= n < limit for n in numbers)
    }


@EACH_CPU
def test_nested_values_as_text(tmp_path, cpu):
    draw = random.Random(3)
    written = ["[{}, " + perhaps_damaged(draw, random_value(draw)) + "]" for _ in range(1000)]
    expected, found = read_both(tmp_path, cpu, written)
    assert list(found) == list(expected)
    for line, value in expected.items():
        assert repr(json.loads(found[line])) == repr(value)
        compact = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
        if not re.search(r"\d[.e]", compact):
            assert found[line].lower() == compact.lower()


def test_how_nested_numbers_and_escapes_are_written(tmp_path):
    row = r'{"x": [{"\u001f\/": -0}, 0.1, 1E5, 1e17, 2.5e-7, -0.0, 1e-0000000000001, [-0, 1]]}'
    assert values([table(tmp_path, row, "jsonl")], "x") == [
        r'[{"\u001F/":0},0.10000000000000001,100000.0,1e17,2.4999999999999999e-7,-0.0,'
        "0.10000000000000001,[0,1]]"
    ]


@pytest.mark.parametrize(
    "line, cause",
    [
        ('{"é": 1 "b": 2}', "expected ',' or '}' at character 9, near '\"b\": 2}'"),
        ('{"a": [1, 2', "expected ',' or ']' at the end of the line"),
        ('{"a": 1\0}', "expected ',' or '}' at character 8, which is byte 0x00"),
        ("{'a': 1}", "expected a key in double quotes at character 2"),
        ('{"a": 1, "\\u0061": 2}', "duplicate key 'a'"),
    ],
    ids=range(5),
)
def test_a_syntax_error_gives_its_place(tmp_path, line, cause):
    source = table(tmp_path, '{"n": 1}\n' + line, "jsonl", columns=["n"])
    assert f"line 2: it is not JSON: {cause}" in failure([source])


@pytest.mark.parametrize("keys", [256, 257])
def test_a_scan_in_pieces_counts_fields_as_one_in_order_does(tmp_path, keys):
    count, filler = 3000, "x" * 1000
    objects = [
        {"m": {f"k{n * keys // count}": n}, "o": {"a": n}, "t": filler} for n in range(count)
    ]
    objects[count // 2]["o"] = [[1], 2]
    source = table(tmp_path, "\n".join(map(json.dumps, objects)), "jsonl")
    states = [tmp_path / "one.json", tmp_path / "four.json"]
    for workers, state in zip([0, 4], states, strict=True):
        env = {"XDG_CACHE_HOME": str(tmp_path / state.stem)}
        feedline(
            "run", [source], "--workers", workers, "--steps", 1, "--save-state", state, env=env
        )
    assert states[0].read_text() == states[1].read_text()
    assert len(dtypes(source)) == (258 if keys == 256 else 3)
