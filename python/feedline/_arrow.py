"""Tables that speak Arrow's PyCapsule interface, as a source. It imports none of their makers."""

import sys
from collections.abc import Iterator
from typing import Any

from ._native import UsageError
from ._run import Opening


def _is(table: object, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(table, getattr(sys.modules[module], name))


def _streamable(table: Any) -> Any:
    if _is(table, "datasets", "Dataset"):
        if table.format["type"] == "custom":
            raise UsageError("arrow: it would not run this Dataset's transform, as source() does")
        return table.with_format("arrow")[:]  # which follows its select, filter and shuffle
    if _is(table, "pyarrow.dataset", "Dataset"):
        return table.scanner().to_reader()
    if _is(table, "pyarrow.parquet", "ParquetFile"):
        reader = sys.modules["pyarrow"].RecordBatchReader
        return reader.from_batches(table.schema_arrow, table.iter_batches())
    if not hasattr(table, "__arrow_c_stream__"):
        raise UsageError(
            f"arrow: a {type(table).__name__} is no Arrow table or stream, nor a function that "
            "opens one; source() takes anything that gives records"
        )
    return table


def _is_resident(table: Any) -> bool:
    """Those that know their shape hold their rows, but for DuckDB's queries, which would run."""
    return hasattr(type(table), "shape") and not _is(table, "duckdb", "DuckDBPyRelation")


class Arrow:
    def __init__(self, table: Any, resident: bool | None) -> None:
        self.opens = callable(table) and not hasattr(table, "__arrow_c_stream__")
        self.table = table
        self.resident = _is_resident(table) if resident is None else resident
        self.once = isinstance(table, Iterator) or hasattr(type(table), "read_next_batch")
        self.used = False
        if not self.opens and not self.once and not hasattr(table, "__arrow_c_stream__"):
            _streamable(table)

    def add_to(self, opening: Opening, position: int) -> None:
        raised = opening.raised

        def open_stream() -> object:
            if self.once and self.used:
                return (
                    b"this reader can be read only once, and another epoch or the trial of a map "
                    b"needs it again; give arrow() a function that opens a new one"
                )
            self.used = True
            try:
                return _streamable(self.table() if self.opens else self.table).__arrow_c_stream__()
            except BaseException as exception:
                return raised.message_for(exception)

        opening.builder.add_arrow(open_stream, self.resident, self.once)
