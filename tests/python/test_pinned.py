"""Random loaders give what was recorded, and no public name is lost. See tests/pinned/README.md."""

import json
import sys

import pytest
from helpers import ROOT

sys.path.append(str(ROOT / "tests" / "pinned"))
import pinned_loaders as pinned

LINES = map(json.loads, pinned.RECORDED.read_text().splitlines())
RECORDED = {line.pop("name"): line for line in LINES}


@pytest.mark.parametrize("mode", pinned.MODES, ids=["inline", "workers", "unfused"])
@pytest.mark.parametrize("name", pinned.NAMES)
def test_as_before(name, mode):
    assert pinned.observe(name, mode) == RECORDED[name], pinned.random_loader(name)


def test_public_names_and_their_parameters_only_grow():
    present = pinned.public_names()
    lines = map(str.split, pinned.RECORDED_NAMES.read_text().splitlines())
    recorded = {name: parameters for name, *parameters in lines}
    assert {"fdl_pipeline_add", "feedline.Pipeline.batch"} <= recorded.keys()
    assert sorted(recorded.keys() - present.keys()) == []
    for name, parameters in recorded.items():
        assert [each for each in present[name] if each in parameters] == parameters, name
