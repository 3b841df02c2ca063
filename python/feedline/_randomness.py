"""Makes the random draws in Python functions depend only on the sample."""

import functools
import inspect
import pickle
import random
import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

TORCH_FUNCTIONS = (
    "bernoulli binomial multinomial normal poisson rand randint randn randperm _sample_dirichlet "
    "_standard_gamma"
)
TORCH_LIKE_FUNCTIONS = {"rand_like": "uniform_", "randint_like": "random_", "randn_like": "normal_"}
TORCH_METHODS = (
    "bernoulli bernoulli_ cauchy_ exponential_ geometric_ log_normal_ multinomial normal_ random_ "
    "uniform_"
)
TORCH_DROPOUTS = (
    "dropout dropout_ dropout1d dropout2d dropout3d alpha_dropout alpha_dropout_ feature_dropout "
    "feature_dropout_ feature_alpha_dropout feature_alpha_dropout_"
)
# A function draws if all these parameters are true. Each has its possible names and its position.
DROPOUT_PARAMETERS = {
    **{name: [("p", 1), ("training train", 2)] for name in TORCH_DROPOUTS.split()},
    "multi_head_attention_forward": [("dropout_p", 10), ("training", 13)],
    "scaled_dot_product_attention": [("dropout_p", 4)],
}
TORCH_SEEDING: dict[str, Callable[..., Any]] = {
    "manual_seed": lambda generator, seed: generator.manual_seed(int(seed)),
    "get_rng_state": lambda generator: generator.get_state(),
    "set_rng_state": lambda generator, new_state: generator.set_state(new_state),
}


def takes_rng(function: Callable[..., Any]) -> bool:
    try:
        return "rng" in inspect.signature(function).parameters
    except ValueError:  # a built-in function without a signature
        return False


def generator_from(draw: Callable[[], float]) -> np.random.Generator:
    """A sample's own generator, which is seeded by the sample's next draws."""
    return np.random.default_rng([int(draw() * 2**53) for _ in range(2)])


def global_states() -> dict[str, bytes]:
    """The states of the global generators, which cannot be replaced by a sample's own generator."""
    states: dict[str, Any] = {"random": random.getstate(), "numpy.random": np.random.get_state()}
    if torch := sys.modules.get("torch"):  # dropout still uses PyTorch's global generator
        states["PyTorch's own generator"] = torch.default_generator.get_state().numpy()
    return {name: pickle.dumps(state) for name, state in states.items()}


def _applies_dropout(function: Any, args: Any, kwargs: Any) -> bool:
    parameters = DROPOUT_PARAMETERS.get(getattr(function, "__name__", ""))
    return parameters is not None and all(
        args[position] if position < len(args) else any(map(kwargs.get, names.split()))
        for names, position in parameters
    )


class _ThreadState(threading.local):
    draws: Any = None


_thread_state = _ThreadState()


@functools.cache
def _redirected(function: Callable[..., Any], method: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps one of PyTorch's seeding functions.

    Many Datasets give a mask the same draws as its image by setting the same seed twice. A
    TorchFunctionMode does not intercept those calls. Inside a pipeline's function, they must act on
    the sample's generator and not on the trainer's.
    """

    @functools.wraps(function)
    def redirected(*args: Any, **kwargs: Any) -> Any:
        if _thread_state.draws is None:
            return function(*args, **kwargs)
        return method(_thread_state.draws.generator, *args, **kwargs)

    return redirected


@functools.cache
def _torch_mode() -> Any:
    import torch

    for module in (torch, torch.random):
        for name, method in TORCH_SEEDING.items():
            setattr(module, name, _redirected(getattr(module, name), method))
    like_functions = {getattr(torch, name): method for name, method in TORCH_LIKE_FUNCTIONS.items()}
    random_functions = {getattr(torch, name) for name in TORCH_FUNCTIONS.split()}
    random_functions |= {getattr(torch.Tensor, name) for name in TORCH_METHODS.split()}

    class SampleDraws(torch.overrides.TorchFunctionMode):  # type: ignore[misc, unused-ignore]
        def __init__(self, seed: Callable[[], int], on_dropout: Callable[[], None] | None) -> None:
            self.seed = seed
            self.on_dropout = on_dropout
            self._generator: Any = None

        @property
        def generator(self) -> Any:
            self._generator = self._generator or torch.Generator().manual_seed(self.seed())
            return self._generator

        def __enter__(self) -> None:
            self.outer, _thread_state.draws = _thread_state.draws, self
            super().__enter__()  # type: ignore[no-untyped-call, unused-ignore]

        def __exit__(self, *failure: Any) -> None:
            _thread_state.draws = self.outer
            super().__exit__(*failure)  # type: ignore[no-untyped-call, unused-ignore]

        def __torch_function__(
            self, function: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            kwargs = kwargs or {}
            if self.on_dropout and _applies_dropout(function, args, kwargs):
                self.on_dropout()
            if kwargs.get("generator") is None:
                if function in like_functions:
                    return self.draw_like(like_functions[function], *args, **kwargs)
                if function in random_functions or "generator" in kwargs:
                    kwargs = {**kwargs, "generator": self.generator}
            return function(*args, **kwargs)

        def draw_like(self, method: str, input: Any, *bounds: Any, **options: Any) -> Any:
            """For rand_like() and its relatives, which take no generator in older PyTorch."""
            bounds += tuple(options.pop(name) for name in ("low", "high") if name in options)
            options.pop("generator", None)
            requires_grad = options.pop("requires_grad", False)
            fill = getattr(torch.empty_like(input, **options), method)
            return fill(*bounds, generator=self.generator).requires_grad_(requires_grad)

    return SampleDraws


def torch_draws(
    seed: Callable[[], int], on_dropout: Callable[[], None] | None = None
) -> AbstractContextManager[Any]:
    """Makes PyTorch on this thread draw from the sample's own generator, so that torchvision's
    transforms work unchanged. `seed` is called at the first draw, and may refuse it by raising.
    Dropout takes no generator, so it can only be refused, by `on_dropout`."""
    if "torch" not in sys.modules:
        return nullcontext()
    mode: AbstractContextManager[Any] = _torch_mode()(seed, on_dropout)
    return mode
