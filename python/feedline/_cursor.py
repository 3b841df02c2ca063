"""A cursor is an open pipeline together with its current position."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from . import _native
from ._delivery import Converter, Destination
from ._native import DataError, Error
from ._place import Position
from ._report import Report, report_of
from ._run import Mark, Options, Run
from ._steps import Step


@dataclass(slots=True)
class Item:
    """A batch or the end of an epoch, and the position that follows it."""

    position: Position
    values: Any = None  # None at the end of an epoch
    ends_epoch: bool = False


class Contents(NamedTuple):
    """What a loader found when it first opened its data. Every later opening must find the same."""

    ranks: tuple[int, int]
    classes: dict[str, Sequence[str] | None]
    records: list[int]  # of each source

    def require(self, found: "Contents") -> None:
        for name, classes in self.classes.items():
            if (now := found.classes.get(name)) != classes:
                differing = sorted({*(classes or ())} ^ {*(now or ())})
                raise _data_changed_error(
                    f"the classes of '{name}' differ: {', '.join(differing[:5])}"
                )
        for before, after in zip(self.records, found.records, strict=True):
            if before != after and min(before, after) >= 0:  # on other ranks it may be a stream
                raise _data_changed_error(f"a source has {after} records in place of {before}")


def _data_changed_error(how: str) -> DataError:
    return DataError(
        f"the data has changed since the loader first opened it: {how}. To read the data as it "
        "is now, make a new loader"
    )


class Cursor:
    """Only the holder of the loader's lock may move or close a cursor. That holder may be a signal
    handler, so the cursor can be closed between any two lines of the other methods."""

    def __init__(
        self, steps: tuple[Step, ...], options: Options, destination: Destination, at: Position
    ) -> None:
        self.ranks, self.gpu = options.ranks(), options.gpu
        state = at.mark.state() if at.mark else None
        self.run = Run(steps, options, at.epoch, state, at.new_weights, destination.columns)
        self.contents = Contents(
            self.ranks,
            {name: column.classes for name, column in self.run.columns.items()},
            [
                op["length"]
                for op, step in zip(self.run.operators, steps, strict=True)
                if not step.inputs
            ],
        )
        self.endless = self.run.length == _native.ENDLESS
        self._names = destination.columns or tuple(self.run.columns)
        self._converters: list[tuple[str, Converter, list[Any]]] = [
            (name, destination.converter(name, self.run.columns[name].dtype, self.gpu), [])
            for name in self._names
        ]
        self._as_tuple = bool(destination.columns)
        self._position = at
        self._passed_last_batch = False  # of an epoch; the end-of-epoch item is still to come
        self._next: Item | None = None  # taken from the run, but advance() has not been called
        self._position_is_valid = True  # False if an interruption may have lost an item
        self._cancelled = False
        self._last_report: Report | None = None  # set when the cursor is closed

    def reaches(self, position: Position) -> bool:
        """Whether the cursor is at `position`, or can get there without reopening the pipeline."""
        if not self._position_is_valid or self.was_stopped:
            return False
        if self._position == position:
            return True
        # A loop that counts its steps takes an epoch's last batch, but never asks for the
        # end-of-epoch item. Skip that item here.
        if self._passed_last_batch and self.peek().position == position:
            self.advance()
        return self._position == position

    def peek(self) -> Item:
        """Waits for the next item. Returns the same item until advance() is called."""
        item = self._next
        if item is None:
            self._position_is_valid = False
            item = self._next = self._take()
            self._position_is_valid = True
        if self._last_report:  # close() may not have detached the item's mark
            raise Error("the loader was closed, so the wait for a batch was cancelled")
        return item

    def _take(self) -> Item:
        epoch = self._position.epoch
        batch = self.run.next()
        if batch is None:
            return Item(self._position.in_epoch(epoch + 1))
        values = [convert(batch.column(name, recent)) for name, convert, recent in self._converters]
        return Item(
            Position(epoch, Mark(None, self.run, batch)),
            tuple(values) if self._as_tuple else dict(zip(self._names, values, strict=True)),
            batch.step() + 1 == self.run.length,
        )

    def advance(self) -> None:
        if item := self._next:
            self._position_is_valid = False
            self._position, self._passed_last_batch = item.position, item.ends_epoch
            self._next = None
            self._position_is_valid = True

    @property
    def was_stopped(self) -> bool:
        return self._cancelled or self._last_report is not None

    def cancel(self) -> None:
        """Ends a wait for a batch. Any thread may call this, without the lock."""
        self._cancelled = True
        self.run.iterator.cancel()

    def report(self) -> Report:
        """After close(), this returns the report on the whole run."""
        try:
            return report_of(self.run.iterator.report())
        except Error:
            if self._last_report is None:
                raise
            return self._last_report

    def close(self, *marks: Mark | None) -> None:
        """`marks` are other marks of this run that the loader still needs. Their states are written
        out before the run closes."""
        for mark in (self._next and self._next.position.mark, self._position.mark, *marks):
            if mark:
                mark.detach()
        self._last_report, self._next = self.report(), None
        for _, _, recent in self._converters:  # lists of strings; see native/strings.c
            recent.clear()
        self.run.close()
