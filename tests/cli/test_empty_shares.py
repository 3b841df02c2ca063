"""Ranks whose shares of a stream have no good samples. tests/engine has those with a filter."""

from harness import values
from record_oracles import write_tar


def test_a_rank_outlasts_several_passes_of_bad_samples(tmp_path):
    """Eight ranks take turns at the one file whose samples have the field."""
    write_tar(tmp_path / "0.tar", [(f"{n}.cls", b"%d" % n) for n in range(3)])
    bad = write_tar(tmp_path / "1.tar", [(f"{n}.txt", b"") for n in range(2000)])
    for file in range(2, 9):
        (tmp_path / f"{file}.tar").hardlink_to(bad)
    source = {"path": tmp_path, "fields": "cls", "stream": True, "on_error": "skip"}
    pipeline = [{"webdataset": source}, "partition", "repeat"]
    for rank in 0, 7:
        assert values(pipeline, "cls", "--rank", rank, "--world", 8, "--steps", 6) == [0, 1, 2] * 2
