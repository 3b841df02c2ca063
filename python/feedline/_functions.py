"""Python functions as sources, maps and filters.

The library must know each column's type before it runs. Unless the user gives the types, a
function is first tried on one sample, in a short run of its own that is called a trial.
"""

import functools
import itertools
import os
import threading
import warnings
import weakref
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from . import _native
from ._lengths import SeenSizes
from ._native import DataError, Sample, UsageError
from ._randomness import generator_from, global_states, takes_rng, torch_draws
from ._run import Opening, Options, Raised, Run
from ._steps import Step
from ._values import (
    STRINGS,
    Column,
    as_numbers,
    conform,
    encode,
    from_stored,
    infer,
    is_untyped,
    shaped,
    stored_dtype,
    to_native,
)

Values = Mapping[str, Any]
ENDED: Any = object()
EMITTED: Any = object()
MAX_TRIAL_SAMPLES = 1000  # the limit for a trial in which a column has had only empty lists
MAX_TRIED_WITHOUT_OUTPUTS = 10_000
LENGTH_SAMPLES = 32  # the samples that are compared to find the axes that vary


class Misuse(UsageError):
    """A function has broken one of Feedline's rules. `on_error` does not apply to that."""


def name_of(function: object) -> str:
    """The name that messages use for a function, a Dataset or a transform."""
    while isinstance(function, functools.partial):
        function = function.func
    name = str(getattr(function, "__name__", type(function).__name__))
    if name == "<lambda>" and (code := getattr(function, "__code__", None)):
        return f"lambda at {os.path.basename(code.co_filename)}:{code.co_firstlineno}"
    return name


class Function:
    """A user's function as a step of a pipeline. The state of one run is in a `Call`."""

    operator = "source"
    count = _native.VARIES
    classes: Sequence[str] | None = None  # of a Dataset's column "label"
    min_rows = 0  # the rows that a batched function asks for; 0 if it is not batched
    column: str | None = None  # the only column that the function gets, if it gets no dict

    def __init__(
        self, function: Callable[..., Any], columns: Mapping[str, Column] | None, serial: bool
    ) -> None:
        if not callable(function):
            raise UsageError(f"{self.operator} needs a function, not a {type(function).__name__}")
        self.function = function
        self.name = name_of(function)
        self.serial = serial
        self.takes_rng = takes_rng(function)
        self.columns = columns  # those that it adds or retypes; None until its trial
        self.columns_for_unbatch = columns  # the same, but a video's channels are fixed
        self.is_declared = columns is not None
        self.sizes: SeenSizes | None = None  # None until a later step has needed them
        self.generators_warned_of: set[str] = set()

    def apply(self, call: "Call", sample: Sample, given: Values) -> Values | None:
        """Returns what to write, None to drop the sample, ENDED, or EMITTED for nothing more."""
        raise NotImplementedError

    def invoke(self, sample: Any, *arguments: Any) -> Any:
        if self.takes_rng:
            return self.function(*arguments, rng=self.rng(sample))
        return self.function(*arguments)

    def warn_of_draws(self, generator: str) -> None:
        if generator not in self.generators_warned_of:
            warnings.warn(
                f"{self.name} draws from {generator}, which all threads share, so its results will "
                "differ from run to run, and seeding it does not hold; give it a parameter `rng` "
                "and draw from that",
                stacklevel=3,
            )
            self.generators_warned_of.add(generator)

    # A batched function replaces the methods from here to `retries`; see _batched.py.

    def read(self, sample: Any, name: str, column: Column) -> Any:
        value = sample.read(name)
        if not isinstance(value, tuple):
            return value
        dtype, shape, data = value
        array = from_stored(dtype, np.frombuffer(data, stored_dtype(dtype)).reshape(shape))
        return array if shape else array[()]

    def write(self, sample: Any, name: str, value: Any, column: Column) -> None:
        if column.dtype in STRINGS and column.shape:
            array, one = shaped(name, np.array(value, object), column), Column(column.dtype)
            sample.write_strings(name, array.shape, [conform(name, x, one)[1] for x in array.flat])
        else:
            sample.write(name, conform(name, value, column))

    def infer(self, name: str, value: Any, frames: bool = False) -> Column:
        return infer(name, value, frames)

    def first_sample(self, result: Values) -> Values:
        return result

    def row_count(self, sample: Any) -> int:
        return 1

    def index(self, sample: Any) -> Any:
        return sample.index()

    def rng(self, sample: Any) -> Any:
        return generator_from(sample.random)

    def torch_draws(self, sample: Any, ordinal: int) -> AbstractContextManager[Any]:
        """`ordinal` distinguishes the functions of one pipeline."""
        return torch_draws(lambda: (sample.key() + ordinal) % 2**64)

    def retries(self, sample: Any, exception: BaseException) -> bool:
        """Whether the call that raised is to be made again on fewer rows."""
        return False

    def add_to(self, opening: Opening, position: int) -> None:
        if self.columns is None:
            examples = TypeTrial(self).run(opening, position).items()
            self.columns_for_unbatch = {n: self.infer(n, v, frames=True) for n, v in examples}
            self.columns = {name: self.infer(name, value) for name, value in examples}
        is_split = any(step.name == "unbatch" for step in opening.steps[position:])
        columns = dict((is_split and self.columns_for_unbatch) or self.columns)
        label = columns.get("label")
        if label and label.dtype == "int64" and not label.shape and label.classes is None:
            columns["label"] = replace(label, classes=self.classes)
        Call(self, columns).add_to(opening, position)
        if not self.is_declared and any(
            opening.needing_lengths.need(column, position) for column in columns.values()
        ):
            self.sizes = self.sizes or LengthTrial(self, columns).run(opening, position)
            masks = [b"%d" % self.sizes.varying_axes(name) for name in columns]
            opening.builder.set_list("seen_to_vary", masks)


class Map(Function):
    operator = "map"

    def apply(self, call: "Call", sample: Sample, given: Values) -> Values | None:
        if self.column:
            return {self.column: self.invoke(sample, given[self.column])}
        result = self.invoke(sample, dict(given))
        if not isinstance(result, Mapping):
            raise Misuse(f"the function must return a dict of columns, not {kind_of(result)}")
        return result


class Filter(Map):
    operator = "filter"

    def apply(self, call: "Call", sample: Sample, given: Values) -> Values | None:
        argument = given[self.column] if self.column else dict(given)
        return self.decide(sample, self.invoke(sample, argument))

    def decide(self, sample: Any, keep: Any) -> Values | None:
        if keep is None:
            raise Misuse("the function must return whether to keep the sample, not None")
        return {} if keep else None


class Indexed(Function):
    """A source whose function takes a record's number."""

    names: Sequence[str] = ()

    def apply(self, call: "Call", sample: Sample, given: Values) -> Values | None:
        return self.values_of(self.invoke(sample, self.index(sample)))

    def values_of(self, item: Any) -> Values:
        if item is None:
            raise DataError("the item is None")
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
                f"an item is {kind_of(item)}, and {len(self.names)} names were given; name each of "
                'its values, as in source(dataset, "image", "label")'
            )
        if "index" in named:
            raise Misuse("every source adds the column 'index'; give that value another name")
        return named


class Stream(Indexed):
    """A source whose function returns an iterable over the items of one pass."""

    repeatable = True
    first_item: tuple[int, int] | None = None  # its key and checksum, when it was first read

    def apply(self, call: "Call", sample: Sample, given: Values) -> Values | None:
        try:
            if sample.index() == 0:
                call.items = iter(self.invoke(sample))
            item = next(call.items, ENDED)
        except Exception:
            call.may_skip_errors = False  # after raising, a generator seems to have ended
            raise
        if item is ENDED:
            return ENDED  # type: ignore[no-any-return]
        values = flattened(self.values_of(item))
        if sample.index() == 0 and self.repeatable:
            self.check_first_item(sample.key(), values)
        return values

    def check_first_item(self, key: int, values: Values) -> None:
        checksum = 0
        for name, value in values.items():
            try:
                data = as_numbers(name, value)[1].tobytes()
            except UsageError:
                data = ascii(value).encode()
            checksum = zlib.crc32(data, checksum)
        self.first_item = self.first_item or (key, checksum)
        if key == self.first_item[0] and checksum != self.first_item[1]:
            raise Misuse(
                "the stream has begun with another item than the last time that it was opened. If "
                "it can be read only once, items have been lost: give `columns` to source() and to "
                "each map(), so that their types need not be tried, and take no batch before "
                "training. If it shuffles itself, draw from a parameter `rng`, or give "
                "repeatable=False, with which it cannot resume exactly"
            )


def flattened(values: Values) -> Values:
    """The fields of a dict become the columns `parent.child`, as an Arrow struct's do."""
    flat: dict[str, Any] = {}
    for name, value in values.items():
        if value is None:
            raise DataError(f"column '{name}' is None")
        if isinstance(value, Mapping):
            flat.update(flattened({f"{name}.{key}": item for key, item in value.items()}))
        else:
            flat[name] = value
    return flat


def kind_of(value: object) -> str:
    size = f" of {len(value)}" if isinstance(value, tuple | list) else ""
    return "None" if value is None else f"a {type(value).__name__}{size}"


_serial_locks: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
os.register_at_fork(after_in_child=_serial_locks.clear)


def _serial_lock_of(function: Callable[..., Any]) -> Any:
    """The lock for a serial function or its Dataset, which several loaders may be reading."""
    return _serial_locks.setdefault(id(getattr(function, "__self__", function)), threading.RLock())


class Call:
    """A function's state in one run. Several workers may call this object at the same time."""

    def __init__(self, function: Function, columns: Mapping[str, Column]) -> None:
        self.function = function
        self.advice = ". Types follow the first sample, unless `columns` gives them"
        self.columns = columns
        self.items: Iterator[Any] = iter(())
        self.may_skip_errors = True
        self.inputs: dict[str, Column] = {}
        self.read_columns: list[tuple[str, Column]] | None = None  # None until the first call
        self.raised = Raised()
        self.tolerates_errors = False
        self.ordinal = 0
        self.done = False  # only a trial is ever done
        self.lock = _serial_lock_of(function.function) if function.serial else nullcontext()

    def add_to(self, opening: Opening, position: int) -> None:
        function = self.function
        self.raised, self.tolerates_errors = opening.raised, opening.tolerates_errors(position)
        self.ordinal = opening.functions_added
        opening.functions_added += 1
        flags = _native.RANDOM if function.takes_rng else 0
        flags |= _native.SERIAL if function.serial else 0
        columns = to_native(self.columns)
        name = f"{function.operator}({function.name})".encode(errors="replace")
        opening.builder.add_callback(
            function.operator, name, self, columns, flags, function.count, function.min_rows
        )
        # A declared column that the function does not return is read too, and converted.
        if function.column and self.columns.keys() <= {function.column}:
            opening.builder.set_list("reads", [encode(function.column)])

    def __call__(self, sample: Sample) -> None:
        try:
            self.work(sample)
        except BaseException as exception:
            bad_data = self.may_skip_errors and isinstance(exception, Exception)
            bad_data &= not isinstance(exception, Misuse | MemoryError)
            if self.function.retries(sample, exception):
                sample.fail(b"one of the rows is bad", True)
            elif isinstance(exception, Misuse):
                sample.fail(str(exception).encode(errors="backslashreplace"), False)
            else:
                sample.fail(
                    self.raised.message_for(exception, bad_data and self.tolerates_errors), bad_data
                )

    def work(self, sample: Sample) -> None:
        function = self.function
        if self.read_columns is None:
            found = itertools.takewhile(bool, map(sample.input, itertools.count()))
            inputs = self.inputs = {one[0]: Column(one[1], one[2]) for one in found if one}
            if function.column and function.column not in inputs:
                raise Misuse(f"there is no column '{function.column}', only {', '.join(inputs)}")
            self.read_columns = [
                (name, inputs[name]) for name in ([function.column] if function.column else inputs)
            ]
        given = {name: function.read(sample, name, column) for name, column in self.read_columns}
        with self.lock, function.torch_draws(sample, self.ordinal):
            result = function.apply(self, sample, given)
        if result is ENDED:
            sample.end()
        elif result is not EMITTED:
            self.store(sample, given, result)

    def store(self, sample: Sample, given: Values, result: Values | None) -> None:
        try:
            self.finish(sample, given, None if result is None else flattened(result))
        except UsageError as error:
            raise Misuse(f"{error}{self.advice}") from None

    def end_outputs(self) -> None:
        """Called when a flat_map has given all outputs of a sample."""

    def finish(self, sample: Sample, given: Values, result: Values | None) -> None:
        if result is None:
            sample.drop()
            return
        function, inputs, declared = self.function, self.inputs, self.columns
        for name in declared.keys() - result.keys():
            if name not in inputs:
                raise UsageError(f"column '{name}' is missing")
            function.write(sample, name, function.read(sample, name, inputs[name]), declared[name])
        for name, value in result.items():
            column = declared.get(name) or inputs.get(name)
            if column is None:
                raise UsageError(f"column {name!r} is new")
            may_differ = name in declared or isinstance(value, np.ndarray | list)
            if may_differ or name not in given or value is not given[name]:
                function.write(sample, name, value, column)


class Trial(Call):
    """A function in a short run of its own, which ends when the trial is `done`."""

    def __init__(self, function: Function) -> None:
        super().__init__(function, {})
        self.advice = ""
        self.tried = 0

    def open(self, opening: Opening, position: int, seed: int, skips_bad: bool) -> Run:
        steps = _steps_feeding(opening.steps, position)
        own = {"on_error": "skip"} if skips_bad else {}
        first, *rest = (*steps[:-1], replace(steps[-1], params={}, attachment=self))
        tried = (replace(first, params={**first.params, **own}), *rest)
        options = Options(seed, workers=0, world=1, compute_device="host")
        return Run(tried, options, columns=(self.function.column,) if self.function.column else ())

    def __call__(self, sample: Sample) -> None:
        """A batched function is tried on single rows, so that no result depends on timing."""
        if self.function.row_count(sample) > 1:
            sample.fail(b"a trial takes one row at a time", True)
        else:
            super().__call__(sample)

    def work(self, sample: Sample) -> None:
        if not self.done:
            super().work(sample)
        if self.done:
            sample.fail(b"the trial has ended", False)


class TypeTrial(Trial):
    """Finds a function's columns from the first sample on which it succeeds. If that gives an empty
    list, later samples are tried too."""

    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self.examples: dict[str, Any] = {}
        self.states = global_states()
        self.without_outputs = 0

    def end_outputs(self) -> None:
        self.without_outputs += not self.tried
        if self.without_outputs == MAX_TRIED_WITHOUT_OUTPUTS:
            raise Misuse(
                f"the function gave no output for the first {self.without_outputs} samples, so "
                "the types of its columns are not known; give `columns`"
            )

    def work(self, sample: Sample) -> None:
        if not self.done:
            self.states = global_states()
        super().work(sample)

    def finish(self, sample: Sample, given: Values, result: Values | None) -> None:
        for name, value in (result or {}).items():
            changed = name not in given or value is not given[name]
            if changed and is_untyped(self.examples.get(name, [])):
                self.examples[name] = value
                if not is_untyped(value):
                    self.function.infer(name, value)  # an error raised here names the sample
        self.tried += 1
        untyped = any(map(is_untyped, self.examples.values()))
        self.done = self.tried >= MAX_TRIAL_SAMPLES or not untyped
        self.states = {n: s for n, s in global_states().items() if s != self.states.get(n, s)}

    def run(self, opening: Opening, position: int) -> Values:
        """Returns an example of each column that the function adds or changes."""
        run = self.open(opening, position, opening.options.seed, opening.tolerates_errors(position))
        try:
            while run.next():
                pass
        except Exception as error:
            if not self.done:
                if isinstance(error, DataError):
                    for bad in run.iterator.report()["bad_samples"][:1]:
                        error.add_note(f"The first was {bad['message']}")
                raise
        finally:
            run.close()
        if not self.tried:
            step = opening.steps[position]
            raise DataError(f"{step.name}({self.function.name}): no sample reaches it")
        for name in self.states:
            self.function.warn_of_draws(name)
        return self.examples


class LengthTrial(Trial):
    """Finds the axes in which a function's arrays vary. It always takes the samples of seed 0 and
    of a single rank, so that every run of the pipeline gets the same answer."""

    def __init__(self, function: Function, columns: Mapping[str, Column]) -> None:
        super().__init__(function)
        self.sizes = SeenSizes(columns)

    def work(self, sample: Sample) -> None:
        self.done = self.tried >= LENGTH_SAMPLES or self.sizes.all_axes_vary()
        self.tried += 1  # bad samples count too, or a broken function would be tried on all
        super().work(sample)

    def finish(self, sample: Sample, given: Values, result: Values | None) -> None:
        self.sizes.add(self.function.first_sample(result or {}))

    def run(self, opening: Opening, position: int) -> SeenSizes:
        run = self.open(opening, position, seed=0, skips_bad=True)
        # A trial ends by failing. The real run reports any other failure when its turn comes.
        with closing(run), suppress(Exception):
            while run.next():
                pass
        return self.sizes


def _steps_feeding(steps: tuple[Step, ...], position: int) -> tuple[Step, ...]:
    """The step at a position, and all the steps that feed it."""
    first, wanted = position + 1, 1
    while wanted > 0 and first > 0:
        first -= 1
        wanted += steps[first].inputs - 1
    return steps[first : position + 1]
