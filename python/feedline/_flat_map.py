"""A Python function that turns each sample into any number of samples."""

from collections.abc import Iterable, Mapping

from ._functions import EMITTED, Call, Map, Misuse, Trial, TypeTrial, Values, kind_of
from ._native import Sample

MAX_TRIED_WITHOUT_OUTPUTS = 10_000


class FlatMap(Map):
    operator = "flat_map"

    def apply(self, call: Call, sample: Sample, given: Values) -> Values | None:
        outputs = self.invoke(sample, given[self.column] if self.column else dict(given))
        if not isinstance(outputs, Iterable) or isinstance(outputs, Mapping | str | bytes):
            raise Misuse(
                f"the function must yield its outputs, or return a list, not {kind_of(outputs)}"
            )
        for output in outputs:
            if not self.column and not isinstance(output, Mapping):
                raise Misuse(f"each output must be a dict of columns, not {kind_of(output)}")
            call.store(sample, given, {self.column: output} if self.column else output)
            if not sample.emit() or (isinstance(call, Trial) and call.done):
                break
        if isinstance(call, TypeTrial) and not call.tried:
            call.without_outputs += 1
            if call.without_outputs == MAX_TRIED_WITHOUT_OUTPUTS:
                raise Misuse(
                    f"the function gave no output for the first {call.without_outputs} samples, so "
                    "the types of its columns are not known; give `columns`"
                )
        return EMITTED  # type: ignore[no-any-return]
