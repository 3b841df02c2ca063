"""The example pipelines and programs."""

import re
from pathlib import Path

import pytest
from harness import BUILD, EXAMPLES, execute, noise, plain_build_only, save, summary, values

FASHION = Path("/usr/share/datasets/fashion-mnist")


@pytest.fixture
def photos(tmp_path):
    for i in range(3):
        save(tmp_path / "photos" / str(i) / "a.jpg", noise(50, 60, seed=i))
    return tmp_path / "photos"


FOR_FOLDERS = ["photos", "photos_cached", "photos_validation", "scans"]
FOR_FOLDERS += ["imagenet_train", "imagenet_validation", "deit", "simclr"]


@pytest.mark.parametrize("name", FOR_FOLDERS)
def test_the_pipelines_for_image_folders_run(photos, name):
    more = [f"train={photos}"] if name.endswith("validation") else []
    assert summary(EXAMPLES / f"{name}.yaml", f"data={photos}", *more)["samples"] == 3


def test_the_cifar_and_language_model_examples_run(tmp_path):
    (tmp_path / "a.bin").write_bytes(bytes(3 * 3073))
    assert summary(EXAMPLES / "cifar.yaml", f"data={tmp_path}/a.bin")["samples"] == 3
    names = ["web", "code", "books"]
    for token, name in enumerate(names):
        (tmp_path / name).write_bytes(bytes([token, 0]) * 5000)
    paths = [f"{name}={tmp_path / name}" for name in names]
    batches = values(EXAMPLES / "language_model.yaml", "tokens", *paths, "windows=100")
    firsts = [window[0] for batch in batches for window in batch]
    assert [firsts.count(token) for token in range(3)] == pytest.approx([70, 20, 10], abs=2)


def test_the_loop_example_trains_or_says_why_not(photos):
    result = execute(BUILD / "examples/loop", EXAMPLES / "photos.yaml", photos)
    assert (result.returncode, result.stdout) == (0, "epoch 0: 3 images\nepoch 1: 3 images\n")
    result = execute(BUILD / "examples/loop", EXAMPLES / "photos.yaml", photos / "missing")
    assert result.returncode == 1 and "No such file" in result.stderr


def test_the_callbacks_example_keeps_points_near_their_corners():
    lines = execute(BUILD / "examples/callbacks").stdout.splitlines()
    points = [(float(x), float(y), int(label)) for x, y, _, label in map(str.split, lines)]
    corners = sorted((round(x), round(y), label) for x, y, label in points)
    assert corners == [(0, 0, 0), (0, 1, 1), (1, 0, 1), (1, 1, 0)]


@plain_build_only
@pytest.mark.skipif(not FASHION.exists(), reason="Fashion-MNIST is not installed")
def test_the_network_reaches_85_percent():
    result = execute(BUILD / "examples/train_mnist", EXAMPLES, FASHION, 2)
    assert float(re.search(r"test accuracy: ([\d.]+)%", result.stdout)[1]) >= 85


def test_the_example_of_requests():
    lines = execute(BUILD / "examples/requests").stdout.splitlines()
    assert lines == [f"{n} workers, and a connector of {2 * n}" for n in (5, 9, 13)]
