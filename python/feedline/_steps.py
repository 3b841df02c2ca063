"""A pipeline is a tuple of steps, in the library's order: a join comes after its inputs."""

import inspect
import os
from collections.abc import Callable, Iterator, KeysView, Mapping, Sequence, ValuesView
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, get_args, get_origin

import numpy as np

from ._native import UsageError

if TYPE_CHECKING:
    from ._run import Opening

Text: TypeAlias = str | int | os.PathLike[str]
DType: TypeAlias = type | np.dtype[Any]
Words: TypeAlias = str | list[str] | dict[str, str]


class Attachment(Protocol):
    """The Python objects of a step that has any."""

    def add_to(self, opening: "Opening", position: int) -> None: ...


@dataclass(frozen=True)
class Step:
    name: str
    params: Mapping[str, Words]
    attachment: Attachment | None = None
    inputs: int = 1

    @property
    def batches(self) -> bool:
        return self.name in ("batch", "pad_batch", "bucket")


def _dtype_name(kind: DType) -> str:
    dtype = np.dtype(kind)
    return {"U": "text", "S": "bytes"}.get(dtype.kind, dtype.name)


def _word(value: Any) -> str:
    if isinstance(value, type | np.dtype):
        return _dtype_name(value)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, bytes | os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, str | int | float):
        return str(value)
    if isinstance(value, set | frozenset | Iterator):
        raise TypeError(
            f"a {type(value).__name__} may have another order in each process; give sorted() of it"
        )
    raise TypeError(f"it takes text or numbers, not a {type(value).__name__}")


def words_of(value: Any) -> Words:
    """A parameter's value as the text that the library checks."""

    def plain(item: Any) -> Any:
        return item.tolist() if hasattr(item, "tolist") and not isinstance(item, type) else item

    value = plain(value)
    if isinstance(value, Mapping):
        return {_word(key): _word(plain(item)) for key, item in value.items()}
    if isinstance(value, Sequence | KeysView | ValuesView) and not isinstance(value, str | bytes):
        return [_word(plain(item)) for item in value]
    return _word(value)


def make_step(name: str, values: Mapping[str, Any], attachment: Attachment | None = None) -> Step:
    params = {}
    for key, value in values.items():
        try:
            if value is not None:
                params[key] = words_of(value)
        except TypeError as error:
            raise UsageError(f"{name}: {key}: {error}") from None
    return Step(name, params, attachment)


def _allows_mapping(annotation: Any) -> bool:
    """The library gets a mapping as one text, which it would also take for a list."""
    return any(get_origin(kind) is Mapping for kind in (annotation, *get_args(annotation)))


def _is_switch(param: inspect.Parameter) -> bool:
    """Whether it is True or False, or a choice that has those."""
    choices = get_args(param.annotation)
    return isinstance(param.default, bool) or any(choice is True for choice in choices)


def step_of(operator: Callable[..., object], arguments: Mapping[str, Any]) -> Step:
    """The step for a call of a generated function, without what it left at the defaults."""
    params = inspect.signature(operator).parameters
    given = {
        name: arguments[name]
        for name, param in params.items()
        if name != "self" and arguments[name] is not param.default
    }
    for name, value in given.items():
        if isinstance(value, Mapping) and not _allows_mapping(params[name].annotation):
            raise UsageError(f"{operator.__name__}: {name}: it takes no mapping")
        # To pandas, header=None means that there is none, and header=0 that there is one.
        if _is_switch(params[name]) and not isinstance(value, bool | np.bool_ | str):
            raise UsageError(f"{operator.__name__}: {name}: it is True or False, not {value!r}")
    return make_step(operator.__name__, given)
