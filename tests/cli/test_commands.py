"""The commands, their options and their exit statuses."""

import subprocess

import numpy as np
import pytest
from harness import (
    BUILD,
    EXAMPLES,
    ROOT,
    arrays,
    execute,
    failure,
    feedline,
    folder,
    idx,
    noise,
    plan,
    rows,
    save,
    shared,
    summary,
)

TEN = [{"range": {"count": 10}}, {"batch": {"size": 4}}]
PHOTOS = EXAMPLES / "photos.yaml"


@pytest.fixture
def made_photos(tmp_path):
    for i in range(20):
        path = tmp_path / "photos" / f"class{i % 3}" / f"{i}.jpg"
        save(path, noise(90 + 7 * i, 300 - 9 * i, seed=i), subsampling=i % 3, progressive=i > 16)
    return tmp_path / "photos"


@pytest.mark.parametrize(
    "limits,samples,steps",
    [
        ([], 10, 3),
        (["--epochs", 2], 20, 6),
        (["--steps", 7], 24, 7),
        (["--steps", 0], 0, 0),
        (["--steps=7", "--epochs=1"], 10, 3),
        (["--seconds", 500, "--steps", 4], 14, 4),
    ],
)
def test_a_run_stops_at_the_first_limit(limits, samples, steps):
    result = summary(TEN, *limits)
    assert (result["samples"], result["steps"]) == (samples, steps)


def test_seconds_end_a_run_that_is_waiting():
    result = summary([{"range": {"count": 1}}, {"delay": {"wait_us": 3e9}}], "--seconds", 0.05)
    assert result["steps"] == 0 and result["seconds"] >= 0.05


def test_the_summary_gives_the_stages_as_they_ended():
    result = summary(TEN, "--workers", 3, "--connector", 5, "--no-fuse")
    stages = [(stage["ops"], stage["workers"], stage["connector"]) for stage in result["stages"]]
    assert stages == [(["range"], 3, 5), (["batch"], 3, 5)]
    assert result["samples_per_second"] == pytest.approx(10 / result["seconds"])
    assert "10 samples in 3 steps" in feedline("run", TEN).stdout


@pytest.mark.parametrize("public", [False, True])
def test_the_photos_digest_is_the_same_at_every_setting(made_photos, public):
    common = [f"data={shared('photos') if public else made_photos}", "--steps", 2]
    wanted = summary(PHOTOS, *common, "--workers", 0, "--no-fuse", env={"FEEDLINE_CPU": "c"})
    for i, workers in enumerate([0, 1, 2, 16, 16, 2, 1, 0]):
        settings = ["--workers", workers, "--connector", 1 if i < 4 else 64]
        env = {"FEEDLINE_CPU": ["c", "avx2", "avx512"][i % 3], "FEEDLINE_MEMORY": "100M"}
        result = summary(PHOTOS, *common, *settings, *["--no-fuse"] * (i % 2), env=env)
        assert result["digest"] == wanted["digest"]
    assert summary(PHOTOS, *common, "--seed", 1)["digest"] != wanted["digest"]


def test_plan_gives_stages_columns_and_length(made_photos):
    result = plan(PHOTOS, f"data={made_photos}")
    assert len(result["stages"]) == 1 and (result["records"], result["length"]) == (20, 1)
    image = {"name": "image", "dtype": "float32", "shape": [None, 3, 224, 224]}
    assert result["columns"][0] == image
    assert "float32 [?, 3, 224, 224]" in feedline("plan", PHOTOS, f"data={made_photos}").stdout


def test_dump_prints_numbers_exactly(tmp_path):
    numbers = np.array([[0.1, 1 / 3, 1e-30, np.nan, -np.inf]])
    (row,) = rows([idx(tmp_path, numbers)])
    assert row["image"] == [0.1, 1 / 3, 1e-30, "NaN", "-Infinity"]
    big = rows([{"range": {"count": 2**62}}, "shuffle"], "--steps", 9)
    assert any(row["index"] % 2 for row in big) and max(row["index"] for row in big) > 2**53


def test_dump_writes_text_and_bytes_as_npy(tmp_path):
    (tmp_path / "é.jpg").write_bytes(b"a\0")
    batched = [folder(tmp_path), {"batch": {"size": 1}}]
    assert arrays([folder(tmp_path)])[0].tolist() == [97, 0]
    assert arrays(batched, column="path")[0].tolist() == [f"{tmp_path}/é.jpg"]
    assert "--columns" in feedline("dump", batched, "--npy", tmp_path / "out", status=1).stderr


def test_dump_never_writes_two_columns_to_one_file(tmp_path):
    names = {"index": "a/b", "image": "a_b"}
    renames = [{"rename": {"column": old, "to": new}} for old, new in names.items()]
    pipeline = [idx(tmp_path, np.zeros((2, 3), "u1")), *renames]
    said = feedline("dump", pipeline, "--npy", tmp_path / "out", status=2).stderr
    assert "'a_b' and 'a/b'" in said
    feedline("dump", pipeline, "--npy", tmp_path / "out", "--columns", "a/b")
    assert np.load(tmp_path / "out" / "a_b-000001.npy") == 1


def test_dump_keeps_what_came_before_an_error():
    result = feedline("dump", [{"range": {"count": 300}}, {"cast": {"dtype": "uint8"}}], status=1)
    assert len(result.stdout.splitlines()) == 256 and "sample 256" in result.stderr


def test_dump_refuses_a_repeated_column():
    result = feedline("dump", [{"range": {"count": 1}}], "--columns", "index, index", status=2)
    assert "lists 'index' twice" in result.stderr and not result.stdout


def test_a_resumed_dump_keeps_the_files_before_it(tmp_path):
    pipeline, state = "[range: {count: 4}]", tmp_path / "state"
    feedline("dump", pipeline, "--npy", tmp_path, "--steps", 2, "--save-state", state)
    feedline("dump", pipeline, "--npy", tmp_path, "--resume", state)
    assert [np.load(path).item() for path in sorted(tmp_path.glob("*.npy"))] == [0, 1, 2, 3]


def test_a_full_disk_is_a_failure():
    with open("/dev/full", "w") as full:
        result = subprocess.run([BUILD / "feedline", "ops"], stdout=full, stderr=subprocess.PIPE)
    assert result.returncode == 1 and b"No space left" in result.stderr


@pytest.mark.parametrize(
    "arguments,advice",
    [
        ([], "Usage"),
        (["walk"], "no command 'walk'"),
        (["run"], "which pipeline?"),
        (["run", "-", "--wrokers", "2"], "--wrokers"),
        (["run", "-", "--workers", "-1"], "whole number"),
        (["run", "-", "--workers", "9999"], "the most is 1024"),
        (["run", "-", "--seconds", "soon"], "above 0"),
        (["run", "-", "--memory", "lots"], "such as 512M"),
        (["run", "-", "data"], "expected name=value"),
        (["dump", "-", "--columns", "idx"], "did you mean 'index'"),
        (["show", "-"], "needs -o"),
        (["show", "-", "-o", "x.png"], "no column 'image'"),
        (["ops", "resise"], "did you mean 'resize'?"),
    ],
)
def test_wrong_usage_exits_with_2(arguments, advice):
    result = execute(BUILD / "feedline", *arguments, text="- range: {count: 1}")
    assert (result.returncode, result.stdout) == (2, "") and advice in result.stderr


@pytest.mark.parametrize("name", ["FEEDLINE_CPU", "FEEDLINE_MEMORY"])
def test_a_wrong_environment_variable_is_named(name):
    assert name in failure(TEN, status=2, env={name: "much"})


def test_the_operator_reference_is_current():
    generated = execute(BUILD / "feedline", "ops", "--markdown").stdout
    assert generated == (ROOT / "docs/operators.md").read_text()
    assert "by default bilinear" in execute(BUILD / "feedline", "ops", "resize").stdout
