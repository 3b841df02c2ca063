"""Random and example pipelines give what was recorded. See tests/pinned/README.md."""

import os
import sys

import pytest
from harness import BUILD, ROOT

sys.path.append(str(ROOT / "tests/pinned"))
from pinned_cases import CASES
from pinned_data import write_all
from pinned_runs import MODES, POCL, Runner, lottery, own_mode, read_recorded

RECORDED = read_recorded()
EVERY_MODE = os.environ.get("EVERY_MODE") == "1"
SHARE = 7 if "san" in BUILD.name and not EVERY_MODE else 1  # sanitizers get one case in so many
RUNS = [
    (name, mode)
    for name, case in CASES.items()
    for mode in (MODES if EVERY_MODE else [own_mode(case)])
    if lottery(case, SHARE) == 0
]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pinned").resolve()
    write_all(folder)
    return folder


@pytest.mark.parametrize(("name", "mode"), RUNS)
def test_as_before(data, name, mode):
    case, expected = CASES[name], RECORDED[name]
    if case.device == "opencl" and not POCL:
        pytest.skip("PoCL is missing")
    runner = Runner(case, data, mode)
    seen = runner.observe()
    differences = [
        f"{key} differs:\n  recorded: {expected.get(key)}\n  now:      {seen.get(key)}"
        for key in expected | seen
        if expected.get(key) != seen.get(key)
    ]
    if differences:
        report = [case.text, *differences, f"\nThese commands ran in {data}:", *runner.log]
        pytest.fail("\n".join(report), pytrace=False)
