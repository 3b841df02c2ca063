"""Driving the command line. FEEDLINE_BUILD names the build folder."""

import gzip
import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("FEEDLINE_BUILD", "build")
EXAMPLES = ROOT / "examples/pipelines"

# A sanitizer's finding must not pass for the failure that a test expects.
SANITIZERS = {
    "ASAN_OPTIONS": "exitcode=99",
    "UBSAN_OPTIONS": "exitcode=99:halt_on_error=1:print_stacktrace=1",
    "LSAN_OPTIONS": f"suppressions={ROOT}/tests/cli/leaks.txt:print_suppressions=0",
}


def shared(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip("../shared/data is missing")
    if "tsan" in BUILD.name:
        pytest.skip("ThreadSanitizer sees the same code on small, made-up data")
    return path


def execute(*arguments, text=None, env=None, **options):
    return subprocess.run(
        [str(argument) for argument in arguments],
        input=text,
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        env={**os.environ, **SANITIZERS, **(env or {})},
        timeout=600,
        **options,
    )


DEVICES = execute(BUILD / "feedline", "devices").stdout
HAS_DEVICE = "opencl:0" in DEVICES
needs_device = pytest.mark.skipif(not HAS_DEVICE, reason="there is no OpenCL device")
slow_under_tsan = pytest.mark.skipif("tsan" in BUILD.name, reason="the other builds run it")
plain_build_only = pytest.mark.skipif("san" in BUILD.name, reason="it needs the plain build")


def feedline(command, pipeline, *arguments, status=0, env=None):
    """The pipeline is a path, a YAML text, or a list that is written as JSON."""
    if isinstance(pipeline, Path):
        result = execute(BUILD / "feedline", command, pipeline, *arguments, env=env)
    else:
        text = pipeline if isinstance(pipeline, str) else json.dumps(pipeline, default=str)
        result = execute(BUILD / "feedline", command, "-", *arguments, text=text, env=env)
    assert result.returncode == status, result.stderr
    return result


def failure(pipeline, *arguments, status=1, env=None):
    return feedline("run", pipeline, *arguments, status=status, env=env).stderr


def summary(pipeline, *arguments, env=None):
    return json.loads(feedline("run", pipeline, "--json", "--digest", *arguments, env=env).stdout)


def plan(pipeline, *arguments):
    return json.loads(feedline("plan", pipeline, "--json", *arguments).stdout)


def rows(pipeline, *arguments, env=None):
    lines = feedline("dump", pipeline, *arguments, env=env).stdout.splitlines()
    return [json.loads(line) for line in lines]


def values(pipeline, column, *arguments, env=None):
    return [row[column] for row in rows(pipeline, "--columns", column, *arguments, env=env)]


def arrays(pipeline, *arguments, column="image"):
    with tempfile.TemporaryDirectory() as folder:
        feedline("dump", pipeline, "--columns", column, "--npy", folder, *arguments)
        found = [np.load(path) for path in sorted(Path(folder).iterdir())]
    assert found, "a loop over no arrays would check nothing"
    return found


def assert_repeats_and_resumes(pipeline, steps=(1, 3), env=None):
    """Two epochs give the same inline, unfused and on threads, also when resumed after `steps`."""
    run = ("--epochs", 2, "--seed", 7)

    def lines(*more):
        return feedline("dump", pipeline, *run, *more, env=env).stdout.splitlines()

    whole = lines("--workers", 0, "--no-fuse")
    assert len(whole) > max(steps) and lines("--workers", 3, "--connector", 1) == whole
    with tempfile.TemporaryDirectory() as scratch:
        for step in steps:
            before = lines("--steps", step, "--save-state", f"{scratch}/state")
            assert before + lines("--resume", f"{scratch}/state") == whole


def assert_fusion_changes_nothing(pipeline, epochs):
    fused, unfused = (summary(pipeline, "--epochs", epochs, *more) for more in ([], ["--no-fuse"]))
    assert fused["digest"] == unfused["digest"] and fused["samples"] > 0


def folder(path, **params):
    return {"image_folder": {"path": path, **params}}


def shards(path, **params):
    return {"shards": {"path": path, **params}}


def noise(height, width, channels=3, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, channels), dtype=np.uint8)


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels.squeeze(2) if pixels.shape[2:] == (1,) else pixels).save(path, **options)
    return path


def idx_bytes(array):
    code = {"u1": 8, "i1": 9, "i2": 11, "i4": 12, "f4": 13, "f8": 14}[array.dtype.str[1:]]
    header = bytes([0, 0, code, array.ndim]) + np.array(array.shape, ">u4").tobytes()
    return header + array.astype(array.dtype.newbyteorder(">")).tobytes()


def idx(directory, images, labels=None, compress=False):
    """A source for arrays of the test's own."""
    params = {}
    for name, array in [("images", images), ("labels", labels)]:
        if array is not None:
            params[name] = directory / name
            params[name].write_bytes((gzip.compress if compress else bytes)(idx_bytes(array)))
    return {"idx": params}


def difference(a, b):
    assert np.shape(a) == np.shape(b)
    return np.abs(np.asarray(a, float) - np.asarray(b, float)).max()
