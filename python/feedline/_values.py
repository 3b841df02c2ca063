"""Column types, and the conversion of Python values to them. NumPy has no bfloat16, so such values
appear as float32."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._native import UsageError

STRINGS = ("text", "bytes")
MAX_CHANNELS = 4
MAX_EXACT_FLOAT = 2**53  # a float64 holds every integer up to this
# NumPy takes microseconds to tell a dtype's name, which would be most of a short function's call.
DTYPE_NAMES = {np.dtype(code): np.dtype(code).name for code in "?bBhHiIlLefd"}


@dataclass(frozen=True)
class Column:
    """The type of one value of every sample.

    Attributes:
        dtype: A number type's name, such as "float32"; or "text", or "bytes".
        shape: With None where samples differ.
        classes: For a label, each class's name by number.
    """

    dtype: str
    shape: tuple[int | None, ...] = ()
    classes: Sequence[str] | None = None


Columns: TypeAlias = Mapping[str, Column | str]


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def size_of(size: int | str | None) -> int:
    """A size in bytes, from a number or from text such as "512M". None gives 0, for the default."""
    return 0 if size is None else _native.parse_size(str(size))


def declared(columns: Columns) -> dict[str, Column]:
    return {
        name: kind if isinstance(kind, Column) else Column(kind) for name, kind in columns.items()
    }


def to_native(columns: Mapping[str, Column]) -> list[Any]:
    def classes(column: Column) -> list[bytes] | None:
        return None if column.classes is None else [encode(str(name)) for name in column.classes]

    return [(name, kind.dtype, tuple(kind.shape), classes(kind)) for name, kind in columns.items()]


def numpy_dtype(dtype: str) -> np.dtype[Any]:
    return np.dtype("float32" if dtype == "bfloat16" else dtype)


def stored_dtype(dtype: str) -> np.dtype[Any]:
    return np.dtype("uint16" if dtype == "bfloat16" else dtype)


def from_stored(dtype: str, array: NDArray[Any]) -> NDArray[Any]:
    if dtype != "bfloat16":
        return array
    return np.asarray(array.astype(np.uint32) << np.uint32(16)).view(np.float32)


def _to_bfloat16(array: NDArray[np.float32]) -> NDArray[np.uint16]:
    bits = array.view(np.uint32).astype(np.int64)
    rounded = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    return np.where(np.isnan(array), 0x7FC0, rounded).astype(np.uint16)


def _with_exact_integers(name: str, value: Any, floats: NDArray[Any]) -> NDArray[Any]:
    """NumPy makes float64 of a list that mixes integers with floats, or int64 with uint64. If that
    has rounded an integer, this gives an array of integers instead."""
    if not (np.abs(floats) >= MAX_EXACT_FLOAT).any():
        return floats
    numbers = [x.item() if hasattr(x, "item") else x for x in np.array(value, object).flat]
    rounded = [x for x in numbers if isinstance(x, int) and float(x) != x]
    if not rounded:
        return floats
    for limits in map(np.iinfo, (np.int64, np.uint64)):
        if all(limits.min <= x <= limits.max and x == int(x) for x in numbers):
            return np.array(list(map(int, numbers)), limits.dtype).reshape(floats.shape)
    raise UsageError(
        f"column '{name}' has the integer {rounded[0]}, and no dtype holds both that and its other "
        "numbers exactly"
    )


def _name_of(dtype: np.dtype[Any]) -> str:
    return DTYPE_NAMES.get(dtype) or dtype.name


def as_numbers(name: str, value: Any) -> tuple[str, NDArray[Any]]:
    """A value's dtype and its array. The data is copied only if necessary."""
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        if value.dtype == torch.bfloat16:
            return "bfloat16", value.float().numpy(force=True)
        value = value.numpy(force=True)
    try:
        array = np.asarray(items := value)
        if array.dtype == object:
            array = np.asarray(items := array.tolist())
    except ValueError as error:
        raise UsageError(f"column '{name}' is no array: {error}") from None
    if _name_of(array.dtype) == "bfloat16":
        return "bfloat16", array.astype(np.float32)
    if array.dtype.kind not in "biuf" or array.itemsize > 8:
        of_dtype = f" of {array.dtype}" if array.ndim else ""
        raise UsageError(
            f"column '{name}' is a {type(value).__name__}{of_dtype}; a value is a number of up to "
            "64 bits, a str or bytes, or an array of one of those kinds"
        )
    if array.ndim and array.dtype == np.float64 and isinstance(items, Sequence):
        array = _with_exact_integers(name, items, array)
    return _name_of(array.dtype), array


def is_series(value: Any) -> bool:
    """Whether the value is an array of pyarrow, or a Series of pandas or Polars."""
    return hasattr(value, "to_pylist") or hasattr(value, "to_list")


def is_untyped(value: Any) -> bool:
    """Whether the value is a list, maybe nested, with no elements. NumPy would call it float64."""
    return isinstance(value, list | tuple) and all(map(is_untyped, value))


def infer(name: object, value: Any, frames: bool = False) -> Column:
    """Infers a column's type from one value. Every axis may vary, except an image's channels. With
    `frames`, an array of images keeps its channels too."""
    if not isinstance(name, str):
        raise UsageError(f"a column's name is a str, not {name!r}")
    if is_untyped(value):
        raise UsageError(f"column '{name}' is an empty list, so `columns` must give its type")
    first, ndim = value, 0
    while isinstance(first, list | tuple) and first:
        first, ndim = first[0], ndim + 1
    if is_series(first):
        first = np.asarray(first)
    if isinstance(first, np.ndarray) and first.dtype.kind in "USO" and first.size:
        first, ndim = first.flat[0], ndim + first.ndim
    if isinstance(first, str | bytes | bytearray):
        return Column("text" if isinstance(first, str) else "bytes", (None,) * ndim)
    dtype, array = as_numbers(name, value)
    may_hold_images = array.ndim >= 3 if frames else array.ndim == 3
    if may_hold_images and 0 < array.shape[-1] <= MAX_CHANNELS < array.shape[-3]:
        return Column(dtype, (*[None] * (array.ndim - 1), array.shape[-1]))
    return Column(dtype, (None,) * array.ndim)


def cast(name: str, array: NDArray[Any], dtype: str) -> NDArray[Any]:
    """Converts to a contiguous array of the stored dtype. A float may be rounded to another float
    type. Any other change of a value is an error."""
    if DTYPE_NAMES.get(array.dtype) == dtype:
        return np.asarray(array, order="C")
    with np.errstate(invalid="ignore", over="ignore"):
        stored = np.asarray(array, numpy_dtype(dtype), order="C")
        stored = _to_bfloat16(stored) if dtype == "bfloat16" else stored
        result = from_stored(dtype, stored)
        if array.dtype.kind == result.dtype.kind == "f":
            changed = np.isinf(result) & np.isfinite(array)
        else:
            changed = (result.astype(array.dtype) != array) | ((result < 0) != (array < 0))
            changed |= np.isinf(result)
    if changed.any():
        raise UsageError(f"column '{name}' is {dtype}, which cannot hold {array[changed].flat[0]}")
    return stored


def shaped(name: str, array: NDArray[Any], column: Column) -> NDArray[Any]:
    """Checks the array's shape. An empty list is accepted as zero rows of any shape."""
    if array.shape == column.shape:
        return array
    if array.shape == (0,) and column.shape[:1] == (None,):
        return array.reshape([length or 0 for length in column.shape])
    if array.ndim != len(column.shape) or any(
        length not in (None, actual)
        for length, actual in zip(column.shape, array.shape, strict=True)
    ):
        raise UsageError(f"column '{name}' has the shape {column.shape}, not {array.shape}")
    return array


def conform(name: str, value: Any, column: Column) -> tuple[str, Any]:
    """Checks a value against its column, and converts it to what the native module takes."""
    if column.dtype in STRINGS:
        if column.shape:
            raise UsageError(f"column '{name}' holds several strings, which cannot be stored")
        if column.dtype == "text" and isinstance(value, str):
            return "text", encode(value)
        if column.dtype == "bytes" and isinstance(value, bytes | bytearray):
            return "bytes", bytes(value)
        raise UsageError(f"column '{name}' is {column.dtype}, not {type(value).__name__}")
    array = shaped(name, as_numbers(name, value)[1], column)
    return column.dtype, cast(name, array, column.dtype)
