"""A pipeline is a tuple of steps, in the library's order: a join comes after its inputs."""

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from ._native import UsageError

if TYPE_CHECKING:
    from ._run import Opening

Text: TypeAlias = str | int | os.PathLike[str]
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


def _word(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, bytes | os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, str | int | float):
        return str(value)
    raise TypeError(f"it takes text or numbers, not a {type(value).__name__}")


def words_of(value: Any) -> Words:
    """A parameter's value as the text that the library checks."""

    def plain(item: Any) -> Any:
        return item.tolist() if hasattr(item, "tolist") else item

    value = plain(value)
    if isinstance(value, Mapping):
        return {_word(key): _word(plain(item)) for key, item in value.items()}
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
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


def step_of(operator: Callable[..., object], arguments: Mapping[str, Any]) -> Step:
    """The step for a call of a generated function, without what it left at the defaults."""
    given = {
        name: arguments[name]
        for name, param in inspect.signature(operator).parameters.items()
        if name != "self" and arguments[name] is not param.default
    }
    return make_step(operator.__name__, given)
