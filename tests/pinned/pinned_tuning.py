"""The names under which a tuning file knows pipelines. Run as a program, it records them.

The tuner writes its file only after it has changed a setting. So each pipeline ends with a `delay`,
which makes the tuner add workers.
"""

import json
import tempfile
from dataclasses import replace
from pathlib import Path

from pinned_cases import CASES
from pinned_data import write_all
from pinned_runs import Runner, read_recorded

RECORDED = Path(__file__).with_name("recorded_tuning.json")
TUNED = ["--workers", 1, "--connector", 1, "--autotune"]


def call_tuned(name, data, file, command, *more):
    case = replace(CASES[name], rank=0, world=1)  # the machine's name has the rank's share of it
    case = replace(case, text=case.text + "- delay: {wait_us: 20000}\n", epochs=1000)
    env = {"FEEDLINE_AUTOTUNE_FILE": str(file)}
    output, failure = Runner(case, data, "inline").call(command, *TUNED, *more, env=env)
    assert not failure, failure
    return output


def tuned_entry(name, data):
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "tuning.json")
        call_tuned(name, data, file, "run", "--steps", 150)
        (entry,) = json.loads(file.read_text())["entries"]
    return entry


def main():
    working = [name for name, line in read_recorded().items() if "resumed" in line]
    names = [name for name in working if name.endswith(("001", "002", "003"))]
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch).resolve()
        write_all(data)
        recorded = {name: tuned_entry(name, data)["pipeline"] for name in names}
    RECORDED.write_text(json.dumps(recorded, indent=1) + "\n")


if __name__ == "__main__":
    main()
