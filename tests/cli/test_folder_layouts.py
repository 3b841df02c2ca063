"""Image folders whose subfolders are not classes: splits, parts, and Hugging Face's metadata."""

import base64
import json

import pytest
from harness import (
    BUILD,
    assert_repeats_and_resumes,
    execute,
    failure,
    feedline,
    folder,
    rows,
    shards,
    summary,
    values,
)
from tables import columns
from test_sources import touch


def classes(*pipeline):
    return columns(*pipeline)["label"]["classes"]


def fill(root, *folders):
    touch(root, *(f"{name}/1.jpg" for name in folders))


@pytest.mark.parametrize(
    "names, words",
    [
        (["train", "val"], "look like splits"),
        (["Testing", "Training"], "look like splits"),
        (["dev", "eval"], "look like splits"),
        (["seg_pred", "seg_test", "seg_train"], "look like splits"),
        (["annotations", "train2014", "val2017"], "look like splits"),
        (["testA", "trainA", "trainB"], "look like splits"),
        (["images", "labels"], "their annotations"),
        (["Annotations", "JPEGImages"], "their annotations"),
        (["train_images", "train_masks"], "their annotations"),
        (["JPEGImages", "SegmentationClass"], "their annotations"),
        (["gtFine", "leftImg8bit"], "their annotations"),
        (["ground_truth", "images"], "their annotations"),
        (["depth", "rgb"], "their annotations"),
        (["input", "target"], "their annotations"),
        (["mask", "original"], "their annotations"),
        (["train", "train_masks"], "their annotations"),
        (["train", "trainannot"], "their annotations"),
        (["PublicTest", "Training"], "look like splits"),
        (["images"], "the same label"),
        (["train"], "the same label"),
    ],
)
def test_splits_and_parts_are_classes_only_if_they_are_listed(tmp_path, names, words):
    fill(tmp_path, *names)
    message = failure([folder(tmp_path)], status=2)
    assert words in message and "`classes`" in message
    assert values([folder(tmp_path, classes=names)], "label") == list(range(len(names)))


@pytest.mark.parametrize(
    "names",
    [
        ["bus", "mask", "train"],
        ["bullet_train", "test_tube"],
        ["mask_images", "no_mask_images"],
        ["label_0", "label_1"],
        ["images", "tables"],
        ["cat"],
    ],
)
def test_classes_with_such_words_need_no_parameter(tmp_path, names):
    fill(tmp_path, *names)
    assert classes(folder(tmp_path)) == names


@pytest.mark.parametrize(
    "first, second",
    [
        ("photos/2007_{:04}.jpg", "outlines/2007_{:04}.jpg"),
        ("photos/{:04}731.jpg", "outlines/{:04}731_mask.png"),
        ("photos/{}.jpg", "masks/{}.png"),
        ("photos/train/a{}.jpg", "outlines/train/b{}.jpg"),
    ],
)
def test_parts_are_told_by_their_files(tmp_path, first, second):
    touch(tmp_path, *(name.format(i) for name in (first, second) for i in range(40)))
    assert "not classes" in failure([folder(tmp_path)], status=2)
    names = [name.split("/")[0] for name in (first, second)]
    assert classes(folder(tmp_path, classes=names)) == names


@pytest.mark.parametrize(
    "patterns",
    [
        ["cat/{:04}.jpg", "dog/{:04}.jpg"],
        ["fake/img_{}.png", "real/img_{}.jpg"],
        ["mask/{}.jpg", "no_mask/{}.png", "normal/{}.jpg"],
        ["cat/cat.{}.7.jpg", "dog/dog.{}.7.jpg"],
        ["n01/images/{}.jpg", "n02/images/{}.jpg"],
        [f"{letter}/font_{{}}_12.png" for letter in "abcde"],
    ],
)
def test_classes_may_name_their_files_alike(tmp_path, patterns):
    touch(tmp_path, *(name.format(i) for name in patterns for i in range(40)))
    assert classes(folder(tmp_path)) == [name.split("/")[0] for name in patterns]


def test_a_path_at_the_wrong_level_is_refused(tmp_path):
    fill(tmp_path / "nested", "pets/cat", "pets/dog")
    assert f"give the path {tmp_path}/nested/pets," in failure(
        [folder(tmp_path / "nested")], status=2
    )
    fill(tmp_path / "mixed", "cat/train", "cat/test", "dog/train", "dog/test")
    assert "the splits 'train' and 'test'" in failure([folder(tmp_path / "mixed")], status=2)
    assert values([folder(tmp_path / "mixed", classes="cat,dog")], "label") == [0, 0, 1, 1]


def test_info_and_pack_refuse_a_folder_of_splits(tmp_path):
    fill(tmp_path / "data", "train/cat", "val/cat")
    for command in ["info", tmp_path / "data"], ["pack", tmp_path / "data", tmp_path / "out"]:
        result = execute(BUILD / "feedline", *command)
        assert result.returncode == 2 and f"such as {tmp_path}/data/train" in result.stderr
    assert not (tmp_path / "out").exists()


RECORDS = [
    {"file_name": "part1/3.jpg", "label": "dog", "text": "a dog, asleep"},
    {"file_name": "part0/0.jpg", "label": "cat", "text": "a cat"},
    {"file_name": "part0/1.gif", "label": "dog", "text": "a dog"},
    {"file_name": "2.jpg", "label": "cat", "text": "two cats"},
    {"file_name": "2.jpg", "label": "cat", "text": "a pair of cats"},
]


def describe(root, records, kind="jsonl"):
    """Each image's bytes are its `file_name`."""
    touch(root, *(record["file_name"] for record in records if "file_name" in record))
    root.mkdir(exist_ok=True)
    if kind == "jsonl":
        lines = map(json.dumps, records)
    else:
        lines = [",".join(records[0]), *(",".join(map(json.dumps, r.values())) for r in records)]
    (root / f"metadata.{kind}").write_text("\n".join(lines))


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_the_metadatas_rows_are_the_records(tmp_path, kind):
    root = tmp_path / "data"
    describe(root, RECORDS, kind)
    touch(root, "part0/unlisted.jpg")
    assert rows([folder(root)]) == [
        {
            "image": base64.b64encode(record["file_name"].encode()).decode(),
            "label": ["cat", "dog"].index(record["label"]),
            "text": record["text"],
            "path": f"{root}/{record['file_name']}",
            "index": index,
        }
        for index, record in enumerate(RECORDS)
    ]
    counters = summary([folder(root)])["operators"][0]["counters"]
    assert counters == {"images left out for having no row in the metadata": 1}
    assert classes(folder(root, metadata=False)) == ["part0", "part1"]
    assert_repeats_and_resumes([folder(root), "shuffle"])
    assert execute(BUILD / "feedline", "pack", root, tmp_path / "out").returncode == 0
    assert values([shards(tmp_path / "out")], "label") == [1, 0, 1, 0, 0]
    assert classes(shards(tmp_path / "out")) == ["cat", "dog"]


def test_a_state_does_not_resume_once_a_label_has_changed(tmp_path):
    root, state = tmp_path / "data", tmp_path / "state"
    describe(root, RECORDS)
    feedline("run", [folder(root)], "--steps", 1, "--save-state", state)
    describe(root, [*RECORDS[:-1], {**RECORDS[-1], "label": "dog"}])
    assert "from other data" in failure([folder(root)], "--resume", state, status=2)


def test_further_files_are_loaded_from_the_metadatas_folder(tmp_path):
    touch(tmp_path, "masks/1.png")
    describe(tmp_path, [{"file_name": "images/1.jpg", "mask_file_name": "masks/1.png"}])
    load = {"load_file": {"column": "mask_file_name", "to": "mask"}}
    assert values([folder(tmp_path), load], "mask") == [base64.b64encode(b"masks/1.png").decode()]


def test_records_can_be_chosen_by_the_metadatas_columns(tmp_path):
    describe(tmp_path, RECORDS)
    dogs = {"category": {"values": "dog"}}
    assert values([folder(tmp_path), dogs], "index") == [0, 2]
    captions = sorted(record["text"] for record in RECORDS)
    found = values([folder(tmp_path), {"encode_label": {"column": "text"}}], "text")
    assert found == [captions.index(record["text"]) for record in RECORDS]


def test_each_folder_may_have_its_own_metadata(tmp_path):
    describe(tmp_path / "a", [{"file_name": "./1.jpg", "label": "dog"}])
    describe(tmp_path / "b", [{"file_name": "1.jpg", "label": "cat"}])
    found = [(row["path"], row["label"]) for row in rows([folder(tmp_path)])]
    assert found == [(f"{tmp_path}/a/1.jpg", 1), (f"{tmp_path}/b/1.jpg", 0)]
    fill(tmp_path, "c")
    assert "no row for 1 of its images" in failure([folder(tmp_path)], status=2)
    describe(tmp_path / "c", [{"file_name": "1.jpg", "label": "cat"}], "csv")
    assert "in two formats" in failure([folder(tmp_path)])


def test_given_classes_number_the_metadatas_labels(tmp_path):
    describe(tmp_path / "train", RECORDS)
    describe(tmp_path / "val", RECORDS[:1])
    for given in ["cat", "dog"], tmp_path / "train":
        assert values([folder(tmp_path / "val", classes=given)], "label") == [1]
    assert "'dog' is not among the classes" in failure([folder(tmp_path / "val", classes=["cat"])])
    assert "look like splits" in failure([folder(tmp_path)], status=2)


def test_other_columns_come_as_they_are(tmp_path):
    record = {"label": 7, "path": "x", "objects": {"area": [1.5, 2]}}
    describe(tmp_path, [{"file_name": "a/1.jpg", **record}])
    [row] = rows([folder(tmp_path)])
    assert (row["label"], row["table_path"], row["objects.area"]) == (7, "x", [1.5, 2])


def test_metadata_that_leaves_out_most_images_must_be_asked_for(tmp_path):
    touch(tmp_path, *(f"{name}/{i}.jpg" for name in ("cat", "dog") for i in range(3)))
    describe(tmp_path, [{"file_name": f"{name}/0.jpg", "label": name} for name in ("cat", "dog")])
    message = failure([folder(tmp_path)], status=2)
    assert "no row for 4" in message and "`metadata: false`" in message
    assert values([folder(tmp_path, metadata=False)], "label") == [0, 0, 0, 1, 1, 1]
    assert values([folder(tmp_path, metadata=True)], "label") == [0, 1]


def test_images_that_further_columns_name_need_no_rows(tmp_path):
    touch(tmp_path, "masks/1.png", "depth/1.png")
    describe(tmp_path, [{"file_name": "1.jpg", "mask": "masks/1.png", "depth": "depth/1.png"}])
    assert values([folder(tmp_path)], "depth") == ["depth/1.png"]


@pytest.mark.parametrize("link, target", [("link", ""), ("link/note.txt", "note.txt")])
def test_a_row_cannot_follow_a_link_out_of_the_folder(tmp_path, link, target):
    root = tmp_path / "data"
    touch(tmp_path, "private/note.txt")
    (root / link).parent.mkdir(parents=True)
    (root / link).symlink_to(tmp_path / "private" / target)
    (root / "metadata.csv").write_text("file_name,label\nlink/note.txt,cat\n")
    assert "`outside: true`" in failure([folder(root, on_error="skip")])
    assert execute(BUILD / "feedline", "pack", root, tmp_path / "out").returncode != 0
    wanted = base64.b64encode(b"private/note.txt").decode()
    assert values([folder(root, outside=True)], "image") == [wanted]


def test_rows_follow_links_into_hugging_faces_blobs(tmp_path):
    repository = tmp_path / "datasets--a--b"
    root = repository / "snapshots/main/train"
    touch(repository, "blobs/1")
    root.mkdir(parents=True)
    (root / "1.jpg").symlink_to("../../../blobs/1")
    (root / "metadata.csv").write_text("file_name,label\n1.jpg,cat\n")
    (tmp_path / "link").symlink_to(root)
    assert values([folder(tmp_path / "link")], "image") == [base64.b64encode(b"blobs/1").decode()]


def test_captions_without_labels_do_not_silently_replace_class_folders(tmp_path):
    describe(tmp_path, [{"file_name": f"{name}/1.jpg", "text": name} for name in "ba"])
    message = failure([folder(tmp_path)], status=2)
    assert "no `label`" in message and "`metadata: true`" in message
    assert list(rows([folder(tmp_path, metadata=True)])[0]) == ["image", "text", "path", "index"]
    assert values([folder(tmp_path, metadata=False)], "label") == [0, 1]
    assert values([folder(tmp_path, classes="a,b")], "label") == [0, 1]


def test_a_table_that_is_not_hugging_faces(tmp_path):
    fill(tmp_path, "cat", "dog")
    describe(tmp_path, [{"camera": "x", "year": 2020}], "csv")
    assert values([folder(tmp_path)], "label") == [0, 1]
    describe(tmp_path, [{"id": "1.jpg", "label": "cat"}], "csv")
    assert "no `file_name`" in failure([folder(tmp_path)])
    (tmp_path / "metadata.csv").rename(tmp_path / "metadata.parquet")
    assert "`metadata: false`" in failure([folder(tmp_path)])
    assert values([folder(tmp_path, metadata=False)], "label") == [0, 1]


def test_bad_rows_are_bad_samples(tmp_path):
    root = tmp_path / "data"
    touch(tmp_path, "outside.jpg", "data/a/1.jpg")
    causes = {
        '{"file_name": "../outside.jpg", "label": "a"}': "not a path inside",
        '{"file_name": "a\\\\..\\\\..\\\\outside.jpg", "label": "a"}': "not a path inside",
        json.dumps({"file_name": f"{tmp_path}/outside.jpg", "label": "a"}): "not a path inside",
        '{"file_name": "missing.jpg", "label": "a"}': "No such file",
        '{"label": "a"}': "`file_name` is empty",
        '{"file_name": "a/1.jpg"}': "`label` is empty",
        '{"file_name": ': "line 8",
    }
    lines = ['{"file_name": "a\\\\1.jpg", "label": "a"}', *causes]
    (root / "metadata.jsonl").write_text("\n".join(lines) + "\n")
    result = json.loads(feedline("run", [folder(root, on_error="skip")], "--json").stdout)
    assert result["samples"] == 1
    bad = sorted(result["bad_samples"], key=lambda sample: sample["index"])
    for sample, cause in zip(bad, causes.values(), strict=True):
        assert cause in sample["message"]
