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

from ._native import Chunk, DataError
from ._values import (
    STRINGS,
    Column,
    as_numbers,
    cast,
    conform,
    from_stored,
    infer,
    is_untyped,
    shaped,
    stored_dtype,
)


def _is_dense(rows: Any) -> bool:
    if isinstance(rows, np.ndarray):
        return rows.dtype.kind not in "USO"
    return not isinstance(rows, list | tuple)


def as_rows(value: Any) -> Any:
    """A column as a list, an array or a tensor. Series of pandas or Polars become arrays."""
    if isinstance(value, list | tuple | np.ndarray | str | bytes | bytearray):
        return value
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        return value
    return list(value) if isinstance(value, Sequence) else np.asarray(value)


def infer_rows(name: str, rows: Any) -> Column:
    """The type of one row. An array's shape is fixed, or else it would depend on the other rows."""
    if not _is_dense(rows):
        return infer(name, next((row for row in rows if not is_untyped(row)), []))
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


def _join(name: str, rows: Any, column: Column) -> tuple[NDArray[Any], Any]:
    """The numbers of all rows as they are stored, and each row's shape."""
    if not _is_dense(rows) and column.shape == (None,) and set(map(type, rows)) == {list}:
        # Tokenizers give lists of numbers, which are converted much faster all at once.
        flat = as_numbers(name, list(itertools.chain.from_iterable(rows)))[1]
        return cast(name, shaped(name, flat, column), column.dtype), list(map(len, rows))
    if not _is_dense(rows) and column.shape:
        arrays = [conform(name, row, column)[1] for row in rows]
        return np.concatenate([a.ravel() for a in arrays]), [a.shape for a in arrays]
    array = as_numbers(name, list(rows) if not _is_dense(rows) else rows)[1]
    shape = shaped(name, array[0], column).shape
    shapes = np.broadcast_to(shape, (len(array), len(shape))) if None in column.shape else None
    return cast(name, array, column.dtype), shapes


def check_for_none(name: str, rows: Any) -> None:
    if not _is_dense(rows) and any(row is None for row in rows):
        raise DataError(f"column '{name}' is None")


def write_rows(chunk: Chunk, name: str, rows: Any, column: Column) -> None:
    """`rows` has as many rows as the chunk."""
    if column.dtype in STRINGS:
        _write_strings(chunk, name, rows, column)
        return
    numbers, shapes = _join(name, rows, column)
    chunk.write(
        name, (column.dtype, numbers.ravel()), None if shapes is None else _integers(shapes)
    )
