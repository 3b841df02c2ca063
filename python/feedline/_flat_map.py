"""A Python function that turns each sample into any number of samples."""

from collections.abc import Iterable, Mapping

from ._functions import EMITTED, Call, Map, Misuse, Values, kind_of
from ._native import DataError, Sample


class FlatMap(Map):
    operator = "flat_map"

    def apply(self, call: Call, sample: Sample, given: Values) -> Values | None:
        outputs = self.invoke(sample, given[self.column] if self.column else dict(given))
        if not isinstance(outputs, Iterable) or isinstance(outputs, Mapping | str | bytes):
            raise Misuse(
                f"the function must yield its outputs, or return a list, not {kind_of(outputs)}"
            )
        for output in outputs:
            if output is None:
                raise DataError("an output is None")
            if not self.column and not isinstance(output, Mapping):
                raise Misuse(f"each output must be a dict of columns, not {kind_of(output)}")
            call.store(sample, given, {self.column: output} if self.column else output)
            if not sample.emit() or call.done:
                break
        call.end_outputs()
        return EMITTED  # type: ignore[no-any-return]
