"""JPEGs that have no seek index, on a device. The host's run is the oracle."""

import io
import json
import shutil
import tarfile

import numpy as np
import odd_jpegs
import pytest
from harness import BUILD, execute, feedline, folder, needs_device, noise, shards, shared
from PIL import Image
from test_seek import WITH_INDEX, WITHOUT_INDEX, files_and_indexes, store

pytestmark = needs_device

BY_DEVICE = "JPEGs indexed by the device"
KEPT = "JPEGs whose seek index was kept"
RECODED = "JPEGs recoded to baseline"
ON_HOST = "JPEGs decoded on the host"
CROP = {"random_resized_crop": {"size": 16, "scale": [0.2, 1]}}
BATCH = {"batch": {"size": 4}}
START_OF_SCAN = b"\xff\xda"


def photo(seed, size=(40, 56), channels=3, orientation=1, **options):
    image = Image.fromarray(noise(*size, channels, seed).squeeze())
    exif = image.getexif()
    exif[0x112] = orientation
    image.save(file := io.BytesIO(), "JPEG", exif=exif, **options)
    return file.getvalue()


def cut(file):
    return file[: (file.index(START_OF_SCAN) + len(file)) // 2]


def mutated(file, seed):
    rng = np.random.default_rng(seed)
    changed = bytearray(file)
    for at in rng.integers(file.index(START_OF_SCAN) + 10, len(file), 1 + seed % 3):
        changed[at] = rng.choice([0, 0xFF, rng.integers(256)])
    return bytes(changed)


def write_folder(path, files):
    """Each file has a class of its own, so that a row with the wrong label shows."""
    for number, file in enumerate(files):
        (path / f"{number:03}").mkdir(parents=True)
        (path / f"{number:03}/photo.jpg").write_bytes(file)
    return folder(path)


@pytest.fixture(scope="session")
def kernels(tmp_path_factory):
    return tmp_path_factory.mktemp("kernels")


class Runs:
    """Runs pipelines with a cache folder of their own. Only the compiled kernels are shared."""

    def __init__(self, path, kernels):
        self.path, self.kept = path, path / "cache/feedline/jpeg"
        self.env = {"XDG_CACHE_HOME": str(path / "cache")}
        self.kept.parent.mkdir(parents=True)
        (self.kept.parent / "kernels").symlink_to(kernels)

    def outcome(self, device, pipeline, arguments, **env):
        """All that a user can see of a run, and its counters."""
        state = self.path / "state"
        state.unlink(missing_ok=True)
        result = execute(
            *(BUILD / "feedline", "run", "-", "--json", "--digest", "--device", device),
            *("--save-state", state, *arguments),
            text=json.dumps(pipeline, default=str),
            env=self.env | env,
        )
        assert result.returncode in (0, 1), result.stderr
        run = json.loads(result.stdout or "{}")
        seen = {
            key: run.get(key) for key in ["digest", "samples", "skipped", "replaced", "bad_samples"]
        }
        # These operators' bad samples are listed as the workers get there, on the host too.
        if "shuffle_buffer" in str(pipeline) or "drop_last" in str(pipeline):
            seen["bad_samples"] = sorted(map(str, seen["bad_samples"] or []))
        seen["error"] = result.stderr.splitlines()[0] if result.returncode else ""
        seen["state"] = state.exists() and state.read_bytes()
        counters = [op["counters"] for op in run.get("operators", []) if KEPT in op["counters"]]
        return seen, {name: sum(c[name] for c in counters) for name in counters and counters[0]}

    def compare(self, pipeline, *arguments):
        wanted, _ = self.outcome("host", pipeline, arguments, FEEDLINE_CACHE_SIZE="0")
        got, counters = self.outcome("opencl", pipeline, arguments)
        assert got == wanted
        return wanted, counters

    def counts(self, pipeline):
        _, counters = self.compare(pipeline)
        return [counters[name] for name in (BY_DEVICE, KEPT, RECODED, ON_HOST)]


@pytest.fixture
def runs(tmp_path, kernels):
    return Runs(tmp_path, kernels)


@pytest.fixture
def usual(tmp_path):
    """Five baseline files, one with fill bytes, and three progressive ones."""
    files = [photo(i, subsampling=i % 3, orientation=i + 4) for i in range(4)]
    files += [photo(4, (8, 8)), odd_jpegs.write(0, restarts=(2,), fill=b"\xff")]
    files += [photo(5, progressive=True, orientation=6), photo(6, channels=1, progressive=True)]
    files += [photo(7, (33, 17), progressive=True, subsampling=1)]
    return [write_folder(tmp_path / "usual", files), "decode_image", CROP, BATCH]


def test_each_file_is_indexed_or_recoded_once(runs, usual):
    assert runs.counts(usual) == [8, 0, 3, 1]
    assert runs.counts(usual) == [0, 8, 0, 1]


def test_progressive_files_in_shards_are_recoded_too(runs, usual, tmp_path):
    feedline("pack", usual[:1], tmp_path / "packed")
    pipeline = [shards(tmp_path / "packed"), *usual[1:]]
    by_device, kept, recoded, _ = runs.counts(pipeline)
    assert (kept, recoded) == (0, 3) and runs.counts(pipeline) == [0, by_device, 0, 1]


def test_a_cache_on_the_device_shares_the_kept_indexes(runs, usual):
    runs.compare([usual[0], {"cache": {"size": "1M"}}, *usual[1:]], "--epochs", 2)
    assert runs.counts(usual) == [0, 8, 0, 1]


def test_a_damaged_cache_folder_only_costs_time(runs, usual):
    runs.compare(usual)
    for path in runs.kept.iterdir():
        with path.open("r+b") as file:
            file.seek(max(file.seek(0, 2) - 9, 0))
            file.write(b"\x55" * 5)
    assert runs.counts(usual)[0] > 0
    assert runs.counts(usual) == [0, 8, 0, 1]


@pytest.mark.parametrize("trouble", ["no size", "bad size", "no space", "a file in the way"])
def test_without_a_cache_folder_nothing_is_recoded(runs, usual, trouble):
    sizes = {"no size": "0", "bad size": "much", "no space": "300K"}
    runs.env["FEEDLINE_CACHE_SIZE"] = sizes.get(trouble, "")
    if trouble not in sizes:
        runs.kept.write_text("")
    assert runs.counts(usual) == [5, 0, 0, 4]


def test_odd_files_give_the_hosts_pixels(runs, tmp_path):
    kinds = enumerate(WITH_INDEX + WITHOUT_INDEX)
    files = [odd_jpegs.write(i, sampling=[(1, 1), (2, 1), (2, 2)][i % 3], **k) for i, k in kinds]
    files += [
        odd_jpegs.write(1, tables=(2, 3), **kind) for kind in WITH_INDEX[:9] + WITHOUT_INDEX[:4]
    ]
    pipeline = [write_folder(tmp_path / "odd", files), "decode_image", {"batch": {"size": 1}}]
    by_device, _, recoded, on_host = runs.counts(pipeline)
    assert recoded > 9 and by_device > len(WITH_INDEX)
    assert runs.counts(pipeline) == [0, len(files) - on_host, 0, on_host]


def test_a_file_that_goes_to_the_host_does_not_redo_its_batch(runs, tmp_path):
    files = [photo(0), photo(1), odd_jpegs.write(0, energy=2100), photo(2)]
    crops = [{"center_crop": {"size": 16}}, {"batch": {"size": 4}}]
    pipeline = [write_folder(tmp_path / "odd", files), "decode_image", *crops]
    runs.compare(pipeline, "--trace", tmp_path / "trace")
    names = [event["name"] for event in json.loads((tmp_path / "trace").read_text())]
    assert [names.count(name) for name in ("upload", "jpeg_blocks", "copy back")] == [2, 1, 1]


def test_progressive_files_without_an_exact_copy_stay_on_the_host(runs, tmp_path):
    whole = photo(0, progressive=True, quality=30)
    scans = whole.split(START_OF_SCAN)
    files = [START_OF_SCAN.join(scans[:count]) + b"\xff\xd9" for count in (2, 4, len(scans) - 1)]
    other_table = odd_jpegs.segment(0xDB, [0, *64 * [7]])
    files.append(START_OF_SCAN.join([scans[0], scans[1] + other_table, *scans[2:]]))
    pipeline = [write_folder(tmp_path / "partial", files), "decode_image", BATCH]
    assert runs.counts(pipeline) == runs.counts(pipeline) == [0, 0, 0, 4]


@pytest.mark.parametrize("options", [{}, {"channels": 1, "dtype": "uint16", "exif": False}])
def test_every_shared_jpeg_gives_the_hosts_pixels(runs, options):
    source = folder(shared("images/jpeg"), extensions=["jpg", "mpo"], metadata=False)
    pipeline = [source, {"decode_image": {"on_error": "skip", **options}}, CROP, BATCH]
    assert runs.counts(pipeline)[2] >= 4 and runs.counts(pipeline)[2] == 0


def damaged_files():
    """Files that are bad in their headers lie among those that are bad in their scans."""
    files = [photo(i, progressive=i % 7 == 6, subsampling=i % 3) for i in range(22)]
    for i in (1, 6, 9, 21):
        files[i] = cut(files[i])
    for i in (4, 5, 12, 13, 16, 17):
        files[i] = mutated(files[i], i)
    files[2] = files[10] = b"\xff\xd8 no header"
    files[14] = files[14][:-2]
    files[18], files[19] = cut(photo(18, (12, 12))), photo(19, (12, 12))
    return files


def as_stream(path, files):
    with tarfile.open(path, "w") as tar:
        for number, file in enumerate(files):
            member = tarfile.TarInfo(f"{number}.jpg")
            member.size = len(file)
            tar.addfile(member, io.BytesIO(file))
    return {"webdataset": {"path": path, "stream": True}}


def decode(on_error, **more):
    return {"decode_image": {"on_error": on_error, **more}}


AFTER_DECODING = {
    "a batch": [CROP, BATCH],
    "a crop that fails on the small files": [
        {"random_crop": {"size": 20, "on_error": "skip"}},
        BATCH,
    ],
    "a last batch that is dropped": [CROP, {"batch": {"size": 8, "drop_last": True}}],
    "two views": [{"copy": {"to": "b"}}, CROP, {"center_crop": {"size": 9, "column": "b"}}, BATCH],
    "a buffer": [CROP, {"shuffle_buffer": {"size": 5}}, BATCH],
    "another stage": [{"random_resized_crop": {"size": 16, "workers": 1}}, BATCH],
}


@pytest.mark.parametrize("rest", AFTER_DECODING)
@pytest.mark.parametrize("on_error", ["fail", "skip", "replace"])
def test_bad_files_are_treated_as_on_the_host(runs, tmp_path, on_error, rest):
    source = write_folder(tmp_path / "damaged", damaged_files())
    pipeline = [source, decode(on_error), *AFTER_DECODING[rest]]
    seen, _ = runs.compare(pipeline, "--epochs", 2)
    assert "sample 1 " in seen["error"] if on_error == "fail" else len(seen["bad_samples"]) > 6


@pytest.mark.parametrize("on_error", ["skip", "replace"])
def test_a_run_with_bad_files_resumes(runs, tmp_path, on_error):
    source = write_folder(tmp_path / "damaged", damaged_files())
    pipeline = [source, "shuffle", decode(on_error), CROP, BATCH]
    runs.compare(pipeline, "--steps", 3, "--workers", 0)
    shutil.rmtree(runs.kept)
    resume = ("--resume", shutil.copy(tmp_path / "state", tmp_path / "saved"))
    assert runs.compare(pipeline, *resume, "--epochs", 2)[0]["bad_samples"]


def test_bad_files_in_a_stream_are_skipped(runs, tmp_path):
    source = as_stream(tmp_path / "damaged.tar", damaged_files())
    buffer = {"shuffle_buffer": {"size": 5}}
    pipeline = [source, buffer, decode("skip", column="jpg")]
    crop = {"random_resized_crop": {"size": 16, "column": "jpg"}}
    seen, counters = runs.compare([*pipeline, crop, BATCH], "--epochs", 2)
    assert seen["skipped"] > 12 and counters[BY_DEVICE] > 0


def test_a_bad_file_of_another_size_does_not_spoil_its_batch(runs, tmp_path):
    source = write_folder(tmp_path / "sizes", [photo(0), cut(photo(1, (30, 30))), photo(2)])
    assert runs.compare([source, decode("skip"), BATCH])[0]["samples"] == 2


def test_replacing_ends_if_all_files_are_bad(runs, tmp_path):
    source = write_folder(tmp_path / "bad", [cut(photo(i, (16, 16))) for i in range(3)])
    runs.env["FEEDLINE_CACHE_SIZE"] = "0"
    assert "were bad too" in runs.compare([source, decode("replace"), CROP, BATCH])[0]["error"]


def test_of_two_bad_files_in_a_sample_the_first_decoders_counts(runs, tmp_path):
    source = write_folder(tmp_path / "damaged", damaged_files())
    second = [decode("skip", column="b"), {"center_crop": {"size": 9, "column": "b"}}]
    pipeline = [source, {"copy": {"to": "b"}}, *second, decode("replace"), CROP, BATCH]
    seen, _ = runs.compare(pipeline)
    assert seen["skipped"] > 6


def test_the_plan_names_what_makes_the_cpu_check_first(usual):
    def planned(*pipeline):
        return feedline("plan", list(pipeline), "--device", "opencl").stdout

    assert "checks each new JPEG" not in planned(*usual)
    buffer = {"shuffle_buffer": {"size": 5}}
    assert "on the CPU, since shuffle_buffer (3)" in planned(*usual[:3], buffer, BATCH)


def test_bad_files_are_replaced_in_each_input_of_a_join(runs, tmp_path):
    source = write_folder(tmp_path / "damaged", damaged_files())
    inputs = [[source, decode("replace"), CROP], [source, "shuffle", decode("replace"), CROP]]
    assert runs.compare([{"concat": {"inputs": inputs}}, "shuffle", BATCH])[0]["replaced"] > 12


@pytest.mark.parametrize("rest", ["a batch", "a buffer"])
@pytest.mark.parametrize("on_error", ["fail", "skip", "replace"])
def test_a_stored_index_that_does_not_match_is_treated_as_on_the_host(
    runs, tmp_path, on_error, rest
):
    source = write_folder(tmp_path / "sound", [photo(i, (64, 96)) for i in range(6)])
    feedline("pack", [source], tmp_path / "packed")
    files, indexes = map(list, zip(*files_and_indexes(tmp_path / "packed"), strict=True))
    points = np.frombuffer(indexes[2], "<u8", offset=2) + np.uint64(3)
    indexes[2] = indexes[2][:10] + points[1:-1].tobytes() + indexes[2][-8:]
    pipeline = [shards(store(tmp_path / "wrong", files, indexes)), decode(on_error)]
    seen, _ = runs.compare([*pipeline, *AFTER_DECODING[rest][1:]])
    assert "does not agree with its seek index" in str(seen["error"] or seen["bad_samples"])
