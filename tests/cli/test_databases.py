"""The sources lmdb and mindrecord."""

import random
import shutil

import lmdb
import numpy as np
import pytest
from harness import (
    BUILD,
    arrays,
    assert_repeats_and_resumes,
    execute,
    failure,
    noise,
    rows,
    save,
    shared,
    values,
)
from record_oracles import Datum, dumped, read_mindrecord, write_mindrecord


def write_lmdb(path, items, name=None, **options):
    with lmdb.open(str(path), map_size=1 << 26, max_dbs=2, sync=False) as environment:
        database = environment.open_db(name, **options)
        with environment.begin(write=True, db=database) as transaction:
            for key, value in items:
                transaction.put(key, value)
    return [{"lmdb": {"path": path}}]


def read_lmdb(path):
    with lmdb.open(str(path), readonly=True, lock=False) as environment:
        return [dumped(list(item)) for item in environment.begin().cursor()]


def pairs(pipeline):
    return [[row["key"], row["value"]] for row in rows(pipeline)]


def test_a_public_lmdb_reads_as_the_library_reads_it():
    assert pairs([{"lmdb": {"path": shared("lmdb/plain")}}]) == read_lmdb(shared("lmdb/plain"))


def test_a_deep_tree_with_large_values_and_a_history(tmp_path):
    draw = random.Random(1)
    for _ in range(3):
        items = [
            (b"%0200d" % draw.randrange(900), draw.randbytes(draw.choice([0, 9, 700, 9000])))
            for _ in range(400)
        ]
        pipeline = write_lmdb(tmp_path, items)
        assert pairs(pipeline) == read_lmdb(tmp_path)
    assert_repeats_and_resumes([*pipeline, "shuffle", {"take": {"count": 5}}])


def test_small_records_of_two_databases_in_batches(tmp_path):
    draw, paths = random.Random(2), [tmp_path / "a", tmp_path / "b"]
    for path in paths:
        write_lmdb(
            path, [(b"%d" % draw.randrange(10**6), draw.randbytes(n % 90)) for n in range(700)]
        )
    stored = [*read_lmdb(paths[0]), *read_lmdb(paths[1])]
    for order in ([], ["shuffle"]):
        batches = rows([{"lmdb": {"path": paths}}, *order, {"batch": {"size": 200}}])
        found = [row for b in batches for row in zip(b["index"], b["key"], b["value"], strict=True)]
        assert sorted(found) == [(index, *pair) for index, pair in enumerate(stored)]


def test_named_databases(tmp_path):
    write_lmdb(tmp_path, [(b"k", b"v")], b"train")
    pipeline = write_lmdb(tmp_path, [(b"k", b"1"), (b"k", b"2")], b"many", dupsort=True)
    assert "give `database`: many, train" in failure(pipeline, status=2)
    assert pairs([{"lmdb": {"path": tmp_path, "database": "train"}}]) == [dumped([b"k", b"v"])]
    assert "MDB_DUPSORT" in failure([{"lmdb": {"path": tmp_path, "database": "many"}}])


def test_caffe_datums(tmp_path):
    def database(name, **fields):
        return write_lmdb(tmp_path / name, [(b"0", Datum(label=5, **fields).SerializeToString())])

    rgb = noise(4, 6)
    size = {"channels": 3, "height": 4, "width": 6}
    planes = rgb.transpose(2, 0, 1)
    raw = database("raw", data=planes[::-1].tobytes(), **size)
    assert "give `bgr: true`" in failure(raw, status=2)
    raw[0]["lmdb"]["bgr"] = True
    floats = database("floats", float_data=planes.ravel().tolist(), **size)
    files = database("files", data=save(tmp_path / "a.png", rgb).read_bytes(), encoded=True)
    for pipeline in (raw, floats, [*files, "decode_image"]):
        assert (arrays([*pipeline, {"batch": {"size": 1}}])[0] == rgb).all()
        assert values(pipeline, "label") == [5]
    assert (arrays([{"lmdb": {"path": tmp_path / "raw", "bgr": False}}])[0] == rgb[..., ::-1]).all()
    database("short", data=b"abc", **size)
    assert "does not fill 3 planes" in failure(
        [{"lmdb": {"path": tmp_path / "short", "values": "datum"}}]
    )


def assert_survives_damage(path, places):
    whole, draw = path.read_bytes(), random.Random(2)
    path.write_bytes(whole[:-3])
    assert "cut off" in execute(BUILD / "feedline", "info", path).stderr
    for _ in range(15):
        damaged = bytearray(whole)
        damaged[draw.choice(places)] ^= 1 << draw.randrange(8)
        path.write_bytes(damaged)
        result = execute(BUILD / "feedline", "pack", path, path.with_name("out"), "--force")
        assert result.returncode == 0 or str(path) in result.stderr
        assert result.returncode in (0, 1, 2)


def test_a_damaged_lmdb_raises_no_signal(tmp_path):
    write_lmdb(tmp_path, [(b"%04d" % i, bytes(900)) for i in range(12)])
    pages = range(0, (tmp_path / "data.mdb").stat().st_size, 4096)
    assert_survives_damage(tmp_path / "data.mdb", [page + i for page in pages for i in range(24)])


@pytest.mark.parametrize("pattern", ["sns", "testdata", "aclImdb.mindrecord?"])
def test_public_mindrecords(pattern):
    files = sorted(shared("mindrecord").glob(pattern))
    wanted = [row for file in files for row in read_mindrecord(file)]
    for index, (row, own) in enumerate(
        zip(rows([{"mindrecord": {"path": files[-1]}}]), wanted, strict=True)
    ):
        assert row.pop("index") == index and row.keys() == own.keys()
        for name, value in own.items():
            if np.asarray(value).dtype == float:
                assert np.array_equal(np.float32(row[name]), np.float32(value))
            else:
                assert row[name] == dumped(value)


def test_mindrecords_of_many_pages_and_files(tmp_path):
    groups = [[(g * 10 + i - 5, [2**40 * g, -i][: i + g % 2]) for i in range(3)] for g in range(5)]
    names = ["a.mindrecord0", "a.mindrecord1", "a.mindrecord2"]
    for name, own in zip(names, [groups, [], groups[:1]], strict=True):
        write_mindrecord(tmp_path / name, own, names)
    (tmp_path / "a.mindrecord0.db").write_bytes(b"SQLite format 3\0")
    wanted = [row for group in [*groups, groups[0]] for row in group]
    for path in (tmp_path / names[1], tmp_path, tmp_path / "a.*"):
        pipeline = [{"mindrecord": {"path": path}}]
        assert [(row["label"], row["ids"]) for row in rows(pipeline)] == wanted
    alone = {"path": [tmp_path / names[2]], "fields": {"y": "label"}}
    assert values([{"mindrecord": alone}], "y") == [-5, -4, -3]
    assert_repeats_and_resumes([*pipeline, {"category": {"per_class": 1}}, "shuffle"])
    whole = tmp_path / "whole"
    shutil.copytree(tmp_path, whole)
    (tmp_path / names[2]).unlink()
    for path in (f"{tmp_path}/", [whole, tmp_path], 2 * [tmp_path], f"{tmp_path}/{{whole,.}}"):
        message = failure([{"mindrecord": {"path": path}}])
        assert "one of 3 files, of which its folder has 2" in message
    assert len(rows(pipeline)) == 15


def test_damaged_and_encrypted_mindrecords(tmp_path):
    path = write_mindrecord(tmp_path / "a.mindrecord", [[(1, [2, 3])], [(4, [5])]])
    whole = path.read_bytes()
    assert_survives_damage(path, [2048 + 256 * page + i for page in range(3) for i in range(20)])
    path.write_bytes(whole + b"ENCRYPT")
    assert f"{path}: it is encrypted" in failure([{"mindrecord": {"path": path}}])
