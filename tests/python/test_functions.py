import functools
import gc
import random
import sys
import threading
import time
import traceback
import weakref

import feedline
import numpy as np
import pytest
from feedline._run import MAX_WITH_LOCALS
from helpers import flat, lists, make_folder


class Squares:
    classes = ("even", "odd")

    def __len__(self):
        return 12

    def __getitem__(self, index, rng):
        return np.full(3, index**2, np.int16), index % 2, rng.random()


def test_a_dataset_gains_shuffling_ranks_and_its_own_draws():
    pipeline = feedline.source(Squares(), "x", "label", "draw").shuffle().partition().batch(3)

    def epoch(world, **options):
        loaders = [pipeline.loader(rank=rank, world=world, **options) for rank in range(world)]
        assert loaders[0].classes == ["even", "odd"]
        rows = (zip(b["index"], b["x"][:, 0], b["draw"], strict=True) for it in loaders for b in it)
        return sorted(row for batch in rows for row in batch)

    rows = epoch(1, workers=0)
    assert [x for _, x, _ in rows] == [index**2 for index in range(12)]
    assert len({draw for *_, draw in rows}) == 12
    assert rows == epoch(2, workers=4) != epoch(1, seed=1)


def test_a_map_adds_replaces_and_changes_in_place():
    def change(sample):
        sample["x"] += 1
        return {
            **sample,
            "odd": sample["index"] % 2 == 1,
            "word": sample["word"].upper(),
            "raw": b"\0",
        }

    values = np.zeros((2, 2), np.float32)
    (batch,) = feedline.arrays({"x": values, "word": ["é", ""]}).map(change).batch(2).loader()
    assert batch["x"].dtype == np.float32 and batch["x"].tolist() == [[1, 1], [1, 1]]
    assert batch["odd"].dtype == np.bool_ and batch["odd"].tolist() == [False, True]
    assert (batch["word"], batch["raw"]) == (["É", ""], [b"\0", b"\0"])
    assert not values.any()


def test_maps_go_between_operators_and_after_batch(tmp_path):
    decoded = feedline.image_folder(make_folder(tmp_path, 6)).decode_image()
    mapped = decoded.map(lambda image: image[:, ::-1], "image").center_crop(20).normalize().batch(3)
    loader = mapped.map(lambda batch: {**batch, "mean": batch["image"].mean()}).loader()
    wanted = decoded.random_flip(1).center_crop(20).normalize().batch(3).loader("image")
    for batch, (image,) in zip(loader, wanted, strict=True):
        assert np.array_equal(batch["image"], image) and batch["mean"] == image.mean()
    assert loader.classes == ["cat", "dog", "owl"]


def test_lengths_may_vary_and_declared_types_are_not_tried():
    calls = []

    def tokens(index):
        calls.append(index)
        return [7] * (index + 1)

    source = feedline.source(tokens, count=2, columns={"ids": feedline.Column("int32", (None,))})
    ((ids,),) = source.pad_batch(2).loader("ids", workers=0)
    assert (ids.dtype, ids.tolist(), calls) == (np.int32, [[7, 0], [7, 7]], [0, 1])


def test_a_stream_starts_again_for_each_epoch():
    def lines():
        yield from ({"line": text} for text in "abcde")

    loader = feedline.source(lines).filter(lambda s: s["line"] != "b").batch(3).loader("line")
    assert lists(loader) == lists(loader) == [["a", "c", "d"], ["e"]]


def test_functions_run_at_once_and_keep_their_thread_locals():
    meeting, local = threading.Barrier(3, timeout=60), threading.local()

    def count(index):
        local.calls = getattr(local, "calls", 0) + 1
        if local.calls == 1:
            meeting.wait()
        return local.calls

    source = feedline.source(count, count=300, columns={"calls": "int64"}, workers=3)
    assert max(flat(source.batch(10).loader("calls"))) >= 100


class Unreadable(Exception):
    pass


def fragile(index):
    if index in (5, 7):
        raise Unreadable(f"no {index}") from KeyError("why")
    return index


@pytest.mark.parametrize("workers", [0, 4])
def test_an_exception_comes_back_as_itself_at_its_step(workers):
    seen = []
    with pytest.raises(Unreadable, match="no 5") as caught:
        for (index,) in (
            feedline.range(9).map(fragile, "index").batch(2).loader("index", workers=workers)
        ):
            seen += index.tolist()
    text = "".join(traceback.format_exception(caught.value))
    assert seen == [0, 1, 2, 3]
    assert (
        "in fragile" in text and "KeyError: 'why'" in text and "In map(fragile): sample 5" in text
    )


def test_an_exception_is_a_bad_sample_also_in_the_trial():
    pipeline = feedline.source(lambda i: fragile(i + 5), "x", count=4).batch(4, on_error=None)
    with pytest.raises(Unreadable):
        len(pipeline.loader())
    loader = (
        feedline.range(4, on_error="skip").map(lambda i: fragile(i + 5), "index").loader("index")
    )
    assert lists(loader) == [6, 8]
    assert loader.report().bad_samples[0].message.endswith("sample 0: Unreadable: no 5")


def test_stop_iteration_and_a_broken_generator_do_not_pass_for_the_end():
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(feedline.range(3).map(lambda i: next(iter([i][i:])), "index").loader())

    def numbers():
        yield from map(fragile, range(9))

    with pytest.raises(Unreadable):
        list(feedline.source(numbers, "n", on_error="skip").loader())


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([{"x": 0}, {"x": 0.5}], "'x' is int64, which cannot hold"),
        ([{"x": np.uint8(0)}, {"x": -1}], "'x' is uint8, which cannot hold"),
        ([{"x": np.float16(0)}, {"x": 70000.0}], "'x' is float16, which cannot hold 70000.0"),
        ([{"x": np.float16(0)}, {"x": 70000}], "'x' is float16, which cannot hold 70000"),
        ([{"x": np.float32(0)}, {"x": 2**24 + 1}], "'x' is float32, which cannot hold 16777217"),
        ([{"x": np.zeros(1, "f4")}, {"x": [1, -1e39]}], r"float32, which cannot hold -1e\+39"),
        ([{"x": 0}, {"x": [1]}], r"shape \(\), not \(1,\)"),
        ([{"x": "a"}, {"x": 1}], "text, not int"),
        ([{"x": 0}, {}], "'x' is missing"),
        ([{"x": 0}, {"x": 0, "y": 0}], "'y' is new"),
        ([{"x": {0}}], "'x' is a set"),
        ([{"x": []}], "'x' is an empty list"),
        ([{"x": ["a", 1]}], "text, not int"),
        ("folder", "no path"),
        ([{"x": np.zeros((1,) * 7)}], "at most 6 dimensions"),
        ([(1, 2)], "a tuple of 2, and 0 names"),
        ([{"index": 1}], "another name"),
        (iter([]), "only once"),
    ],
)
def test_what_does_not_fit_is_refused_whatever_on_error_says(values, message):
    with pytest.raises(ValueError, match=message):
        list(feedline.source(values, on_error="skip").loader())


def test_a_function_that_returns_nothing_is_refused():
    for pipeline in (feedline.range(1).map(print), feedline.range(1).filter(print)):
        with pytest.raises(feedline.UsageError, match="not None"):
            list(pipeline.loader())


def test_a_shared_generator_is_warned_of():
    with pytest.warns(UserWarning, match="draws from random"):
        len(feedline.range(1).map(lambda sample: {"x": random.random()}).loader())


def test_a_function_that_draws_nothing_changes_no_draw():
    def draw(sample, rng):
        return {"x": rng.random()}

    plain, more = feedline.range(5), feedline.range(5).filter(lambda sample: True)
    assert lists(plain.map(draw).loader("x")) == lists(more.map(draw).loader("x"))


def test_empty_lists_take_the_type_of_later_ones():
    boxes = [[], [[2**60 + 1, 2]], []]
    assert lists(feedline.source(boxes, "boxes").loader("boxes")) == boxes


def test_a_dict_gives_columns_and_none_is_a_bad_sample():
    items = [None, (0, {"id": None}), (1, {"id": 5, "box": {"x": 6}}), None]
    pipeline = feedline.source(items, "x", "target", on_error="skip").batch(4)
    assert lists(pipeline.loader("target.box.x")) == [[6]]
    with pytest.raises(feedline.DataError, match=r"'target\.id' is None"):
        list(feedline.source(items[1:], "x", "target").loader())


@pytest.mark.parametrize("fuse", [True, False])
def test_functions_give_and_change_lists_of_strings(fuse):
    def mark(batch):
        batch["words"][0][1] += "!"
        return batch

    lines = feedline.arrays({"line": [f"é {i}" for i in range(200)]})
    words = lines.map(lambda sample: {"words": sample["line"].split()}).shuffle_buffer(1)
    got = lists(words.batch(2).map(mark).loader("words", fuse=fuse))
    assert got == [[["é", f"{i}!"], ["é", f"{i + 1}"]] for i in range(0, 200, 2)]


def test_loaders_take_turns_at_a_serial_dataset():
    class OneFile(Squares):
        def __getitem__(self, index):
            self.position = index
            time.sleep(0.001)
            return self.position

    dataset = OneFile()
    loaders = [feedline.source(dataset, "x", serial=True).shuffle().loader(seed=n) for n in (0, 1)]
    assert all(s["x"] == s["index"] for pair in zip(*loaders, strict=True) for s in pair)


def test_a_stream_that_has_lost_items_to_the_trial_is_refused():
    numbers = iter(range(4))
    with pytest.raises(feedline.UsageError, match="items have been lost: give `columns`"):
        list(feedline.source(lambda: numbers, "n").loader(workers=0))
    numbers = iter(range(4))
    declared = feedline.source(lambda: numbers, columns={"n": "int64"})
    assert lists(declared.loader("n")) == [0, 1, 2, 3]


def test_a_stream_that_shuffles_itself_draws_from_rng_or_is_declared_unrepeatable():
    own = np.random.default_rng(0)
    with pytest.raises(feedline.UsageError, match="repeatable=False"):
        list(feedline.source(lambda: own.permutation(50), "n").loader())
    for source in (
        feedline.source(lambda: own.permutation(50), "n", repeatable=False),
        feedline.source(lambda rng: rng.permutation(50), "n"),
    ):
        assert sorted(lists(source.loader("n"))) == list(range(50))


def test_floats_are_rounded_and_infinities_are_kept():
    values = [0.1, 65504.0, float("inf"), 2048]
    source = feedline.source(values, columns={"x": "float16"})
    assert lists(source.loader("x")) == np.array(values, np.float16).tolist()


def test_messages_and_reports_name_each_function():
    with pytest.raises(Unreadable) as caught:
        list(feedline.source(fragile, "x", count=9).loader())
    assert caught.value.__notes__ == ["In source(fragile): sample 5"]
    with pytest.raises(feedline.UsageError, match=r"^source: workers"):
        len(feedline.source(fragile, "x", count=9, workers=-1).loader())

    pipeline = feedline.source(Squares(), "x", "label", "draw").map(functools.partial(abs), "x")
    names = [op.name for op in pipeline.filter(lambda _: True).loader().report().operators]
    line = sys._getframe().f_lineno - 1
    assert names == ["source(Squares)", "map(abs)", f"filter(lambda at test_functions.py:{line})"]


@pytest.mark.parametrize(("on_error", "kept"), [("skip", 0), ("fail", MAX_WITH_LOCALS)])
def test_exceptions_do_not_keep_their_samples(on_error, kept):
    samples, failed = [], threading.Semaphore(0)

    def load(index):
        sample = np.zeros(1)
        if index > 0:
            samples.append(weakref.ref(sample))
            failed.release()
            raise Unreadable
        return index

    source = feedline.source(load, count=50, columns={"x": "int64"}, on_error=on_error, workers=1)
    with source.batch(1).take(50).loader(connector=100) as loader:
        loop = iter(loader)
        next(loop)
        assert all(failed.acquire(timeout=60) for _ in range(20))
        gc.collect()
        assert sum(sample() is not None for sample in samples[:19]) == kept
