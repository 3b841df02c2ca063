"""Mixes of hundreds and thousands of inputs. The sizes are such that a cost which grows with the
square of the inputs would run out of memory or time."""

import json
import resource
from collections import Counter

import numpy as np
import pytest
from harness import (
    BUILD,
    assert_repeats_and_resumes,
    execute,
    feedline,
    plain_build_only,
    plan,
    rows,
    shards,
)
from servers import isolate, own_server

MANY = 5000
WHOLE, BITS = 1 << 40, (1 << 64) - 1


def numbers(count):
    return [{"range": {"count": count}}]


def mix(inputs, **params):
    return {"mix": {"inputs": inputs, **params}}


def drawn(pipeline, *arguments):
    """Each sample's input, and its record there."""
    batches = rows([*pipeline, {"batch": {"size": 500}}], "--columns", "source,index", *arguments)
    return [pair for batch in batches for pair in zip(batch["source"], batch["index"], strict=True)]


def split_mix(key, counter):
    bits = (key + (counter + 1) * 0x9E3779B97F4A7C15) & BITS
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 & BITS
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB & BITS
    return bits ^ bits >> 31


def members(key, share, count):
    """A share of the first `count` numbers, drawn for each block of 64 by Floyd's algorithm."""
    chosen = set()
    for block in range(count // 64 + 1):
        before, after = (
            (64 * b * share + (key * WHOLE >> 64)) // WHOLE for b in (block, block + 1)
        )
        for last in range(64 - (after - before), 64):
            number = 64 * block + (split_mix(split_mix(key, block), last) * (last + 1) >> 64)
            chosen.add(64 * block + last if number in chosen else number)
    return chosen


def first_release_order(weights, count, seed):
    """Release 0.1.0's: each input in turn takes its share of the outputs that are left."""
    key = split_mix(seed, 1 << 63 | len(weights) << 32)
    left, order = list(range(count)), [None] * count
    for number, weight in enumerate(weights):
        share = round(weight / sum(weights[number:]) * WHOLE) if any(weights[number:]) else WHOLE
        chosen = members(split_mix(key, number), share, len(left))
        for turn, output in enumerate(x for i, x in enumerate(left) if i in chosen):
            order[output] = (number, turn)
        left = [x for i, x in enumerate(left) if i not in chosen]
    return order


@pytest.mark.parametrize("inputs", [1, 2, 12, 253])
def test_a_mix_of_up_to_255_inputs_keeps_its_order(inputs):
    weights = [1 + i * 7 % 5 if i % 11 != 10 else 0 for i in range(inputs)]
    pipeline = [mix([numbers(10**6)] * inputs, weights=weights, count=6000)]
    expected = first_release_order(weights, 6000, seed=5)
    assert drawn(pipeline, "--seed", 5) == expected
    for world in (3, 200):
        ranks = ("--rank", 1, "--world", world)
        assert drawn([*pipeline, "partition"], "--seed", 5, *ranks) == expected[1::world]


@pytest.mark.parametrize("inputs", [256, MANY])
def test_each_input_gives_its_share_and_its_records_in_turn(inputs):
    weights = np.arange(inputs) % 4
    count = 10 * int(weights.sum())
    found = drawn([mix([numbers(10**6)] * inputs, weights=weights.tolist(), count=count)])
    given = Counter()
    for source, index in found:
        assert index == given[source]
        given[source] += 1
    counts = np.array([given[source] for source in range(inputs)])
    assert np.abs(counts - 10 * weights).max() <= 8 and not counts[weights == 0].any()
    # Ranks that are dealt to in turn all get samples of the first and the second half alike.
    halves = np.array([source < inputs // 2 for source, _ in found])
    assert all(0.4 < halves[rank::8].mean() < 0.6 for rank in range(8))


def test_a_large_mix_resumes():
    inputs = [[*numbers(3 + i % 5), "shuffle"] for i in range(1000)]
    assert_repeats_and_resumes([mix(inputs[:300], count=90), {"batch": {"size": 16}}])
    assert_repeats_and_resumes([{"concat": {"inputs": inputs[:130]}}, {"batch": {"size": 99}}])


def test_a_large_mix_resumes_with_new_weights(tmp_path):
    def pipeline(weights):
        return [mix([numbers(1000)] * MANY, weights=weights), "partition"]

    state = tmp_path / "state"
    before = drawn(pipeline([1] * MANY), "--steps", 30, "--save-state", state)
    resumed = drawn(pipeline([1] * MANY), "--steps", 2, "--resume", state)
    assert before + resumed == drawn(pipeline([1] * MANY), "--steps", 32)
    after = drawn(pipeline([0, 1] * (MANY // 2)), "--steps", 20, "--resume", state, "--new-weights")
    assert all(source % 2 == 1 for source, _ in after)
    given = Counter()
    for source, index in before + after:
        assert index == given[source]
        given[source] += 1


def test_a_large_concat_gives_each_input_in_turn_with_its_own_columns():
    def part(i):
        """Inputs make their columns in different ways and orders."""
        copy = {"copy": {"column": "index", "to": ["x", "y"][:: 1 if i % 2 else -1]}}
        return [*numbers(1 + i % 3), copy, {"one_hot": {"column": "y", "classes": 3}}]

    found = rows([{"concat": {"inputs": [part(i) for i in range(MANY)]}}])
    assert found == [
        {"index": n, "x": n, "y": np.eye(3)[n].tolist()}
        for i in range(MANY)
        for n in range(1 + i % 3)
    ]


def test_the_report_counts_each_input_of_a_large_mix():
    pipeline = [mix([[*numbers(50), "shuffle"]] * 400, count=5000), {"batch": {"size": 100}}]
    given = Counter(source for source, _ in drawn(pipeline[:1]))
    operators = json.loads(feedline("run", pipeline, "--json").stdout)["operators"]
    expected = [given[source] for source in range(400) for _ in ("range", "shuffle")]
    assert [op["samples"] for op in operators] == [*expected, 5000, 5000]
    assert feedline("run", pipeline).stdout.count("in 400 places") == 2


@pytest.mark.parametrize("pinned", [{}, {"workers": 3}])
def test_inputs_that_wait_share_a_stage(pinned):
    waiting = [{"range": {"count": 4, **pinned}}, {"delay": {"wait_us": 1}}]
    pipeline = [mix([waiting] * 1000, count=200), {"batch": {"size": 50}}]
    assert len(plan(pipeline)["stages"]) == 2
    assert drawn(pipeline[:1]) == drawn([mix([numbers(4)] * 1000, count=200)])


def run_with_few_descriptors(pipeline):
    result = execute(
        *(BUILD / "feedline", "run", "-", "--json", "--workers", 2),
        text=json.dumps(pipeline, default=str),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (512, 512)),
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@plain_build_only
def test_thousands_of_datasets_need_few_descriptors_and_little_memory(tmp_path):
    feedline("pack", [*numbers(3), {"copy": {"column": "index", "to": "x"}}], tmp_path / "set")
    source = shards(tmp_path / "set", keep_records=0)
    summary = run_with_few_descriptors([mix([[source, "shuffle"]] * MANY)])
    assert summary["samples"] == 3 * MANY and summary["peak_resident_bytes"] < 400 << 20


@pytest.mark.parametrize("kind", ["shards", "npy"])
def test_hundreds_of_datasets_on_a_server_share_their_connections(tmp_path, monkeypatch, kind):
    isolate(monkeypatch, tmp_path / "cache")
    np.save(tmp_path / "npy", np.arange(3))
    feedline("pack", [{"npy": {"path": tmp_path / "npy.npy"}}], tmp_path / "shards")
    with own_server(tmp_path) as server:
        path = f"{server.url}/{'npy.npy' if kind == 'npy' else kind}"
        assert run_with_few_descriptors([mix([[{kind: {"path": path}}]] * 600)])["samples"] == 1800


@pytest.mark.parametrize("count", [17, 300])
def test_a_join_of_many_streams_resumes(count):
    streams = [[*numbers(2 + i % 3), {"shuffle_buffer": {"size": 1}}] for i in range(count)]
    plain = [numbers(2 + i % 3) for i in range(count)]
    assert drawn([mix(streams)]) == drawn([mix(plain)])
    batch = {"batch": {"size": count // 2}}
    assert_repeats_and_resumes([mix(streams), batch], steps=[3])
    assert_repeats_and_resumes([{"concat": {"inputs": streams}}, batch], steps=[3])
    assert len(rows([mix(streams), batch], "--memory", "1K")) == len(rows([mix(plain), batch]))
