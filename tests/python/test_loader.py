import gc
import itertools
import json
import pickle
import threading

import feedline
import numpy as np
import pytest
from helpers import flat, lists

SHUFFLED = feedline.range(10).shuffle()
PIPELINES = {
    "random access": SHUFFLED.batch(3),
    "stream": SHUFFLED.filter(lambda index: index != 4, "index").shuffle_buffer(3).batch(2),
    "endless within": SHUFFLED.repeat().shuffle_buffer(3).batch(2).take(4),
}
each_pipeline = pytest.mark.parametrize("pipeline", PIPELINES.values(), ids=PIPELINES)


def epochs_of(pipeline, count=4):
    loader = pipeline.loader("index", workers=0)
    return [lists(loader) for _ in range(count)]


def first(loader, count):
    return lists(itertools.islice(loader, count))


def test_each_for_is_one_new_epoch():
    loader = SHUFFLED.batch(3).loader("index")
    orders = [flat(loader) for _ in range(3)]
    assert all(sorted(order) == list(range(10)) for order in orders)
    assert len(set(map(tuple, orders))) == 3
    assert (len(loader), len(loader.dataset), loader.batch_size, loader.epoch) == (4, 10, 3, 3)


def test_no_columns_give_dicts_and_an_unknown_length_is_a_type_error():
    loader = PIPELINES["stream"].loader()
    assert loader and all(batch.keys() == {"index"} for batch in list(loader))
    with pytest.raises(TypeError, match="not known"):
        len(loader)


def test_the_next_epoch_is_made_ahead():
    calls = threading.Semaphore(0)
    loader = (
        feedline.range(4).map(lambda sample: calls.release() or {}, columns={}).batch(2).loader()
    )
    assert len(list(loader)) == 2
    assert all(calls.acquire(timeout=60) for _ in range(5))


@each_pipeline
def test_a_loop_that_is_left_ends_its_epoch(pipeline):
    wanted, loader = epochs_of(pipeline), pipeline.loader("index")
    assert first(loader, 2) == wanted[0][:2]
    assert first(loader, len(wanted[1])) == wanted[1]
    assert lists(loader) == wanted[2]


@each_pipeline
def test_a_look_at_one_batch_changes_nothing_but_a_habit_of_it_moves_on(pipeline):
    wanted, loader = epochs_of(pipeline), pipeline.loader("index")
    for epoch in wanted[:2]:
        next(iter(loader))[0][:] = -1
        assert lists(loader) == epoch
    assert [first(loader, 1)[0] for _ in range(3)] == [wanted[2][0], wanted[2][0], wanted[3][0]]


@each_pipeline
def test_set_epoch_goes_anywhere(pipeline):
    wanted, loader = epochs_of(pipeline), pipeline.loader("index")
    for epoch, count in [(2, 9), (0, 2), (0, 9), (1, 9), (1, 9), (3, 9)]:
        loader.sampler.set_epoch(epoch)
        assert first(loader, count) == wanted[epoch][:count]


def test_an_endless_loader_goes_on_where_it_was_left():
    loader = feedline.range(9).repeat().loader("index")
    assert first(loader, 1) + first(loader, 2) + first(loader, 1) == [0, 1, 2, 3]


@each_pipeline
def test_every_state_resumes_exactly(pipeline):
    wanted, loader = epochs_of(pipeline), pipeline.loader("index")
    states = []
    for epoch in range(2):
        states.append((epoch, 0, loader.state_dict()))
        states += [(epoch, step, loader.state_dict()) for step, _ in enumerate(loader, 1)]
    for epoch, step, state in states:
        loader.load_state_dict(json.loads(json.dumps(state)))
        assert (loader.epoch, loader.state_dict()) == (epoch, state)
        assert [lists(loader), lists(loader)] == [wanted[epoch][step:], wanted[epoch + 1]]


def test_a_state_after_break_or_close_is_at_the_next_batch():
    pipeline = PIPELINES["random access"]
    with pipeline.loader("index") as loader:
        first(loader, 2)
    resumed = pipeline.loader("index")
    resumed.load_state_dict(loader.state_dict())
    assert lists(resumed) == epochs_of(pipeline)[0][2:]


def test_a_state_that_is_refused_leaves_the_loader_as_it_was():
    other, loader = SHUFFLED.batch(3).loader(seed=1), SHUFFLED.batch(3).loader("index")
    next(iter(other))
    for state, cause in [(other.state_dict(), "seed"), ({"epoch": 1}, "state_dict")]:
        with pytest.raises(feedline.Error, match=cause):
            loader.load_state_dict(state)
    assert lists(loader) == epochs_of(SHUFFLED.batch(3))[0]


def test_ranks_share_an_epoch_and_resume_as_more():
    pipeline = feedline.range(23).shuffle().partition().batch(2)
    two = [pipeline.loader("index", rank=rank, world=2) for rank in range(2)]
    seen = [index for loader in two for batch in first(loader, 2) for index in batch]
    assert (two[0].combined_size, len(two[0].dataset)) == (4, 23)
    for rank in range(3):
        loader = pipeline.loader("index", rank=rank, world=3)
        loader.load_state_dict(two[0].state_dict())
        seen += flat(loader)
    assert sorted(seen) == list(range(23))


def test_a_pickled_loader_has_the_same_epochs_to_come():
    loader = SHUFFLED.batch(3).loader("index")
    lists(loader)
    assert lists(pickle.loads(pickle.dumps(loader))) == lists(loader)


def test_an_older_loop_is_refused():
    loader = SHUFFLED.loader()
    with pytest.raises(RuntimeError, match="another loop"):
        list(zip(loader, loader, strict=True))


def test_batches_stay_valid_and_are_not_copies():
    values = np.arange(64 * 1000).reshape(64, 1000)
    loader = feedline.arrays({"x": values}).batch(2).loader("x")
    kept = [x for (x,) in loader]
    lists(loader)
    del loader
    gc.collect()
    assert np.array_equal(np.concatenate(kept), values)
    assert all(x.flags.writeable and not x.flags.owndata and x.ctypes.data % 64 == 0 for x in kept)


def test_the_report_tells_of_the_tuner():
    loader = feedline.range(10**6).delay(wait_us=2000).batch(4).loader(autotune=True, workers=1)
    for _ in loader:
        if (report := loader.report()).decisions:
            break
    assert [op.name for op in report.operators] == ["range", "delay", "batch"]
    assert report.samples == 4 * report.steps and report.decisions[0].text in str(report)


def test_set_epoch_leaves_a_resumed_endless_loader_where_it_is():
    loader, resumed, fresh = (feedline.range(9).repeat().loader("index") for _ in range(3))
    first(loader, 2)
    resumed.load_state_dict(loader.state_dict())
    resumed.set_epoch(3)
    fresh.set_epoch(3)
    assert first(resumed, 2) == [2, 3]
    with pytest.warns(UserWarning, match="not at epoch 3"):
        assert first(fresh, 2) == [0, 1]
