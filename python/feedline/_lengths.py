"""Finding out which axes of a function's arrays are lengths.

An inferred type leaves every axis open. That does not tell `pad_batch`, `bucket` and `truncate`
whether [T, 13] is long in T or in 13, so for them the function's trial looks at more samples.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from ._native import UsageError
from ._steps import Step
from ._values import STRINGS, Column, as_numbers

SAMPLES = 32
NEVER = 99


def steps_that_need_lengths(steps: Iterable[Step]) -> dict[int, int]:
    """For each number of axes, the last step that needs the lengths of arrays with that many."""
    last = {}
    for position, step in enumerate(steps):
        if step.batches and step.params.get("multiple", "1") != "1":
            last[1] = position
        elif step.name in ("bucket", "truncate"):
            last[2] = position
    return last


def fewest_axes_in_doubt(needing_lengths: Mapping[int, int], position: int) -> int:
    """The fewest axes that an array can have for a step after `position` to need its lengths."""
    return min((axes for axes, last in needing_lengths.items() if last > position), default=NEVER)


class Sizes:
    """The sizes that were seen along each axis of each column."""

    def __init__(self, fewest_axes: int) -> None:
        self.fewest_axes = fewest_axes
        self.samples = 0
        self.seen: dict[str, dict[int, set[int]]] = {}

    def add(self, values: Mapping[str, Any]) -> None:
        self.samples += 1
        for name, value in values.items() if self.fewest_axes < NEVER else ():
            with suppress(UsageError):  # strings have no axes to pad
                shape = as_numbers(name, value)[1].shape
                # An empty array, such as [], says nothing about its other axes.
                for axis in [shape.index(0)] if 0 in shape else range(len(shape)):
                    self.seen.setdefault(name, {}).setdefault(axis, set()).add(shape[axis])

    def are_enough(self) -> bool:
        in_doubt = (axes for axes in self.seen.values() if len(axes) >= self.fewest_axes)
        return self.samples >= SAMPLES or all(
            len(sizes) > 1 for axes in in_doubt for sizes in axes.values()
        )

    def widen_empty(self, name: str, value: Any) -> Any:
        """Gives [] the other axes that all samples agreed on, so that no boxes are [0, 4]."""
        if isinstance(value, list | tuple) and not value:
            others = [sizes for axis, sizes in sorted(self.seen.get(name, {}).items()) if axis > 0]
            if others and all(len(sizes) == 1 for sizes in others):
                return np.empty([0, *map(min, others)])
        return value

    def seen_to_vary(self, name: str, column: Column) -> int:
        """A bit for each axis that varied, or -1 if the column was not looked at."""
        if column.dtype in STRINGS or len(column.shape) < self.fewest_axes:
            return -1
        axes = self.seen.get(name, {})
        return sum(1 << axis for axis, sizes in axes.items() if len(sizes) > 1)
