"""The example pipelines and programs, run as their first lines say, on the demo's data."""

import json
import os
import re
import sys

import numpy as np
import pytest
from harness import (
    BUILD,
    EXAMPLES,
    ROOT,
    arrays,
    execute,
    failure,
    needs_device,
    noise,
    plain_build_only,
    plan,
    save,
    slow_under_tsan,
    summary,
    values,
)
from PIL import Image

DEMO = ROOT / "build/demo"
NAMES = sorted(path.stem for path in EXAMPLES.iterdir())

# What one epoch delivers: its samples, a column, and that column's shape in a batch.
EXPECTED = {
    "cifar": (1280, "image", [3, 32, 32]),
    "deit": (640, "label", [10]),
    "imagenet_train": (640, "image", [3, 176, 176]),
    "imagenet_validation": (160, "image", [3, 224, 224]),
    "language_model": (3200, "targets", [1024]),
    "mnist": (60000, "image", [1, 28, 28]),
    "mnist_test": (10000, "image", [1, 28, 28]),
    "photos": (None, "image", [3, 224, 224]),  # it grows with the number of cores
    "photos_cached": (640, "image", [3, 224, 224]),
    "photos_shards": (640, "image", [3, 224, 224]),
    "photos_validation": (160, "image", [3, 224, 224]),
    "scans": (48, "image", [1, 224, 224]),
    "segmentation": (48, "mask", [480, 480]),
    "simclr": (640, "view", [3, 224, 224]),
}


@pytest.fixture(scope="module")
def demo():
    result = execute(sys.executable, "-B", ROOT / "scripts/demo_data.py", BUILD / "feedline")
    assert result.returncode == 0, result.stderr
    return DEMO


@pytest.fixture
def photos(tmp_path):
    for i in range(3):
        save(tmp_path / "photos" / str(i) / "a.jpg", noise(50, 60, seed=i))
    return tmp_path / "photos"


def program(name, *arguments):
    result = execute(BUILD / "examples" / name, *arguments, cwd=ROOT)
    assert result.returncode == 0, result.stderr
    return result.stdout


@slow_under_tsan
@pytest.mark.parametrize("name", NAMES)
def test_the_command_on_the_first_line_runs(demo, name):
    command = (EXAMPLES / f"{name}.yaml").read_text().splitlines()[0].split()
    assert command == ["#", "build/feedline", "run", f"examples/pipelines/{name}.yaml"]
    samples, column, shape = EXPECTED[name]
    samples = samples or len(list(demo.glob("photos-repeated/*/*.jpg")))
    shorter = ["--steps", 1] if "san" in BUILD.name else []
    result = execute(BUILD / "feedline", *command[2:], *shorter, cwd=ROOT)
    assert result.returncode == 0, result.stderr
    assert result.stderr.startswith(f"feedline: using the default data={demo.resolve()}/")
    assert "warning" not in result.stderr and ("skipped" in result.stderr) <= (name == "scans")
    assert shorter or result.stdout.startswith(f"{samples} samples in ")

    (batch,) = arrays(EXAMPLES / f"{name}.yaml", "--steps", 1, column=column)
    assert list(batch.shape[1:]) == shape and np.isfinite(batch).all() and batch.std() > 0


@pytest.mark.parametrize("name", NAMES)
def test_once_data_is_given_nothing_is_read_from_the_demo(name):
    """With one variable for all paths, a user's data cannot be mixed with the demo's."""
    lines = [line for line in (EXAMPLES / f"{name}.yaml").read_text().splitlines() if line]
    defaults, *operators = (line for line in lines if line[0] != "#")
    assert re.fullmatch(r"- variables: \{data: [\w./-]+(, windows: \d+)?\}", defaults)
    assert not re.search(r"(?<![\w/])\.*/", "\n".join(operators))
    message = failure(EXAMPLES / f"{name}.yaml", "data=/no/such/folder")
    assert "/no/such/folder" in message and "build/demo" not in message


def test_the_examples_run_from_any_folder_and_through_a_link(demo, tmp_path):
    (tmp_path / "link.yaml").symlink_to(EXAMPLES / "cifar.yaml")
    for path in "link.yaml", os.path.relpath(EXAMPLES / "cifar.yaml", tmp_path):
        result = execute(BUILD / "feedline", "plan", path, "--json", cwd=tmp_path)
        assert json.loads(result.stdout)["records"] == 1280


def test_what_the_demo_says_to_try_next_runs(demo, photos, tmp_path):
    commands = re.findall(r"(?m)^    build/feedline (.*)$", (ROOT / "scripts/demo").read_text())
    assert len(commands) == 4
    for command in commands:
        words = command.replace("FOLDER", str(photos)).replace("build/", f"{tmp_path}/").split()
        result = execute(BUILD / "feedline", *words, "--steps", 1, cwd=ROOT)
        assert result.returncode == 0, result.stderr
    assert (tmp_path / "batch.png").read_bytes().startswith(b"\x89PNG")


def test_the_photos_are_baseline_jpegs_that_are_decoded_by_their_index_once_packed(demo):
    for path in demo.glob("photos/train/*/0.jpg"):
        with Image.open(path) as photo:
            assert photo.size == (500, 375) and "progressive" not in photo.info
        assert path.parent.name in (demo / "CREDITS.txt").read_text()
    result = summary(EXAMPLES / "photos_shards.yaml", "--steps", 1)
    counters = {name: n for op in result["operators"] for name, n in op["counters"].items()}
    assert counters["JPEGs decoded by their seek index"] > 0


def test_validation_takes_its_classes_from_the_users_training_set(tmp_path):
    for path in "train/a", "train/b", "train/c", "val/c":
        save(tmp_path / path / "1.jpg", noise(50, 60))
    for name in "photos_validation", "imagenet_validation":
        assert values(EXAMPLES / f"{name}.yaml", "label", f"data={tmp_path}") == [[2]]
    assert plan(EXAMPLES / "imagenet_train.yaml", f"data={tmp_path}")["records"] == 3


def test_the_language_model_mixes_as_it_says(tmp_path):
    for token, name in enumerate(["web", "code", "books"]):
        (tmp_path / name).mkdir()
        np.full(5000, token, np.uint16).tofile(tmp_path / name / "0.bin")
    batches = values(EXAMPLES / "language_model.yaml", "tokens", f"data={tmp_path}", "windows=100")
    firsts = [window[0] for batch in batches for window in batch]
    assert [firsts.count(token) for token in range(3)] == pytest.approx([70, 20, 10], abs=2)


def test_the_loop_example_trains_or_says_why_not(photos):
    assert program("loop", EXAMPLES / "photos.yaml", photos) == (
        "epoch 0: 3 images\nepoch 1: 3 images\n"
    )
    result = execute(BUILD / "examples/loop", EXAMPLES / "photos.yaml", photos / "missing")
    assert result.returncode == 1 and "No such file" in result.stderr


@plain_build_only
def test_the_loop_example_needs_no_arguments(demo):
    steps = len(list(demo.glob("photos-repeated/*/*.jpg"))) // 64
    assert program("loop") == "".join(f"epoch {epoch}: 64 images\n" * steps for epoch in (0, 1))


def test_the_callbacks_example_keeps_points_near_their_corners():
    lines = program("callbacks").splitlines()
    points = [(float(x), float(y), int(label)) for x, y, _, label in map(str.split, lines)]
    corners = sorted((round(x), round(y), label) for x, y, label in points)
    assert corners == [(0, 0, 0), (0, 1, 1), (1, 0, 1), (1, 1, 0)]


@plain_build_only
def test_the_network_reaches_85_percent(demo):
    assert float(re.search(r"test accuracy: ([\d.]+)%", program("train_mnist", 2))[1]) >= 85


@needs_device
@plain_build_only
def test_the_linear_model_learns_on_the_device(demo):
    shares = [float(share) for share in re.findall(r"([\d.]+)% right", program("train_opencl"))]
    assert shares[2] > max(shares[0], 70)


def test_the_example_of_requests():
    lines = program("requests").splitlines()
    assert lines == [f"{n} workers, and a connector of {2 * n}" for n in (5, 9, 13)]
