"""The disk cache under reading from URLs, when things happen to it."""

import json
import shutil
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import remote_data
from harness import BUILD, failure, plan
from remote_data import EACH, TARS, digest, entries, shards, source
from servers import Request, with_mounts

cache, root, server = remote_data.cache, remote_data.root, remote_data.server


def test_it_may_be_deleted_during_a_run(server, root, cache):
    def behave(request):
        if request.range == (0, 1 << 20):
            shutil.rmtree(cache.parent)
        request.serve()

    server.behave = behave
    assert digest(shards(f"{server.url}/small", workers=1)) == digest(shards(root / "small"))


def test_a_run_does_not_publish_the_download_of_another(server, root, cache, tmp_path):
    """Their lock goes with the folder, so both download. The second is then killed."""
    pipeline, path = source("webdataset", f"{server.url}/0.tar"), tmp_path / "p.yaml"
    path.write_text(json.dumps(pipeline))
    asked, released = threading.Semaphore(0), threading.Event()

    def behave(request):
        if not request.examines:
            asked.release()
            released.wait(120) if request.number == 1 else request.hang()
        request.serve()

    server.behave = behave
    with ThreadPoolExecutor() as pool:
        first = pool.submit(plan, pipeline)
        assert asked.acquire(timeout=120)
        shutil.rmtree(cache.parent)
        with subprocess.Popen([BUILD / "feedline", "plan", path]) as second:
            try:
                assert asked.acquire(timeout=120)
                released.set()
                assert first.result()["length"] == EACH
            finally:
                second.kill()
    server.behave = Request.serve
    assert digest(pipeline) == digest(source("webdataset", root / "0.tar"))


def test_what_a_killed_run_leaves_counts_towards_the_size(server, cache, tmp_path):
    """Each file has 30 KiB."""
    (tmp_path / "p.yaml").write_text(json.dumps(source("webdataset", f"{server.url}/0.tar")))
    server.behave = lambda r: r.serve() if r.examines else (r.serve(cut=30_000), r.hang())
    with subprocess.Popen([BUILD / "feedline", "plan", tmp_path / "p.yaml"]) as process:
        while process.poll() is None and not any(file.stat().st_size for file in entries(cache)):
            time.sleep(0.01)
        process.kill()
    server.behave = Request.serve
    digest(source("webdataset", f"{server.url}/1.tar"), env={"FEEDLINE_CACHE_SIZE": "40K"})
    assert [file.suffix for file in entries(cache)] == [""]


@pytest.mark.parametrize("name", ["0.tar", "0.tgz"])
def test_a_copy_that_cannot_be_scanned_is_fetched_again(server, cache, name):
    pipeline = source("webdataset", f"{server.url}/{name}")
    wanted = digest(pipeline)
    shutil.rmtree(cache.parent / "indexes")
    (copy,) = entries(cache)
    copy.write_bytes(b"x" * copy.stat().st_size)
    assert digest(pipeline) == wanted


@pytest.mark.parametrize("more", [[], [{"dedup": {"key": "n"}}]])
def test_opening_sees_past_a_damaged_copy(server, cache, more):
    pipeline = source("tfrecord", f"{server.url}/0.tfrecord", *more)
    wanted = digest(pipeline)
    (copy,) = entries(cache)
    copy.write_bytes(bytes(copy.stat().st_size))
    assert digest(pipeline) == wanted


def test_a_full_disk_is_named_and_a_smaller_size_makes_room(server, cache, tmp_path):
    cache.mkdir(parents=True)
    (tmp_path / "p.yaml").write_text(json.dumps(source("webdataset", f"{server.url}/{TARS}")))
    script = """mount -t tmpfs -o size=150k none "$1"
        "$2" run p.yaml || FEEDLINE_CACHE_SIZE=40K "$2" run p.yaml"""
    result = with_mounts(script, cache, BUILD / "feedline", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert "No space left" in result.stderr and "lower FEEDLINE_CACHE_SIZE" in result.stderr


def test_a_file_that_cannot_fit_is_refused(server):
    pipeline = source("webdataset", f"{server.url}/0.tar")
    assert "raise FEEDLINE_CACHE_SIZE" in failure(pipeline, env={"FEEDLINE_CACHE_SIZE": "8K"})


@pytest.mark.parametrize("name", ["small", "tar"])
def test_ranks_share_one_that_is_too_small(server, root, cache, name):
    limit = 2 << 20 if name == "small" else 70_000

    def run(at, rank, env=None):
        first = shards(f"{at}/small") if name == "small" else source("webdataset", f"{at}/{TARS}")
        return digest([*first, "partition"], "--rank", rank, "--world", 3, env=env)

    env = {"FEEDLINE_CACHE_SIZE": str(limit)}
    with ThreadPoolExecutor() as pool:
        digests = list(pool.map(lambda rank: run(server.url, rank, env), range(3)))
    assert digests == [run(root, rank) for rank in range(3)]
    assert 0 < sum(file.stat().st_size for file in entries(cache)) <= limit
