import gc
import os
import subprocess
import threading
import time

import feedline
import pytest
from helpers import python_command, run

# The kernel may give the signal to any thread, and then no wait of the main one's is broken.
STUCK = """
    import signal, threading, time
    signal.signal(signal.SIGINT, signal.default_int_handler)
    begun = threading.Event()
    def stuck(*_):
        begun.set()
        while True:
            time.sleep(0.01)
    def interrupt():
        begun.wait()
        time.sleep(0.05)
        signal.pthread_kill(threading.get_ident(), signal.SIGINT)
    threading.Thread(target=interrupt).start()
    source = feedline.source(stuck, count=9, columns={"x": "int64"}, workers=1)
"""


@pytest.mark.parametrize(
    "action",
    [
        "list(source.loader())",
        "list(source.loader(workers=0))",
        "len(source.dedup().loader(workers=1))",
        "source.pack('out')",
    ],
)
def test_ctrl_c_gets_out_of_a_stuck_function_and_the_process_ends(action, tmp_path):
    script = f"{STUCK}\n    try: {action}\n    except KeyboardInterrupt: print('interrupted')"
    child = subprocess.run(python_command(script), capture_output=True, cwd=tmp_path, timeout=60)
    assert (child.returncode, child.stdout, child.stderr) == (0, b"interrupted\n", b"")
    assert not (tmp_path / "out").exists()


def test_a_program_that_exits_on_sigterm_leaves_no_unfinished_dataset(tmp_path):
    """The slow callback stands for the time that removing a large dataset takes."""
    script = """
    import os, signal, sys, time
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(3))
    def stop(done, total):
        if os.path.exists(".out.partial"):
            os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(0.5)
    feedline.range(10**9).copy(to="n").pack("out", progress=stop)
    """
    child = subprocess.run(python_command(script), cwd=tmp_path, timeout=60)
    assert child.returncode == 3 and not os.listdir(tmp_path)


@pytest.mark.parametrize("ending", ["pass", "raise SystemExit", "del loader, loop"])
def test_the_interpreter_exits_with_functions_running(ending):
    script = f"""
        import numpy
        pipeline = feedline.arrays({{"x": numpy.ones((9999, 999))}}).map(lambda x: x * 2, "x")
        loader = pipeline.batch(8).loader(workers=8, connector=999)
        loop = iter(loader)
        kept = next(loop)
        {ending}
    """
    result = subprocess.run(python_command(script), capture_output=True, timeout=60)
    assert (result.returncode, result.stderr) == (0, b"")


def test_a_forked_child_opens_its_own():
    script = """
        import os
        loader = feedline.range(4).map(lambda i: i + 1, "index").batch(4).loader("index")
        list(loader)
        child = os.fork()
        if child:
            assert os.waitpid(child, 0)[1] == 0
        print(*next(iter(loader)))
    """
    assert run(*python_command(script)) == "[1 2 3 4]\n" * 2


def test_a_forked_child_knows_where_the_loader_stood():
    script = """
        import itertools, os
        loaders = [feedline.range(3).repeat().loader("index"), feedline.range(2).loader("index")]
        for loader in loaders:
            list(itertools.islice(loader, 2))
        if child := os.fork():
            assert os.waitpid(child, 0)[1] == 0
        print(*(next(iter(loader))[0] for loader in loaders), loaders[1].epoch)
    """
    assert run(*python_command(script)) == "2 0 1\n" * 2


def test_the_exit_waits_for_the_function_of_a_loader_that_was_dropped():
    script = """
        import gc, threading, time
        begun = threading.Event()
        def slow(index):
            if index == 1:
                begun.set()
                time.sleep(0.3)
                print("ended", flush=True)
            return index
        loop = iter(feedline.source(slow, "x", count=999, workers=1).loader())
        next(loop)
        begun.wait()
        del loop
        gc.collect()
    """
    assert run(*python_command(script)) == "ended\n"


def test_the_exit_does_not_wait_for_a_batch_that_is_due_on_cuda():
    script = """
        import signal, sys
        from unittest import mock
        sys.modules["torch"] = torch = mock.MagicMock()
        torch.device().type = "cuda"
        loader = feedline.range(1).delay(wait_us=10**9).loader(device="cuda")
        signal.signal(signal.SIGALRM, lambda *_: sys.exit())
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        list(loader)
    """
    subprocess.run(python_command(script), check=True, timeout=60)


def feedline_threads():
    names = []
    for task in os.listdir("/proc/self/task"):
        try:
            with open(f"/proc/self/task/{task}/comm") as file:
                names.append(file.read())
        except OSError:
            continue
    return sum(name.startswith("feedline/") for name in names)


def test_a_loader_that_is_dropped_ends_its_threads_even_in_a_cycle():
    class Module:
        def __init__(self):
            self.loader = feedline.range(99).map(self.same).loader()

        def same(self, sample):
            return sample

    with Module().loader as loader:
        next(iter(loader))
        assert feedline_threads() > 0
    for _ in range(20):
        next(iter(Module().loader))
    deadline = time.monotonic() + 60
    while feedline_threads() and time.monotonic() < deadline:
        gc.collect()
    assert feedline_threads() == 0


def test_another_thread_runs_and_can_close_while_one_waits():
    loader = feedline.range(9).delay(wait_us=10**9).loader()
    loop = iter(loader)

    def close_once_it_waits():
        while loader.report().seconds == 0:
            time.sleep(0.01)
        loader.close()

    len(loader)
    closer = threading.Thread(target=close_once_it_waits)
    closer.start()
    with pytest.raises(feedline.Error, match="cancelled"):
        next(loop)
    closer.join()
