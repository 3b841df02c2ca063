import gzip
import random
import zlib

import numpy as np
import pytest
from harness import assert_repeats_and_resumes, failure, plan, rows, shared, summary, values
from record_oracles import dumped, example, frame, read_examples


def source(path, **params):
    return [{"tfrecord": {"path": path, **params}}]


def write(path, payloads):
    path.write_bytes(b"".join(map(frame, payloads)))
    return path


@pytest.mark.parametrize(
    "name", ["all_types.tfrecord", "example.tfrecord", "text.tfrecord", "penguins.tfrecord.gz"]
)
def test_public_files_read_as_protobuf_reads_them(name):
    path = shared(f"tfrecord/{name}")
    data = gzip.decompress(path.read_bytes()) if name.endswith(".gz") else path.read_bytes()
    for row, wanted in zip(rows(source(path)), read_examples(data), strict=True):
        assert row.keys() == {*wanted, "index"}
        for feature, items in wanted.items():
            found = np.atleast_1d(row[feature])
            found = found.astype(np.float32) if isinstance(items[0], float) else found
            assert found.tolist() == dumped(items)


def test_a_sequence_example_is_refused_by_name_and_read_raw():
    path = shared("tfrecord/sequence_example.tfrecord")
    assert "it is a SequenceExample" in failure(source(path))
    assert len(values(source(path, raw=True), "record")) == 4


def test_the_records_decide_the_shapes(tmp_path):
    first = [example(a=1, b=[1.5, 2.5], c=[], d=b""), example(a=-(2**63), b=[0.0, 1.0], c=[4, 5])]
    write(tmp_path / "0.tfrecord", first)
    columns = {c["name"]: (c["dtype"], c["shape"]) for c in plan(source(tmp_path))["columns"]}
    assert columns == {
        "a": ("int64", []),
        "b": ("float32", [2]),
        "c": ("int64", [None]),
        "d": ("bytes", [None]),
        "index": ("int64", []),
    }
    write(tmp_path / "1.tfrecord", [example(a=[7, 8], b=[1, 2])])
    assert "its feature 'b' is int64, but the column is float32" in failure(source(tmp_path))
    assert values(source(tmp_path, features={"n": "a"}), "n") == [[1], [-(2**63)], [7, 8]]
    singles = source(tmp_path, features="a", singles="a", on_error="skip")
    assert values(singles, "a") == [1, -(2**63)]
    assert values(source(tmp_path / "0.tfrecord", lists="a"), "a") == [[1], [-(2**63)]]
    assert "no feature 'e'" in failure(source(tmp_path, features="e"), status=2)


def test_random_examples_alone_and_in_batches(tmp_path):
    draw = random.Random(0)

    def features():
        bits = draw.choice([7, 16, 56, 64])
        found = {
            "ints": [draw.getrandbits(draw.randint(1, bits)) for _ in range(draw.randrange(90))],
            "floats": [draw.randrange(99) / 8 for _ in range(3)],
            "word": draw.choice([b"", b"cat", b"a longer one"]),
            "label": draw.randrange(9),
        }
        found["ints"] = [(n + 2**63) % 2**64 - 2**63 for n in found["ints"]]
        return dict(draw.sample(list(found.items()), len(found)))

    written = [features() for _ in range(300)]
    payloads = [example(**row) for row in written]
    payloads[100] = payloads[100][:-1]
    del written[100]
    pipeline = source(write(tmp_path / "a", payloads), on_error="skip")
    batches = rows([*pipeline, {"pad_batch": {"size": 300}}])
    for name in "floats", "word", "label":
        expected = [dumped([row[name]])[0] if name == "word" else row[name] for row in written]
        assert values(pipeline, name) == expected == batches[0][name]
    padded = zip(batches[0]["ints"], batches[0]["ints_length"], strict=True)
    expected = [row["ints"] for row in written]
    assert values(pipeline, "ints") == expected == [ints[:length] for ints, length in padded]


def nested(number, *parts):
    content = b"".join(parts)
    return bytes([number << 3 | 2, len(content)]) + content


def feature_x(*lists):
    return nested(1, nested(1, nested(1, b"x"), nested(2, *lists)))


@pytest.mark.parametrize(
    "payload, expected",
    [
        (
            feature_x(nested(3, b"\x08\x05", nested(1, b"\x06\x07"), b"\x08\x80\x01")),
            [5, 6, 7, 128],
        ),
        (feature_x(nested(2, b"\x0d\0\0\x80\x3f" * 2)), [1, 1]),
        (feature_x(nested(1, nested(1, b"a")), b"\x20\x01", nested(3, b"\x10\x09\x08\x01")), 1),
        (feature_x(nested(3, b"\x08\x01")) + feature_x(nested(3, b"\x08\x02")), [2]),
        (feature_x(nested(3, nested(1, b"\x01\x80"))), None),
        (feature_x(nested(3, nested(1, bytes(60), b"\x80" * 10, bytes(9)))), None),
        (feature_x(nested(3, nested(1, b"\x80" * 10, bytes(70)))), None),
        (feature_x(nested(2, nested(1, bytes(5)))), None),
        (feature_x(nested(1, b"\x08\x01")), None),
        (feature_x() + b"\x18\x01", None),
    ],
    ids=range(10),
)
def test_forms_that_few_writers_use(tmp_path, payload, expected):
    pipeline = source(write(tmp_path / "a", [payload]))
    if expected is None:
        assert "it is not a tf.train.Example" in failure(pipeline)
    else:
        assert values(pipeline, "x") == [expected]


def test_the_last_of_many_small_records_has_its_say(tmp_path):
    path = tmp_path / "a"
    path.write_bytes(frame(example(n=1)) * 20_000 + frame(example(n=[2, 3], late=4)))
    for _ in ("scanned", "kept"):
        last = rows([*source(path), {"skip": {"count": 20_000}}])
        assert last == [{"late": [4], "n": [2, 3], "index": 20_000}]


def test_a_feature_that_the_scan_missed_is_not_lost_unnoticed(tmp_path):
    path = write(tmp_path / "a", [example(x=bytes(9 << 20)), example(x=bytes(5000), late=4)])
    assert "its feature 'late' was not met at open" in failure(source(path))
    assert summary(source(path, features="x"))["samples"] == 2
    assert "to go by 1 of them" in failure(source(path, features="late"), status=2)


def test_any_changed_byte_loses_its_own_record_alone(tmp_path):
    path = write(tmp_path / "a", [example(n=n) for n in (1, 2, 3)])
    whole, size = path.read_bytes(), len(frame(example(n=1)))
    for record, at in [(0, 0), (2, 1), *[(1, at) for at in (0, 5, 9, 12, size - 5, size - 1)]]:
        damaged = bytearray(whole)
        damaged[record * size + at] ^= 4
        path.write_bytes(damaged)
        assert f"({path}): the record at byte {record * size}: " in failure(source(path))
        assert values(source(path, on_error="skip"), "n") == [
            n for n in (1, 2, 3) if n != record + 1
        ]


@pytest.mark.parametrize("missing", [1, 5, 20])
def test_a_cut_tail_is_an_error(tmp_path, missing):
    path = write(tmp_path / "a", [example(n=n) for n in (1, 2, 3)])
    path.write_bytes(path.read_bytes()[:-missing])
    assert "the file is cut off in it" in failure(source(path))
    assert summary(source(path, on_error="skip"))["skipped"] == 1


def test_a_length_that_looks_like_gzip_and_a_file_of_another_kind(tmp_path):
    path = write(tmp_path / "a", [bytes(0x088B1F)])
    assert summary(source(path, raw=True))["samples"] == 1
    path.write_text("no records here, only words")
    assert f"{path}: it is not a TFRecord file" in failure(source(path))
    path.write_bytes(zlib.compress(frame(example(n=[1]))))
    assert "compressed with ZLIB" in failure(source(path))


def test_shard_operators_and_resume(tmp_path):
    path = write(tmp_path / "a", [example(label=n % 2, name=b"%d" % n) for n in range(9)])
    assert values([*source(path), {"category": {"values": [1]}}], "index") == [1, 3, 5, 7]
    assert_repeats_and_resumes([*source(path), "shuffle", {"batch": {"size": 2}}])
