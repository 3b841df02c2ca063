"""`zip` pairs samples that belong together, or refuses."""

import numpy as np
import pytest
from harness import failure, feedline, folder, noise, rows, save, shards
from record_oracles import write_tar

COUNT = 60
SPLIT = {"split": {"parts": {"train": 0.5, "val": 0.5}, "part": "val"}}
STREAM = {"shuffle_buffer": {"size": 8}}


def zipped(*inputs, **params):
    return {"zip": {"inputs": inputs, **params}}


def op(name, **params):
    return {name: params}


def named(name):
    return op("rename", column="index", to=name)


def numbers(name, count=COUNT):
    return [op("range", count=count), named(name)]


def table(tmp_path, name, labels):
    """Each row holds its own number, and a label."""
    path = tmp_path / f"{name}.csv"
    path.write_text(f"{name},label\n" + "".join(f"{i},{x}\n" for i, x in enumerate(labels)))
    return op("csv", path=path)


def arrays(tmp_path, name, counts, stems=None):
    """Files that together hold the numbers from 0 on."""
    (tmp_path / name).mkdir()
    parts = np.split(np.arange(sum(counts)), np.cumsum(counts)[:-1])
    for stem, part in zip(stems or range(len(parts)), parts, strict=True):
        np.save(tmp_path / name / f"{stem}.npy", part)
    return [op("npy", path=tmp_path / name / "*.npy", column=name)]


def tars(tmp_path, name, counts, **params):
    (tmp_path / name).mkdir()
    for file, part in enumerate(np.split(np.arange(sum(counts)), np.cumsum(counts)[:-1])):
        write_tar(tmp_path / name / f"{file}.tar", [(f"{i}.cls", b"%d" % i) for i in part])
    source = op("webdataset", path=tmp_path / name / "*.tar", **params)
    return [source, op("select", columns="cls"), op("rename", column="cls", to=name)]


def pictures(tmp_path, name, files):
    for file in files:
        save(tmp_path / name / file, noise(2, 2))
    return folder(tmp_path / name)


def paths(source, name):
    return [source, op("select", columns="path"), op("rename", column="path", to=name)]


def assert_paired(pipeline, *arguments):
    found = rows(pipeline, "--epochs", 2, *arguments)
    assert found and all(row["x"] == row["y"] for row in found)


def assert_refused(x, y, *words, status=2):
    message = failure([zipped(x, y)], "--epochs", 1, "--steps", 100, status=status)
    assert all(word in message for word in [*words, "by_position: true"]), message
    assert rows([zipped(x, y, by_position=True)], "--steps", 1)


@pytest.mark.parametrize(
    "x, y, culprit",
    [
        (["shuffle"], ["shuffle"], "shuffle"),
        ([], ["shuffle"], "shuffle"),
        ([op("shuffle", reshuffle=False)], [op("shuffle", reshuffle=False)], "shuffle"),
        (["shuffle", "repeat"], ["shuffle", "repeat"], "shuffle"),
        ([STREAM], [STREAM], "shuffle_buffer"),
        ([op("sample", replacement=True)], [op("sample", replacement=True)], "sample"),
        ([op("sample", indices=[1, 0])], [op("take", count=2)], "sample"),
        ([op("sample", indices=[0, 0, 2])], [op("take", count=3)], "sample"),
        ([op("skip", count=1)], [op("take", count=COUNT - 1)], "skip"),
        ([op("take", count=30)], [SPLIT], "split"),
        ([SPLIT], [{"split": {**SPLIT["split"], "seed": 1}}], "split"),
        ([op("take", count=59), SPLIT], [SPLIT, op("take", count=29)], "split"),
        (["partition"], [op("partition", layout="block")], "partition"),
        ([op("take", count=50)], ["repeat"], "repeat"),
        ([op("take", count=59), "repeat"], ["repeat"], "repeat"),
        (["repeat", op("batch", size=2)], ["repeat", op("batch", size=3)], "batch"),
    ],
)
def test_inputs_that_are_ordered_differently_are_refused(x, y, culprit):
    assert_refused([*numbers("x"), *x], [*numbers("y"), *y], f"goes through {culprit},")


@pytest.mark.parametrize(
    "x, y",
    [
        ([], []),
        ([SPLIT], [SPLIT]),
        ([op("take", count=7)], [op("sample", count=7)]),
        ([op("skip", count=7)], [op("sample", start=3), op("skip", count=4)]),
        ([op("sample", indices=[4, 1, 1])], [op("sample", indices=[4, 1, 1])]),
        ([op("dedup", key="x")], []),
        (["repeat"], []),
        (["repeat"], [op("repeat", count=2)]),
        (["repeat", op("take", count=7)], ["repeat", op("take", count=7)]),
        ([op("batch", size=7)], [op("pad_batch", size=7)]),
        ([op("batch", size=7), op("skip", count=2)], [op("batch", size=7), op("skip", count=2)]),
    ],
)
def test_inputs_that_are_in_step_are_paired(x, y):
    assert_paired([zipped([*numbers("x"), *x], [*numbers("y"), *y])])


def test_ranks_get_pairs_from_inputs_that_are_partitioned_alike():
    inputs = [[*numbers(name), SPLIT, "partition"] for name in "xy"]
    assert_paired([zipped(*inputs), op("batch", size=4)], "--rank", 1, "--world", 4)


def test_a_shuffle_after_zip_keeps_the_pairs():
    assert_paired([zipped(numbers("x"), numbers("y")), "shuffle"])


def test_a_short_input_may_fill_up_a_long_one():
    found = rows([zipped(numbers("x"), [*numbers("y", 7), "repeat"])])
    assert [row["y"] for row in found] == [i % 7 for i in range(COUNT)]


def test_every_two_inputs_are_compared():
    filler = [*numbers("n", 7), "repeat"]
    inputs = [filler, [*numbers("x"), op("take", count=50)], [*numbers("y"), "repeat"]]
    assert "input 2 goes through repeat" in failure([zipped(*inputs)], status=2)


@pytest.mark.parametrize("choice", [op("category", values=1), op("dedup", key="label")])
def test_a_choice_by_column_is_in_step_only_if_the_columns_agree(tmp_path, choice):
    def chosen(name, labels):
        return [table(tmp_path, name, labels), choice, op("select", columns=name)]

    x = chosen("x", [0, 0, 1, 2, 1])
    assert_paired([zipped(x, chosen("y", [0, 0, 1, 2, 1]))])
    assert_refused(x, chosen("y", [0, 1, 1, 2, 0]), next(iter(choice)))


def test_joins_within_the_inputs_are_followed():
    def joined(kind, name, counts, *more):
        return [op(kind, inputs=[[*numbers(name, count), *more] for count in counts])]

    assert_paired([zipped(joined("concat", "x", [3, 5]), joined("concat", "y", [3, 5]))])
    assert_refused(joined("concat", "x", [3, 5]), joined("concat", "y", [5, 3]), "part 0")
    assert_refused(joined("concat", "x", [3, 5], "shuffle"), numbers("y", 8), "shuffle")
    assert_refused(joined("mix", "x", [3, 5]), numbers("y", 8), "mix")
    assert_refused([zipped(numbers("x"), numbers("n")), "shuffle"], numbers("y"), "shuffle")


def test_files_must_have_the_same_counts(tmp_path):
    x = arrays(tmp_path, "x", [4, 6, 5])
    assert_paired([zipped(x, arrays(tmp_path, "y", [4, 6, 5]))])
    assert_refused(x, arrays(tmp_path, "z", [4, 5, 6]), "x/1.npy of input 0 has 6", "z/1.npy")
    assert_refused(x, arrays(tmp_path, "w", [4, 11]), "has 11")


def test_one_file_or_shards_may_go_with_any_files(tmp_path):
    x = arrays(tmp_path, "x", [400, 600, 500])
    y = arrays(tmp_path, "y", [1500])
    assert_paired([zipped(x, y)])
    feedline("pack", y, tmp_path / "packed", "--shard-size", 8000)
    assert len(list((tmp_path / "packed").glob("*.mdb"))) > 3
    assert_paired([zipped(x, [shards(tmp_path / "packed")])])


def test_an_input_with_more_files_may_be_cut_short(tmp_path):
    longer = [*arrays(tmp_path, "y", [4, 7, 5]), op("take", count=10)]
    assert_paired([zipped(arrays(tmp_path, "x", [4, 6]), longer)])


def test_files_of_records_must_sort_alike(tmp_path):
    x = arrays(tmp_path, "x", [2, 2, 2], ["1", "10", "2"])
    assert_refused(x, arrays(tmp_path, "y", [2, 2, 2], ["1_y", "10_y", "2_y"]), "y/10_y.npy")


@pytest.mark.parametrize("stream", [False, True])
def test_streamed_files_must_end_together(tmp_path, stream):
    x = tars(tmp_path, "x", [4, 6, 5], stream=True)
    assert_paired([zipped(x, tars(tmp_path, "y", [4, 6, 5], stream=stream))])
    uneven = tars(tmp_path, "z", [4, 5, 6], stream=stream)
    assert_refused(x, uneven, "x/1.tar of input 0 has more", status=1)


def test_streams_must_be_shuffled_and_dealt_alike(tmp_path):
    x, y = (tars(tmp_path, name, [4, 4], stream=True) for name in "xy")
    by_files = op("shuffle", mode="files")
    assert_refused([x[0], by_files, *x[1:]], [y[0], by_files, *y[1:]], "shuffle")
    dealt = zipped([x[0], "partition", *x[1:]], [*y, "partition"])
    assert "whole files of input 0" in failure(
        [dealt, "repeat"], "--rank", 0, "--world", 2, status=2
    )


@pytest.mark.parametrize(
    "masks",
    [
        ["1_mask.png", "10_mask.png", "2_mask.png", "3_mask.png"],
        ["001.png", "010.png", "002.png", "003.png"],
        ["a/1.png", "b/10.png", "a/2.png", "a/3.png"],
        ["1.png", "2.png", "3.png", "4.png"],
    ],
)
def test_folders_whose_names_match_must_sort_alike(tmp_path, masks):
    x = pictures(tmp_path, "x", ["img_1.jpg", "img_10.jpg", "img_2.jpg", "img_3.jpg"])
    y = pictures(tmp_path, "y", masks)
    assert_refused(paths(x, "x"), paths(y, "y"), "though its name matches")
    feedline("pack", [y], tmp_path / "packed")
    assert_refused(paths(x, "x"), paths(shards(tmp_path / "packed"), "y"), "its name matches")


@pytest.mark.parametrize(
    "masks", [["a/m1.png", "a/m2.png", "b/m1.png"], ["p.png", "q.png", "r.png"]]
)
def test_folders_that_agree_or_share_no_names_are_paired(tmp_path, masks):
    photos = ["a/1.jpg", "a/2.png", "b/1.jpg"]
    x, y = pictures(tmp_path, "x", photos), pictures(tmp_path, "y", masks)
    found = rows([zipped(paths(x, "x"), paths(y, "y"))])
    assert [(row["x"], row["y"]) for row in found] == [
        (f"{tmp_path}/x/{a}", f"{tmp_path}/y/{b}") for a, b in zip(photos, masks, strict=True)
    ]


def with_a_bad_sample(action):
    """Only the numbers below 128 fit."""
    return [*numbers("x", 130), op("cast", column="x", dtype="int8", on_error=action)]


@pytest.mark.parametrize("action", ["skip", "replace"])
def test_a_bad_sample_takes_its_partner_along(action):
    pipeline = [zipped(with_a_bad_sample(action), numbers("y", 130)), op("batch", size=9)]
    assert_paired(pipeline)


def test_a_bad_sample_may_not_leave_one_input_alone(tmp_path):
    batch = op("batch", size=9)
    assert_refused([*with_a_bad_sample("skip"), batch], [*numbers("y", 130), batch], "skip")
    stream = tars(tmp_path, "y", [130], stream=True)
    assert_refused(with_a_bad_sample("replace"), stream, "on_error: replace")
    assert_paired([zipped(with_a_bad_sample("skip"), stream)])
