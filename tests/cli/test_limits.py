"""Input past a stated limit is refused by a message that names it, within 1 GB of memory."""

import resource
import struct

import pytest
from harness import BUILD, execute, plain_build_only

pytestmark = plain_build_only  # the sanitizers reserve terabytes
GIB = 1 << 30


def refusal(pipeline, *arguments, cwd=None):
    result = execute(
        *(BUILD / "feedline", "run", "-", "--workers", 0, *arguments),
        text=pipeline,
        cwd=cwd,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9)),
    )
    assert result.returncode in (1, 2)
    return result.stderr


def multiplied(depth):
    """Each level holds the one below it four times, by an alias."""
    text = "[range: {count: 1}]"
    for level in range(depth):
        text = f"[concat: {{inputs: [&a{level} {text}, *a{level}, *a{level}, *a{level}]}}]"
    return text


PIPELINES = {
    "size": ("#" * (5 << 20), "at most 4 MiB"),
    "nesting": ("[" * 100_000, "more than 64 deep"),
    "anchors": (f"[{''.join(f'&a{n} x,' for n in range(100_000))}]", "more than 256 anchors"),
    "aliases of inputs": (multiplied(11), "64 MiB"),
    "operators": (f"[{'x,' * 140_000}]", "131072 operators"),
    "aliases of text": (f"[text: {{path: [&a {'x' * 10**6}{', *a' * 10**5}]}}]", "64 MiB"),
    "a cycle": ("&a [concat: {inputs: [*a]}]", "more than 12 deep"),
    "braces": ("[text: {path: '{1..9999}{1..9999}{1..9999}'}]", "more than 1000000 files"),
}


@pytest.mark.parametrize("name", PIPELINES)
def test_pipelines(name):
    pipeline, limit = PIPELINES[name]
    assert limit in refusal(pipeline)


FILES = {
    "a line": ("[text: {path: a}]", b"x" * 5000, 2 * GIB, "over 1 GiB"),
    "columns": ("[csv: {path: a}]", b",".join(b"c%d" % n for n in range(10**6)), 0, "16384"),
    "JSON": ("[jsonl: {path: a}]", b'{"a": ' + b"[" * 10**6, 0, "depth"),
    "a file": ("[image_folder: {path: images}]", b"", 2 * GIB, "the limit is 1 GiB"),
    "pixels": (
        "[image_folder: {path: images}, decode_image]",
        b"BM" + struct.pack("<IIIIiiHH24x", 0, 0, 54, 40, 60_000, 60_000, 1, 24),
        100,
        "max_pixels",
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_files(tmp_path, name):
    pipeline, start, size, limit = FILES[name]
    (tmp_path / "images").mkdir()
    with (tmp_path / ("images/a.bmp" if "images" in pipeline else "a")).open("wb") as file:
        file.write(start)
        file.truncate(max(size, len(start)))
    assert limit in refusal(pipeline, cwd=tmp_path)


def test_a_saved_state(tmp_path):
    with (tmp_path / "state").open("wb") as file:
        file.truncate(2 * GIB)
    assert "1024 MiB" in refusal("[range: {count: 1}]", "--resume", tmp_path / "state")
