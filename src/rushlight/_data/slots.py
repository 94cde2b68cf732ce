"""Slots: the segments in which large tensors cross from a worker, and which are used again.

Fresh pages cost more than a copy does. So a tensor only borrows its slot, but as private memory, on
which ops fuse: the other process leaves the slot alone until that tensor and its views are gone.
A fork would break that promise, so it first turns each borrowed slot into truly private memory.
"""

from __future__ import annotations

import os
import weakref

import numpy as np

from .._core.segments import Segment, new_segment
from .._lazy.sharing import Bytes
from .._prims import Tensor, adopt

_IDLE_BATCHES = 16  # A slot that none of so many batches has needed is freed.

_live: set[weakref.ref[Loan]] = set()
_forks_under_way: list[None] = []


class Loan(Bytes):
    """It lives for as long as any tensor or array uses its slot."""

    def __init__(self, slot: Segment, nbytes: int) -> None:
        super().__init__(slot.address, nbytes, None)
        self.slot = slot


class Lender:
    """Keeps track of the slots that this process's tensors are using."""

    def __init__(self) -> None:
        self.loans: dict[Segment, weakref.ref[Loan]] = {}

    def lend(self, slot: Segment, nbytes: int) -> Tensor:
        loan = Loan(slot, nbytes)
        self.loans[slot] = reference = weakref.ref(loan, _live.discard)
        _live.add(reference)
        if _forks_under_way:
            slot.make_private()
        return adopt(np.asarray(loan))

    def recall(self, slot: Segment) -> bool:
        """End a loan, if nothing uses the slot any more and other processes still see it."""
        loan = self.loans.get(slot)
        if loan is None or loan() is not None or slot.is_private:
            return False
        del self.loans[slot]
        return True

    def take_back(self) -> list[Segment]:
        """Return the slots that are free again, and those that are private and so lost for good."""
        ended = [slot for slot, loan in self.loans.items() if loan() is None or slot.is_private]
        for slot in ended:
            del self.loans[slot]
        return ended

    def give_away(self) -> None:
        """Leave the tensors their memory, and no descriptor."""
        _make_private(list(self.loans.values()))
        self.loans = {}


def slot_of(raw: Tensor) -> Segment | None:
    """Return the slot that a run of bytes has borrowed, if it starts where that does."""
    loan = getattr(raw._storage.value.memory, "base", None)
    return loan.slot if isinstance(loan, Loan) and not raw._offset else None


class Stock:
    """A worker's slots. `dropped` lists those that the loader has yet to hear are no more."""

    def __init__(self) -> None:
        self.slots: dict[str, Segment] = {}
        self.dropped: list[str] = []
        self._idle: dict[Segment, int] = {}  # With the batch at which each fell idle.
        self._batches = 0

    def take(self, nbytes: int) -> Segment:
        for slot in reversed(self._idle):
            if nbytes <= slot.nbytes <= 2 * nbytes:
                del self._idle[slot]
                return slot
        slot = new_segment(nbytes + -nbytes % (1 << nbytes.bit_length() - 4))  # 8 to an octave.
        self.slots[slot.key] = slot
        return slot

    def put_back(self, slot: Segment, is_lost: bool) -> None:
        if is_lost:
            self.dropped.append(self.slots.pop(slot.key).key)
        else:
            self._idle[slot] = self._batches

    def count_batch(self) -> None:
        self._batches += 1
        for slot, since in list(self._idle.items()):
            if self._batches - since > _IDLE_BATCHES:
                del self._idle[slot]
                self.put_back(slot, True)


def _make_private(references: list[weakref.ref[Loan]]) -> None:
    for reference in references:
        if (loan := reference()) is not None:
            loan.slot.make_private()


def _before_fork() -> None:
    _forks_under_way.append(None)
    _make_private(list(_live))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=_forks_under_way.pop,
        after_in_child=_forks_under_way.clear,
    )
