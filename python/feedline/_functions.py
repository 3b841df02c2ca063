"""Python functions as sources, maps and filters.

The library must know each column's type before it runs. Unless it is told, a function is first
tried on one sample, in a short run of its own.
"""

import itertools
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from . import _native
from ._native import DataError, Sample, UsageError
from ._randomness import global_states, rng_of, takes_rng, torch_draws
from ._run import Opening, Options, Raised, Run
from ._steps import Step
from ._values import Column, conform, from_stored, infer, stored_dtype, to_native

Values = Mapping[str, Any]
ENDED: Any = object()


class Misuse(UsageError):
    """Feedline's own objection to what a function gave, which `on_error` does not excuse."""


class Function:
    """What the kinds share. It keeps nothing of any one run."""

    operator = "callback"
    count = _native.VARIES
    classes: Sequence[str] | None = None  # of a Dataset's column "label"

    def __init__(
        self, function: Callable[..., Any], columns: Mapping[str, Column] | None, serial: bool
    ) -> None:
        if not callable(function):
            raise UsageError(f"{self.operator} needs a function, not a {type(function).__name__}")
        self.function = function
        self.serial = serial
        self.takes_rng = takes_rng(function)
        self.columns = columns  # that it adds or retypes; None until it has been tried

    def reads(self, names: list[str]) -> list[str]:
        return names

    def apply(self, call: "Call", sample: Sample, given: Values) -> Values | None:
        """Returns what to write, None to drop the sample, or ENDED."""
        raise NotImplementedError

    def invoke(self, sample: Sample, *arguments: Any) -> Any:
        if self.takes_rng:
            return self.function(*arguments, rng=rng_of(sample))
        return self.function(*arguments)

    def add_to(self, opening: Opening, position: int) -> None:
        if self.columns is None:
            self.columns = Trial(self).run(opening, position)
        columns = dict(self.columns)
        label = columns.get("label")
        if label and label.dtype == "int64" and not label.shape and label.classes is None:
            columns["label"] = replace(label, classes=self.classes)
        Call(self, columns).add_to(opening, position)


class Map(Function):
    operator = "map"
    column: str | None = None

    def reads(self, names: list[str]) -> list[str]:
        if self.column and self.column not in names:
            raise Misuse(f"there is no column '{self.column}', only {', '.join(names)}")
        return [self.column] if self.column else names

    def apply(self, call: "Call", sample: Sample, given: Values) -> Values | None:
        if self.column:
            return {self.column: self.invoke(sample, given[self.column])}
        result = self.invoke(sample, dict(given))
        if not isinstance(result, Mapping):
            raise Misuse(f"the function must return a dict of columns, not {_kind(result)}")
        return result


class Filter(Map):
    operator = "filter"

    def apply(self, call: "Call", sample: Sample, given: Values) -> Values | None:
        kept = self.invoke(sample, given[self.column] if self.column else dict(given))
        if kept is None:
            raise Misuse("the function must return whether to keep the sample, not None")
        return {} if kept else None


class Indexed(Function):
    """Its function takes a record's number."""

    names: Sequence[str] = ()

    def apply(self, call: "Call", sample: Sample, given: Values) -> Values | None:
        return self.name(self.invoke(sample, sample.index()))

    def name(self, item: Any) -> Values:
        if isinstance(item, Mapping):
            if missing := [name for name in self.names if name not in item]:
                raise Misuse(f"an item has no '{missing[0]}', only {', '.join(map(str, item))}")
            named = {name: item[name] for name in self.names} or item
        elif len(self.names) == 1 and not isinstance(item, tuple):
            named = {self.names[0]: item}
        elif isinstance(item, tuple | list) and len(item) == len(self.names):
            named = dict(zip(self.names, item, strict=True))
        else:
            raise Misuse(
                f"an item is {_kind(item)}, and {len(self.names)} names were given; name each of "
                'its values, as in source(dataset, "image", "label")'
            )
        if "index" in named:
            raise Misuse("every source adds the column 'index'; give that value another name")
        return named


class Stream(Indexed):
    """Its function gives the items of one pass."""

    def apply(self, call: "Call", sample: Sample, given: Values) -> Values | None:
        try:
            if sample.index() == 0:
                call.items = iter(self.invoke(sample))
            item = next(call.items, ENDED)
        except Exception:
            call.excusable = False  # a generator that has raised would seem to have ended
            raise
        return item if item is ENDED else self.name(item)


def _kind(value: object) -> str:
    size = f" of {len(value)}" if isinstance(value, tuple | list) else ""
    return "None" if value is None else f"a {type(value).__name__}{size}"


def _read(sample: Sample, name: str) -> Any:
    value = sample.read(name)
    if not isinstance(value, tuple):
        return value
    dtype, shape, data = value
    array = from_stored(dtype, np.frombuffer(data, stored_dtype(dtype)).reshape(shape))
    return array if shape else array[()]


class Call:
    """A function in one run. Workers call it at once."""

    advice = ". Types follow the first sample, unless `columns` gives them"

    def __init__(self, function: Function, columns: Mapping[str, Column]) -> None:
        self.function = function
        self.columns = columns
        self.items: Iterator[Any] = iter(())
        self.excusable = True
        self.inputs: dict[str, Column] | None = None
        self.raised = Raised()
        self.tolerant = False
        self.ordinal = 0

    def add_to(self, opening: Opening, position: int) -> None:
        function = self.function
        self.raised, self.tolerant = opening.raised, opening.tolerates_errors(position)
        self.ordinal = sum(
            isinstance(step.attachment, Function) for step in opening.steps[:position]
        )
        flags = _native.RANDOM if function.takes_rng else 0
        flags |= _native.SERIAL if function.serial else 0
        columns = to_native(self.columns)
        opening.builder.add_callback(function.operator, self, columns, flags, function.count)

    def __call__(self, sample: Sample) -> None:
        try:
            self.work(sample)
        except BaseException as exception:
            bad_data = self.excusable and isinstance(exception, Exception)
            bad_data &= not isinstance(exception, Misuse | MemoryError)
            if isinstance(exception, Misuse):
                sample.fail(str(exception).encode(errors="backslashreplace"), False)
            else:
                sample.fail(
                    self.raised.message_for(exception, bad_data and self.tolerant), bad_data
                )

    def work(self, sample: Sample) -> None:
        if self.inputs is None:
            found = itertools.takewhile(bool, map(sample.input, itertools.count()))
            self.inputs = {one[0]: Column(one[1], one[2]) for one in found if one}
        given = {name: _read(sample, name) for name in self.function.reads(list(self.inputs))}
        with torch_draws(sample, self.ordinal):
            result = self.function.apply(self, sample, given)
        if result is ENDED:
            sample.end()
            return
        try:
            self.finish(sample, given, result)
        except UsageError as error:
            raise Misuse(f"{error}{self.advice}") from None

    def finish(self, sample: Sample, given: Values, result: Values | None) -> None:
        if result is None:
            sample.drop()
            return
        inputs, declared = self.inputs or {}, self.columns
        for name in declared.keys() - result.keys():
            if name not in inputs:
                raise UsageError(f"column '{name}' is missing")
            sample.write(name, conform(name, _read(sample, name), declared[name]))
        for name, value in result.items():
            column = declared.get(name) or inputs.get(name)
            if column is None:
                raise UsageError(f"column {name!r} is new")
            may_differ = name in declared or isinstance(value, np.ndarray)
            if may_differ or name not in given or value is not given[name]:
                sample.write(name, conform(name, value, column))


class Trial(Call):
    """Finds a function's columns from the first sample that it can take."""

    advice = ""

    def __init__(self, function: Function) -> None:
        super().__init__(function, {})
        self.found: dict[str, Column] | None = None
        self.states = global_states()

    def work(self, sample: Sample) -> None:
        if self.found is None:
            self.states = global_states()
            super().work(sample)
        if self.found is not None:
            sample.fail(b"the trial has ended", False)

    def finish(self, sample: Sample, given: Values, result: Values | None) -> None:
        self.found = {
            name: infer(name, value)
            for name, value in (result or {}).items()
            if name not in given or value is not given[name]
        }
        self.states = {n: s for n, s in global_states().items() if s != self.states[n]}

    def run(self, opening: Opening, position: int) -> dict[str, Column]:
        steps = _branch(opening.steps, position)
        own = {"on_error": "skip"} if opening.tolerates_errors(position) else {}
        first, *rest = (*steps[:-1], replace(steps[-1], params={}, attachment=self))
        tried = (replace(first, params={**first.params, **own}), *rest)
        run = Run(tried, Options(opening.options.seed, workers=0, world=1, compute_device="host"))
        try:
            while run.next():
                pass
        except UsageError:
            if self.found is None:
                raise
        except DataError as error:
            for bad in run.iterator.report()["bad_samples"][:1]:
                error.add_note(f"The first was {bad['message']}")
            raise
        finally:
            run.close()
        if self.found is None:
            raise DataError(f"{steps[-1].name}: no sample reaches it")
        for name in self.states:
            warnings.warn(
                f"{getattr(self.function.function, '__qualname__', 'a function')} draws from "
                f"{name}, which all threads share, so its results will differ from run to run; "
                "give it a parameter `rng` and draw from that",
                stacklevel=2,
            )
        return self.found


def _branch(steps: tuple[Step, ...], position: int) -> tuple[Step, ...]:
    """The step at a position, and all that feed it."""
    first, wanted = position + 1, 1
    while wanted > 0 and first > 0:
        first -= 1
        wanted += steps[first].inputs - 1
    return steps[first : position + 1]
