"""What a case says: a pipeline, and the peers that do the same work."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import islice
from typing import Any, NamedTuple

from .inputs import Inputs
from .names import expand

# One pass over the data. Each batch has a value for each of the case's columns.
Pass = Callable[[], Iterable[Sequence[Any]]]


class Step(NamedTuple):
    name: str
    params: dict[str, Any]


def op(name: str, /, **params: Any) -> Step:
    """An operator, with its parameters as Python takes them. Those that C takes as pointers are
    `arrays`, `table` and `function`."""
    return Step(name, params)


class Function(NamedTuple):
    """The user's own function, in each language."""

    c_name: str  # of an fdl_callback in callbacks.c
    python: Callable[..., Any]
    options: dict[str, Any]  # for the Python method


class Same(Enum):
    """What a peer's output must share with Feedline's."""

    VALUES = auto()  # every batch, within the case's tolerance
    RECORDS = auto()  # the records, in any order
    SHAPES = auto()  # the number of records and the first batch's types, as draws are random
    COUNT = auto()  # only the number of records, as the peer gives them in another form


@dataclass
class Peer:
    name: str
    # A pass, or one for each setting, of which a trial picks the quickest. The peer may also be
    # another Feedline pipeline, which then runs through C.
    run: Pass | dict[str, Pass] | list[Step]
    same: Same = Same.VALUES
    note: str = ""  # where it does less or more
    target: float | None = None
    sides: tuple[str, ...] = ("C", "Python")  # the sides of Feedline that it is a peer of
    # Turns one of its batches into Feedline's form, for the check alone.
    convert: Callable[..., Sequence[Any]] = lambda *columns: columns


@dataclass
class Race:
    input: str
    steps: list[Step]
    columns: Sequence[str]
    peers: list[Peer] = field(default_factory=list)
    # Whether every pass opens the data with an empty disk cache, and closes it.
    first_open: bool = False
    tolerance: float = 0
    to: str | None = None  # whose arrays Python's loader gives


CASES: dict[str, Callable[[Inputs], Race]] = {}


def case(pattern: str) -> Callable[[Callable[..., Race]], Callable[..., Race]]:
    """Declares a case, whose name starts with the operator that it times. For each `{a,b}` in the
    pattern, the function gets the choice as a further argument."""

    def declare(function: Callable[..., Race]) -> Callable[..., Race]:
        def with_choices(choices: tuple[str, ...]) -> Callable[[Inputs], Race]:
            return lambda inputs: function(inputs, *choices)

        CASES.update({name: with_choices(choices) for name, choices in expand(pattern).items()})
        return function

    return declare


def slices(values: Any, size: int) -> Iterator[Any]:
    return (values[start : start + size] for start in range(0, len(values), size))


def groups(items: Iterable[Any], size: int) -> Iterator[list[Any]]:
    iterator = iter(items)
    while group := list(islice(iterator, size)):
        yield group
