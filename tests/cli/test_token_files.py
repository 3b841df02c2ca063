"""Which files `tokens` reads, and how it knows the width of their tokens."""

import gzip
import struct

import numpy as np
import pytest
from harness import BUILD, execute, failure, feedline, values
from servers import isolate, own_server

TYPE_CODES = {"uint8": 1, "int32": 4, "int64": 5, "float32": 7, "uint16": 8}
LENGTH = 50


def write_megatron(prefix, numbers, dtype):
    """Three sequences, each of which is a document."""
    numbers.astype(dtype).tofile(f"{prefix}.bin")
    lengths = np.array([len(part) for part in np.array_split(numbers, 3)])
    offsets = (np.cumsum(lengths) - lengths) * np.dtype(dtype).itemsize
    with open(f"{prefix}.idx", "wb") as index:
        index.write(b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, TYPE_CODES[dtype], 3, 4))
        for array in lengths.astype("<i4"), offsets.astype("<i8"), np.arange(4, dtype="<i8"):
            index.write(array.tobytes())


def tokens(path, **params):
    return [{"tokens": {"path": path, "length": LENGTH, **params}}]


def windows(*files):
    starts = [(file, at) for file in files for at in range(0, len(file) - LENGTH, LENGTH)]
    return [file[at : at + LENGTH].tolist() for file, at in starts]


@pytest.fixture
def pair(tmp_path):
    """The tokens of `a`, which are int32, and of `b`, which are uint16."""
    draw = np.random.default_rng(0)
    a, b = draw.integers(0, 128_000, 300), draw.integers(0, 50_000, 300)
    write_megatron(tmp_path / "a", a, "int32")
    write_megatron(tmp_path / "b", b, "uint16")
    return a, b


def test_each_file_has_the_type_that_its_index_gives(tmp_path, monkeypatch, pair):
    monkeypatch.chdir(tmp_path)
    for path in ".", "*", "*.bin", "*.idx", "{a,b}", ["a.idx", "b.bin"], "{a,b}.{idx,bin}":
        assert values(tokens(path), "tokens") == windows(*pair)
    for path in "a", "a.bin", "a.idx", "a*":
        assert values(tokens(path), "tokens") == windows(pair[0])
    assert values(tokens("a", dtype="int32", map=True), "tokens") == windows(pair[0])
    (tmp_path / "a.bin.gz").write_bytes(gzip.compress((tmp_path / "a.bin").read_bytes()))
    assert values(tokens("a.bin.gz"), "tokens") == windows(pair[0])


def test_an_index_is_read_from_a_server(tmp_path, monkeypatch, pair):
    isolate(monkeypatch, tmp_path / "cache")
    with own_server(tmp_path) as server:
        for names in "{a,b}.bin", "{a,b}.idx":
            assert values(tokens(f"{server.url}/{names}"), "tokens") == windows(*pair)
        url = f"{server.url}/a.bin"
        assert "are int32, not uint16" in failure(tokens(url, dtype="uint16"), status=2)
        (tmp_path / "a.idx").unlink()
        assert "give its `dtype`" in failure(tokens(url), status=2)
        assert values(tokens(url, dtype="int32"), "tokens") == windows(pair[0])


@pytest.mark.parametrize("code", [403, 404, 429, 503])
def test_only_a_lasting_refusal_means_that_there_is_no_index(tmp_path, monkeypatch, pair, code):
    isolate(monkeypatch, tmp_path / "cache")
    monkeypatch.setenv("FEEDLINE_RETRIES", "0")
    with own_server(tmp_path) as server:
        server.behave = lambda asked: asked.reply(code) if ".idx" in asked.name else asked.serve()
        pipeline = tokens(f"{server.url}/b.bin", dtype="uint16")
        if code in (403, 404):
            assert values(pipeline, "tokens") == windows(pair[1])
        else:
            assert f"its .idx file: the server does not give it (HTTP {code})" in failure(pipeline)


def test_a_dtype_that_contradicts_the_index_is_refused(tmp_path, pair):
    message = failure(tokens(tmp_path, dtype="int32", trust_dtype=True), status=2)
    assert "b.bin: its .idx file says that its tokens are uint16, not int32" in message


def test_an_index_that_does_not_fit_is_refused(tmp_path, pair):
    data, index = tmp_path / "a.bin", tmp_path / "a.idx"
    data.write_bytes(data.read_bytes()[:-400])
    assert "cut off: its .idx file lists 1200 bytes, not 800" in failure(tokens(data))
    (tmp_path / "renamed").write_bytes(index.read_bytes())
    assert "it is Megatron's index" in failure(tokens(tmp_path / "renamed", dtype="uint8"))
    index.write_bytes(index.read_bytes()[:50])
    assert "its .idx file: it is cut off" in failure(tokens(data))
    write_megatron(tmp_path / "a", pair[0], "float32")
    assert "not a type of whole numbers" in failure(tokens(data))


@pytest.mark.parametrize("name", ["a", "a.bin", "a.idx", "a*"])
def test_info_and_pack_recognise_the_pair(tmp_path, pair, name):
    info = execute(BUILD / "feedline", "info", tmp_path / name, f"length={LENGTH}")
    assert info.returncode == 0 and "tokens" in info.stdout, info.stderr
    feedline("pack", tmp_path / name, tmp_path / "out", f"length={LENGTH}")
    assert values([{"shards": {"path": tmp_path / "out"}}], "tokens") == windows(pair[0])


def test_a_pattern_does_not_read_other_files_as_tokens(tmp_path):
    numbers = np.arange(1000, 1100)
    for name in "a.bin", "input.txt":
        numbers.astype("u2").tofile(tmp_path / name)
    for pattern in "*", "{a,input}.???", "{a.bin,[i]nput.txt}":
        assert "input.txt beside" in failure(tokens(tmp_path / pattern, dtype="uint16"), status=2)
    listed = tokens([tmp_path / "a.bin", tmp_path / "input.txt"], dtype="uint16")
    assert values(listed, "tokens") == windows(numbers, numbers)


@pytest.mark.parametrize(
    "stored,given,cause",
    [
        ("uint32", "uint16", "wider"),
        ("int64", "int32", "wider"),
        ("int64", "uint16", "wider"),
        ("uint16", "int32", "narrower"),
    ],
)
def test_a_flat_file_whose_width_looks_wrong_is_refused(tmp_path, stored, given, cause):
    numbers = np.random.default_rng(0).integers(0, 32_000, 400)
    numbers.astype(given).tofile(tmp_path / "0.bin")
    numbers.astype(stored).tofile(tmp_path / "1.bin")
    message = failure(tokens(tmp_path, dtype=given), status=2)
    assert "1.bin: " in message and f"seem {cause} than {given}" in message
    assert "`trust_dtype: true`" in message
    assert values(tokens(tmp_path / "1.bin", dtype=stored), "tokens") == windows(numbers)
    trusted = values(tokens(tmp_path, dtype=given, trust_dtype=True), "tokens")
    assert trusted == windows(numbers, np.fromfile(tmp_path / "1.bin", given))
