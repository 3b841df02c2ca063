"""One list of steps as a pipeline in C and as one in Python."""

import ctypes
from collections.abc import Iterator, Mapping, Sequence
from ctypes import c_char_p, c_int, c_int64, c_void_p
from typing import Any

import feedline
import numpy as np
from contenders import ROOT

from .declare import Step

# This comes after the import of feedline, and so is linked to the library of the build being timed.
LOOPS = ctypes.CDLL(str(ROOT / "build/bench/everything_harness/libeverything_loops.so"))
for name in ["fdl_pipeline_new", "open_iterator", "open_lmdb"]:
    getattr(LOOPS, name).restype = c_void_p
LOOPS.take_epoch.restype = c_int64
LOOPS.last_error.restype = c_char_p

EXPORT = ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p, c_void_p)


def address(array: Any) -> c_void_p:
    return c_void_p(array.ctypes.data)


def c_strings(words: Sequence[Any]) -> Any:
    texts = [str(word).lower() if isinstance(word, bool) else str(word) for word in words]
    return (c_char_p * (len(texts) + 1))(*(text.encode() for text in texts))


def in_python(steps: list[Step]) -> Any:
    pipeline: Any = feedline
    for name, given in steps:
        params = dict(given)
        first = [params.pop(key) for key in ["arrays", "table"] if key in params]
        if "inputs" in params:
            first = [[in_python(one) for one in params.pop("inputs")]]
        if function := params.pop("function", None):
            first, params = [function.python], params | function.options
        pipeline = getattr(pipeline, "source" if name == "callback" else name)(*first, **params)
    return pipeline


class PythonSide:
    """Opens the data at the first pass, as the loader does."""

    def __init__(self, steps: list[Step], columns: Sequence[str], to: str | None) -> None:
        self.pipeline, self.columns, self.to = in_python(steps), columns, to
        self.loader: Any = None

    def batches(self) -> Any:
        if self.loader is None:
            self.loader = self.pipeline.loader(*self.columns, to=self.to)
        return iter(self.loader)

    def close(self) -> None:
        if self.loader is not None:
            self.loader.close()
        self.loader = None


class CSide:
    """The loop of loops.c. Python makes one call for each pass."""

    def __init__(self, steps: list[Step], columns: Sequence[str], once: bool) -> None:
        self.once = once  # whether each pass opens the pipeline, for one epoch
        self.pipeline, self.columns = c_void_p(LOOPS.fdl_pipeline_new()), c_strings(columns)
        self.iterator = c_void_p()
        self.borrowed: list[Any] = []  # what the pipeline points to
        self.add(steps)

    def __del__(self) -> None:
        self.close()
        LOOPS.fdl_pipeline_free(self.pipeline)

    def add(self, steps: list[Step]) -> None:
        for name, given in steps:
            params = dict(given)
            if "inputs" in params:
                for one in params["inputs"]:
                    self.add(one)
                params["inputs"] = len(params["inputs"])
            if name == "arrays":
                self.add_arrays(params.pop("arrays"))
            elif name == "arrow":
                self.add_arrow(params.pop("table"), params.pop("resident"), params.get("columns"))
            elif function := params.pop("function", None):
                callback = ctypes.byref(c_int.in_dll(LOOPS, function.c_name))
                if name == "callback":
                    count = c_int64(params.pop("count"))
                    LOOPS.fdl_pipeline_add_source(self.pipeline, count, callback)
                else:
                    getattr(LOOPS, f"fdl_pipeline_add_{name}")(self.pipeline, callback)
            else:
                LOOPS.fdl_pipeline_add(self.pipeline, name.encode())
            for key, value in params.items():
                self.set(key.encode(), value)

    def set(self, key: bytes, value: Any) -> None:
        if isinstance(value, Mapping):
            value = ",".join(f"{name}={item}" for name, item in value.items())
        if isinstance(value, list):
            LOOPS.fdl_pipeline_set_list(self.pipeline, key, c_strings(value), len(value))
        else:
            LOOPS.fdl_pipeline_set(self.pipeline, key, c_strings([value])[0])

    def add_arrays(self, columns: Mapping[str, Any]) -> None:
        dtypes, shapes, data = [], [], []
        for values in columns.values():
            if isinstance(values, list):
                strings = [one.encode() if isinstance(one, str) else one for one in values]
                pointers = np.frombuffer(bytes((c_char_p * len(strings))(*strings)), np.int64)
                data.append(np.stack([pointers, list(map(len, strings))], axis=1))  # as fdl_string
                dtypes.append("text" if isinstance(values[0], str) else "bytes")
                shapes.append([0])
                self.borrowed.append(strings)
            else:
                data.append(np.ascontiguousarray(values))
                dtypes.append(values.dtype.name)
                shapes.append([values.ndim - 1, *values.shape[1:]])
        self.borrowed.append(data)
        flat_shapes = np.concatenate(shapes, dtype=np.int64)
        LOOPS.add_arrays(
            self.pipeline,
            c_int64(len(data[0])),
            len(columns),
            c_strings(list(columns)),
            c_strings(dtypes),
            address(flat_shapes),
            (c_void_p * len(data))(*map(address, data)),
        )

    def add_arrow(self, table: Any, resident: bool, columns: list[str] | None) -> None:
        """The table is pyarrow's Table or ParquetFile. pyarrow itself reads the latter."""
        import pyarrow

        def export(context: int, stream: int, error: int) -> int:
            if isinstance(table, pyarrow.Table):
                reader = table.to_reader()
            else:
                schema = table.schema_arrow
                schema = pyarrow.schema(map(schema.field, columns or schema.names))
                batches = table.iter_batches(8192, columns=columns, use_threads=False)
                reader = pyarrow.RecordBatchReader.from_batches(schema, batches)
            reader._export_to_c(stream)
            return 0

        self.borrowed.append(EXPORT(export))
        LOOPS.add_arrow(self.pipeline, self.borrowed[-1], resident)

    def count_pass(self) -> int:
        if not self.iterator:
            self.iterator = c_void_p(LOOPS.open_iterator(self.pipeline, self.columns, self.once))
        count: int = LOOPS.take_epoch(self.iterator) if self.iterator else -1
        if count < 0:
            raise RuntimeError(LOOPS.last_error().decode())
        if self.once:
            self.close()
        return count

    def batches(self) -> Iterator[Sequence[Any]]:
        """The batches stay in C, so this gives one stand-in that is as long as they were."""
        yield (range(self.count_pass()),)

    def close(self) -> None:
        LOOPS.fdl_iterator_close(self.iterator)
        self.iterator = c_void_p()
