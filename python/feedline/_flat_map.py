"""A Python function that turns each sample into any number of samples."""

from collections.abc import Iterable, Mapping

from ._functions import EMITTED, Call, Map, Misuse, Trial, Values, _kind
from ._native import Sample


class FlatMap(Map):
    operator = "flat_map"

    def apply(self, call: Call, sample: Sample, given: Values) -> Values | None:
        outputs = self.invoke(sample, given[self.column] if self.column else dict(given))
        if not isinstance(outputs, Iterable) or isinstance(outputs, Mapping | str | bytes):
            raise Misuse(
                f"the function must yield its outputs, or return a list, not {_kind(outputs)}"
            )
        for output in outputs:
            if not self.column and not isinstance(output, Mapping):
                raise Misuse(f"each output must be a dict of columns, not {_kind(output)}")
            call.store(sample, given, {self.column: output} if self.column else output)
            if not sample.emit() or (isinstance(call, Trial) and call.done):
                break
        return EMITTED  # type: ignore[no-any-return]
