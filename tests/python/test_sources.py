"""The sources of files, with what pandas, NumPy and tarfile write, and with Python's own values."""

import tarfile

import feedline
import numpy as np
import pandas as pd
import pytest
from helpers import flat, make_folder
from PIL import Image

TABLE = pd.DataFrame(
    {"n": [1, -2, 2**62], "x": [0.5, np.nan, 1e300], "a,b=c": ['é,"\n', "y", "z"], "ok": True}
)


def whole(pipeline):
    (batch,) = pipeline.batch(1000).loader()
    del batch["index"]
    return batch


def test_tables_read_as_pandas_wrote_them(tmp_path):
    TABLE.to_csv(tmp_path / "a,[1].csv", index=False)
    TABLE.to_csv(tmp_path / "b.tsv.xz", index=False, sep="\t")
    TABLE.to_json(tmp_path / "c.jsonl.gz", orient="records", lines=True)
    for source in (
        feedline.csv(tmp_path / "a,[1].csv"),
        feedline.csv([tmp_path / "b.tsv.xz"], columns=TABLE.columns),
        feedline.jsonl(tmp_path, columns=TABLE.to_dict().keys()),
    ):
        pd.testing.assert_frame_equal(pd.DataFrame(whole(source)), TABLE)


def test_types_may_be_those_of_python_and_numpy(tmp_path):
    (tmp_path / "a.csv").write_text("a,b,c,d\n1,2,3,4\n")
    types = {"a": str, "b": float, "c": np.uint8, "e": np.dtype("f2")}
    found = whole(feedline.csv(tmp_path, {"a": "a", "b": "b", "c": "c", "e": "d"}, types))
    assert found.pop("a") == ["1"]
    assert [(v.dtype, v[0]) for v in found.values()] == [("f8", 2), ("u1", 3), ("f2", 4)]
    assert whole(feedline.csv(tmp_path, "d", bytes)) == {"d": [b"4"]}

    tokens = np.arange(7, dtype=np.uint16)
    tokens.tofile(tmp_path / "a.bin")
    targets = whole(feedline.tokens(tmp_path, 3, dtype=tokens.dtype))["targets"]
    assert targets.tolist() == [[1, 2, 3], [4, 5, 6]]


def test_values_that_would_be_misread_are_refused(tmp_path):
    with pytest.raises(feedline.UsageError, match=r"give sorted\(\) of it"):
        feedline.npy(tmp_path.glob("*.npy"))
    with pytest.raises(feedline.UsageError, match="classes: it takes no mapping"):
        feedline.csv(tmp_path).encode_label({"cat": 0})
    for header in None, 0:
        with pytest.raises(feedline.UsageError, match="header: it is True or False"):
            feedline.csv(tmp_path, header=header)
    (tmp_path / "a.csv").write_text('a,b,"a,b"\n1,2,3\n')
    with pytest.raises(feedline.UsageError, match="'a,b' cannot be a mapping's value"):
        whole(feedline.csv(tmp_path, {"x": "a,b"}))


def test_images_by_a_table_and_in_a_tar(tmp_path):
    root = make_folder(tmp_path / "images", 6)
    files = sorted(root.glob("*/*"))
    pixels = [np.asarray(Image.open(file)) for file in files]
    table = pd.DataFrame({"path": [file.relative_to(root) for file in files]})
    table.assign(label=[file.parent.name for file in files]).to_csv(tmp_path / "a.csv")
    loader = feedline.csv(tmp_path).load_file(root).encode_label(root).decode_image().loader()
    found = [(sample["image"], sample["label"]) for sample in loader]
    np.testing.assert_equal(found, list(zip(pixels, [0, 0, 1, 1, 2, 2], strict=True)))
    assert loader.classes == ["cat", "dog", "owl"]

    with tarfile.open(tmp_path / "a.tar.gz", "w:gz") as tar:
        tar.add(root, ".")
    images = feedline.webdataset(tmp_path / "a.tar.gz", {"image": "jpg;png"}).decode_image()
    np.testing.assert_equal([sample["image"] for sample in images.loader()], pixels)


def test_a_state_follows_the_windows_and_not_the_path(tmp_path):
    def loader(name, length):
        windows = feedline.tokens(tmp_path / name, length).shuffle()
        return windows.batch(1).loader("index")

    for name, first in [("a.npy", 0), ("copy.npy", 0), ("other.npy", 1)]:
        np.save(tmp_path / name, np.arange(first, first + 60))
    begun = loader("a.npy", 10)
    state = next(begun.state_dict() for _ in begun)
    resumed = loader("copy.npy", 10)
    resumed.load_state_dict(state)
    assert flat(resumed) == flat(loader("a.npy", 10))[1:]
    for other in (loader("a.npy", 11), loader("other.npy", 10)):
        with pytest.raises(feedline.Error, match="5 records"):
            other.load_state_dict(state)


def test_a_count_that_contradicts_the_dataset_is_refused():
    with pytest.raises(feedline.UsageError, match="3 records, not 2"):
        feedline.source([5, 6, 7], "n", count=2)


def test_the_librarys_warnings_are_printed(tmp_path, capfd, monkeypatch):
    (tmp_path / "notes").write_text("not a tuning file")
    monkeypatch.setenv("FEEDLINE_AUTOTUNE", "1")
    monkeypatch.setenv("FEEDLINE_AUTOTUNE_FILE", str(tmp_path / "notes"))
    list(feedline.range(2).loader())
    assert "notes is set aside" in capfd.readouterr().err
    monkeypatch.setenv("FEEDLINE_LOG", "off")
    list(feedline.range(2).loader())
    assert capfd.readouterr().err == ""
