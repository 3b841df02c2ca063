"""Which lines count as UTF-8, against Python's decoder, with each instruction set."""

import itertools
import random

import pytest
from harness import values
from tables import table

EDGES = bytes.fromhex("61 80 8f 90 9f a0 bf c1 c2 df e0 ec ed ef f0 f3 f4 f5")


@pytest.mark.parametrize("cpu", ["c", "avx2", "avx512"])
def test_sequences_at_any_place_in_a_line(tmp_path, cpu):
    draw = random.Random(0)
    lines = [
        b"a" * draw.choice([0, 29, 30, 31, 61, 62, 63, 64, 126, 127])
        + bytes(first_two)
        + rest
        + b"a" * draw.choice([0, 0, 1, 70])
        for first_two in itertools.product(EDGES, repeat=2)
        for rest in [b"", b"\x80", b"\xbf\x80", b"\x80\x80\x80", b"\x80\xc2", b"\xc2\x80"] * 3
    ]
    expected = [n for n, line in enumerate(lines) if line.decode(errors="ignore").encode() == line]
    source = table(tmp_path, b"\n".join(lines), "text", encoding="utf-8", on_error="skip")
    assert values([source], "index", env={"FEEDLINE_CPU": cpu}) == expected
