"""Batched functions that draw from a generator which all threads share."""

import random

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


@pytest.mark.parametrize(
    ("name", "draw"), [("random", random.random), ("numpy.random", np.random.rand)]
)
def test_draws_from_a_shared_generator_are_warned_of(name, draw):
    noisy = feedline.range(9).map(lambda index: index + draw(), "index", batched=True)
    with pytest.warns(UserWarning, match=f"draws from {name}, which all threads share"):
        assert len(list(noisy.loader())) == 9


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
