import feedline
import numpy as np
import pytest
from feedline import Status
from helpers import COMMAND, ROOT, lists, make_folder, run


def test_a_writer_stores_records_and_leaves_out_one_that_is_refused(tmp_path):
    records = [
        {"x": np.full((n + 1, 2), n, np.float16), "label": n % 2, "name": f"é{n}"} for n in range(9)
    ]
    path = tmp_path / "new" / "out"
    with feedline.Writer(path, classes={"label": ["a", "b"]}, shard_size=100) as writer:
        for record in records:
            writer.add(record)
        with pytest.raises(feedline.UsageError, match="cannot hold"):
            writer.add(records[0], label=0.5)
        assert not path.exists()
    run(COMMAND, "verify", path)
    loader = feedline.shards(path).loader()
    np.testing.assert_equal(list(loader), [{**r, "index": n} for n, r in enumerate(records)])
    assert loader.classes == ["a", "b"] and len(list(path.glob("*.mdb"))) > 1


@pytest.mark.parametrize("options", [{}, {"seek_index": False}])
def test_jpegs_get_a_seek_index_unless_it_is_declined(tmp_path, options):
    source = feedline.shards(ROOT / "tests/shard/version-1-indexed")
    source.pack(tmp_path / "packed", **options)
    with feedline.Writer(tmp_path / "written", **options) as writer:
        for record in source.loader():
            writer.add(image=record["image"])
    for dataset in tmp_path.iterdir():
        assert ("seek_index_of" in (dataset / "manifest.json").read_text()) == (not options)


def test_a_failure_leaves_nothing_and_a_dataset_is_replaced_only_if_asked(tmp_path):
    with pytest.raises(KeyError), feedline.Writer(tmp_path / "out") as writer:
        writer.add(x=1)
        raise KeyError
    numbers = feedline.range(3).map(lambda sample: {"x": 10 // (2 - int(sample["index"]))})
    with pytest.raises(ZeroDivisionError):
        numbers.pack(tmp_path / "out")
    with pytest.raises(ZeroDivisionError):
        numbers.take(2).pack(tmp_path / "out", progress=lambda done, total: 1 / (total - done))
    assert not list(tmp_path.iterdir())

    numbers.take(1).pack(tmp_path / "out")
    with pytest.raises(feedline.Error, match="already exists"):
        numbers.take(2).pack(tmp_path / "out")
    assert numbers.take(2).pack(tmp_path / "out", replace=True).samples == 2
    assert lists(feedline.shards(tmp_path / "out").loader("x")) == [5, 10]


def test_packing_gives_the_commands_dataset(tmp_path):
    folder = make_folder(tmp_path / "images", 7)
    feedline.image_folder(folder).pack(tmp_path / "ours")
    run(COMMAND, "pack", folder, tmp_path / "theirs")
    ours, theirs = ((tmp_path / name / "manifest.json").read_text() for name in ("ours", "theirs"))
    assert ours == theirs


@pytest.mark.parametrize("device", ["host", "opencl"])
def test_a_table_follows_a_dict_and_its_exports_rebuild_it(device):
    if device == "opencl" and "opencl:0" not in run(COMMAND, "devices"):
        pytest.skip("there is no OpenCL device")
    rng = np.random.default_rng(0)
    table, copy = (feedline.Table("int32", 2, device=device, fill=7) for _ in range(2))
    model = {}
    for turn in range(4):
        keys, values = rng.integers(-30, 30, (3, 40)), rng.integers(0, 99, (40, 2))
        table.insert(keys[0], values)
        model.update(zip(keys[0].tolist(), values.tolist(), strict=True))
        table.accumulate(keys[1], values)
        for key, value in zip(keys[1].tolist(), values, strict=True):
            model[key] = (model.get(key, [7, 7]) + value).tolist()
        table.erase(keys[2])
        model = {key: value for key, value in model.items() if key not in keys[2]}

        export = table.export(incremental=turn > 0, slice_size=300)
        assert table.is_dirty and max(map(len, export.slices)) <= 300
        table.confirm(export)
        copy.load(export.slices)
        assert [part.tolist() for part in copy.entries()] == [
            sorted(model),
            [model[k] for k in sorted(model)],
        ]
    values, found = table.find(range(-30, 30))
    assert found.tolist() == [key in model for key in range(-30, 30)]
    assert values.tolist() == [model.get(key, [0, 0]) for key in range(-30, 30)]
    with pytest.raises(feedline.DataError):
        copy.load(b"".join(export.slices)[:-1])


def test_a_tables_other_calls():
    table = feedline.Table("bfloat16", device="host", fill="normal", mean=5, deviation=0.1)
    assert table.insert_if_absent(np.uint64([2**64 - 1, 0, 0])).tolist() == [True, True, False]
    noise = table.find_or_insert([-1, 0, 1])
    assert len(table) == 3 and noise.dtype == np.float32 and np.all(abs(noise - 5) < 1)
    table.insert([1], [0.5], statuses=[Status.UNCHANGED])
    assert table.statuses([0, 1, 2]).tolist() == [Status.MODIFIED, Status.UNCHANGED, Status.ABSENT]
    table.reserve(5000)
    table.clear()
    assert (len(table), table.find([])[0].size) == (0, 0) and table.capacity >= 5000
    for keys, values in [([1.5], [1]), ([1, 2], [1]), ([1], [[1, 2]])]:
        with pytest.raises(feedline.UsageError):
            table.insert(keys, values)
