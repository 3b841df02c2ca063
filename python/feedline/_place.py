"""A state machine for a loader's progress through its epochs.

A `Position` says which batch comes next. A `Place` is a position together with the state of the
current `for` loop, which decides what happens if that loop is left early.

A `Place` is immutable. Each event is a method that returns the next place. So a loader moves by a
single assignment, and another thread or a signal handler always sees a consistent place. Nothing
here opens or reads data. A saved state, a copy and the live loader all follow the same rules.
"""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import Any, NamedTuple

from ._native import UsageError
from ._run import Mark

STATE_VERSION = 1


class Position(NamedTuple):
    """Where the next batch is: after `mark`, or at the start of `epoch` if that is later."""

    epoch: int = 0
    mark: Mark | None = None
    new_weights: bool = False

    def in_epoch(self, epoch: int) -> "Position":
        """The start of another epoch. A move forward keeps the mark, so that streams continue from
        there."""
        return self._replace(epoch=epoch) if epoch >= self.epoch else Position(epoch)


class Phase(IntEnum):  # it is hashed for each batch, and a plain Enum's hash is slow
    """What would happen if the loop were left now.

    A *look* is a loop that takes only one batch, as `next(iter(loader))` does.
    """

    BETWEEN = auto()  # nothing happens: no batch was taken, or the pipeline is endless
    LOOKED = auto()  # like BETWEEN, but the previous loop was a look
    FIRST_LOOK = auto()  # the batch does not count, and is delivered again
    FURTHER_LOOK = auto()  # the epoch ends, so that repeated looks do not all get one batch
    WITHIN = auto()  # the epoch ends


AFTER_BATCH = {Phase.BETWEEN: Phase.FIRST_LOOK, Phase.LOOKED: Phase.FURTHER_LOOK}


@dataclass(eq=False)
class Loop:
    """One `for` loop. It begins only when it asks for its first batch, because frameworks create
    iterators before they need them."""

    begun: bool = False
    ended: bool = False
    dropped: bool = False  # its iterator was freed, as after `break`
    interrupted: bool = False  # an exception caused the iterator to be freed
    paused: bool = False  # close() cancelled its last call, so leaving it does not end the epoch
    exception_at_start: int = id(None)  # of the exception being handled when the loop began
    # Lightning may ask for the next batch before it trains on the current one. Until it asks, the
    # place stays before the batch that Lightning holds.
    reads_ahead: bool = False
    holds_batch: bool = False

    def drop(self, interrupted: bool) -> None:
        self.interrupted, self.dropped = interrupted, True

    def was_left_on_purpose(self) -> bool:
        """Through a generator such as tqdm, an exception frees the iterator just as `break` does.
        The difference is then visible only while the exception is being handled."""
        handling = id(sys.exception()) not in (id(None), self.exception_at_start)
        return self.dropped and not self.interrupted and not handling


class Place(NamedTuple):
    position: Position = Position()
    phase: Phase = Phase.BETWEEN
    # Where the latest loop began. It is cleared when that loop takes a second batch.
    start: Position | None = None
    # The epoch that set_epoch() asked for during a loop. It takes effect when that loop is over.
    next_epoch: int | None = None
    loop: Loop | None = None  # the only loop that may take batches

    def begin_loop(self, loop: Loop) -> "Place":
        place = self.leave_loop()
        return place._replace(start=place.position, loop=loop)

    def take_batch(self, position: Position, endless: bool, ends_epoch: bool) -> "Place":
        if endless:
            phase = Phase.BETWEEN
        else:
            phase = Phase.WITHIN if ends_epoch else AFTER_BATCH.get(self.phase, Phase.WITHIN)
        start = self.start if self.start is self.position and not ends_epoch else None
        return Place(position, phase, start, self.next_epoch, self.loop)

    def end_epoch(self) -> "Place":
        return self._replace(phase=Phase.WITHIN).leave_loop()

    def leave_loop(self) -> "Place":
        if self.loop is None:
            return self
        if self.loop.paused:
            return self.without_loop()
        if self.phase is Phase.FIRST_LOOK and self.start:
            left = Place(self.start, Phase.LOOKED)
        elif self.phase in (Phase.FURTHER_LOOK, Phase.WITHIN):
            phase = Phase.BETWEEN if self.phase is Phase.WITHIN else Phase.LOOKED
            left = Place(self.position.in_epoch(self.position.epoch + 1), phase)
        else:
            left = Place(self.position, self.phase, self.start)
        return left if self.next_epoch is None else left.set_epoch(self.next_epoch)

    def set_epoch(self, epoch: int) -> "Place":
        if self.loop:
            return self._replace(next_epoch=epoch)
        return Place(self.position.in_epoch(epoch))

    def change_ranks(self) -> "Place":
        """Undoes a look made before the ranks were known, whose state may not fit those ranks."""
        return Place(self.start, next_epoch=self.next_epoch) if self.start else self

    def notice_break(self) -> "Place":
        return self.leave_loop() if self.loop and self.loop.dropped else self

    def without_loop(self) -> "Place":
        """The place for a copy of the loader, whose first loop continues with this loop's next
        batch."""
        phase = Phase.LOOKED if self.phase is Phase.LOOKED else Phase.BETWEEN
        return self._replace(phase=phase, loop=None)

    def marks(self) -> list[Mark]:
        return [at.mark for at in (self.position, self.start) if at and at.mark]

    def to_dict(self) -> dict[str, Any]:
        epoch, mark, _ = self.position
        state = {"feedline_loader": STATE_VERSION, "epoch": epoch, "state": mark and mark.state()}
        if self.phase is Phase.LOOKED:
            state["looked"] = True
        if self.next_epoch is not None:
            state["next_epoch"] = self.next_epoch
        return state


def place_of(state: Mapping[str, Any], new_weights: bool) -> Place:
    """Restores the place that to_dict() saved."""
    match state:
        case {"feedline_loader": 1, "epoch": int(epoch), "state": str() | None as text} if (
            isinstance(next_epoch := state.get("next_epoch"), int | None)
        ):
            position = Position(epoch, None if text is None else Mark(text), new_weights)
            phase = Phase.LOOKED if state.get("looked") else Phase.BETWEEN
            return Place(position, phase, next_epoch=next_epoch)
    raise UsageError("that is not what this release's Loader.state_dict() gives")
