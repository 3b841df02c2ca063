"""The command among signals, an earlier run's files, and a home folder that it cannot write to."""

import gzip
import json
import os
import signal
import subprocess
import time

import pytest
from harness import BUILD, execute, failure, feedline, rows

SLOW = [{"range": {"count": 10**6}}, {"copy": {"to": "n"}}, {"delay": {"wait_us": 5000}}]


def start_packing(tmp_path, *before, **options):
    """Gives the process once it has begun to write into `tmp_path / "sets"`."""
    (tmp_path / "p.yaml").write_text(json.dumps(SLOW))
    command = [*before, BUILD / "feedline", "pack", tmp_path / "p.yaml", tmp_path / "sets/out"]
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, **options)
    while not (tmp_path / "sets/.out.partial/shard-00000.mdb").exists():
        assert process.poll() is None
        time.sleep(0.002)
    return process


def wait_until_delivered(process):
    while process.poll() is None:
        with open(f"/proc/{process.pid}/status") as status:
            if f"ShdPnd:\t{0:016}" in status.read():
                return


@pytest.mark.parametrize(
    "signals",
    [[signal.SIGINT], [signal.SIGTERM] * 3, [signal.SIGHUP] * 3, [signal.SIGHUP, signal.SIGTERM]],
    ids=str,
)
def test_a_signal_to_stop_leaves_no_partial_folder(tmp_path, signals):
    with start_packing(tmp_path, "env", "--default-signal", stderr=subprocess.PIPE) as process:
        process.stderr.close()  # as when the other end of a pipe gets the signal too
        for number in signals:
            process.send_signal(number)
            wait_until_delivered(process)
    assert process.returncode == 1 and not os.listdir(tmp_path / "sets")


def test_under_nohup_a_hangup_stays_ignored(tmp_path):
    with start_packing(tmp_path, "nohup", stdout=subprocess.DEVNULL) as process:
        with open(f"/proc/{process.pid}/status") as status:
            ignored = int(status.read().split("SigIgn:")[1].split()[0], 16)
        process.terminate()
    assert ignored >> (signal.SIGHUP - 1) & 1


def test_a_hangup_saves_the_state(tmp_path):
    (tmp_path / "p.yaml").write_text(json.dumps(SLOW))
    command = [BUILD / "feedline", "dump", tmp_path / "p.yaml", "--save-state", tmp_path / "state"]
    command = ["env", "--default-signal", *command, "--npy", tmp_path / "steps", "--columns", "n"]
    with subprocess.Popen(command) as process:
        while not (tmp_path / "steps/n-000000.npy").exists():
            assert process.poll() is None
            time.sleep(0.002)
        process.send_signal(signal.SIGHUP)
    steps = len(os.listdir(tmp_path / "steps"))
    assert rows(SLOW, "--resume", tmp_path / "state", "--steps", 1)[0]["n"] == steps


def test_the_files_of_two_dumps_are_never_mixed(tmp_path):
    feedline("dump", "[range: {count: 3}]", "--npy", tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    other = "[range: {count: 9}, skip: {count: 7}]"
    assert "another run" in feedline("dump", other, "--npy", tmp_path, status=1).stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.fixture
def compressed(tmp_path):
    """A pipeline that needs the cache folder, since its file is unpacked there."""
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(b'{"n": 5}\n'))
    return [{"jsonl": {"path": tmp_path / "a.jsonl.gz"}}]


def environment(tmp_path, home):
    return {"XDG_CACHE_HOME": "", "HOME": home, "TMPDIR": str(tmp_path)}


# Not even root can make a folder in /proc.
@pytest.mark.parametrize("home", ["/proc", "/nonexistent/home", ""])
def test_without_a_home_to_write_to_the_cache_is_among_temporary_files(tmp_path, compressed, home):
    text, env = json.dumps(compressed, default=str), environment(tmp_path, home)
    result = execute(BUILD / "feedline", "dump", "-", "--columns", "n", text=text, env=env)
    assert (result.stdout, result.stderr) == ('{"n": 5}\n', "")
    cache = tmp_path / f"feedline-{os.geteuid()}"
    assert cache.stat().st_mode & 0o777 == 0o700 and os.listdir(cache / "data")


@pytest.mark.parametrize("kind", ["link", "open to all"])
def test_a_temporary_folder_that_others_could_change_is_not_used(tmp_path, compressed, kind):
    cache, other = tmp_path / f"feedline-{os.geteuid()}", tmp_path / "other"
    other.mkdir(0o700)
    if kind == "link":
        cache.symlink_to(other)
    else:
        other.rename(cache).chmod(0o777)
    message = failure(compressed, env=environment(tmp_path, "/proc"))
    assert "cannot keep the cache in /proc/.cache" in message and "set XDG_CACHE_HOME" in message
    assert not os.listdir(cache)


def test_a_cache_folder_that_the_user_chose_is_not_replaced(tmp_path, compressed):
    env = {**environment(tmp_path, str(tmp_path)), "XDG_CACHE_HOME": "/proc/mine"}
    assert "cannot keep the cache in /proc/mine (No such file" in failure(compressed, env=env)
