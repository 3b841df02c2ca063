"""Converts batches to a framework's arrays, either on the host with no copy, or on a GPU."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._native import Batch, UsageError
from ._run import Run, result_of
from ._values import STRINGS, cast

# A batch with its converted columns, or None at the end of an epoch.
Delivered = tuple[Batch, list[Any]] | None


@dataclass(frozen=True)
class Destination:
    """Which columns the caller wants, in which framework, and on which device."""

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
        return lambda strings: strings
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
    """Takes batches from a run, and converts their columns for the destination."""

    def __init__(self, run: Run, destination: Destination) -> None:
        self.run = run
        self.names = destination.columns or tuple(run.columns)
        self._converters = [
            (name, _converter(name, run.columns[name].dtype, destination)) for name in self.names
        ]

    def next(self) -> Delivered:
        """Returns the next batch, or None at the end of each epoch."""
        batch = self.run.next()
        if batch is None:
            return None
        return batch, [convert(batch.column(name)) for name, convert in self._converters]


class CudaDelivery(Delivery):
    """Copies the next batch to the GPU while the trainer works on the current batch.

    A thread copies the batch into pinned memory, and sends it on a separate CUDA stream. PyTorch
    reuses pinned memory only after the copy from that memory has ended.

    """

    def __init__(self, run: Run, destination: Destination) -> None:
        import torch

        super().__init__(run, destination)
        self._cuda = torch.cuda
        self._stream = torch.cuda.Stream(destination.device)
        self._prefetched: Future[tuple[Delivered, Any]] | None = None

    def _send(self) -> tuple[Delivered, Any]:
        delivered = super().next()
        if delivered is None:
            return None, None
        batch, values = delivered
        with self._cuda.stream(self._stream):
            sent = [
                value.pin_memory().to(self._stream.device, non_blocking=True)
                if hasattr(value, "pin_memory")
                else value
                for value in values
            ]
        return (batch, sent), self._stream.record_event()

    def next(self) -> Delivered:
        delivered, copy_done = result_of(self._prefetched or self.run.start(self._send))
        self._prefetched = self.run.start(self._send)
        if delivered:
            trainer_stream = self._cuda.current_stream(self._stream.device)
            trainer_stream.wait_event(copy_done)
            for value in delivered[1]:
                if hasattr(value, "record_stream"):
                    value.record_stream(trainer_stream)
        return delivered


def deliver(run: Run, destination: Destination) -> Delivery:
    if destination.framework == "torch" and destination.device is not None:
        import torch

        if torch.device(destination.device).type == "cuda":
            return CudaDelivery(run, destination)
    return Delivery(run, destination)
