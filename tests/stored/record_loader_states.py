"""Records the states that a release's Python loader saves, for tests/python/test_stored.py.

    PYTHONPATH=RELEASE/build/python python3 tests/stored/record_loader_states.py FOLDER

It writes `loader_states.jsonl` into FOLDER, after record_states.py has written `data/` there.
"""

import itertools
import json
import sys
from pathlib import Path

import feedline
import numpy as np


def pipelines(data):
    numbers = feedline.range(12).shuffle()
    return {
        "folder": feedline.image_folder(data / "photos").shuffle().partition().batch(4),
        "shards": feedline.shards(data / "packed").shuffle().batch(4),
        "arrays": feedline.arrays({"x": np.arange(24).reshape(12, 2)}).shuffle().batch(4),
        "dataset": feedline.source(list(range(12)), "x").shuffle().map(abs, "x").batch(4),
        "generator": feedline.source(lambda: range(12), "x").shuffle_buffer(3).batch(4),
        "filter": numbers.filter(bool, "index").batch(4),
        "endless": numbers.repeat().shuffle_buffer(3).batch(4),
    }


def resume(pipeline, state):
    """The indexes in the first three batches of two loops."""
    loader = pipeline.loader("index")
    loader.load_state_dict(state)
    return [[index.tolist() for (index,) in itertools.islice(loader, 3)] for _ in range(2)]


def states(loader):
    yield "at the start", loader.state_dict()
    for _ in itertools.islice(loader, 99):
        pass
    yield "after a loop", loader.state_dict()
    next(loop := iter(loader))
    yield "within a loop", loader.state_dict()
    next(loop)
    del loop
    yield "after a break", loader.state_dict()


def main(folder):
    with open(folder / "loader_states.jsonl", "w") as file:
        for name, pipeline in pipelines(folder / "data").items():
            for moment, state in states(pipeline.loader()):
                line = {"name": f"{name} {moment}", "pipeline": name, "state": state}
                print(json.dumps({**line, "batches": resume(pipeline, state)}), file=file)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
