"""The files of a dataset, against an independent reader and writer."""

import json
import shutil

import pytest
import shard_oracle as oracle
from harness import ROOT, execute, failure, feedline, rows, shards
from shard_oracle import column

# The committed dataset holds `oracle.generate(EVERY_KIND, 12)`, so neither of those may change.
VERSION_1 = ROOT / "tests/shard/version-1"
EVERY_KIND = [
    column(f"{dtype}_{kind}", dtype, shape)
    for kind, shape in [("one", []), ("fixed", [3]), ("varying", [None, 2, None])]
    for dtype in oracle.DTYPES
] + [column("label", "int64", classes=["cat", "chien", "猫"]), column("path", "text")]
PLAIN = [column("image", "uint8", [5]), column("label", "int64")]


@pytest.mark.parametrize("columns", [EVERY_KIND, PLAIN, PLAIN[1:], []], ids=len)
def test_feedline_reads_and_writes_the_documented_format(tmp_path, columns):
    records = oracle.generate(columns, 40)
    theirs, ours = oracle.write(tmp_path / "theirs", columns, records), tmp_path / "ours"
    feedline("verify", theirs)
    feedline("pack", theirs, ours, "--shard-size", "2K")
    oracle.check(ours, columns, records)
    assert len(oracle.read_manifest(ours)["shards"]) > 1
    for memory in [{}, {"keep_records": 0}, {"keep_records": 0, "keep_tables": 0}]:
        assert rows([shards(ours, **memory)], "--epochs", 2) == 2 * oracle.as_dumped(
            columns, records
        )


def test_a_shard_of_several_blocks_opens_in_lmdb_and_wastes_little(tmp_path):
    columns = [column("image", "uint8", [3072])]
    records = oracle.generate(columns, 800)
    feedline("pack", oracle.write(tmp_path / "theirs", columns, records), tmp_path / "ours")
    oracle.check(tmp_path / "ours", columns, records)
    shard = tmp_path / "ours/shard-00000.mdb"
    assert shard.stat().st_size <= 1.1 * 800 * 3072
    assert "Entries: 4" in execute("mdb_stat", "-n", shard, check=True).stdout
    feedline("verify", tmp_path / "ours")
    feedline("pack", tmp_path / "theirs", tmp_path / "ours", "--force")  # despite its lock file


def test_the_committed_dataset_of_version_1_opens():
    records = oracle.generate(EVERY_KIND, 12)
    oracle.check(VERSION_1, EVERY_KIND, records)
    assert rows([shards(VERSION_1)]) == oracle.as_dumped(EVERY_KIND, records)
    assert "12 records in 2 shards" in feedline("verify", VERSION_1).stdout


def test_optional_columns_and_keys_of_a_later_release_are_passed_over(tmp_path):
    later = [column("seek", "int32", [None], optional=True), column("n", "int8", optional=True)]
    records = oracle.generate(PLAIN + later, 9)
    dataset = oracle.write(tmp_path / "later", PLAIN + later, records, made_by="a later release")
    manifest = oracle.read_manifest(dataset)
    manifest["columns"][-1]["dtype"] = "float8"
    manifest["shards"][0]["remark"] = [1, 2]
    oracle.write_manifest(dataset, manifest)
    assert rows([shards(dataset)]) == oracle.as_dumped(PLAIN, records)
    feedline("verify", dataset)


@pytest.fixture
def dataset(tmp_path):
    return shutil.copytree(VERSION_1, tmp_path / "dataset")


@pytest.mark.parametrize("style", [{"separators": ",:"}, {"indent": "\t", "sort_keys": True}])
def test_a_manifest_may_be_reformatted(dataset, style):
    text = json.dumps(oracle.read_manifest(dataset), **style)
    (dataset / "manifest.json").write_text(text + "\n\n", newline="\r\n")
    assert rows([shards(dataset)]) == rows([shards(VERSION_1)])
    feedline("pack", dataset, dataset, "--force")


def test_an_edited_or_cut_manifest_is_refused(dataset):
    path = dataset / "manifest.json"
    text = path.read_bytes()
    path.write_bytes(text.replace(b"chien", b"chiem"))
    assert f"{path}: its checksum is wrong" in failure([shards(dataset)])
    path.write_bytes(text[:-40])
    assert f"{path}: it is not JSON, or is cut off" in failure([shards(dataset)])
    path.unlink()
    assert "has no manifest.json" in failure([shards(dataset)])


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda m: m.update(version=2), "version is 2"),
        (lambda m: m.update(shards=[]), "invalid list of shards"),
        (lambda m: m.update(columns=None), "invalid list of columns"),
        (lambda m: m["shards"][0].update(file="../shard-00000.mdb"), "invalid shard"),
        (lambda m: m["shards"][0].update(records=2**60), "invalid shard"),
        (lambda m: m["shards"][0].update(table_offset=2**40), "invalid shard"),
        (lambda m: m["columns"][0].update(dtype="float8"), "invalid column"),
        (lambda m: m["columns"][12].update(shape=["3"]), "invalid column"),
        (lambda m: m["columns"][0].update(optional=True), "invalid order of columns"),
        (lambda m: m["columns"][12].update(shape=[10**6]), "does not hold column 'uint8_fixed'"),
    ],
)
def test_a_sealed_manifest_that_makes_no_sense_is_refused(dataset, edit, message):
    manifest = oracle.read_manifest(dataset)
    edit(manifest)
    oracle.write_manifest(dataset, manifest)
    assert message in failure([shards(dataset)])
