"""bool, uint32 and uint64 through every operator and command that looks at a dtype."""

import numpy as np
import pytest
import shard_oracle as oracle
from harness import arrays, failure, feedline, values
from shard_oracle import column

# As doubles, neighbours here are the same number.
IDS = [2**64 - 1, 2**64 - 2, 2**63 + 1, 2**63 - 1, 2**63 - 2, 2**64 - 1]
DATA = {
    "id": np.array(IDS, "uint64"),
    "count": np.array([2**32 - 1, 0, 0, 0, 0, 0], "uint32"),
    "flag": np.array([True, False, False, True, False, False]),
}
COLUMNS = [column(name, data.dtype.name) for name, data in DATA.items()]
COLUMNS += [column(f"{name}s", data.dtype.name, [None]) for name, data in DATA.items()]
RECORDS = [
    {name: np.array(data[i]) for name, data in DATA.items()}
    | {f"{name}s": data[: i + 1] for name, data in DATA.items()}
    for i in range(6)
]


@pytest.fixture
def source(tmp_path):
    return {"shards": {"path": oracle.write(tmp_path / "theirs", COLUMNS, RECORDS)}}


def cast(name, dtype):
    return {"cast": {"column": name, "dtype": dtype}}


def test_they_are_packed_as_documented(source, tmp_path):
    feedline("pack", [source], tmp_path / "ours")
    oracle.check(tmp_path / "ours", COLUMNS, RECORDS)


@pytest.mark.parametrize("name", DATA)
def test_they_are_batched_padded_and_dumped_exactly(source, name):
    pipeline = [source, {"pad_batch": {"size": 6, "value": 1}}]
    assert repr(values(pipeline, name)) == repr([DATA[name].tolist()])
    (padded,) = arrays(pipeline, column=f"{name}s")
    assert padded.dtype == DATA[name].dtype
    assert padded.tolist() == [DATA[name][:n].tolist() + [1] * (6 - n) for n in range(1, 7)]


@pytest.mark.parametrize(("name", "value"), [("flags", 2), ("counts", -1), ("ids", 2**63 + 1)])
def test_padding_that_would_change_is_refused(source, name, value):
    pipeline = [source, {"select": {"columns": name}}, {"pad_batch": {"size": 2, "value": value}}]
    assert "cannot be padded" in failure(pipeline, status=2)


def test_casts_are_exact_or_refused(source):
    fitting = [source, {"sample": {"indices": [3, 4]}}, cast("id", "int64")]
    assert values(fitting, "id") == values([*fitting, cast("id", "uint64")], "id") == IDS[3:5]
    assert f"{IDS[0]} does not fit in int64" in failure([source, cast("id", "int64")])
    assert f"{IDS[0]} does not fit in uint32" in failure([source, cast("id", "uint32")])
    assert "4294967295 does not fit in int32" in failure([source, cast("count", "int32")])
    assert values([source, cast("count", "bool")], "count") == [True] + [False] * 5
    assert values([source, cast("flag", "float16")], "flag") == DATA["flag"].tolist()


def test_one_hot_takes_and_gives_bools(source):
    one_hot = {"one_hot": {"column": "flag", "classes": 2, "dtype": "bool"}}
    assert values([source, one_hot], "flag") == [[not flag, flag] for flag in DATA["flag"]]


def test_shard_operators_tell_all_values_apart(source):
    def chosen(operator, **params):
        return values([source, {operator: params}], "index")

    assert chosen("category", column="id", values=[IDS[1], IDS[3]]) == [1, 3]
    assert chosen("category", column="flag", values=[True]) == [0, 3]
    assert chosen("category", column="flag", values=[0]) == [1, 2, 4, 5]
    assert len(chosen("category", column="id", per_class=1)) == 5
    assert chosen("dedup", key="id") == [0, 1, 2, 3, 4]
    assert chosen("sample", count=4, replacement=True, weights="count") == [0] * 4
    negative = {"category": {"column": "id", "values": [-1]}}
    assert "nor a whole number of uint64" in failure([source, negative], status=2)
