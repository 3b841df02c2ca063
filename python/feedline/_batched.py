"""Python functions with `batched=True`, which get a chunk of samples in each call.

Where a chunk ends depends on timing. So a failure in a chunk of several rows is not reported: the
library calls the function again on fewer rows, until the bad one is alone.
"""

import warnings
from collections import Counter
from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from functools import partial
from typing import Any, NoReturn

import numpy as np

from ._chunk_values import as_rows, check_for_none, infer_rows, read_rows, write_rows
from ._functions import Call, Filter, Function, Indexed, Map, Misuse, Values, flattened
from ._native import Chunk, UsageError
from ._randomness import generator_from, global_states, torch_draws
from ._values import Column

WATCHED_CALLS = 32  # the first calls, in which draws from a global generator are looked for
MIN_DRAWING_CALLS = 4  # of those, since the trainer's thread may draw during any but the first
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
        "function a parameter `rng` and draw from each row's generator, or leave out batched"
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


class Batched(Function):
    """Replaces the steps of a call that depend on its being for one sample."""

    advice = Function.advice + ". Rows whose shapes differ are returned as a list, without padding"

    def __init__(self, *arguments: Any, min_rows: int | None) -> None:
        super().__init__(*arguments)
        if min_rows is not None and not (isinstance(min_rows, int) and 0 < min_rows < 2**31):
            raise UsageError(f"{self.operator}: min_rows is a number from 1 up, not {min_rows!r}")
        self.min_rows = min_rows or 1
        self.calls = 0
        self.drawing_calls: Counter[str] = Counter()
        self.failed_calls: Counter[int] = Counter()  # by the number of rows

    def read(self, sample: Chunk, name: str, column: Column) -> Any:
        return read_rows(sample, name, column)

    def write(self, sample: Chunk, name: str, value: Any, column: Column) -> None:
        write_rows(sample, name, value, column)

    def infer(self, name: str, value: Any) -> Column:
        return infer_rows(name, value)

    def first_sample(self, result: Values) -> Values:
        return {name: next(iter(rows)) for name, rows in result.items()}

    def row_count(self, sample: Chunk) -> int:
        return sample.row_count()

    def rng(self, sample: Chunk) -> RowGenerators:
        rows = range(sample.row_count())
        return RowGenerators(generator_from(partial(sample.random, row)) for row in rows)

    def torch_draws(self, sample: Chunk, ordinal: int) -> AbstractContextManager[Any]:
        return torch_draws(_refuse_torch_draws)

    def index(self, sample: Chunk) -> Any:
        return np.frombuffer(sample.indices(), np.int64)

    def invoke(self, sample: Chunk, *arguments: Any) -> Any:
        self.calls += 1
        call_number = self.calls
        if call_number > WATCHED_CALLS:
            return super().invoke(sample, *arguments)
        if self.index(sample)[0] < 0:
            self.calls = 0
            raise ChunkMisuse("after batch, the function gets whole batches; leave out batched")
        before = global_states()
        result = super().invoke(sample, *arguments)
        for name, state in global_states().items():
            if state != before.get(name, state):
                self.drawing_calls[name] += MIN_DRAWING_CALLS if call_number == 1 else 1
            if self.drawing_calls[name] >= MIN_DRAWING_CALLS:
                self.warn_of_draws(name)
        return result

    def warn_of_draws(self, generator: str) -> None:
        try:
            super().warn_of_draws(generator)
        except Warning as warning:  # the program has made warnings errors
            raise ChunkMisuse(str(warning)) from None

    def apply(self, call: Call, sample: Any, given: Values) -> Values | None:
        result = flattened(super().apply(call, sample, given) or {})
        result = {name: as_rows(value) for name, value in result.items()}
        for name, rows in result.items():
            _check_row_count(f"column '{name}'", rows, sample.row_count())
            check_for_none(name, rows)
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
