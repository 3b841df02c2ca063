"""Batched functions that draw from a generator which all threads share."""

import random
import subprocess
import sys
import threading
import warnings
from random import random as imported_random

import feedline
import numpy as np
import pytest
from feedline import UsageError


def doing_late(action, **options):
    """Calls `action` only after hundreds of calls, which a stream gives one row each."""

    def function(index):
        if index[-1] >= 300:
            action()
        return index

    return feedline.source(lambda: range(400), "x").map(function, "x", batched=True, **options)


@pytest.mark.parametrize("workers", [0, 3])
@pytest.mark.parametrize(
    ("name", "draw"),
    [
        ("random", imported_random),
        ("random", lambda: random.randrange(9)),
        ("numpy.random", np.random.rand),
        ("numpy.random", lambda: np.random.permutation(9)),
    ],
)
def test_draws_are_warned_of_whenever_they_begin(workers, name, draw):
    with pytest.warns(UserWarning, match=f"draws from {name}, which all threads share"):
        assert len(list(doing_late(draw).loader(workers=workers))) == 400


def test_that_warning_can_be_made_an_error():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with pytest.raises(UsageError, match=r"draws from numpy\.random"):
            list(doing_late(np.random.rand, on_error="skip").loader())


def test_draws_by_other_threads_and_from_own_generators_are_not_blamed():
    def draw_elsewhere():
        trainer = threading.Thread(target=lambda: (random.random(), np.random.rand()))
        trainer.start()
        trainer.join()
        random.Random(1).random()
        np.random.RandomState(1).rand()

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert len(list(doing_late(draw_elsewhere).loader(workers=3))) == 400


def test_watching_leaves_numpys_draws_as_they_are():
    program = """
import feedline, numpy as np, pickle
np.random.seed(1)
wanted, bits = np.random.RandomState(1), np.random.get_bit_generator()
assert np.random.randn() == wanted.randn()  # this caches the next normal draw
list(feedline.range(9).map(abs, "index", batched=True).loader())
assert np.random.get_bit_generator() is bits
assert pickle.loads(pickle.dumps(np.random.randn))() == np.random.randn() == wanted.randn()
assert np.random.permutation(99).tolist() == wanted.permutation(99).tolist()
np.random.seed(2)
assert np.random.rand() == np.random.RandomState(2).rand()
"""
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_pytorchs_draws_and_dropout_are_refused():
    torch = pytest.importorskip("torch")
    x, attend = torch.ones(1, 2, 4), torch.nn.functional.scaled_dot_product_attention
    dropout, attention = torch.nn.Dropout(0.5), torch.nn.MultiheadAttention(4, 1, 0.5)
    for draw in (
        lambda: torch.rand(1),
        lambda: dropout(x),
        lambda: torch.dropout(x, 0.5, True),
        lambda: attention(x, x, x),
        lambda: attend(x, x, x, dropout_p=0.5),
    ):
        with pytest.raises(UsageError, match="PyTorch's draws would depend on which rows share"):
            list(doing_late(draw, on_error="skip").loader())

    def draw_nothing():
        return dropout.eval()(x), attention.eval()(x, x, x), attend(x, x, x), torch.nn.Dropout(0)(x)

    assert len(list(doing_late(draw_nothing).loader())) == 400
