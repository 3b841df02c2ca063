"""Seek indexes that the CPU builds and keeps. The oracle is a run that may keep nothing, in which
libjpeg-turbo decodes every file."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import odd_jpegs
import pytest
from harness import summary
from record_oracles import example, frame, write_tar
from test_any_jpeg import RECODED, cut, mutated, photo, write_folder
from test_seek import INDEXED

BUILT = "JPEGs indexed by the CPU"
SIZE = (120, 160)  # noise of this size is large enough for its index to be kept
CROP = {"random_resized_crop": {"size": 16, "scale": [0.05, 0.15]}}
DECODE = [{"decode_image": {"on_error": "skip"}}, CROP]
PHOTOS = [photo(i, SIZE, subsampling=i % 3, orientation=i + 1, quality=90) for i in range(6)]
HAS_AVX2 = summary([{"range": {"count": 1}}])["instruction_set"] != "c"

pytestmark = pytest.mark.skipif(not HAS_AVX2, reason="plain C builds and uses fewer indexes")


class Cache:
    def __init__(self, path):
        self.kept, self.env = path / "feedline/jpeg", {"XDG_CACHE_HOME": str(path)}

    def counts(self, pipeline, *arguments, **env):
        """Checks a run against the oracle. Gives its JPEGs indexed, recoded and read by index."""
        arguments = ("--device", "host", *arguments)
        wanted = summary(pipeline, *arguments, env={"FEEDLINE_CACHE_SIZE": "0"})
        got = summary(pipeline, *arguments, env=self.env | env)
        for key in ["digest", "samples", "skipped", "bad_samples"]:
            assert got[key] == wanted[key]
        assert not any(op["counters"].get(INDEXED) for op in wanted["operators"])
        (counters,) = (op["counters"] for op in got["operators"] if BUILT in op["counters"])
        return [counters[name] for name in (BUILT, RECODED, INDEXED)]


@pytest.fixture
def cache(tmp_path):
    return Cache(tmp_path / "cache")


@pytest.fixture
def photos(tmp_path):
    return [write_folder(tmp_path / "photos", PHOTOS), *DECODE]


def test_a_file_is_indexed_once_wherever_it_comes_from(cache, photos, tmp_path):
    assert cache.counts(photos, "--epochs", 2, "--workers", 0) == [6, 0, 12]
    write_tar(tar := tmp_path / "a.tar", [(f"{i}.jpg", file) for i, file in enumerate(PHOTOS)])
    (records := tmp_path / "a.tfrecord").write_bytes(
        b"".join(frame(example(image=file)) for file in PHOTOS)
    )
    for source in [
        {"webdataset": {"path": tar, "fields": {"image": "jpg"}}},
        {"tfrecord": {"path": records}},
    ]:
        assert cache.counts([source, *DECODE]) == [0, 0, 6]
    assert cache.counts([photos[0], "decode_image"]) == [0, 0, 6]


def test_a_changed_file_gets_a_new_index(cache, photos, tmp_path):
    cache.counts(photos)
    (tmp_path / "photos/000/photo.jpg").write_bytes(photo(9, SIZE, quality=90))
    assert cache.counts(photos) == [1, 0, 6]


def test_what_is_slower_at_first_waits_for_the_second_epoch(cache, photos, tmp_path):
    files = [photo(0, SIZE, progressive=True, quality=90, orientation=6)]
    progressive = [write_folder(tmp_path / "progressive", files), *DECODE]
    assert cache.counts(progressive) == [0, 0, 0]
    assert cache.counts(progressive, "--epochs", 3, "--workers", 0) == [1, 1, 2]
    assert cache.counts(progressive) == [0, 0, 1]
    assert cache.counts(photos, FEEDLINE_CPU="c") == [0, 0, 0]
    assert cache.counts(photos, "--epochs", 2, FEEDLINE_CPU="c")[0] > 0


def test_small_files_and_drafts_get_no_index(cache, photos, tmp_path):
    small = [write_folder(tmp_path / "small", [photo(0)]), *DECODE]
    draft = [photos[0], {"decode_image": {"draft": True}}, {"resize": {"size": 20}}]
    for pipeline in (small, draft):
        assert cache.counts(pipeline, "--epochs", 2) == [0, 0, 0]
    assert not any(path.stat().st_size for path in cache.kept.iterdir())


def test_the_same_files_are_bad_with_any_cache(cache, tmp_path):
    originals = [*PHOTOS[:3], photo(3, SIZE, progressive=True, quality=90)]
    files = [mutated(originals[seed % 4], seed) for seed in range(40)]
    files += [damage(file) for file in originals for damage in (cut, lambda whole: whole[:-2])]
    pipeline = [write_folder(tmp_path / "damaged", files), *DECODE]
    built, _, _ = cache.counts(pipeline, "--epochs", 3, "--workers", 0)
    assert 0 < built < len(files)
    assert cache.counts(pipeline, "--epochs", 2) == [0, 0, 2 * built]


def test_a_file_that_could_overflow_the_inverse_dct_is_left_to_libjpeg(cache, tmp_path):
    large = [odd_jpegs.JFIF, (0xFE, bytes(12 << 10))]
    files = [
        odd_jpegs.write(seed, (64, 64), (1, 1), steps=steps, energy=energy, markers=large)
        for seed, energy in enumerate([1999, 2100, 20000])
        for steps in [(1, 20), (200, 1500)]
    ]
    pipeline = [write_folder(tmp_path / "extreme", files), "decode_image"]
    assert cache.counts(pipeline) == [2, 0, 2]
    assert cache.counts(pipeline, FEEDLINE_CPU="avx2") == [0, 0, 2]


def test_a_damaged_or_missing_cache_only_costs_time(cache, photos):
    cache.counts(photos)
    for path in cache.kept.iterdir():
        with path.open("r+b") as file:
            if size := file.seek(0, 2):
                file.seek(size - 64)
                file.write(np.random.default_rng(0).bytes(64))
    assert cache.counts(photos)[0] > 0
    assert cache.counts(photos) == [0, 0, 6]
    shutil.rmtree(cache.kept)
    cache.kept.write_text("")
    assert cache.counts(photos) == [0, 0, 0]


def test_a_damaged_copy_is_passed_over_and_then_made_again(cache, tmp_path):
    files = [photo(0, SIZE, progressive=True, quality=90)]
    progressive = [write_folder(tmp_path / "progressive", files), *DECODE]
    assert cache.counts(progressive, "--epochs", 2, "--workers", 0) == [1, 1, 1]
    for path in cache.kept.iterdir():
        with path.open("r+b") as file:
            if (size := file.seek(0, 2)) > len(files[0]):
                file.seek(size - len(files[0]) // 2)
                file.write(b"damage")
    assert cache.counts(progressive) == [0, 0, 0]
    assert cache.counts(progressive, "--epochs", 2, "--workers", 0) == [0, 1, 1]


def test_a_full_cache_keeps_its_part_and_stops_building(cache, tmp_path):
    comments = [b"\xff\xfe\0\6" + number.to_bytes(4, "big") for number in range(1500)]
    files = [(f"{i}.jpg", b"\xff\xd8" + text + PHOTOS[2][2:]) for i, text in enumerate(comments)]
    tar = write_tar(tmp_path / "many.tar", files)
    pipeline = [{"webdataset": {"path": tar, "fields": {"image": "jpg"}}}, *DECODE]
    built, _, by_index = cache.counts(pipeline, "--epochs", 2, FEEDLINE_CACHE_SIZE="2M")
    assert 200 < built < 1000 and by_index > built + 200
    assert sum(path.stat().st_size for path in cache.kept.iterdir()) <= 1 << 20


def test_runs_may_fill_one_cache_at_once(cache, photos):
    with ThreadPoolExecutor(3) as pool:
        counts = list(pool.map(lambda seed: cache.counts(photos, "--seed", seed), range(3)))
    assert [by_index for _, _, by_index in counts] == [6, 6, 6]
