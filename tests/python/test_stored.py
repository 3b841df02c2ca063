"""Loader states that earlier releases saved, which must resume in every later one."""

import json
import runpy

import pytest
from helpers import ROOT

STORED = ROOT / "tests" / "stored"
RECORDER = runpy.run_path(str(STORED / "record_loader_states.py"))
LINES = [
    (path.parent, json.loads(line))
    for path in sorted(STORED.glob("*/loader_states.jsonl"))
    for line in path.read_text().splitlines()
]


@pytest.mark.parametrize(("release", "line"), LINES, ids=[line["name"] for _, line in LINES])
def test_a_stored_state_gives_what_its_release_gave(release, line):
    pipeline = RECORDER["pipelines"](release / "data")[line["pipeline"]]
    assert RECORDER["resume"](pipeline, line["state"]) == line["batches"]
