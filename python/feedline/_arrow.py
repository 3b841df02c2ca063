"""A source for tables that implement Arrow's PyCapsule interface. This module imports none of the
libraries that make such tables."""

import functools
import sys
from collections.abc import Iterator
from typing import Any

from ._native import UsageError
from ._run import Opening

_PARQUET_BATCH_ROWS = 65536
_MIN_BYTES_FOR_THREADS = 512 << 10


def _is_instance(table: object, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(table, getattr(sys.modules[module], name))


def _is_worth_threads(file: Any, fields: list[str]) -> bool:
    """pyarrow can decode a batch's columns at once, but waking its threads costs more than decoding
    a few small columns. The largest column takes as long either way."""
    if file.num_row_groups == 0:
        return False
    group, wanted = file.metadata.row_group(0), {field.partition(".")[0] for field in fields}
    sizes = sorted(
        column.total_uncompressed_size
        for column in map(group.column, range(group.num_columns))
        if not wanted or column.path_in_schema.partition(".")[0] in wanted
    )
    batch_count = max(group.num_rows / _PARQUET_BATCH_ROWS, 1)
    return bool(sum(sizes[:-1]) / batch_count >= _MIN_BYTES_FOR_THREADS)


def _reads_files(table: object) -> bool:
    return _is_instance(table, "pyarrow.parquet", "ParquetFile") or _is_instance(
        table, "pyarrow.dataset", "Dataset"
    )


class _Files:
    """Some fields of a ParquetFile or a pyarrow Dataset, or all if none is given. Nothing is
    decoded until a batch is asked for, since a stream may be opened only for its schema."""

    def __init__(self, table: Any, fields: list[str]) -> None:
        self.table, self.fields = table, fields
        if _is_instance(table, "pyarrow.dataset", "Dataset"):
            self.schema, self.read = table.schema, table.to_batches
        else:
            self.schema = table.schema_arrow
            self.read = functools.partial(
                table.iter_batches,
                _PARQUET_BATCH_ROWS,
                use_threads=_is_worth_threads(table, fields),
            )
        # If a later file lacks a field, the library sees that in its whole schema, and says so.
        if fields and set(fields) <= set(self.schema.names):
            chosen = map(self.schema.field, fields)
            self.schema = sys.modules["pyarrow"].schema(chosen, self.schema.metadata)

    def _batches(self) -> Iterator[Any]:
        for batch in self.read(columns=self.fields or None):
            # In Parquet, a name with a dot also selects a part of a struct.
            yield batch.select(self.fields) if self.fields else batch

    def __arrow_c_stream__(self) -> object:
        reader = sys.modules["pyarrow"].RecordBatchReader.from_batches(self.schema, self._batches())
        return reader.__arrow_c_stream__()


def _streamable(table: Any) -> Any:
    if _is_instance(table, "datasets", "Dataset"):
        if table.format["type"] == "custom":
            raise UsageError("arrow: it would not run this Dataset's transform, as source() does")
        return table.with_format("arrow")[:]  # this applies its select, filter and shuffle
    if not hasattr(table, "__arrow_c_stream__"):
        raise UsageError(
            f"arrow: a {type(table).__name__} is no Arrow table or stream, nor a function that "
            "opens one; source() takes anything that gives records"
        )
    return table


def _is_resident(table: Any) -> bool:
    """Whether the table already holds its rows. Tables with a `shape` do. The exception is a DuckDB
    relation, whose `shape` would run the query."""
    return hasattr(type(table), "shape") and not _is_instance(table, "duckdb", "DuckDBPyRelation")


class Arrow:
    def __init__(self, table: Any, resident: bool | None) -> None:
        self.is_factory = callable(table) and not hasattr(table, "__arrow_c_stream__")
        self.table = table
        self.resident = _is_resident(table) if resident is None else resident
        self.is_single_use = isinstance(table, Iterator) or hasattr(type(table), "read_next_batch")
        self.was_opened = False
        if (
            not self.is_factory
            and not self.is_single_use
            and not hasattr(table, "__arrow_c_stream__")
            and not _reads_files(table)
        ):
            _streamable(table)

    def add_to(self, opening: Opening, position: int) -> None:
        raised = opening.raised
        files: _Files | None = None  # what the last stream read, if it could leave out fields

        def open_stream(fields: list[str]) -> object:
            nonlocal files
            if fields and not files:
                return None
            if self.is_single_use and self.was_opened:
                return (
                    b"this reader can be read only once, and another epoch or the trial of a map "
                    b"needs it again; give arrow() a function that opens a new one"
                )
            self.was_opened = True
            try:
                if files and fields and not files.fields:  # that stream gave only the schema
                    table = files.table
                else:
                    table = self.table() if self.is_factory else self.table
                if not _reads_files(table):
                    return _streamable(table).__arrow_c_stream__()
                if not files or files.table is not table or files.fields != fields:
                    files = _Files(table, fields)
                return files.__arrow_c_stream__()
            except BaseException as exception:
                return raised.message_for(exception)

        opening.builder.add_arrow(open_stream, self.resident)
