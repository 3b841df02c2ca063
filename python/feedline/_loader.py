"""The loader, which turns an endless run into one epoch for each `for`, and keeps its place."""

import operator
import os
import sys
import traceback
import warnings
import weakref
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from . import _native
from ._delivery import Delivery, Destination, Taken, deliver
from ._native import UsageError
from ._picture import Picture, picture_of
from ._report import Report, report_of
from ._run import Options, Run
from ._steps import Step
from ._values import Column

STATE_VERSION = 1


@dataclass(frozen=True)
class Place:
    """In `epoch`, after the library's state; or at its start, if that state lies before it."""

    epoch: int = 0
    state: str | None = None
    new_weights: bool = False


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

    One thread uses it at a time, but any may take a report or close it.
    """

    batch_sampler = None  # which Lightning expects of whatever has a `sampler`

    def __init__(self, steps: tuple[Step, ...], options: Options, destination: Destination) -> None:
        self._steps, self._options, self._destination = steps, options, destination
        self._delivery: Delivery | None = None
        self._opened_as = (0, 0, 0)  # the process, the rank and the world
        self._failed = False
        self._place = Place()
        self._last: _native.Batch | None = None  # if set, the place is after this batch instead
        self._place_at_fork = self._place

        self._loop: object = None  # the one `for` that may go on
        self._loop_start = self._place
        self._taken = 0  # in that loop
        self._complete = False  # whether those were all of its epoch
        self._looked = False  # the loop before it was only a look
        self._wanted_epoch: int | None = None
        self._reads_ahead = False  # the loop trains on a batch only once it has asked for the next
        self._untrained: Taken = None  # the batch that such a loop holds

    def __repr__(self) -> str:
        return f"<Loader {', '.join(step.name for step in self._steps)}>"

    def __iter__(self) -> Iterator[Any]:
        return _Loop(self)

    def __len__(self) -> int:
        """The steps in a whole epoch, which are the same on every rank."""
        length = self._open().run.length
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
        unopened = {"_delivery": None, "_last": None, "_loop": None, "_untrained": None}
        return {**self.__dict__, **unopened, "_place": self._here()}

    @property
    def epoch(self) -> int:
        """The epoch that it is in, from 0; between two, the next."""
        return self._place.epoch

    @property
    def columns(self) -> Mapping[str, Column]:
        """The type of each column of a batch."""
        return self._open().run.columns

    @property
    def classes(self) -> Sequence[str] | None:
        """The name of each class of the column `label`, by number."""
        label = self.columns.get("label")
        return label.classes if label else None

    @property
    def combined_size(self) -> int | None:
        """The samples that all ranks together have in the last step, by which to weight a loss."""
        size = self._last.combined_size() if self._last else _native.VARIES
        return None if size < 0 else size

    @property
    def batch_size(self) -> int | None:
        size = next((step.params.get("size") for step in self._steps if step.batches), None)
        return int(float(size)) if isinstance(size, str) else None

    @property
    def dataset(self) -> Dataset:
        """Has `classes`, and as its length the samples that there are for all ranks together."""
        lengths = [op["length"] for op in self._open().run.operators]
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
        if operator.index(epoch) < 0:
            raise UsageError(f"there is no epoch {epoch}")
        self._wanted_epoch = operator.index(epoch)

    def state_dict(self) -> dict[str, Any]:
        """Where it stands after the last batch that it gave, in plain values for a checkpoint."""
        place = self._here()
        return {"feedline_loader": STATE_VERSION, "epoch": place.epoch, "state": place.state}

    def load_state_dict(self, state: Mapping[str, Any], *, new_weights: bool = False) -> None:
        """Has the next `for` go on from there, also on another number of ranks.

        Args:
            new_weights: Lets `mix` have other weights than when the state was saved.
        """
        match state:
            case {"feedline_loader": 1, "epoch": int(epoch), "state": str() | None as text}:
                place = Place(epoch, text, new_weights)
            case _:
                raise UsageError("that is not what this release's Loader.state_dict() gives")
        self._open_at(place)
        self._loop, self._taken, self._looked = None, 0, False

    def report(self) -> Report:
        """Where the time went, what the tuner did, and which samples were bad."""
        return report_of((self._delivery or self._open()).run.iterator.report())

    def show(self, column: str = "image") -> Picture:
        """The first batch's images with their labels, which a notebook draws. It moves nothing."""
        return picture_of(self._steps, Options(self._options.seed, world=1), column)

    def close(self) -> None:
        """Ends its threads and frees its memory. It opens again if it is used again."""
        self._place, self._last, self._untrained = self._here(), None, None
        delivery, self._delivery = self._delivery, None
        if delivery:
            delivery.run.close()

    def _here(self) -> Place:
        if not self._last or not self._delivery:
            return self._place
        if self._opened_as[0] != os.getpid():
            return self._place_at_fork
        return Place(self.epoch, self._delivery.run.iterator.state(self._last))

    def _open(self) -> Delivery:
        """Ranks may become known, or the process fork, after it has been opened for its length."""
        ranks = self._options.ranks()
        if self._delivery and self._opened_as == (os.getpid(), *ranks):
            return self._delivery
        if self._opened_as[1:] != ranks and self._taken == 1 and not self._complete:
            self._loop, self._taken = None, 0  # a look, whose state may not suit these ranks
            return self._open_at(self._loop_start)
        return self._open_at(self._here())

    def _open_at(self, place: Place) -> Delivery:
        self.close()  # first, since a source may allow only one reader
        opened_as = (os.getpid(), *self._options.ranks())
        run = Run(self._steps, self._options, place.epoch, place.state, place.new_weights)
        delivery = deliver(run, self._destination)
        self._delivery, self._opened_as, self._failed = delivery, opened_as, False
        self._place = place
        _opened.add(self)
        return delivery

    def _begin_loop(self, loop: object) -> None:
        if self._taken and self._complete:
            self._open()
            self._take()  # the end, which a loop that counts its steps does not ask for
        wanted, self._wanted_epoch = self._wanted_epoch, None
        moves = self._taken or wanted not in (None, self.epoch)
        if moves and self._open().run.length == _native.ENDLESS:
            _warn_if_unrestored(self._here(), wanted)
            wanted = None
        elif self._taken:
            looked = self._taken == 1 and not self._looked and wanted is None
            self._looked = looked
            if looked or wanted == self.epoch:
                self._open_at(self._loop_start)
            elif wanted is None:
                wanted = self.epoch + 1
        if wanted is not None and wanted != self.epoch:
            self._open_at(
                replace(self._here(), epoch=wanted) if wanted > self.epoch else Place(wanted)
            )
        self._reads_ahead = self._open().run.length < 0 and _lightning_reads_ahead()
        self._loop, self._loop_start, self._taken = loop, self._here(), 0

    def _take(self) -> Any:
        """None ends the epoch."""
        delivery = self._delivery
        if self._failed or not delivery:
            delivery = self._open_at(self._here())
        self._failed = True  # until it is known that no batch was lost on the way
        taken, self._untrained = self._untrained, None  # which a new loop gets again
        if taken and self._taken:
            self._last, taken = taken[0], None
            if self._taken == 1:
                _warn_if_unrestored(self._loop_start, self._wanted_epoch)
        taken = taken or delivery.next()
        if taken is None:
            self._place, self._last = replace(self._here(), epoch=self.epoch + 1), None
            self._taken, self._looked, self._failed = 0, False, False
            return None
        batch, values = taken
        if self._reads_ahead:
            self._untrained = taken
        else:
            self._last = batch
        self._taken += 1
        self._complete = batch.step() + 1 == delivery.run.length
        self._failed = False
        if self._destination.columns:
            return tuple(values)
        return dict(zip(delivery.names, values, strict=True))


_opened: weakref.WeakSet[Loader] = weakref.WeakSet()


def _note_places() -> None:
    """A child cannot ask its parent's iterator."""
    for loader in list(_opened):
        loader._place_at_fork = loader._here()


os.register_at_fork(before=_note_places)


def _warn_if_unrestored(place: Place, wanted_epoch: int | None) -> None:
    if wanted_epoch and place == Place():
        warnings.warn(
            f"a loader with no length begins at its start, not at epoch {wanted_epoch}, since no "
            "state was loaded; Lightning loads none at an epoch's end. To have epochs that can be "
            "chosen, end the pipeline with repeat().batch(...).take(steps)",
            stacklevel=1,
        )


def _lightning_reads_ahead() -> bool:
    """Given no length, it takes a batch as it makes its iterator, and stays one ahead. It saves
    the loader's state regardless, and nothing but the call's origin shows that."""
    return any(
        frame.f_code.co_name == "__iter__"
        and frame.f_globals.get("__name__", "").endswith(".loops.fetchers")
        for frame, _ in traceback.walk_stack(sys._getframe())
    )


class _Loop:
    """One `for`. It begins with its first batch, since frameworks make iterators ahead of need."""

    def __init__(self, loader: Loader) -> None:
        self._loader = loader
        self._token: object = None
        self._ended = False

    def __iter__(self) -> Self:
        return self

    def __len__(self) -> int:
        return len(self._loader)

    def __next__(self) -> Any:
        if self._ended:
            raise StopIteration
        if self._token is None:
            self._loader._begin_loop(token := object())
            self._token = token
        if self._loader._loop is not self._token:
            raise RuntimeError("the loader has gone on to another loop; make one for each")
        values = self._loader._take()
        if values is None:
            self._ended = True
            raise StopIteration
        return values
