"""Arrays in memory as a source."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ._native import UsageError
from ._run import Opening
from ._values import Column, as_numbers, cast, conform, infer, to_native


def _records(name: str, values: Any) -> tuple[Column, Any]:
    if isinstance(values, str | bytes) or not hasattr(values, "__len__"):
        raise UsageError(f"column '{name}' needs an array or a list, with a value for each record")
    if len(values) == 0:
        raise UsageError(f"column '{name}' has no records")
    first = next(iter(values))
    if isinstance(first, str | bytes):
        column = infer(name, first)
        return column, [conform(name, value, column)[1] for value in values]
    dtype, array = as_numbers(name, values)
    return Column(dtype, array.shape[1:]), np.require(cast(name, array, dtype), requirements="A")


class Arrays:
    def __init__(self, columns: Mapping[str, Any], classes: Mapping[str, Sequence[str]]) -> None:
        if not columns:
            raise UsageError("arrays: there must be at least one")
        for name in classes.keys() - columns.keys():
            raise UsageError(f"arrays: classes are given for '{name}', which is no column")
        self.columns, self.records = {}, []
        for name, values in columns.items():
            column, records = _records(name, values)
            self.columns[name] = Column(column.dtype, column.shape, classes.get(name))
            self.records.append(records)
        counts = dict(zip(columns, map(len, self.records), strict=True))
        if len(set(counts.values())) > 1:
            raise UsageError(f"arrays: the columns differ in length: {counts}")

    def add_to(self, opening: Opening, position: int) -> None:
        opening.builder.add_arrays(len(self.records[0]), to_native(self.columns), self.records)
