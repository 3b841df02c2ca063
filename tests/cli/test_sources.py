"""image_folder and idx."""

import base64
import gzip
import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from harness import (
    BUILD,
    arrays,
    difference,
    failure,
    folder,
    idx,
    idx_bytes,
    plan,
    rows,
    summary,
    values,
)


def touch(root, *names):
    for name in names:
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(os.fsencode(name))


def listing(root, **params):
    found = rows([folder(root, **params)])
    return [(str(Path(row["path"]).relative_to(root)), row["label"]) for row in found]


def classes(root, **params):
    return plan([folder(root, **params)])["columns"][1]["classes"]


def test_a_record_has_its_bytes_label_path_and_index(tmp_path):
    touch(tmp_path, "cat/1.jpg", "dog/2.jpg")
    assert rows([folder(f"{tmp_path}//")])[1] == {
        "image": base64.b64encode(b"dog/2.jpg").decode(),
        "label": 1,
        "path": f"{tmp_path}/dog/2.jpg",
        "index": 1,
    }


def test_files_come_in_torchvisions_order(tmp_path):
    names = ["z.jpg", "B.jpg", "10.png", "9.png", "é.jpg", "s/t/1.jpg", "s/2.jpg", "s-t/3.jpg"]
    touch(tmp_path, *(f"{label}/{name}" for label in ("b", "Z", "é", "a b") for name in names))
    wanted = [
        (os.path.relpath(os.path.join(where, name), tmp_path), label)
        for label, class_name in enumerate(sorted(os.listdir(tmp_path)))
        for where, _, files in sorted(os.walk(tmp_path / class_name))
        for name in sorted(files)
    ]
    assert listing(tmp_path) == wanted


def test_litter_is_neither_sample_nor_class(tmp_path):
    touch(tmp_path, "a/a.jpg", "a/._a.jpg", "a/.DS_Store", "a/Thumbs.db", "a/notes.txt")
    touch(tmp_path, "__MACOSX/a/._a.jpg", ".ipynb_checkpoints/a.jpg", ".DS_Store", "b/b.jpg")
    touch(tmp_path, "b/.ipynb_checkpoints/b-checkpoint.jpg", "b/__MACOSX/b.jpg")
    assert listing(tmp_path) == [("a/a.jpg", 0), ("b/b.jpg", 1)]
    assert classes(tmp_path) == ["a", "b"]


def test_validation_keeps_the_training_sets_labels(tmp_path):
    train, val = tmp_path / "train, 2", tmp_path / "val"
    touch(train, "a/1.jpg", "b/1.jpg", "c/1.jpg")
    touch(val, "a/1.jpg", "c/1.jpg")
    for given in (train, ["a", "b", "c"], "a, b,c"):
        assert listing(val, classes=given) == [("a/1.jpg", 0), ("c/1.jpg", 2)]
        assert classes(val, classes=given) == ["a", "b", "c"]
    assert "'b' is not among the classes" in failure([folder(train, classes=val)])
    assert "lists 'a' twice" in failure([folder(val, classes="a,c,a")], status=2)
    assert "lists 'b' twice" in failure([folder(val, classes="b,a,c,b")], status=2)

    (val / "b").mkdir()
    assert listing(val) == [("a/1.jpg", 0), ("c/1.jpg", 2)]


def test_numbered_folders(tmp_path):
    touch(tmp_path, *(f"{name}/x.jpg" for name in (0, 1, 2, 10, 100)))
    for params in {}, {"classes": tmp_path}:
        message = failure([folder(tmp_path, **params)], status=2)
        assert "'100' sorts before '2'; give `labels: number`" in message
    assert values([folder(tmp_path, classes="2,100,10,1,0")], "label") == [4, 3, 2, 1, 0]
    assert classes(tmp_path, labels="order") == ["0", "1", "10", "100", "2"]
    assert values([folder(tmp_path, labels="order")], "label") == [0, 1, 2, 3, 4]
    assert values([folder(tmp_path, labels="number")], "label") == [0, 1, 10, 100, 2]
    assert classes(tmp_path, labels="number")[100] == "100"
    touch(tmp_path, "other/x.jpg")
    assert "not 'other'" in failure([folder(tmp_path, labels="number")])


def test_images_in_no_class_folder(tmp_path):
    touch(tmp_path, "a.jpg")
    assert list(rows([folder(tmp_path)])[0]) == ["image", "path", "index"]
    touch(tmp_path, "cat/b.jpg")
    result = summary([folder(tmp_path)])
    assert result["samples"] == 1 and list(result["operators"][0]["counters"].values()) == [1]


@pytest.mark.parametrize("names", [("1", "01"), ("0", "000"), ("09999999", "0009999999")])
def test_two_folders_cannot_have_one_number(tmp_path, names):
    touch(tmp_path, *(f"{name}/x.jpg" for name in names))
    assert "'{}' and '{}' the same".format(*names) in failure([folder(tmp_path, labels="number")])


def test_a_flat_folder_with_a_stray_subfolder(tmp_path):
    touch(tmp_path, "a.jpg", "b.jpg", "extra/notes.txt")
    for inside in range(2):
        message = failure([folder(tmp_path)])
        assert f"(2) than in them ({inside}); give `labels: none`" in message
        found = rows([folder(tmp_path, labels="none")])
        assert [Path(row["path"]).name for row in found] == ["a.jpg", "b.jpg"]
        assert "label" not in found[0]
        touch(tmp_path, "extra/c.jpg")
    assert listing(tmp_path, classes="extra") == [("extra/c.jpg", 0)]
    assert "not both" in failure([folder(tmp_path, classes="extra", labels="none")], status=2)


@pytest.mark.parametrize("params", [{"classes": "a,b"}, {"labels": "number"}])
def test_labels_cannot_be_asked_of_a_flat_folder(tmp_path, params):
    touch(tmp_path, "a.jpg")
    assert "needs a folder for each class" in failure([folder(tmp_path, **params)])


def test_images_of_other_kinds_are_counted(tmp_path):
    def counters():
        return summary([folder(tmp_path)])["operators"][0]["counters"]

    touch(tmp_path, "a/1.gif", "a/2.HEIC", "a/b/3.gif", "a/notes.txt")
    assert "but 3 of other kinds (.gif, .heic)" in failure([folder(tmp_path)])
    touch(tmp_path, "a/4.jfif")
    assert "1 images of the usual kinds, but 3 of other kinds" in failure([folder(tmp_path)])
    assert listing(tmp_path, extensions="jfif") == [("a/4.jfif", 0)]
    touch(tmp_path, "a/5.png", "a/6.png")
    assert counters() == {"images left out for their extension (.gif, .heic)": 3}
    touch(tmp_path, "5.jpg")
    assert counters() == {
        "images left out for being in no class folder or for their extension (.gif, .heic)": 4
    }


def test_any_file_name_stays_text(tmp_path):
    touch(tmp_path, 'a/"\\\n\t$x.jpg', "a/" + os.fsdecode(b"caf\xe9.jpg"))
    assert listing(tmp_path) == [('a/"\\\n\t$x.jpg', 0), ("a/caf\ufffd.jpg", 0)]


def test_links_are_followed(tmp_path):
    touch(tmp_path, "elsewhere/1.jpg", "data/b/2.jpg")
    (tmp_path / "data/a").symlink_to(tmp_path / "elsewhere")
    assert listing(tmp_path / "data") == [("a/1.jpg", 0), ("b/2.jpg", 1)]


@pytest.mark.parametrize(
    "link,target", [("b/up", ".."), ("b/up", "."), ("b/up", "../.."), ("c", ".")]
)
def test_a_link_in_a_circle_is_named(tmp_path, link, target):
    touch(tmp_path, "data/b/2.jpg")
    link = tmp_path / "data" / link
    link.symlink_to(target)
    assert f"{link} is a link back to {link.resolve()}," in failure([folder(tmp_path / "data")])


@pytest.mark.parametrize("link", ["b", "002.Gull", "a/more"])
@pytest.mark.parametrize("circular", [False, True])
def test_a_broken_link_to_a_folder_is_an_error(tmp_path, link, circular):
    touch(tmp_path, "a/1.jpg", "c/1.jpg")
    name = Path(link).name
    (tmp_path / link).symlink_to(name if circular else "gone")
    cause = f"{name}, which leads in a circle" if circular else "gone, which does not exist"
    assert f"'{name}' is a link to {cause}" in failure([folder(tmp_path)])


def test_a_broken_link_among_the_training_sets_classes_is_an_error(tmp_path):
    touch(tmp_path, "train/b/1.jpg", "val/b/1.jpg")
    (tmp_path / "train/a").symlink_to("gone")
    assert "'a' is a link to" in failure([folder(tmp_path / "val", classes=tmp_path / "train")])


def test_broken_links_to_files_do_not_stop_the_listing(tmp_path):
    touch(tmp_path, "a/1.jpg")
    for link in ("cover.jpg", "a/1.json"):
        (tmp_path / link).symlink_to("gone")
    assert listing(tmp_path) == [("a/1.jpg", 0)]


def test_unreadable_files_are_bad_samples(tmp_path):
    touch(tmp_path, "a/good.jpg", "a/huge.jpg")
    os.truncate(tmp_path / "a/huge.jpg", 2**31)
    os.mkfifo(tmp_path / "a/pipe.jpg")
    (tmp_path / "a/broken.jpg").symlink_to("nowhere")
    listed = summary([folder(tmp_path, on_error="skip")])["bad_samples"]
    causes = ["No such file", "limit is 1 GiB", "not a regular file"]
    assert all(cause in bad["message"] for cause, bad in zip(causes, listed, strict=True))


def test_a_missing_or_empty_folder_is_named(tmp_path):
    assert f"{tmp_path}/x: cannot open the folder" in failure([folder(tmp_path / "x")])
    assert f"{tmp_path} has no images" in failure([folder(tmp_path)])


@pytest.mark.skipif("san" in BUILD.name, reason="a sanitizer takes memory for each thread")
def test_workers_share_one_list_of_files(tmp_path):
    deep = tmp_path.joinpath("class", *["x" * 200] * 5)
    touch(deep, *(f"{i}.jpg" for i in range(20000)))
    one, many = (
        summary([folder(tmp_path)], "--steps", 100, "--workers", count)["peak_resident_bytes"]
        for count in (1, 16)
    )
    list_size = 20000 * 1000
    assert one > list_size and many - one < list_size / 2


def test_killed_and_concurrent_jobs_leave_nothing_behind(tmp_path):
    touch(tmp_path, *(f"data/a/{i}.jpg" for i in range(50)))
    (tmp_path / "p.yaml").write_text("[image_folder: {path: data}, shuffle]")
    before = sorted(tmp_path.rglob("*"))
    jobs = [
        subprocess.Popen(
            [BUILD / "feedline", "dump", "p.yaml", "--seconds", "600"],
            cwd=tmp_path,
            env={"HOME": str(tmp_path), "TMPDIR": str(tmp_path)},
            stdout=subprocess.PIPE,
        )
        for _ in range(4)
    ]
    firsts = {job.stdout.readline() for job in jobs}
    for job in jobs:
        assert Path(f"/proc/{job.pid}/maps").read_text().count("/dev/shm") == 0
        job.kill()
        job.communicate()
        assert job.returncode == -signal.SIGKILL
    assert len(firsts) == 1 and sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("dtype", ["u1", "i1", "i2", "i4", "f4", "f8"])
def test_idx_of_every_type(tmp_path, dtype, compress):
    images = np.random.default_rng(0).uniform(0, 120, (5, 3, 4)).astype(dtype)
    source = idx(tmp_path, images, np.array([3, 1, 4, 1, 500], "i2"), compress)
    result = arrays([source])
    assert result[0].dtype == dtype and difference(result, images[..., None]) == 0
    assert values([source], "label") == [3, 1, 4, 1, 500]


GOOD = idx_bytes(np.arange(60, dtype=np.uint8).reshape(5, 3, 4))
PACKED = gzip.compress(GOOD)


@pytest.mark.parametrize(
    "content,cause",
    [
        (b"", "cut off"),
        (GOOD[:-1], "cut off"),
        (GOOD + b"x", "more data than its header says"),
        (GOOD[:4] + b"\xff" * 12, "cut off"),
        (GOOD[:4] + b"\0" * 4 + GOOD[8:16], "no records"),
        (b"<html>", "not an IDX file"),
        (PACKED[:-4], "cut off"),
        (PACKED[:-8] + b"\0" * 4 + PACKED[-4:], "damaged"),
    ],
    ids=range(8),
)
def test_a_damaged_idx_file_is_refused(tmp_path, content, cause):
    (tmp_path / "images").write_bytes(content)
    assert cause in failure([{"idx": {"images": tmp_path / "images"}}])


def test_idx_files_that_do_not_belong_together(tmp_path):
    images, labels = np.zeros((3, 2, 2), np.uint8), np.zeros(4, np.uint8)
    assert "3 images, but" in failure([idx(tmp_path, images, labels)])
    assert "like a file of labels" in failure([idx(tmp_path, labels, images)], status=2)
