"""The loader, which turns an endless run into one epoch for each `for`.

It has a place (_place.py), which says which batch comes next, and a cursor (_cursor.py), which is
the open pipeline. The place is the truth: a cursor that does not stand there is replaced.

Whatever changes either holds the loader's lock, also while it waits for a batch. Calls that only
read take no lock, so a slow batch never holds up a report or a checkpoint.
"""

import itertools
import operator
import os
import sys
import threading
import time
import traceback
import weakref
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from . import _native
from ._cursor import Contents, Cursor, Item
from ._delivery import Destination
from ._native import Error, UsageError
from ._paths import require_same_folder, working_folder
from ._picture import Picture, picture_of
from ._place import Loop, Place, Position, place_of
from ._ranks import check_meshes
from ._report import Report
from ._run import EXIT_SECONDS, SIGNAL_SECONDS, Options
from ._steps import Step, sample_batching
from ._values import Column


@dataclass(frozen=True)
class Dataset:
    """What scripts ask of a DataLoader's `dataset`."""

    count: int
    classes: Sequence[str] | None

    def __len__(self) -> int:
        if self.count < 0:
            raise TypeError("the number of samples is not known ahead")
        return self.count


class Loader:
    """Runs a pipeline, one epoch for each `for`. Pipeline.loader() makes one.

    Any thread may make any call. A signal handler may take a report or a state, or close it.
    """

    batch_sampler = None  # which Lightning expects of whatever has a `sampler`

    def __init__(self, steps: tuple[Step, ...], options: Options, destination: Destination) -> None:
        self._steps, self._options, self._destination = steps, options, destination
        self._lock = threading.RLock()
        self._place = Place()
        self._cursor: Cursor | None = None
        # These two are set when it first opens, so that it reads the same data each time.
        self._folder: str | None = None
        self._contents: Contents | None = None

    def __repr__(self) -> str:
        return f"<Loader {', '.join(step.name for step in self._steps)}>"

    def __iter__(self) -> Iterator[Any]:
        return _Iterator(self)

    def __len__(self) -> int:
        """The steps in a whole epoch, which are the same on every rank."""
        length = self._opened().run.length
        if length < 0:
            raise TypeError("the number of steps in an epoch is not known ahead")
        return length

    def __bool__(self) -> bool:
        return True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        place = self._snapshot().without_loop()
        return {**self.__dict__, "_lock": None, "_cursor": None, "_place": place}

    def __setstate__(self, fields: dict[str, Any]) -> None:
        self.__dict__.update(fields, _lock=threading.RLock())

    @property
    def epoch(self) -> int:
        """The epoch that it is in, from 0; between two, the next."""
        return self._current().position.epoch

    @property
    def columns(self) -> Mapping[str, Column]:
        """The type of each column of a batch."""
        return self._opened().run.columns

    @property
    def classes(self) -> Sequence[str] | None:
        """The name of each class of the column `label`, by number."""
        label = self.columns.get("label")
        return label.classes if label else None

    @property
    def combined_size(self) -> int | None:
        """The samples that all ranks together have in the last step, by which to weight a loss."""
        mark = self._place.position.mark
        return mark.combined_size if mark and mark.combined_size >= 0 else None

    @property
    def batch_size(self) -> int | None:
        step = sample_batching(self._steps)
        size = step.params.get("size") if step else None
        return int(float(size)) if isinstance(size, str) else None

    @property
    def dataset(self) -> Dataset:
        """Has `classes`, and as its length the samples that there are for all ranks together."""
        lengths = [op["length"] for op in self._opened().run.operators]
        ends = (i for i, step in enumerate(self._steps) if step.batches or step.name == "partition")
        end = next(ends, len(lengths))
        in_one_branch = all(step.inputs == 1 for step in self._steps[end:])
        return Dataset(lengths[end - 1] if in_one_branch else _native.VARIES, self.classes)

    @property
    def sampler(self) -> Self:
        """Itself, for `loader.sampler.set_epoch(epoch)`."""
        return self

    def set_epoch(self, epoch: int) -> None:
        """Has the next `for` run this epoch. A loader counts them without it."""
        epoch = operator.index(epoch)
        if epoch < 0:
            raise UsageError(f"there is no epoch {epoch}")
        with self._lock:
            place = self._place.notice_break()
            if (place.loop or epoch != place.position.epoch) and self._opened().endless:
                _refuse_starting_over(place.position, epoch, ENDLESS_CHOICES)
            else:
                self._place = self._place.notice_break().set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        """Its place, in plain values for a checkpoint.

        Inside a loop, or after an exception has ended the loop, that is after the last batch that
        it gave. After a `break`, it is where the next `for` begins.
        """
        return self._snapshot().to_dict()

    def load_state_dict(self, state: Mapping[str, Any], *, new_weights: bool = False) -> None:
        """Has the next `for` go on from there, also on another number of ranks.

        Args:
            new_weights: Lets `mix` have other weights than when the state was saved.
        """
        place = place_of(state, new_weights)
        with self._lock:
            self._open_at(place.position, must_find=None)
            self._place = place

    def plan(self) -> str:
        """What `feedline plan` prints: the stages, the planner's decisions and the columns."""
        return self._opened().run.iterator.plan()

    def report(self) -> Report:
        """Where the time went, what the tuner did, and which samples were bad."""
        return (self._cursor or self._opened()).report()

    def show(self, column: str = "image") -> Picture:
        """The first batch's images with their labels, which a notebook draws. It moves nothing."""
        require_same_folder(self._folder, self._steps)
        return picture_of(self._steps, Options(self._options.seed, world=1), column)

    def close(self) -> None:
        """Ends its threads and frees its memory. If it is used again, it opens at the same place.

        A call that is taking a batch at that moment raises `feedline.Error`. The same loop, or the
        next `for`, then goes on with that batch.
        """
        deadline, patience = time.monotonic() + EXIT_SECONDS, 0.0
        while not self._lock.acquire(timeout=patience):
            if cursor := self._cursor:
                cursor.cancel()
            if time.monotonic() > deadline:  # the holder is stuck in a function of the user's
                return
            patience = SIGNAL_SECONDS
        try:
            if self._cursor:
                self._cursor.close(*self._place.marks())
        finally:
            self._lock.release()

    def _current(self) -> Place:
        """Its place, as a state or a copy has it."""
        while (place := self._place).loop and place.loop.was_left_on_purpose():
            if place is self._place:  # or else the loop took more batches before it was left
                return place.leave_loop()
        return place

    def _snapshot(self) -> Place:
        """The same, with the library's states written out."""
        while True:
            before, place = self._place, self._current()
            written = [mark.detach() for mark in place.marks()]
            if all(written) or before is self._place:  # or else it moved on, and closed the run
                return place

    def _opened(self) -> Cursor:
        """A cursor for the present ranks, which may become known after it has been opened."""
        ranks = self._options.ranks()
        if (cursor := self._cursor) and cursor.ranks == ranks:
            return cursor
        with self._lock:
            self._follow_ranks()
            return self._cursor_at(self._place.notice_break().position)

    def _has_ranks(self, ranks: tuple[int, int]) -> bool:
        return self._contents is not None and self._contents.ranks == ranks

    def _follow_ranks(self) -> None:
        if self._contents and not self._has_ranks(self._options.ranks()):
            self.close()
            self._place = self._place.change_ranks()

    def _cursor_at(self, position: Position) -> Cursor:
        cursor = self._cursor
        if cursor and cursor.reaches(position):
            return cursor
        return self._open_at(position, must_find=self._contents)

    def _open_at(self, position: Position, must_find: Contents | None) -> Cursor:
        require_same_folder(self._folder, self._steps)
        self.close()  # first, since a source may allow only one reader
        if not self._options.world and not self._has_ranks(self._options.ranks()):
            check_meshes()
        cursor = Cursor(self._steps, self._options, self._destination, position)
        if must_find:
            must_find.require(cursor.contents)
        self._folder, self._contents, self._cursor = working_folder(), cursor.contents, cursor
        _open_loaders.add(self)
        return cursor

    def _next(self, loop: Loop) -> Any:
        with self._lock:
            if not loop.begun:
                self._begin(loop)
            if loop.ended:
                raise StopIteration
            if self._place.loop is not loop:
                raise RuntimeError("the loader has gone on to another loop; make one for each")
            cursor = self._cursor_at(self._place.position)
            try:
                if loop.holds_batch:
                    self._pass_held_batch(cursor)
                    loop.holds_batch = False
                item = cursor.peek()
            except Error:
                loop.paused = cursor.was_stopped
                raise
            loop.paused = False
            if item.values is None:
                self._place, loop.ended = self._place.end_epoch(), True
                cursor.advance()
                raise StopIteration
            if loop.reads_ahead:
                loop.holds_batch = True
            else:
                self._pass(cursor, item)
            return item.values

    def _begin(self, loop: Loop) -> None:
        self._follow_ranks()
        loop.exception_at_start = id(sys.exception())
        self._place, loop.begun = self._place.begin_loop(loop), True
        loop.reads_ahead = _lightning_reads_ahead() and self._opened().run.length < 0

    def _pass(self, cursor: Cursor, item: Item) -> None:
        self._place = self._place.take_batch(item.position, cursor.endless, item.ends_epoch)
        cursor.advance()

    def _pass_held_batch(self, cursor: Cursor) -> None:
        """Lightning calls set_epoch() for the loop that it has already begun, not for the next."""
        _refuse_starting_over(self._place.position, self._place.next_epoch, LIGHTNING_CHOICES)
        self._place = self._place._replace(next_epoch=None)
        self._pass(cursor, cursor.peek())


ENDLESS_CHOICES = (
    "An endless pipeline has no epochs to choose from. To resume, call load_state_dict() first; "
    "to have epochs, end the pipeline with .take(steps); to begin at the start, leave out "
    "set_epoch()"
)
LIGHTNING_CHOICES = (
    "Lightning restores no loader from a checkpoint at an epoch's end, and has already taken a "
    "batch. Call loader.set_epoch(self.trainer.current_epoch) in train_dataloader()"
)


def _refuse_starting_over(position: Position, epoch: int | None, choices: str) -> None:
    if epoch and position == Position():
        raise UsageError(
            f"set_epoch({epoch}) was called, but the loader would begin with the first batch of "
            f"epoch 0. {choices}"
        )


def _lightning_reads_ahead() -> bool:
    """Given no length, it takes a batch as it makes its iterator, and stays one ahead. It saves
    the loader's state regardless, and nothing but the call's origin shows that."""
    return any(
        frame.f_code.co_name == "__iter__"
        and frame.f_globals.get("__name__", "").endswith(".loops.fetchers")
        for frame, _ in traceback.walk_stack(sys._getframe())
    )


_open_loaders: weakref.WeakSet[Loader] = weakref.WeakSet()
_forking = threading.local()


def _note_places() -> None:
    """A child cannot ask its parent's iterator for a state."""
    _forking.places = [(loader, loader._snapshot()) for loader in list(_open_loaders)]


def _take_places() -> None:
    for loader, place in _forking.places:
        loader._lock, loader._place, loader._cursor = threading.RLock(), place, None
    _forget_places()


def _forget_places() -> None:
    _forking.places = []


os.register_at_fork(
    before=_note_places, after_in_child=_take_places, after_in_parent=_forget_places
)


class _Iterator(map):  # type: ignore[type-arg]
    """Calls the loader for each batch. As a `map` it has no __next__ in Python, whose frame a
    traceback would keep, so `break` drops it at once."""

    _loader: Loader
    _watch: _native.DropWatch

    def __new__(cls, loader: Loader) -> Self:
        loop = Loop()
        self = super().__new__(cls, loader._next, itertools.repeat(loop))
        self._loader, self._watch = loader, _native.DropWatch(loop.drop)
        return self

    def __len__(self) -> int:
        return len(self._loader)
