"""The columns of a chunk, as a batched function gets and returns them.

Numbers of one shape are one array, with the rows first. Any other column is a list, which has for
each row the value that a function of one sample would get.
"""

import itertools
import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._native import Chunk, DataError, UsageError
from ._values import (
    STRINGS,
    Column,
    as_numbers,
    cast,
    conform,
    from_stored,
    infer,
    is_series,
    is_untyped,
    shaped,
    stored_dtype,
)


def as_columns(result: Any) -> Any:
    """A table of pyarrow, pandas or Polars becomes a dict. Any other result stays as it is."""
    for attribute in ("column_names", "columns"):
        if hasattr(type(result), attribute):
            return {name: result[name] for name in getattr(result, attribute)}
    return result


def as_rows(value: Any) -> Any:
    """A column as a list, or as an array or a tensor of numbers. A single value stays one."""
    torch = sys.modules.get("torch")
    if isinstance(value, str | bytes | bytearray) or (torch and isinstance(value, torch.Tensor)):
        return value
    if isinstance(value, Sequence):
        return list(value)
    array = np.asarray(value)
    if is_series(value) and array.dtype.kind == "f" and np.isnan(array).any():
        # One null makes NumPy convert the integers of all rows to floats.
        rows = value.to_pylist() if hasattr(value, "to_pylist") else value.to_list()
        if not all(isinstance(row, float | list) for row in rows):
            return rows
    return array.tolist() if array.ndim and array.dtype.kind in "USO" else array


def infer_rows(name: str, rows: Any, frames: bool) -> Column:
    """The type of one row. An array's shape is fixed, or else it would depend on the other rows."""
    if isinstance(rows, list):
        return infer(name, next((row for row in rows if not is_untyped(row)), []), frames)
    return Column(infer(name, rows).dtype, as_numbers(name, rows)[1].shape[1:])


def read_rows(chunk: Chunk, name: str, column: Column) -> Any:
    data, shapes = chunk.read(name)
    holds_strings = column.dtype in STRINGS
    if holds_strings and not column.shape:
        return data
    if holds_strings:
        flat = np.array(data, object)
    else:
        flat = from_stored(column.dtype, np.frombuffer(data, stored_dtype(column.dtype)))
    if shapes is None:
        dense = flat.reshape(chunk.row_count(), *column.shape)
        return dense.tolist() if holds_strings else dense
    rows, end = [], 0
    for shape in np.frombuffer(shapes, np.int64).reshape(chunk.row_count(), -1).tolist():
        start, end = end, end + math.prod(shape)
        row = flat[start:end].reshape(shape)
        rows.append(row.tolist() if holds_strings else row)
    return rows


def _integers(values: Any) -> tuple[str, NDArray[np.int64]]:
    return "int64", np.ascontiguousarray(values, np.int64)


def _write_strings(chunk: Chunk, name: str, rows: Any, column: Column) -> None:
    shapes, one = None, Column(column.dtype)
    if column.shape:
        arrays = [shaped(name, np.array(row, object), column) for row in rows]
        shapes = _integers([array.shape for array in arrays])
        rows = [string for array in arrays for string in array.flat]
    strings = [conform(name, string, one)[1] for string in rows]
    offsets = _integers([0, *itertools.accumulate(map(len, strings))])
    chunk.write_strings(name, b"".join(strings), offsets, shapes)


def _convert_together(name: str, numbers: list[Any], dtype: str) -> NDArray[Any] | None:
    """Converts the numbers of many rows at once, which is much faster than row by row. Returns None
    where one row's floats could change what becomes of another row's integers."""
    try:
        array = as_numbers(name, numbers)[1]
    except UsageError:
        return None
    if array.ndim != 1 or (array.dtype.kind == "f" and not _are_floats(numbers)):
        return None
    return cast(name, array, dtype)


def _are_floats(numbers: list[Any]) -> bool:
    return all(issubclass(kind, float | np.floating) for kind in set(map(type, numbers)))


def _join_array(name: str, rows: Any, column: Column) -> tuple[NDArray[Any], Any]:
    array = as_numbers(name, rows)[1]
    try:
        shape = shaped(name, array[0], column).shape
    except UsageError as error:
        raise UsageError(
            f"{error}. Rows whose shapes differ are returned as a list, without padding"
        ) from None
    return cast(name, array, column.dtype), np.broadcast_to(shape, (len(array), len(shape)))


def _join_list(name: str, rows: list[Any], column: Column) -> tuple[NDArray[Any], Any]:
    if not column.shape:
        if (numbers := _convert_together(name, rows, column.dtype)) is not None:
            return numbers, None
    elif column.shape == (None,) and set(map(type, rows)) == {list}:  # as tokenizers give them
        flat = list(itertools.chain.from_iterable(rows))
        if (numbers := _convert_together(name, flat, column.dtype)) is not None:
            return numbers, list(map(len, rows))
    arrays = [conform(name, row, column)[1] for row in rows]
    return np.concatenate([a.ravel() for a in arrays]), [a.shape for a in arrays]


def check_for_none(name: str, rows: Any) -> None:
    if isinstance(rows, list) and any(row is None for row in rows):
        raise DataError(f"column '{name}' is None")


def write_rows(chunk: Chunk, name: str, rows: Any, column: Column) -> None:
    """`rows` has as many rows as the chunk."""
    if column.dtype in STRINGS:
        _write_strings(chunk, name, rows, column)
        return
    numbers, shapes = (_join_list if isinstance(rows, list) else _join_array)(name, rows, column)
    varying_shapes = _integers(shapes) if None in column.shape else None
    chunk.write(name, (column.dtype, numbers.ravel()), varying_shapes)
