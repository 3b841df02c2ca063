"""Random draws in Python functions, which must depend on the sample and on nothing else."""

import functools
import inspect
import pickle
import random
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from . import _native

TORCH_FUNCTIONS = "bernoulli multinomial normal poisson rand randint randn randperm"
TORCH_LIKES = "rand_like randint_like randn_like"
TORCH_METHODS = (
    "bernoulli bernoulli_ cauchy_ exponential_ geometric_ log_normal_ multinomial normal_ random_ "
    "uniform_"
)


def takes_rng(function: Callable[..., Any]) -> bool:
    try:
        return "rng" in inspect.signature(function).parameters
    except ValueError:  # a built-in that does not say
        return False


def rng_of(sample: _native.Sample) -> np.random.Generator:
    return np.random.default_rng([int(sample.random() * 2**53) for _ in range(2)])


def global_states() -> dict[str, bytes]:
    """Of the generators that all threads share, and that nothing can stand in for."""
    states = {"random": random.getstate(), "numpy.random": np.random.get_state()}
    return {name: pickle.dumps(state) for name, state in states.items()}


@functools.cache
def _torch_mode() -> Any:
    import torch

    drawing = {getattr(torch, name) for name in f"{TORCH_FUNCTIONS} {TORCH_LIKES}".split()}
    drawing |= {getattr(torch.Tensor, name) for name in TORCH_METHODS.split()}

    class SampleDraws(torch.overrides.TorchFunctionMode):  # type: ignore[misc, unused-ignore]
        def __init__(self, seed: int) -> None:
            self.seed = seed
            self.generator: Any = None

        def __torch_function__(
            self, function: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            kwargs = kwargs or {}
            if function in drawing and kwargs.get("generator") is None:
                self.generator = self.generator or torch.Generator().manual_seed(self.seed)
                kwargs = {**kwargs, "generator": self.generator}
            return function(*args, **kwargs)

    return SampleDraws


def torch_draws(sample: _native.Sample, ordinal: int) -> AbstractContextManager[Any]:
    """Has this thread's PyTorch draw from the sample's own generator, so that torchvision's
    transforms need no change. `ordinal` tells a pipeline's functions apart."""
    if "torch" not in sys.modules:
        return nullcontext()
    mode: AbstractContextManager[Any] = _torch_mode()((sample.key() + ordinal) % 2**64)
    return mode
