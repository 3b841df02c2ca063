"""Python functions with `batched=True`, which get a chunk of samples in each call.

Where a chunk ends depends on timing. So a failure in a chunk of several rows is not reported: the
library calls the function again on fewer rows, until the bad one is alone.
"""

import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from functools import partial
from typing import Any, NoReturn

import numpy as np

from ._chunk_values import as_columns, as_rows, check_for_none, infer_rows, read_rows, write_rows
from ._functions import Call, Filter, Function, Indexed, Map, Misuse, Values, flattened
from ._native import Chunk, UsageError
from ._randomness import generator_from, torch_draws
from ._values import STRINGS, Column

MAX_FAILED_PAIRS = 64  # calls on two rows that may fail before any single row has


class ChunkMisuse(Misuse):
    """A mistake that is not in any one row, and that fewer rows could hide."""


class RowGenerators(list[np.random.Generator]):
    """The parameter `rng`: for each row, the generator that it would get as a single sample."""

    def __getattr__(self, name: str) -> NoReturn:
        if hasattr(np.random.Generator, name) and not name.startswith("_"):
            raise ChunkMisuse(
                "with batched=True, `rng` is a list that has each row's own generator; draw as in "
                f"[row.{name}(...) for row in rng]"
            )
        raise AttributeError(name)


def _refuse_torch_draws() -> NoReturn:
    raise ChunkMisuse(
        "with batched=True, PyTorch's draws would depend on which rows share a call; give the "
        "function a parameter `rng` and draw from each row's generator, or leave out batched. If "
        "the draws are a model's dropout, call the model's eval()"
    )


def _check_row_count(what: str, rows: Any, count: int) -> None:
    if getattr(rows, "ndim", 1) == 0 or isinstance(rows, str | bytes | bytearray):
        given = "is a single value"
    elif len(rows) != count:
        given = f"has {len(rows)} row{'s' * (len(rows) != 1)}"
    else:
        return
    raise ChunkMisuse(
        f"the function was given {count} row{'s' * (count != 1)}, but {what} {given}; with "
        "batched=True it returns an array or a list that has an entry for each row"
    )


def _advice_on_lists(call: Call, given: Values) -> Iterator[str]:
    """For a function that has failed, and may have taken a list of arrays for one array."""
    for name, rows in given.items():
        column = call.inputs[name]
        if column.dtype in STRINGS or None not in column.shape:
            continue
        shapes = {getattr(row, "shape", None) for row in rows}
        if len(shapes) == 1 and (shape := shapes.pop()):
            yield (
                f"Column '{name}' comes as a list of arrays, because its type lets the shape vary. "
                f"If every row has the shape {shape}, np.stack() makes one array of the list. Or "
                f'give columns={{"{name}": feedline.Column("{column.dtype}", {shape})}} to the '
                "source or map that makes the column"
            )


class Batched(Function):
    """Replaces the steps of a call that depend on its being for one sample."""

    def __init__(self, *arguments: Any, min_rows: int | None) -> None:
        super().__init__(*arguments)
        if min_rows is not None and not (isinstance(min_rows, int) and 0 < min_rows < 2**31):
            raise UsageError(f"{self.operator}: min_rows is a number from 1 up, not {min_rows!r}")
        self.min_rows = min_rows or 1
        self.failed_calls: Counter[int] = Counter()  # by the number of rows

    def read(self, sample: Chunk, name: str, column: Column) -> Any:
        return read_rows(sample, name, column)

    def write(self, sample: Chunk, name: str, value: Any, column: Column) -> None:
        write_rows(sample, name, value, column)

    def infer(self, name: str, value: Any, frames: bool = False) -> Column:
        return infer_rows(name, value, frames)

    def first_sample(self, result: Values) -> Values:
        return {name: next(iter(rows)) for name, rows in result.items()}

    def row_count(self, sample: Chunk) -> int:
        return sample.row_count()

    def rng(self, sample: Chunk) -> RowGenerators:
        rows = range(sample.row_count())
        return RowGenerators(generator_from(partial(sample.random, row)) for row in rows)

    def torch_draws(self, sample: Chunk, ordinal: int) -> AbstractContextManager[Any]:
        return torch_draws(_refuse_torch_draws, on_dropout=_refuse_torch_draws)

    def index(self, sample: Chunk) -> Any:
        return np.frombuffer(sample.indices(), np.int64)

    def invoke(self, sample: Chunk, *arguments: Any) -> Any:
        if self.index(sample)[0] < 0:
            raise ChunkMisuse("after batch, the function gets whole batches; leave out batched")
        result = super().invoke(sample, *arguments)
        return result if self.column else as_columns(result)

    def apply(self, call: Call, sample: Any, given: Values) -> Values | None:
        try:
            result = flattened(super().apply(call, sample, given) or {})
            result = {name: as_rows(value) for name, value in result.items()}
            for name, rows in result.items():
                _check_row_count(f"column '{name}'", rows, sample.row_count())
                check_for_none(name, rows)
        except ChunkMisuse as error:
            raise ChunkMisuse(". ".join([str(error), *_advice_on_lists(call, given)])) from None
        except (TypeError, AttributeError) as error:
            for advice in _advice_on_lists(call, given):
                error.add_note(advice)
            raise
        return result

    def retries(self, sample: Chunk, exception: BaseException) -> bool:
        if isinstance(exception, ChunkMisuse) or not isinstance(exception, Exception):
            return False
        self.failed_calls[sample.row_count()] += 1
        if self.failed_calls[2] == MAX_FAILED_PAIRS and not self.failed_calls[1]:
            self.failed_calls[2] += 1
            with suppress(Warning):  # the results are right, so this never ends the run
                warnings.warn(
                    f"{self.name} works on single rows, but is slow, because on several rows it "
                    f"raises {type(exception).__name__}: {exception}",
                    stacklevel=1,
                )
        return sample.row_count() > 1


class BatchedMap(Batched, Map):
    pass


class BatchedFilter(Batched, Filter):
    def decide(self, sample: Chunk, keep: Any) -> Values | None:
        mask = np.asarray(keep)
        _check_row_count("its result", mask, sample.row_count())
        if mask.dtype != bool or mask.ndim != 1:
            raise Misuse(
                f"the function must return one bool for each row, not {mask.dtype} of the shape "
                f"{mask.shape}"
            )
        sample.keep(mask.tobytes())
        return {}


class BatchedSource(Batched, Indexed):
    pass


def function_of_kind(
    kind: type[Function],
    function: Any,
    columns: Mapping[str, Column] | None,
    serial: bool,
    batched: bool,
    min_rows: int | None,
) -> Any:
    """A `Map`, `Filter` or `Indexed`, or its batched form."""
    if batched:
        forms: dict[Any, type[Batched]] = {
            Map: BatchedMap,
            Filter: BatchedFilter,
            Indexed: BatchedSource,
        }
        return forms[kind](function, columns, serial, min_rows=min_rows)
    if min_rows is not None:
        raise UsageError(f"{kind.operator}: min_rows needs batched=True")
    return kind(function, columns, serial)
