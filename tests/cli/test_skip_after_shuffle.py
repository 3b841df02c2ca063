"""Samples that a pipeline holds out stay out in every epoch, or the pipeline is refused."""

import pytest
from harness import failure, values

RANGE = {"range": {"count": 100}}
OTHERS = [RANGE, {"rename": {"column": "index", "to": "other"}}]
ONCE = {"shuffle": {"reshuffle": False}}

CHANGING = {
    "shuffle": [RANGE, "shuffle"],
    "windows": [RANGE, {"shuffle": {"mode": "window", "window": 50}}],
    "draws": [RANGE, {"sample": {"replacement": True}}],
    "a transform": [RANGE, "shuffle", {"cast": {"dtype": "int32"}}],
    "a later fixed shuffle": [RANGE, "shuffle", ONCE],
    "a split": [RANGE, "shuffle", {"split": {"parts": {"a": 0.5, "b": 0.5}, "part": "a"}}],
    "concat": [{"concat": {"inputs": [[RANGE, "shuffle"], [RANGE]]}}],
    "mix": [{"mix": {"inputs": [[RANGE], [RANGE]]}}],
    "zip": [{"zip": {"inputs": [[RANGE], OTHERS]}}, "shuffle"],
    "repeat": [RANGE, "shuffle", {"repeat": {"count": 2}}],
    "an endless input": [RANGE, "repeat", {"take": {"count": 70}}],
}
STREAMS = {
    "shuffle_buffer": [RANGE, {"shuffle_buffer": {"size": 50}}],
    "batches": [RANGE, "shuffle", {"batch": {"size": 2}}],
}
CHOICES = [("skip", {"count": 20}), ("sample", {"start": 20}), ("sample", {"indices": [7, 30]})]


def epochs(pipeline):
    found = values(pipeline, "index", "--epochs", 2)
    return found[: len(found) // 2], found[len(found) // 2 :]


@pytest.mark.parametrize(
    "before, name, params",
    [pytest.param(ops, *choice, id=title) for title, ops in CHANGING.items() for choice in CHOICES]
    + [pytest.param(ops, *CHOICES[0], id=title) for title, ops in STREAMS.items()],
)
def test_holding_out_after_a_changing_order_is_refused(before, name, params):
    message = failure([*before, {name: params}], status=2)
    assert "`split` in both pipelines" in message and "varying: true" in message
    first, second = epochs([*before, {name: {**params, "varying": True}}])
    assert first != second


def test_the_advice_keeps_the_sets_apart():
    message = failure([RANGE, "shuffle", {"skip": {"count": 80}}], status=2)
    assert "split: {parts: {train: 0.8, val: 0.2}, part: train}" in message
    advised = {"parts": {"train": 0.8, "val": 0.2}, "part": "train"}
    train = epochs([RANGE, {"split": advised}, "shuffle"])
    val = epochs([RANGE, {"split": {**advised, "part": "val"}}, "shuffle"])
    assert sorted(val[0]) == sorted(val[1]) == sorted(set(range(100)) - {*train[0], *train[1]})
    assert len(val[0]) == 20


def test_take_and_skip_stay_apart_after_a_shuffle_that_happens_once():
    train = epochs([RANGE, ONCE, {"take": {"count": 80}}, "shuffle"])
    val = epochs([RANGE, ONCE, {"skip": {"count": 80}}, "shuffle"])
    assert sorted(val[0]) == sorted(val[1]) == sorted(set(range(100)) - set(train[1]))


@pytest.mark.parametrize("choice", [{"take": {"count": 20}}, {"sample": {"fraction": 0.2}}])
def test_taking_some_after_a_shuffle_gives_others_each_epoch(choice):
    first, second = epochs([RANGE, "shuffle", choice])
    assert len(first) == 20 and set(first) != set(second)


def test_skip_moves_the_start_of_an_endless_input():
    endless = [RANGE, "shuffle", "repeat"]
    moved = values([*endless, {"skip": {"count": 130}}], "index", "--steps", 20)
    assert moved == values(endless, "index", "--steps", 150)[130:]
