"""The source `shards`, and `verify`, on sound and damaged datasets."""

import json
import random
import re
import resource
import shutil

import numpy as np
import pytest
import shard_oracle as oracle
from harness import BUILD, execute, failure, feedline, idx, rows, shards, values
from shard_oracle import column

COLUMNS = [
    column("image", "uint8", [300]),
    column("weight", "uint8"),
    column("patient", "text"),
    column("label", "int64", classes=["a", "b", "c"]),
]
RECORDS = oracle.generate(COLUMNS, 30)
for number, record in enumerate(RECORDS):
    record["weight"] = np.array(number % 2)
    record["patient"] = np.array(b"p%d" % (number // 3), object)
    record["label"] = np.array(number % 3)
DUMPED = oracle.as_dumped(COLUMNS, RECORDS)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Three shards of ten records, and of one size."""
    folder = tmp_path_factory.mktemp("original")
    source = oracle.write(folder / "source", COLUMNS, RECORDS)
    packed = feedline("pack", source, folder / "packed", "--shard-size", "3.8K")
    assert "30 records in 3 shards" in packed.stdout
    return folder / "packed"


@pytest.fixture
def dataset(original, tmp_path):
    return shutil.copytree(original, tmp_path / "dataset")


def test_several_datasets_read_as_one(original, dataset):
    labels = [row["label"] for row in DUMPED]
    assert values([shards([original, dataset])], "label") == 2 * labels
    assert values([shards("$data")], "index", f"data={original},{dataset}") == list(range(60))
    assert values([shards(dataset.rename(dataset.with_name("a,b")))], "label") == labels


def test_a_manifest_is_not_taken_for_its_folder(original):
    assert "give the folder" in failure([shards(original / "manifest.json")], status=2)


def test_an_empty_or_lost_manifest_is_named(dataset):
    (dataset / "manifest.json").write_bytes(b"")
    assert "manifest.json: " in feedline("info", dataset, status=1).stderr
    (dataset / "manifest.json").unlink()
    assert "has no manifest.json" in feedline("info", dataset, status=1).stderr


def test_datasets_that_disagree_are_not_joined(original, tmp_path):
    renamed = [*COLUMNS[:3], column("label", "int64", classes=["a", "c", "b"])]
    for name, columns, message in [
        ("classes", renamed, "is 'b' in the first and 'c' in the second"),
        ("columns", COLUMNS[:2], "the first has the columns"),
    ]:
        other = oracle.write(tmp_path / name, columns, RECORDS)
        assert message in failure([shards([original, other])], status=2)


def test_a_saved_state_knows_a_moved_dataset_from_another(dataset, tmp_path):
    state = tmp_path / "state"
    whole = values([shards(dataset), "shuffle"], "index")
    feedline("run", [shards(dataset), "shuffle"], "--steps", 7, "--save-state", state)
    moved = dataset.rename(tmp_path / "moved")
    resumed = values([shards(moved, keep_records=0), "shuffle"], "index", "--resume", state)
    assert resumed == whole[7:]
    feedline("pack", [shards(moved), "shuffle"], dataset, "--shard-size", "3.8K")
    assert "data" in failure([shards(dataset), "shuffle"], "--resume", state, status=2)


def test_shard_operators_choose_by_columns_without_the_payloads(dataset):
    for shard in oracle.read_manifest(dataset)["shards"]:
        with (dataset / shard["file"]).open("r+b") as file:
            file.write(bytes(shard["table_offset"]))

    def chosen(operator):
        """Each is reported as skipped, since its payload is gone."""
        source = shards(dataset, on_error="skip")
        errors = feedline("run", [source, operator]).stderr.splitlines()
        assert all("payload has a wrong checksum" in line for line in errors)
        return {int(re.search(r"(?:record|sample) (\d+)", line)[1]) for line in errors}

    def split(**params):
        return chosen({"split": {"parts": {"a": 0.5, "b": 0.5}, "part": "a", **params}})

    assert chosen({"category": {"column": "label", "values": [1]}}) == set(range(1, 30, 3))
    weighted = {"count": 500, "replacement": True, "weights": "weight"}
    assert chosen({"sample": weighted}) == set(range(1, 30, 2))
    assert sorted(index % 3 for index in split(stratify="label")) == sorted(5 * [0, 1, 2])
    grouped = split(group="patient")
    assert 0 < len(grouped) < 30 and len(grouped) == 3 * len({index // 3 for index in grouped})


def cut(path):
    path.write_bytes(path.read_bytes()[:-1])


def swap(path):
    shutil.copyfile(path.with_name("shard-00002.mdb"), path)


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (cut, "cut off"),
        (lambda path: path.write_bytes(b""), "cut off"),
        (lambda path: path.unlink(), "No such file"),
        (swap, "swapped"),
    ],
)
def test_a_cut_missing_or_swapped_shard_is_named(dataset, harm, message):
    shard = dataset / "shard-00001.mdb"
    harm(shard)
    for error in (failure([shards(dataset)]), feedline("verify", dataset, status=1).stderr):
        assert str(shard) in error and message in error and "shard-00000" not in error


def test_flipped_bytes_give_an_error_or_the_right_data(dataset):
    draw = random.Random(1)
    statuses = set()
    for attempt in range(20):
        shard = dataset / f"shard-0000{attempt % 3}.mdb"
        sound = shard.read_bytes()
        flipped = bytearray(sound)
        flipped[draw.choice([i for i, byte in enumerate(sound) if byte or i < 200])] ^= 0xFF
        shard.write_bytes(flipped)
        assert str(shard) in feedline("verify", dataset, status=1).stderr
        pipeline = json.dumps([shards(str(dataset))])
        result = execute(BUILD / "feedline", "dump", "-", text=pipeline)
        delivered = [json.loads(line) for line in result.stdout.splitlines()]
        assert delivered == DUMPED[: len(delivered)]
        assert result.returncode == (len(delivered) < 30)
        assert result.returncode == 0 or str(shard) in result.stderr
        statuses.add(result.returncode)
        shard.write_bytes(sound)
    assert 1 in statuses


def test_a_damaged_record_can_be_skipped(dataset):
    shard = dataset / "shard-00001.mdb"
    image = RECORDS[14]["image"].astype("u1").tobytes()
    shard.write_bytes(shard.read_bytes().replace(image, image[::-1]))
    assert rows([shards(dataset, on_error="skip")]) == DUMPED[:14] + DUMPED[15:]


def test_thousands_of_shards_work_under_1024_descriptors(tmp_path):
    def limited(*arguments, pipeline=None):
        result = execute(
            *(BUILD / "feedline", *arguments),
            text=json.dumps(pipeline, default=str),
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024)),
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    source, many = idx(tmp_path, np.arange(2000, dtype="i4")[:, None]), tmp_path / "many"
    assert "2000 shards" in limited("pack", "-", many, "--shard-size", 1, pipeline=[source])
    reader = [shards(many, keep_records=0), "shuffle"]
    pipeline = [{"concat": {"inputs": 3 * [reader]}}, "shuffle", {"batch": {"size": 100}}]
    steps = map(json.loads, limited("dump", "-", "--workers", 4, pipeline=pipeline).splitlines())
    images = [image for step in steps for (image,) in step["image"]]
    assert sorted(images) == sorted(3 * list(range(2000)))
    limited("verify", many)
    shutil.rmtree(many)
