"""Saved states and the tuning file of release 0.1.0. See tests/stored/0.1.0/README.md."""

import json

import pytest
from harness import ROOT, feedline, summary, values
from servers import isolate, own_server

RELEASE = ROOT / "tests/stored/0.1.0"
LINES = (RELEASE / "states.jsonl").read_text().splitlines()
CASES = {case["name"]: case for case in map(json.loads, LINES)}
TUNED = """[csv: {path: table.csv}, shuffle, repeat: {count: 15}, delay: {wait_us: 20000},
    batch: {size: 4}]"""


@pytest.fixture(autouse=True)
def in_data_folder(monkeypatch):
    monkeypatch.chdir(RELEASE / "data")


def assert_resumes(case, pipeline, folder):
    (folder / case["file"]).write_text(case["state"])
    arguments = [*case["arguments"], "--resume", folder / "state"]
    assert values(pipeline, case["column"], *arguments) == case["values"] != []
    assert summary(pipeline, *arguments)["digest"] == case["digest"]


@pytest.mark.parametrize("name", CASES)
def test_a_state_resumes_with_the_same_samples_and_bytes(tmp_path, name):
    assert_resumes(CASES[name], CASES[name]["pipeline"], tmp_path)


@pytest.mark.parametrize("name", ["csv", "npy", "tokens_flat", "shards", "streamed_tars"])
def test_a_state_resumes_once_its_data_is_on_a_server(tmp_path, monkeypatch, name):
    isolate(monkeypatch, tmp_path / "cache")
    with own_server(RELEASE / "data") as server:
        before, after = CASES[name]["pipeline"].split("path: ")
        quote = "'" * after.startswith("'")
        remote = f"{before}path: {quote}{server.url}/{after.removeprefix(quote)}"
        assert_resumes(CASES[name], remote, tmp_path)


def test_a_tuning_file_gives_the_settings_to_start_with(tmp_path):
    file = tmp_path / "tuning.json"
    tuned = ["--workers", 1, "--connector", 1, "--autotune"]
    env = {"FEEDLINE_AUTOTUNE_FILE": str(file)}
    stored = json.loads((RELEASE / "tuning.json").read_text())
    (entry,) = stored["entries"]

    # An entry applies only to the machine that wrote it, so it is given this machine's name.
    feedline("run", TUNED, *tuned, env=env)
    entry["machine"] = json.loads(file.read_text())["entries"][0]["machine"]
    file.write_text(json.dumps(stored))

    stages = json.loads(feedline("plan", TUNED, "--json", *tuned, env=env).stdout)["stages"]
    assert stages[1]["workers"] == entry["stages"][1]["workers"] > 1
