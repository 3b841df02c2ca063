import contextlib
import copy
import gc
import itertools
import json
import pickle
import threading

import feedline
import numpy as np
import pytest
from helpers import flat, lists, make_folder
from PIL import Image

SHUFFLED = feedline.range(10).shuffle()
PIPELINES = {
    "random access": SHUFFLED.batch(3),
    "stream": SHUFFLED.filter(lambda index: index != 4, "index").shuffle_buffer(3).batch(2),
    "endless within": SHUFFLED.repeat().shuffle_buffer(3).batch(2).take(4),
}
each_pipeline = pytest.mark.parametrize("pipeline", PIPELINES.values(), ids=PIPELINES)


def epochs_of(pipeline, count=5):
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


@pytest.mark.parametrize("first", [0, 3])
def test_the_next_epoch_is_made_ahead_from_the_second_loop_on(first):
    calls = threading.Semaphore(0)
    loader = (
        feedline.range(4).map(lambda sample: calls.release() or {}, columns={}).batch(2).loader()
    )
    loader.set_epoch(first)
    assert len(list(loader)) == 2
    assert all(calls.acquire(timeout=60) for _ in range(4))
    assert not calls.acquire(timeout=0.05)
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
    assert [first(loader, 1)[0] for _ in range(4)] == [wanted[n][0] for n in (2, 2, 3, 4)]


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


def twins(loader, pipeline):
    resumed = pipeline.loader("index")
    resumed.load_state_dict(json.loads(json.dumps(loader.state_dict())))
    return [resumed, copy.copy(loader), copy.deepcopy(loader), pickle.loads(pickle.dumps(loader))]


@pytest.mark.parametrize(("taken", "next_epoch"), [(1, 0), (2, 1), (4, 1)])
def test_after_a_break_a_saved_a_copied_and_the_live_loader_agree(taken, next_epoch):
    pipeline = PIPELINES["random access"]
    loader = pipeline.loader("index")
    first(loader, taken)
    for one in [*twins(loader, pipeline), loader]:
        assert (one.epoch, lists(one)) == (next_epoch, epochs_of(pipeline)[next_epoch])


def test_within_a_loop_they_all_go_on_with_its_next_batch():
    pipeline = PIPELINES["random access"]
    loop = iter(loader := pipeline.loader("index"))
    first(loop, 2)
    for one in [*twins(loader, pipeline), loop]:
        assert lists(one) == epochs_of(pipeline)[0][2:]


@pytest.mark.parametrize("behind_generator", [False, True])
def test_a_state_that_is_saved_for_an_exception_is_at_the_next_batch(behind_generator):
    def train(loader):
        for step, _ in enumerate((batch for batch in loader) if behind_generator else loader):
            if step == 1:
                raise KeyboardInterrupt

    pipeline = PIPELINES["random access"]
    loader, wanted = pipeline.loader("index"), epochs_of(pipeline)
    try:
        with loader:
            train(loader)
    except KeyboardInterrupt:
        assert [lists(twin) for twin in twins(loader, pipeline)] == [wanted[0][2:]] * 4
        assert first(loader, 2) == wanted[1][:2]
        assert loader.epoch == 2  # that loop was left on purpose


def test_it_is_also_there_once_the_exception_has_been_handled():
    pipeline = PIPELINES["random access"]
    loader = pipeline.loader("index")
    with contextlib.suppress(ZeroDivisionError):
        for step, _ in enumerate(loader):
            1 / (step - 1)
    assert lists(twins(loader, pipeline)[0]) == epochs_of(pipeline)[0][2:]


def test_a_for_that_close_has_cancelled_is_finished_by_the_next():
    def close_once(index):
        if index == 4 and not closed:
            closed.append(loader.close())
        return index

    closed, seen = [], []
    pipeline = feedline.range(10).map(close_once, "index", columns={}).batch(2)
    loader = pipeline.loader("index", workers=0)
    with pytest.raises(feedline.Error, match="cancelled"):
        for (index,) in loader:
            seen += index.tolist()
    assert closed and loader.epoch == 0 and seen + flat(loader) == list(range(10))


def test_a_closed_loader_keeps_its_report():
    with SHUFFLED.batch(3).loader("index") as loader:
        lists(loader)
    assert loader.report().samples == 10


@pytest.mark.parametrize("opening", [lambda loader: next(iter(loader)), feedline.Loader.close])
@pytest.mark.parametrize(("added", "cause"), [("ant", "'label' differ: ant"), ("cat", "records")])
def test_opening_again_notices_that_the_data_has_changed(tmp_path, opening, added, cause):
    pipeline = feedline.image_folder(make_folder(tmp_path, 6)).batch(2)
    loader = pipeline.loader("label")
    assert len(loader) == 3
    opening(loader)
    copied = copy.copy(loader)
    make_folder(tmp_path, 1, [added], "jpg")
    for one in (loader, loader, copied):
        with pytest.raises(feedline.DataError, match=f"has changed.*{cause}"):
            list(one)
    assert len(pipeline.loader()) == 4


def test_relative_paths_never_name_other_files_after_chdir(tmp_path, monkeypatch):
    """The other folder has the same names, with other pixels."""
    make_folder(tmp_path / "first" / "photos", 6)
    for path in make_folder(tmp_path / "second" / "photos", 6).glob("*/*"):
        Image.new("RGB", (9, 9)).save(path)
    monkeypatch.chdir(tmp_path / "first")
    pipeline = feedline.image_folder("photos", classes="photos").decode_image().center_crop(2)
    wanted = lists(pipeline.loader("image"))
    running, looked_at = pipeline.loader("image", workers=0), pipeline.loader("image")
    assert len(running) == 6 and first(looked_at, 1) == wanted[:1]
    monkeypatch.chdir(tmp_path / "second")
    assert lists(running) == wanted
    for loader in (copy.copy(looked_at), looked_at):
        with pytest.raises(feedline.UsageError, match=r"'photos' again.*absolute paths"):
            list(loader)
    absolute = feedline.image_folder(tmp_path / "first/photos", classes=["cat", "dog", "owl"])
    loader = absolute.loader("label")
    first(loader, 1)
    monkeypatch.chdir(tmp_path / "first")
    assert lists(looked_at) == wanted and lists(loader) == [0, 0, 1, 1, 2, 2]


def test_a_state_that_is_refused_leaves_the_loader_as_it_was():
    other, loader = SHUFFLED.batch(3).loader(seed=1), SHUFFLED.batch(3).loader("index")
    list(other)
    for state, cause in [(other.state_dict(), "seed"), ({"epoch": 1}, "state_dict")]:
        with pytest.raises(feedline.Error, match=cause):
            loader.load_state_dict(state)
    assert lists(loader) == epochs_of(SHUFFLED.batch(3))[0]


def test_ranks_share_an_epoch_and_resume_as_more():
    pipeline = feedline.range(23).shuffle().partition().batch(2)
    two = [pipeline.loader("index", rank=rank, world=2) for rank in range(2)]
    loops = [iter(loader) for loader in two]
    seen = [index for loop in loops for batch in first(loop, 2) for index in batch]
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
    assert first(resumed, 2) == [2, 3]
    with pytest.raises(feedline.UsageError, match=r"set_epoch\(3\).*load_state_dict"):
        fresh.set_epoch(3)
    assert first(fresh, 2) == [0, 1]
