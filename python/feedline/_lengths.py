"""Finds out which axes of the arrays that a Python function returns are lengths.

A type that is inferred from one sample lets its axes vary, so it does not say whether the length of
[T, 13] is T or 13. Where `pad_batch`, `bucket` or `truncate` needs to know, the function is tried
on more samples. The library is then told along which axes those samples differed.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ._native import UsageError
from ._steps import Step
from ._values import STRINGS, Column, as_numbers


@dataclass
class LengthSteps:
    """The positions of the last steps in a pipeline that depend on lengths; -1 if there is none."""

    last_rounding: int = -1  # rounds lengths up to a multiple
    last_axis_choice: int = -1  # groups or cuts along one axis

    def need(self, column: Column, position: int) -> bool:
        """Whether a step after `position` may need to know which of the column's axes vary."""
        if column.dtype in STRINGS or not column.shape:
            return False
        has_several_axes = len(column.shape) > 1
        return self.last_rounding > position or (
            has_several_axes and self.last_axis_choice > position
        )


def steps_that_need_lengths(steps: Iterable[Step]) -> LengthSteps:
    found = LengthSteps()
    for position, step in enumerate(steps):
        if step.batches and step.params.get("multiple", "1") != "1":
            found.last_rounding = position
        if step.name in ("bucket", "truncate"):
            found.last_axis_choice = position
    return found


class SeenSizes:
    """The sizes seen so far along each axis of a function's arrays."""

    def __init__(self, columns: Mapping[str, Column]) -> None:
        self.sizes: dict[str, list[set[int]]] = {
            name: [set() for _ in column.shape]
            for name, column in columns.items()
            if column.dtype not in STRINGS
        }

    def add(self, values: Mapping[str, Any]) -> None:
        for name in self.sizes.keys() & values.keys():
            with suppress(UsageError):  # the real run will report a value that is not an array
                shape = as_numbers(name, values[name])[1].shape
                for seen, size in zip(self.sizes[name], shape, strict=False):
                    # An empty array says nothing about its other axes.
                    if size == 0 or 0 not in shape:
                        seen.add(size)

    def all_axes_vary(self) -> bool:
        return all(len(seen) > 1 for axes in self.sizes.values() for seen in axes)

    def varying_axes(self, name: str) -> int:
        """A mask with bit `i` set if the column's axis `i` has had more than one size."""
        return sum(1 << i for i, seen in enumerate(self.sizes.get(name, ())) if len(seen) > 1)
