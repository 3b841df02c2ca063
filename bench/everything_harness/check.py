"""Comparing a peer's output with Feedline's."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .declare import Pass, Peer, Race, Same


def require(holds: object, message: str) -> None:
    if not holds:
        raise AssertionError(message)


def count(run: Pass) -> int:
    return sum(len(batch[0]) for batch in run())


def records(batches: Iterable[Sequence[Any]]) -> Counter[int]:
    def rows(column: Any) -> Iterable[Any]:
        if isinstance(column, list):
            return column
        array = np.asarray(column)
        return array.tolist() if array.ndim == 1 else map(np.ndarray.tobytes, array)

    return Counter(hash(row) for batch in batches for row in zip(*map(rows, batch), strict=True))


def compare(name: str, ours: Any, theirs: Any, values: bool, tolerance: float) -> None:
    if isinstance(ours, list):
        require(isinstance(theirs, list) and len(ours) == len(theirs), f"{name} is another list")
        require(not values or ours == theirs, f"{name} has other values")
        return
    if str(ours.dtype) == str(getattr(theirs, "dtype", "")) == "torch.bfloat16":  # NumPy lacks it
        ours, theirs = ours.float(), theirs.float()
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    types = [f"{array.dtype} {array.shape}" for array in (ours, theirs)]
    require(types[0] == types[1], f"{name} is {types[0]}, but the peer's is {types[1]}")
    if values and not np.array_equal(ours, theirs):
        close = np.allclose(ours, theirs, rtol=0, atol=tolerance, equal_nan=True)
        require(close, f"{name} has other values")


def check(ours: Pass, theirs: Pass, race: Race, peer: Peer) -> int:
    """Takes one whole pass of the peer, and returns its number of records."""
    same = peer.same
    if same is Same.COUNT:
        return count(theirs)
    if same is Same.RECORDS:
        found = records(peer.convert(*batch) for batch in theirs())
        require(records(ours()) == found, "the peer gives other records")
        return found.total()
    total, our_batches = 0, iter(ours())
    for batch in theirs():
        if same is Same.VALUES or total == 0:
            columns = zip(race.columns, next(our_batches), peer.convert(*batch), strict=True)
            for name, our_column, their_column in columns:
                compare(name, our_column, their_column, same is Same.VALUES, race.tolerance)
        total += len(batch[0])
    for _ in our_batches:  # a loader that is left in mid-epoch would open its data again
        pass
    return total
