"""Notices when a batched function draws from `random` or `numpy.random`.

All threads share those generators. A change of a generator's state during a call proves nothing,
because the trainer may have drawn meanwhile. So a draw counts only if it is seen on the thread of
the call. Nothing here changes what any thread draws.
"""

import functools
import random
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import numpy as np

FIRST_PROFILED_CALLS = 32  # a profiler slows Python code, so after this many it is used sparingly
CALLS_FOR_EACH_PROFILED = 64
SHARED_RANDOM = random.random.__self__  # type: ignore[attr-defined]


class _ThreadState(threading.local):
    generators: set[str] | None = None  # those that the thread's present call has drawn from


_thread_state = _ThreadState()


def _note_draw(generator: str) -> None:
    if _thread_state.generators is not None:
        _thread_state.generators.add(generator)


@functools.cache
def _watch_numpy() -> None:
    """NumPy takes a lock for each draw. This wraps the global generator's lock, so that it notes
    the thread that takes it. The generator itself and its state stay as they are."""
    shared = getattr(np.random.rand, "__self__", None)
    bits: Any = getattr(shared, "_bit_generator", None)
    if shared is None or bits is None:
        return

    class WatchedLock:
        # No Python code may run while the lock is held, or a Ctrl-C could leave it locked.
        __exit__ = bits.lock.__exit__

        @property
        def __enter__(self) -> Any:
            _note_draw("numpy.random")
            return bits.lock.__enter__

    state = shared.get_state(legacy=False)  # it includes a cached normal draw, which would be lost
    np.random.set_bit_generator(SimpleNamespace(capsule=bits.capsule, lock=WatchedLock()))
    shared._bit_generator = bits
    shared.set_state(state)


def _profile(frame: Any, event: str, function: Any) -> None:
    is_method = event == "c_call" and getattr(function, "__self__", None) is SHARED_RANDOM
    if is_method and function.__name__ in ("random", "getrandbits"):
        _note_draw("random")


class DrawWatcher:
    """Watches the calls of one function.

    `random` has no lock, so only a profiler can see which thread draws from it. The profiler is
    used once that generator's state has changed during a call.
    """

    def __init__(self) -> None:
        _watch_numpy()
        self.calls = 0
        self.profiled_calls = 0
        self.suspects_random = False

    @contextmanager
    def watch(self) -> Iterator[set[str]]:
        """Gives a set, to which it adds the generators that this thread draws from."""
        self.calls += 1
        allowance = FIRST_PROFILED_CALLS + self.calls // CALLS_FOR_EACH_PROFILED
        profiles = (self.suspects_random or self.calls == 1) and self.profiled_calls < allowance
        profiles &= sys.getprofile() is None  # the user's own profiler comes first
        self.profiled_calls += profiles
        before = None if self.suspects_random else random.getstate()
        outer, _thread_state.generators = _thread_state.generators, (generators := set[str]())
        try:
            if profiles:
                sys.setprofile(_profile)
            yield generators
        finally:
            if profiles:
                sys.setprofile(None)
            _thread_state.generators = outer
        if before and before != random.getstate():
            self.suspects_random = True
