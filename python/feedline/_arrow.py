"""A source for tables that implement Arrow's PyCapsule interface. This module imports none of the
libraries that make such tables."""

import sys
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from ._native import UsageError
from ._run import Opening


def _is_instance(table: object, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(table, getattr(sys.modules[module], name))


def _fields_read(schema: Any, columns: Sequence[str] | None) -> list[str] | None:
    """The fields that hold these columns. None stands for all, which is also the answer for a wrong
    name, so that the library's error can suggest any field."""
    if not columns or len(set(schema.names)) < len(schema.names):
        return None
    holders = [
        [field for field in schema.names if f"{column}.".startswith(f"{field}.")]
        for column in columns
    ]
    return list(dict.fromkeys(chain(*holders))) if all(holders) else None


def _read_parquet(file: Any, columns: Sequence[str] | None) -> Any:
    pyarrow, schema = sys.modules["pyarrow"], file.schema_arrow
    fields = _fields_read(schema, columns)
    batches = file.iter_batches(columns=fields)
    if fields:  # a name with a dot also selects a part of a struct
        schema = pyarrow.schema(map(schema.field, fields), schema.metadata)
        batches = (batch.select(fields) for batch in batches)
    return pyarrow.RecordBatchReader.from_batches(schema, batches)


def _streamable(table: Any, columns: Sequence[str] | None) -> Any:
    """A reader of files decodes only what `columns` needs."""
    if _is_instance(table, "datasets", "Dataset"):
        if table.format["type"] == "custom":
            raise UsageError("arrow: it would not run this Dataset's transform, as source() does")
        return table.with_format("arrow")[:]  # this applies its select, filter and shuffle
    if _is_instance(table, "pyarrow.dataset", "Dataset"):
        return table.scanner(columns=_fields_read(table.schema, columns)).to_reader()
    if _is_instance(table, "pyarrow.parquet", "ParquetFile"):
        return _read_parquet(table, columns)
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
        ):
            _streamable(table, None)

    def add_to(self, opening: Opening, position: int) -> None:
        raised, given = opening.raised, opening.steps[position].params.get("columns")
        columns = given if isinstance(given, list) else None

        def open_stream() -> object:
            if self.is_single_use and self.was_opened:
                return (
                    b"this reader can be read only once, and another epoch or the trial of a map "
                    b"needs it again; give arrow() a function that opens a new one"
                )
            self.was_opened = True
            try:
                table = self.table() if self.is_factory else self.table
                return _streamable(table, columns).__arrow_c_stream__()
            except BaseException as exception:
                return raised.message_for(exception)

        opening.builder.add_arrow(open_stream, self.resident)
