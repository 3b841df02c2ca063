"""The package under test is the one in build/python, which scripts/test-python puts on the path."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]
COMMAND = ROOT / "build" / "feedline"
CLEAN = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def photos():
    path = ROOT.parent / "shared" / "data" / "photos"
    if not path.exists():
        pytest.skip("../shared/data is missing")
    return path


def make_folder(path, count, classes=("cat", "dog", "owl"), suffix="png"):
    """Each image is noise, brighter in the channel of its class."""
    rng = np.random.default_rng(0)
    for i in range(count):
        pixels = rng.integers(0, 128, (40 + i % 5, 48, 3), np.uint8)
        pixels[..., i % len(classes) % 3] += 127
        folder = path / classes[i % len(classes)]
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / f"{i:03}.{suffix}")
    return path


def lists(loader):
    """One epoch of a loader of one column."""
    return [values.tolist() if hasattr(values, "tolist") else values for (values,) in loader]


def flat(loader):
    return [value for batch in lists(loader) for value in batch]


def python_command(script):
    return [sys.executable, "-c", "import feedline\n" + textwrap.dedent(script)]


def run(*command, **options):
    result = subprocess.run(
        [str(word) for word in command], capture_output=True, text=True, timeout=900, **options
    )
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result.stdout
