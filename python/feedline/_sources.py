"""The functions that start a pipeline from Python objects or from YAML."""

import functools
import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from . import _native, _starts, _yaml
from ._arrays import Arrays
from ._arrow import Arrow
from ._batched import function_of_kind
from ._functions import Indexed, Stream, name_of
from ._methods import Common
from ._native import UsageError
from ._pipeline import Pipeline, python_step, start
from ._values import Columns, declared, encode


def arrays(
    columns: Mapping[str, Any],
    classes: Mapping[str, Sequence[str]] | None = None,
    **common: Unpack[Common],
) -> Pipeline:
    """Reads the rows of arrays, tensors or lists, which are all as long.

    A contiguous array is not copied, so it must not change while a loader reads it.

    Args:
        columns: Each column's name and values.
        classes: For a column of labels, each class's name by number.
    """
    return start(python_step("arrays", common, Arrays(columns, classes or {})))


def arrow(
    table: Any,
    columns: str | Sequence[str] | None = None,
    *,
    resident: bool | None = None,
    root: str | os.PathLike[str] | None = None,
    allow: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | None = None,
    outside: bool = False,
    **common: Unpack[Common],
) -> Pipeline:
    """Reads a table through Arrow: of pyarrow, Hugging Face datasets, Polars, pandas or DuckDB.

    Args:
        table: Any object with `__arrow_c_stream__`, a Hugging Face or pyarrow Dataset, a
            ParquetFile, or a function that opens one of these for each pass.
        columns: Which to read. By default, all.
        resident: Keeps all rows, with no copy, which gives random access. That is the default for
            a table in memory or memory-mapped; anything else is a stream.
        root: For images and other files that the table gives by path: the folder that the paths
            start from, and may not leave. By default they stay inside Hugging Face's cache.
        allow: Further folders that a path may lead into.
        outside: Lets a path lead to any file. Give it only for a table that you trust.
    """
    names = [columns] if isinstance(columns, str) else columns
    params = {"columns": names, "root": root, "allow": allow, "outside": outside or None}
    return start(python_step("arrow", common, Arrow(table, resident), **params))


def _has_random_access(data: Any) -> bool:
    torch = sys.modules.get("torch.utils.data")
    if torch and isinstance(data, torch.IterableDataset):  # it inherits a __getitem__ that fails
        return False
    return hasattr(data, "__len__") and hasattr(data, "__getitem__")


def source(
    data: Any,
    *names: str,
    count: int | None = None,
    columns: Columns | None = None,
    serial: bool = False,
    repeatable: bool = True,
    batched: bool = False,
    min_rows: int | None = None,
    **common: Unpack[Common],
) -> Pipeline:
    """Gets each record from a Dataset or a function, on several threads at once.

    A function or `__getitem__` with a parameter `rng` gets the sample's own NumPy generator.

    Args:
        data: An object with `__len__` and `__getitem__`, or a function of the record's number.
            Without random access: an iterable, or a function with no `count` that gives one.
        names: Of the values in an item that is a tuple, or of those to take from a dict.
        count: The number of records, for a function.
        columns: Every column's type. By default they follow the first record.
        serial: Reads one record at a time, for a Dataset that is not thread-safe.
        repeatable: False allows a stream that gives other items each time that it is opened.
            Such a stream cannot resume exactly.
        batched: Gives the function or `__getitem__` an array of record numbers, for which it
            returns columns, as in `map`. It needs random access.
        min_rows: As in `map`.
    """
    types = None if columns is None else declared(columns)
    if isinstance(data, str | bytes | os.PathLike):
        raise UsageError("source takes no path; see image_folder(), shards() and arrow()")
    if not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        raise UsageError('source: name each value once, as in source(dataset, "image", "label")')
    function: Indexed
    if _has_random_access(data):
        if count not in (None, len(data)):
            raise UsageError(f"source: it has {len(data)} records, not {count}; see take()")
        function = function_of_kind(Indexed, data.__getitem__, types, serial, batched, min_rows)
        count = len(data)
    elif count is not None:
        function = function_of_kind(Indexed, data, types, serial, batched, min_rows)
    elif batched or min_rows is not None:
        raise UsageError("source: batched needs random access; give a Dataset, or `count`")
    elif hasattr(data, "__next__"):
        raise UsageError(
            "source: an iterator can be read only once; give the function that makes it, as in "
            "source(lambda: generate(path))"
        )
    else:
        passes = functools.partial(iter, data) if hasattr(data, "__iter__") else data
        function = Stream(passes, types, serial)
        function.repeatable = repeatable
    if count is not None and count < 1:
        raise UsageError("source: it has no records")
    function.name = name_of(data)
    function.names = names or tuple(types or ())
    function.count = _native.VARIES if count is None else count
    classes = getattr(data, "classes", None)
    if isinstance(classes, list | tuple) and all(isinstance(name, str) for name in classes):
        function.classes = classes
    return start(python_step("source", common, function))


def load(path: str | os.PathLike[str], /, **variables: Any) -> Pipeline:
    """Reads a pipeline from a YAML file, with values for its `$variables` or their defaults."""
    builder = _native.Builder()
    builder.load(os.fsencode(path))
    return Pipeline(_yaml.read(builder, variables, _starts.__all__))


def parse(yaml: str, /, **variables: Any) -> Pipeline:
    """Reads a pipeline from YAML text, with values for its `$variables` or their defaults."""
    builder = _native.Builder()
    builder.parse(encode(yaml))
    return Pipeline(_yaml.read(builder, variables, _starts.__all__))
