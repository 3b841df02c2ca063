"""Writing datasets of shards."""

import concurrent.futures
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace as replaced
from pathlib import Path
from typing import Any, Self

from . import _native
from ._native import UsageError
from ._report import Report, report_of
from ._run import Opening, Options, result_of, start_apart
from ._steps import Step
from ._values import Columns, conform, declared, infer, size_of, to_native

CLEANUP_SECONDS = 0.15


class Writer:
    """Writes a dataset record by record. It appears, whole, when a `with` block ends well.

    Args:
        columns: Each one's type. By default they follow the first record.
        classes: For a column of labels, each class's name by number.
        shard_size: The bytes of records in a shard, as a number or as "64M".
        replace: Lets it replace a dataset at that path.
        seek_index: Gives JPEGs an index, by which their crops are decoded faster.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        columns: Columns | None = None,
        *,
        classes: Mapping[str, Sequence[str]] | None = None,
        shard_size: int | str | None = None,
        replace: bool = False,
        seek_index: bool = True,
    ) -> None:
        self._path = Path(path).absolute()
        self._columns = None if columns is None else declared(columns)
        self._classes = classes or {}
        self._settings = (size_of(shard_size), replace, seek_index)
        self._native: _native.Writer | None = None
        self._closed = False
        self._lock = threading.RLock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *details: object) -> None:
        if failure is None and not self._closed:
            self.commit()
        self.close()

    def add(self, record: Mapping[str, Any] | None = None, /, **values: Any) -> None:
        """Copies one record, given as a dict or by keywords. One that is refused is left out."""
        values = {**(record or {}), **values}
        with self._lock:
            self._require_open()
            columns = self._columns or {name: infer(name, value) for name, value in values.items()}
            if values.keys() != columns.keys():
                raise UsageError(
                    f"a record has {list(values)}, but the columns are {list(columns)}"
                )
            row = [conform(name, values[name], column) for name, column in columns.items()]
            if self._native is None:
                for name, classes in self._classes.items():
                    if name not in columns:
                        raise UsageError(f"classes are given for '{name}', which is no column")
                    columns[name] = replaced(columns[name], classes=classes)
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._native = _native.Writer(
                    bytes(self._path), to_native(columns), *self._settings
                )
                self._columns = columns
            self._native.add(row)

    def commit(self) -> None:
        """Waits until the dataset is on the disk, puts it in place, and closes."""
        with self._lock:
            self._require_open()
            try:
                if self._native is None:
                    raise UsageError("a dataset needs at least one record")
                self._native.commit()
            finally:
                self.close()

    def close(self) -> None:
        """Removes what was written, unless it was committed."""
        with self._lock:
            self._closed = True
            if self._native:
                self._native.close()

    def _require_open(self) -> None:
        if self._closed:
            raise UsageError("the writer is closed")


def pack(
    steps: tuple[Step, ...],
    options: Options,
    path: str | os.PathLike[str],
    shard_size: int | str | None,
    replace: bool,
    seek_index: bool,
    progress: Callable[[int, int | None], object] | None,
) -> Report:
    opening = Opening(steps, options)
    settings = (options.to_native(), os.fsencode(path), size_of(shard_size), replace, seek_index)
    destination = Path(path).resolve()
    partial_path = destination.parent / f".{destination.name}.partial"
    keep_going, writing = True, False

    def on_progress(done: int, total: int) -> bool:
        nonlocal writing
        writing = True
        if progress:
            progress(done, None if total < 0 else total)
        return keep_going

    started = []
    try:
        started.append(start_apart(lambda: _native.pack(opening.builder, *settings, on_progress)))
        return report_of(opening.raised.call(lambda: result_of(started[0])))
    finally:
        keep_going = False
        # Wait until the partial dataset is removed: the process may be about to exit, and removing
        # gigabytes takes a while. Do not wait for the rest of the shutdown, which a stuck user
        # function could block.
        while concurrent.futures.wait(started, CLEANUP_SECONDS).not_done:
            if not (writing and partial_path.exists()):
                break
