"""Batches as a framework's arrays, on the host with no copy, or on their way to a GPU."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._native import Batch, UsageError
from ._run import Run, result_of
from ._values import STRINGS, cast

Taken = tuple[Batch, list[Any]] | None


@dataclass(frozen=True)
class Destination:
    columns: tuple[str, ...]
    to: str | None
    device: Any

    def __post_init__(self) -> None:
        if self.to not in (None, "numpy", "torch", "jax"):
            raise UsageError(f"to is 'numpy', 'torch' or 'jax', not {self.to!r}")
        if self.to == "numpy" and self.device is not None:
            raise UsageError("NumPy's arrays have no device")
        if not all(isinstance(name, str) for name in self.columns):
            raise UsageError('name each column by itself, as in loader("image", "label")')

    @property
    def framework(self) -> str:
        return self.to or ("numpy" if self.device is None else "torch")


def _to_jax(name: str, dtype: str, device: Any) -> Callable[[Any], Any]:
    import jax

    def convert(array: Any) -> Any:
        # JAX would narrow 64-bit numbers with no check.
        narrow = jax.dtypes.canonicalize_dtype(dtype).name if dtype.endswith("64") else dtype
        if narrow == dtype:
            array = jax.dlpack.from_dlpack(array)
            return array if device is None else jax.device_put(array, device)
        try:
            narrowed = cast(name, np.asarray(array), narrow)
        except UsageError as error:
            raise UsageError(
                f"in JAX, {error}; call jax.config.update('jax_enable_x64', True), or leave the "
                "column out"
            ) from None
        return jax.device_put(narrowed, device or jax.local_devices(backend="cpu")[0])

    return convert


def _converter(name: str, dtype: str, destination: Destination) -> Callable[[Any], Any]:
    device = destination.device
    if dtype in STRINGS:
        return lambda same: same
    if destination.framework == "numpy":
        if dtype == "bfloat16":
            raise UsageError(f"column '{name}' is bfloat16, which NumPy lacks; use to='torch'")
        return np.asarray
    if destination.framework == "jax":
        return _to_jax(name, dtype, device)
    import torch

    if device is None or torch.device(device).type == "cuda":
        return lambda array: torch.from_dlpack(array.__dlpack__())
    return lambda array: torch.from_dlpack(array.__dlpack__()).to(device)


class Delivery:
    def __init__(self, run: Run, destination: Destination) -> None:
        self.run = run
        self.names = destination.columns or tuple(run.columns)
        self._converters = [
            (name, _converter(name, run.columns[name].dtype, destination)) for name in self.names
        ]

    def next(self) -> Taken:
        """None comes after each epoch."""
        batch = self.run.next()
        if batch is None:
            return None
        return batch, [convert(batch.column(name)) for name, convert in self._converters]


class CudaDelivery(Delivery):
    """While the trainer works on one batch, a thread pins the next and sends it on its own stream.

    PyTorch reuses pinned memory only once the copy from it has ended.
    """

    def __init__(self, run: Run, destination: Destination) -> None:
        import torch

        super().__init__(run, destination)
        self._cuda = torch.cuda
        self._stream = torch.cuda.Stream(destination.device)
        self._ahead: Future[tuple[Taken, Any]] | None = None

    def _send(self) -> tuple[Taken, Any]:
        taken = super().next()
        if taken is None:
            return None, None
        batch, values = taken
        with self._cuda.stream(self._stream):
            sent = [
                value.pin_memory().to(self._stream.device, non_blocking=True)
                if hasattr(value, "pin_memory")
                else value
                for value in values
            ]
        return (batch, sent), self._stream.record_event()

    def next(self) -> Taken:
        taken, arrival = result_of(self._ahead or self.run.start(self._send))
        self._ahead = self.run.start(self._send)
        if taken:
            trainer = self._cuda.current_stream(self._stream.device)
            trainer.wait_event(arrival)
            for value in taken[1]:
                if hasattr(value, "record_stream"):
                    value.record_stream(trainer)
        return taken


def deliver(run: Run, destination: Destination) -> Delivery:
    if destination.framework == "torch" and destination.device is not None:
        import torch

        if torch.device(destination.device).type == "cuda":
            return CudaDelivery(run, destination)
    return Delivery(run, destination)
