"""The hash table, with NumPy arrays."""

import enum
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._native import UsageError
from ._values import as_numbers, cast, from_stored, size_of, stored_dtype


class Status(enum.IntEnum):
    """What has happened to a key since the last export that was confirmed or loaded."""

    UNCHANGED = 0
    MODIFIED = 1
    ERASED = 2
    ABSENT = 3


@dataclass(frozen=True)
class Export:
    """`slices` are the bytes to store, in order."""

    slices: list[bytes] = field(repr=False)
    sequence: int
    checksum: int


def _keys(keys: ArrayLike) -> NDArray[np.int64]:
    array = as_numbers("keys", keys)[1]
    if array.ndim != 1 or (array.size > 0 and array.dtype.kind not in "iu"):
        raise UsageError(f"keys are a row of 64-bit integers, not {array.dtype} {array.shape}")
    return np.ascontiguousarray(array, np.int64)


class Table:
    """A hash table from 64-bit keys to values of one type, on an OpenCL device or the host.

    Each call takes a batch of keys, acts as if it took them in turn, and is safe from any thread.
    Unsigned keys count as the signed ones with the same bits.

    Args:
        length: Of a value. Values are [keys, length], or just [keys] without it.
        device: "auto", "host" or "opencl[:N]".
        fill: What a new key starts with: a number, or noise that depends on the seed and the key.
    """

    def __init__(
        self,
        dtype: Any = "float32",
        length: int | None = None,
        *,
        device: str | None = None,
        fill: float | Literal["normal"] = 0,
        mean: float = 0,
        deviation: float = 1,
        seed: int = 0,
    ) -> None:
        if isinstance(fill, str) and fill != "normal":
            raise UsageError(f"fill is a number or 'normal', not {fill!r}")
        if (length is not None and length < 1) or deviation <= 0:
            raise UsageError("length and deviation must be positive")
        if fill != "normal" and (mean, deviation) != (0, 1):
            raise UsageError("a mean or a deviation needs fill='normal'")
        self.dtype: str = dtype if dtype == "bfloat16" else np.dtype(dtype).name
        self._shape = () if length is None else (length,)
        normal, centre = (True, mean) if isinstance(fill, str) else (False, fill)
        self._native = _native.Table(
            self.dtype, length or 1, device, normal, centre, deviation, seed
        )

    def __len__(self) -> int:
        return self._native.size()

    @property
    def capacity(self) -> int:
        """The keys that it has room for, before it grows by itself."""
        return self._native.capacity()

    @property
    def is_dirty(self) -> bool:
        """Whether any entry is modified or erased."""
        return self._native.is_dirty()

    def find(self, keys: ArrayLike) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """Each key's value, or zeros; and whether it was found."""
        keys = _keys(keys)
        values, found = self._empty_values(len(keys)), np.empty(len(keys), np.uint8)
        self._call("find", keys, values, found)
        return from_stored(self.dtype, values), found.view(np.bool_)

    def find_or_insert(self, keys: ArrayLike) -> NDArray[Any]:
        """Each key's value, after inserting those that are missing with the fill."""
        keys = _keys(keys)
        values = self._empty_values(len(keys))
        self._call("find_or_insert", keys, values)
        return from_stored(self.dtype, values)

    def insert(self, keys: ArrayLike, values: ArrayLike, statuses: ArrayLike | None = None) -> None:
        """Inserts or assigns; of repeated keys, the last wins. A status of UNCHANGED says that the
        value is already stored elsewhere, so increments leave it out."""
        flags = None if statuses is None else cast("statuses", np.asarray(statuses), "uint8")
        self._call("insert", _keys(keys), self._convert_values(values), flags)

    def insert_if_absent(
        self, keys: ArrayLike, values: ArrayLike | None = None
    ) -> NDArray[np.bool_]:
        """Inserts the missing keys, by default with the fill, and marks the first of each."""
        keys = _keys(keys)
        inserted = np.empty(len(keys), np.uint8)
        self._call(
            "insert_if_absent",
            keys,
            None if values is None else self._convert_values(values),
            inserted,
        )
        return inserted.view(np.bool_)

    def accumulate(self, keys: ArrayLike, values: ArrayLike) -> None:
        """Adds each row to its key's value, in order; a missing key starts from the fill."""
        self._call("accumulate", _keys(keys), self._convert_values(values))

    def erase(self, keys: ArrayLike) -> None:
        self._call("erase", _keys(keys))

    def clear(self) -> None:
        self._native.clear()

    def reserve(self, count: int) -> None:
        """Makes room for so many keys in all."""
        self._native.reserve(count)

    def entries(self) -> tuple[NDArray[np.int64], NDArray[Any]]:
        """All keys in ascending order, and their values."""
        count = len(self)
        while True:  # another thread may be inserting
            keys, values = np.empty(count, np.int64), self._empty_values(count)
            count = self._native.entries(("int64", keys), (self.dtype, values))
            if count <= len(keys):
                return keys[:count], from_stored(self.dtype, values[:count])

    def statuses(self, keys: ArrayLike) -> NDArray[np.uint8]:
        """Each key's Status."""
        keys = _keys(keys)
        statuses = np.empty(len(keys), np.uint8)
        self._call("statuses", keys, None, statuses)
        return statuses

    def export(self, *, incremental: bool = False, slice_size: int | str | None = None) -> Export:
        """All entries, or those modified or erased since the last export that was confirmed."""
        return Export(*self._native.export(incremental, size_of(slice_size)))

    def confirm(self, export: Export) -> None:
        """Says that the latest export is safely stored, so the next increment follows it."""
        self._native.confirm(export.sequence, export.checksum)

    def load(self, slices: bytes | Iterable[bytes]) -> None:
        """Imports one export: a full one replaces all entries. Damage or a gap changes nothing."""
        whole = isinstance(slices, bytes | bytearray | memoryview)
        self._native.load(bytes(slices) if whole else b"".join(slices))  # type: ignore[arg-type]

    def _empty_values(self, count: int) -> NDArray[Any]:
        return np.empty((count, *self._shape), stored_dtype(self.dtype))

    def _convert_values(self, values: ArrayLike) -> NDArray[Any]:
        return cast("values", as_numbers("values", values)[1], self.dtype)

    def _call(self, name: str, keys: Any, values: Any = None, flags: Any = None) -> None:
        self._native.call(
            name,
            ("int64", keys),
            None if values is None else (self.dtype, values),
            None if flags is None else ("uint8", flags),
        )
