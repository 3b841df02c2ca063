"""Random calls on one loader, from two threads and a signal handler, against a model."""

import copy
import itertools
import json
import os
import pickle
import random
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import feedline
import pytest
from helpers import lists

SHUFFLED = feedline.range(40).shuffle()
PIPELINES = {
    "random access": SHUFFLED.batch(10),
    "one step": SHUFFLED.batch(40),
    "unknown length": SHUFFLED.filter(bool, "index").shuffle_buffer(3).batch(13),
    "endless within": SHUFFLED.repeat().shuffle_buffer(3).batch(4).take(3),
    "endless": SHUFFLED.repeat().batch(4),
}
CALLS = 150  # for each thread


@dataclass(frozen=True)
class Model:
    """The next batch is number `step` of `epoch`."""

    steps: int | None  # in an epoch; None if it is endless
    knows_length: bool
    epoch: int = 0
    step: int = 0
    taken: int | None = None  # by the loop that is under way, if one is
    looked: bool = False
    wanted: int | None = None

    def set_epoch(self, epoch):
        if self.taken is not None:
            return replace(self, wanted=epoch)
        step = self.step if epoch == self.epoch else 0
        return replace(self, epoch=epoch, step=step, looked=False, wanted=None)

    def leave(self, ended=False):
        if self.taken is None or self.steps is None:
            return replace(self, taken=None)
        ended |= self.knows_length and self.step == self.steps
        look = self.taken == 1 and not ended
        if look and not self.looked:
            left = replace(self, step=self.step - 1, taken=None, looked=True)
        else:
            left = replace(self, epoch=self.epoch + 1, step=0, taken=None, looked=look)
        return left if self.wanted is None else left.set_epoch(self.wanted)

    def next(self):
        """The model after it, and the epoch and step of the batch; None ends the loop."""
        if self.step == self.steps:
            return replace(self, taken=0).leave(ended=True), None
        after = replace(self, step=self.step + 1, taken=(self.taken or 0) + 1)
        return after, (self.epoch, self.step)

    def saved(self):
        return replace(self, taken=None, looked=self.looked and self.taken is None)

    def future(self):
        """What loops that take 1, 5 and 2 batches would get."""
        model, loops = self.saved(), []
        for count in (1, 5, 2):
            loops.append([])
            for _ in range(count):
                model, batch = model.next()
                if batch is None:
                    break
                loops[-1].append(batch)
            model = model.leave()
        return loops


class Driver:
    """Calls that move the loader take turns, so that their order is known. The others race."""

    def __init__(self, pipeline):
        self.pipeline, self.loader = pipeline, pipeline.loader("index", workers=1)
        undisturbed = pipeline.loader("index", workers=0)
        length = undisturbed.report().operators[-1].length
        self.endless = length == feedline._native.ENDLESS
        count, limit = (1, 9 * CALLS) if self.endless else (2 * CALLS, None)
        self.batches = [lists(itertools.islice(undisturbed, limit)) for _ in range(count)]
        self.history = [Model(None if self.endless else len(self.batches[0]), length > 0)]
        self.turn, self.loop = threading.Lock(), None
        self.settled = 0  # the last model that the loader is known to have reached

    def expect(self, model):
        self.history.append(model)

    def take(self, rng):
        if self.loop is None or rng.random() < 0.15:
            self.expect(self.history[-1].leave())
            self.loop = iter(self.loader)
        model, wanted = self.history[-1].next()
        self.expect(model)
        got = next_despite_closing(self.loop)
        assert got == (wanted and self.batches[wanted[0]][wanted[1]])
        self.loop = self.loop if wanted else None

    def leave(self, rng):
        self.expect(self.history[-1].leave())
        self.loop = None

    def set_epoch(self, rng):
        if not self.endless:
            epoch = max(self.history[-1].epoch + rng.randint(-2, 1), 0)
            self.expect(self.history[-1].set_epoch(epoch))
            self.loader.set_epoch(epoch)

    def load(self, rng):
        state = self.loader.state_dict()
        self.expect(self.history[-1].saved())
        self.loader.load_state_dict(state)
        self.loop = None

    def check_twin(self, rng):
        since = self.settled
        if rng.random() < 0.5:
            twin = rng.choice([copy.copy, lambda it: pickle.loads(pickle.dumps(it))])(self.loader)
        else:
            twin = self.pipeline.loader("index", workers=0)
            twin.load_state_dict(json.loads(json.dumps(self.loader.state_dict())))
        futures = [model.future() for model in self.history[since:]]
        with twin:
            got = [lists(itertools.islice(twin, count)) for count in (1, 5, 2)]
        assert got in [[[self.batches[e][s] for e, s in loop] for loop in one] for one in futures]

    def check_epoch(self, rng):
        since = self.settled
        epoch = self.loader.epoch
        assert epoch in [model.epoch for model in self.history[since:]]

    def run(self, seed):
        rng = random.Random(seed)
        moves = [self.take] * 6 + [self.leave, self.set_epoch, self.load]
        races = [self.check_twin, self.check_epoch] + [
            lambda _, name=name: getattr(self.loader, name)() for name in ("close", "report")
        ]
        for _ in range(CALLS):
            if rng.random() < 0.5:
                rng.choice(races)(rng)
                continue
            with self.turn:
                rng.choice(moves)(rng)
                self.settled = len(self.history) - 1


def next_despite_closing(loop):
    while True:
        try:
            return next(loop)[0].tolist()
        except StopIteration:
            return None
        except feedline.Error as error:
            assert "cancelled" in str(error) or "closed" in str(error)


@pytest.fixture
def frequent_switches():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(usual)


@pytest.mark.parametrize("seed", range(int(os.environ.get("RANDOM_CALLS", "4"))))
@pytest.mark.parametrize("name", PIPELINES)
def test_random_calls_from_two_threads_follow_the_model(name, seed, frequent_switches):
    driver = Driver(PIPELINES[name])
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(driver.run, (2 * seed, 2 * seed + 1)))


def test_a_signal_handler_may_report_save_and_close_between_any_two_lines():
    """The signal is raised at the nth line that the loop runs inside the package, for every n."""
    pipeline = feedline.range(6).shuffle().batch(2)
    reference = pipeline.loader("index")
    wanted = [lists(reference), lists(reference)]
    states = []

    def handle(*_):
        loader.report()
        states.append((len(got), loader.state_dict()))
        loader.close()

    def trace(frame, event, _):
        if event == "line" and next(lines) == 0:
            signal.raise_signal(signal.SIGUSR1)
        return trace if frame.f_globals["__name__"].startswith("feedline.") else None

    usual = signal.signal(signal.SIGUSR1, handle)
    for nth in itertools.count():
        loader, got, lines = pipeline.loader("index", workers=0), [], itertools.count(-nth)
        loop = iter(loader)
        sys.settrace(trace)
        while batch := next_despite_closing(loop):
            got.append(batch)
        sys.settrace(None)
        assert [got, lists(loader)] == wanted
        if not states:
            break
        taken, state = states.pop()
        loader.load_state_dict(state)
        futures = [*(wanted[0][step:] for step in range(4)), wanted[1]]
        assert lists(loader) in futures[taken : taken + 2]  # before or after the call under way
    signal.signal(signal.SIGUSR1, usual)
    assert nth > 100
