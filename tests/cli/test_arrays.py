"""The sources npy, cifar and tokens."""

import pickle

import numpy as np
import pytest
from harness import arrays, assert_repeats_and_resumes, failure, plan, rows, values


def npy(path, array, **params):
    np.save(path, array, allow_pickle=True)
    return [{"npy": {"path": path, **params}}]


@pytest.mark.parametrize(
    "dtype", ["u1", "i1", ">u2", "i2", "u4", ">i4", "i8", "u8", "f2", "f4", ">f8", "?"]
)
def test_npy_rows_are_numpys(tmp_path, dtype):
    array = np.random.default_rng(0).uniform(0, 100, (3, 2, 4, 5)).astype(int).astype(dtype)
    stored = np.asfortranarray(array) if dtype in ("i2", ">f8") else array
    [found] = arrays([*npy(tmp_path / "a.npy", stored), {"batch": {"size": 3}}], column="data")
    assert found.dtype == array.dtype.newbyteorder("=") and np.array_equal(found, array)


def test_npy_strings_labels_and_several_files(tmp_path):
    names = ["cat", "", "żółw 🐢", "cat"]
    labels = npy(tmp_path / "y.npy", np.array(names), column="label")
    assert values(npy(tmp_path / "s.npy", np.array([b"a", b"a\0b"])), "data") == ["YQ==", "YQBi"]
    assert values([*labels, {"category": {"values": ["cat"]}}], "index") == [0, 3]
    npy(tmp_path / "x0.npy", np.zeros((3, 2), int))
    npy(tmp_path / "x1.npy", np.ones((1, 1), int))
    both = [{"zip": {"inputs": [[{"npy": {"path": tmp_path / "x?.npy"}}], labels]}}]
    assert [(row["data"], row["label"]) for row in rows(both)] == [
        *[([0, 0], name) for name in names[:3]],
        ([1], "cat"),
    ]
    assert "but those of" in failure([{"npy": {"path": tmp_path}}])
    assert_repeats_and_resumes([*both, "shuffle"])


def test_what_is_no_plain_array_is_refused_by_name(tmp_path):
    path = tmp_path / "a.npy"
    for array, cause in [
        (np.array([{}]), "pickled Python objects"),
        (np.zeros(2, "i4,f4"), "a structured array"),
        (np.zeros(2, complex), "its dtype '<c16'"),
        (np.array(3), "a single value"),
        (np.zeros((0, 3)), "has no records"),
    ]:
        assert cause in failure(npy(path, array))
    pipeline = npy(path, np.arange(4))
    whole = path.read_bytes()
    for content, cause in [
        (whole[:-1], "cut off"),
        (whole * 2, "follow its array"),
    ]:
        path.write_bytes(content)
        assert cause in failure(pipeline)


def python2_pickle(fields):
    """As the published files are: strings are bytes, and a list goes a thousand items at a time."""

    def value(item):
        if isinstance(item, int):
            return b"K" + bytes([item])
        if isinstance(item, bytes):
            return b"U" + bytes([len(item)]) + item + b"q\x02"
        if isinstance(item, list):
            return b"]q\x03(" + b"".join(map(value, item[:-1])) + b"e" + value(item[-1]) + b"a"
        return (
            b"cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R(K\x01"
            + value(len(item))
            + b"M\x00\x0c\x86cnumpy\ndtype\nU\x02u1K\x00K\x01\x87R"
            + b"(K\x03U\x01|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb\x89T"
            + item.size.to_bytes(4, "little")
            + item.tobytes()
            + b"tb"
        )

    data = (
        b"\x80\x02}q\x01("
        + b"".join(value(k.encode()) + value(v) for k, v in fields.items())
        + b"u."
    )
    assert pickle.loads(data, encoding="bytes").keys() == {key.encode() for key in fields}
    return data


@pytest.mark.parametrize("version", ["binary", "python2", "python3"])
@pytest.mark.parametrize("hundred", [False, True])
def test_cifar(tmp_path, version, hundred):
    draw = np.random.default_rng(0)
    kinds = {"coarse_": 20, "fine_": 100} if hundred else {"": 10}
    files = (
        ["train", "test"] if hundred else [*[f"data_batch_{i}" for i in range(1, 6)], "test_batch"]
    )
    images = draw.integers(0, 256, (len(files), 4, 3072), np.uint8)
    labels = {kind: draw.integers(0, count, (len(files), 4)) for kind, count in kinds.items()}
    names = {f"{kind}label_names": [b"c%d" % i for i in range(n)] for kind, n in kinds.items()}
    dump = python2_pickle if version == "python2" else lambda fields: pickle.dumps(fields, 4)
    for i, file in enumerate(files):
        if version == "binary":
            columns = [*[own[i, :, None] for own in labels.values()], images[i]]
            np.hstack(columns).astype(np.uint8).tofile(tmp_path / f"{file}.bin")
        else:
            fields = {f"{kind}labels": own[i].tolist() for kind, own in labels.items()}
            (tmp_path / file).write_bytes(
                dump({**fields, "data": images[i], "names": [b"a", b"b"]})
            )
    for key, own in names.items() if version == "binary" else []:
        file = f"{key}.txt" if hundred else "batches.meta.txt"
        (tmp_path / file).write_bytes(b"\r\n".join(own) + b"\n\n")
    if version != "binary":
        (tmp_path / ("meta" if hundred else "batches.meta")).write_bytes(dump(names))

    fine = labels["fine_" if hundred else ""]
    for part, own in [("train", slice(0, -1)), ("test", slice(-1, None))]:
        pipeline = [{"cifar": {"path": tmp_path, "part": part}}]
        wanted = images[own].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
        assert np.array_equal(arrays(pipeline), wanted)
        assert values(pipeline, "label") == fine[own].ravel().tolist()
    assert plan(pipeline)["columns"][1]["classes"] == [
        f"c{i}" for i in range(100 if hundred else 10)
    ]
    if hundred:
        assert values(pipeline, "coarse_label") == labels["coarse_"][-1].tolist()
    if version == "binary":
        assert_repeats_and_resumes([*pipeline, {"category": {"balance": True}}])


def test_what_is_not_cifar_is_refused(tmp_path):
    assert "has no data_batch_1 or train" in failure([{"cifar": {"path": tmp_path}}])
    for content, cause in [
        (bytes(3072), "not that of whole records"),
        (b"\x0a" + bytes(3072), "not one of 10 classes"),
        (pickle.dumps({"labels": [1], "data": np.zeros(5, np.uint8)}), "not so many images"),
        (pickle.dumps({"labels": [1], "data": np.zeros(3072, np.uint8)})[:-900], "cut off"),
    ]:
        (tmp_path / "a").write_bytes(content)
        assert cause in failure([{"cifar": {"path": tmp_path / "a"}}])


def tokens(path, **params):
    return [{"tokens": {"path": path, "length": 37, **params}}]


def llmc(numbers, wide=False):
    header = np.zeros(256, np.int32)
    header[:3] = (20240801, 7, len(numbers)) if wide else (20240520, 1, len(numbers))
    return header.tobytes() + numbers.astype("u4" if wide else "u2").tobytes()


@pytest.mark.parametrize("kind", ["uint8", "uint16", "int32", "int64", "gpt2", "llama", "npy"])
def test_token_windows_and_their_targets(tmp_path, kind):
    top = {"uint8": 256, "int32": 2**31, "llama": 128256}.get(kind, 65536)
    files = [np.random.default_rng(n).integers(0, top, n) for n in (75, 37, 111)]
    for i, numbers in enumerate(files):
        if kind == "npy":
            np.save(tmp_path / f"{i}.npy", numbers.astype("u2"))
        else:
            data = (
                numbers.astype(kind).tobytes() if "int" in kind else llmc(numbers, kind == "llama")
            )
            (tmp_path / f"{i}.bin").write_bytes(data)
    pipeline = tokens(tmp_path, **({"dtype": kind, "trust_dtype": True} if "int" in kind else {}))
    windows = [own[at : at + 38].tolist() for own in files for at in range(0, len(own) - 37, 37)]
    assert len(windows) == 4
    assert [(r["tokens"], r["targets"]) for r in rows(pipeline)] == [
        (w[:-1], w[1:]) for w in windows
    ]
    assert rows([{"tokens": {**pipeline[0]["tokens"], "map": True}}]) == rows(pipeline)
    if kind == "gpt2":
        assert_repeats_and_resumes([*pipeline, "shuffle", {"batch": {"size": 2}}])


def test_tokens_that_cannot_be_right_are_refused(tmp_path):
    path = tmp_path / "a.bin"
    np.array([50257] + [40000] * 76, "u2").tofile(path)
    assert "give its `dtype`" in failure(tokens(path), status=2)
    assert "ends within a token" in failure(tokens(path, dtype="uint32"))
    assert "token 50257, which is beyond vocab_size" in failure(
        tokens(path, dtype="uint16", vocab_size=50257)
    )
    np.full(76, 40000, "u2").tofile(path)
    assert "beyond int32; is `dtype` right?" in failure(tokens(path, dtype="uint32"))
    path.write_bytes(llmc(np.arange(50)))
    assert "a token has 2 bytes, so it is not int32" in failure(
        tokens(path, dtype="int32"), status=2
    )
    path.write_bytes(llmc(np.arange(50))[:-2])
    assert "the file is cut off" in failure(tokens(path))
