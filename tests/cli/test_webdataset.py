import os
import tarfile

import pytest
from harness import assert_repeats_and_resumes, failure, rows, shared, summary, values
from record_oracles import dumped, write_tar


def source(path, **params):
    return [{"webdataset": {"path": path, **params}}]


@pytest.mark.parametrize("name", ["sample.tgz", "compressed.tar", "mpdata.tar"])
def test_public_shards_read_as_tarfile_reads_them(name):
    samples = {}
    with tarfile.open(shared(f"webdataset/{name}")) as tar:
        for member in filter(tarfile.TarInfo.isfile, tar):
            key, field = member.name.split(".", 1)
            content = tar.extractfile(member).read()
            sample = samples.setdefault(key, {"key": key, "index": len(samples)})
            sample[field] = int(content) if field == "cls" else dumped(content)
    assert rows(source(shared(f"webdataset/{name}"))) == list(samples.values())


def test_a_name_splits_at_the_first_dot_of_its_last_part(tmp_path):
    tar = write_tar(tmp_path / "a.tar", [("p/22.0/1.1.png", b"x"), ("p/22.0/1.TXT", b"hi")])
    assert rows(source(tar)) == [{"1.png": "eA==", "txt": "hi", "key": "p/22.0/1", "index": 0}]
    message = failure(source(tar, fields=["png"]), status=2)
    assert "'p/22.0/1' has no field 'png', only 1.png, txt" in message


def test_members_need_not_lie_together(tmp_path):
    members = [("1.txt", b"b"), ("0.txt", b"a"), ("0.cls", b"7\r\n"), ("1.cls", b"-8")]
    found = rows(source(write_tar(tmp_path / "a.tar", members)))
    assert [(row["key"], row["txt"], row["cls"]) for row in found] == [
        ("1", "b", -8),
        ("0", "a", 7),
    ]


def test_a_key_may_be_in_two_tars_but_a_member_only_once_in_each(tmp_path):
    for name in "ab":
        write_tar(tmp_path / f"{name}.tar", [("0.txt", name.encode())])
    assert values(source(tmp_path), "txt") == ["a", "b"]
    twice = write_tar(tmp_path / "c.tar", [("0.jpg", b"1"), ("1.jpg", b"2"), ("0.jpg", b"3")])
    assert f"{twice}: the member 0.jpg is there twice, at bytes 0 and 2048" in failure(
        source(twice)
    )


def test_litter_is_no_sample(tmp_path):
    litter = ["._a.txt", ".DS_Store", "d/Thumbs.db", "__MACOSX/a.txt", ".ipynb_checkpoints/a.txt"]
    names = [*litter, "__meta__/a.txt", "README", "./a.txt"]
    assert values(source(write_tar(tmp_path / "a", [(n, b"") for n in names])), "key") == ["./a"]


def test_fields_are_renamed_and_have_alternatives(tmp_path):
    members = [
        ("0.txt", b"a"),
        ("1.text", b"b"),
        ("2.text", b"c"),
        ("2.txt", b"d"),
        ("3.cls", b"x"),
    ]
    tar = write_tar(tmp_path / "a.tar", members)
    pipeline = source(tar, fields={"words": "txt;text"}, on_error="skip")
    assert values(pipeline, "words") == ["a", "b", "d"]
    assert "'3' has no field 'txt;text', only cls" in summary(pipeline)["bad_samples"][0]["message"]
    numbers = source(tar, fields="cls", on_error="skip")
    assert "3.cls: it is not a whole number" in summary(numbers)["bad_samples"][3]["message"]
    assert values(source(tar, fields="cls;"), "cls")[3] == "x"


def test_by_default_no_field_is_left_out(tmp_path):
    write_tar(tmp_path / "0.tar", [("0.png", b"a"), ("1.jpg", b"b"), ("1.txt", b"rare")])
    write_tar(tmp_path / "1.tar", [("2.jpg", b"c"), ("2.cls", b"7")])
    assert [(row["jpg"], row["txt"], row["cls"]) for row in rows(source(tmp_path))] == [
        (dumped(b"a"), "", ""),
        (dumped(b"b"), "rare", ""),
        (dumped(b"c"), "", "7"),
    ]
    assert values(source(tmp_path, fields="cls", on_error="skip"), "cls") == [7]
    assert values(source(tmp_path, fields="txt;"), "txt") == ["", "rare", ""]
    assert "'2' has more fields than the first file's" in failure(source(tmp_path, stream=True))


def test_an_image_and_its_mask_stay_two_fields(tmp_path):
    members = [("0.jpg", b"a"), ("0.png", b"b"), ("1.jpg", b"c"), ("1.png", b"d"), ("2.jpg", b"e")]
    tar = write_tar(tmp_path / "a.tar", members)
    assert values(source(tar, on_error="skip"), "png") == [dumped(b"b"), dumped(b"d")]
    assert "only jpg; in `fields`, 'png;' lets it be empty" in failure(source(tar))


@pytest.mark.parametrize("count, cause", [(2, "no field in common"), (300, "too many different")])
def test_dots_within_names_ask_for_fields(tmp_path, count, cause):
    tar = write_tar(tmp_path / "a.tar", [(f"{n}.{n}.jpg", b"") for n in range(count)])
    assert cause in failure(source(tar))


@pytest.mark.parametrize("kind", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_long_names_hard_links_and_joined_tars(tmp_path, kind):
    long = "é" * 90 + "/e\u0301"
    link = tarfile.TarInfo("b.txt")
    link.type, link.linkname = tarfile.LNKTYPE, f"{long}.txt"
    tar = write_tar(tmp_path / "a.tar", [(f"{long}.txt", b"same"), (link, b"")], format=kind)
    more = write_tar(tmp_path / "more", [("c.txt", b"more")])
    tar.write_bytes(tar.read_bytes() + more.read_bytes())
    found = [(row["key"], row["txt"]) for row in rows(source(tar))]
    assert found == [(long, "same"), ("b", "same"), ("c", "more")]
    link.type = tarfile.SYMTYPE
    assert "b.txt is a symbolic link" in failure(source(write_tar(tar, [(link, b"")])))


def test_damage_is_refused_by_name(tmp_path):
    tar = write_tar(tmp_path / "a.tar", [(f"{i}.txt", b"x" * 600) for i in range(3)])
    whole = tar.read_bytes()
    tar.write_bytes(whole[:1540] + b"?" + whole[1541:])
    assert f"{tar}: the tar is damaged after byte 1536" in failure(source(tar))
    tar.write_bytes(whole)
    for size in (4608, 4000, 3072, 1600):
        os.truncate(tar, size)
        assert f"{tar}: the tar is cut off" in failure(source(tar))
    tar.write_text("<html>Not found</html>" * 50)
    assert "it is not a tar file" in failure(source(tar))


def test_shard_operators_and_resume(tmp_path):
    for shard in range(3):
        members = [(f"{shard}-{i}.cls", b"%d" % (i % 3)) for i in range(5)]
        write_tar(tmp_path / f"{shard}.tar", members, "w:gz" if shard else "w")
    chosen = [*source(tmp_path), {"category": {"column": "cls", "values": [2]}}]
    assert values(chosen, "key") == ["0-2", "1-2", "2-2"]
    assert_repeats_and_resumes([*source(tmp_path), {"shuffle": {"mode": "files"}}, "partition"])
