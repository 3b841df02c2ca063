"""Measures the first batch of ten billion shuffled records, and a resume at their last step."""

import ctypes
import json
import statistics
import tempfile
import time
from pathlib import Path

from contenders import FEEDLINE
from programs import run

COUNT, WORLD, SIZE, ROUNDS = 10**10, 8, 100, 9
PIPELINE = f"[range: {{count: {COUNT}}}, shuffle, partition, batch: {{size: {SIZE}}}]"


def take_one_step(*arguments: object) -> tuple[float, float]:
    """The whole process's milliseconds and resident megabytes."""
    options = ("--rank", 3, "--world", WORLD, "--steps", 1, "--json", *arguments)
    start = time.perf_counter()
    output = run(FEEDLINE, "run", "-", *options, text=PIPELINE)
    return 1e3 * (time.perf_counter() - start), json.loads(output)["peak_resident_bytes"] / 1e6


def move_to_last_step(file: Path) -> None:
    """It would take minutes to run there, so the state is written by its documented format."""
    state, steps = json.loads(file.read_text()), COUNT // WORLD // SIZE - 1
    del state["checksum"]
    state["progress"] = [0, steps, steps, [[0, steps * SIZE, 0]], []]
    state["dealt"] = [0, steps * SIZE * WORLD]
    text = json.dumps(state, separators=(",", ":"), sort_keys=True).encode()
    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    xxh3.restype = ctypes.c_uint64
    state["checksum"] = f"{xxh3(text, ctypes.c_size_t(len(text))):016x}"
    file.write_text(json.dumps(state))


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        state = Path(scratch, "state")
        take_one_step("--save-state", state)
        print(f"The state takes {state.stat().st_size} bytes.")
        move_to_last_step(state)
        for what, arguments in [("First batch", ()), ("Last batch, resumed", ("--resume", state))]:
            times, sizes = zip(*(take_one_step(*arguments) for _ in range(ROUNDS)), strict=True)
            print(
                f"{what}: {statistics.median(times):.1f} ms and {max(sizes):.1f} MB. "
                "The targets are 50 ms and 20 MB."
            )


if __name__ == "__main__":
    main()
