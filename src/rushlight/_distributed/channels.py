"""Moves flat arrays between the ranks of one group, with calls that do not block."""

from __future__ import annotations

import weakref
import zlib
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from .._core.dtypes import Array
from .errors import DistBackendError
from .job import GOODBYE, Job
from .work import Meeting, Requests, Steps, Work

Spans = tuple[list[int], list[int]]  # How many bytes each rank has in an array, and where.

_TEXT_BYTES = 400
_TAGS = 32767  # Every MPI has this many.
_SMALL_BYTES = 1 << 16


def end_to_end(counts: Sequence[int]) -> Spans:
    return list(counts), [0, *accumulate(counts[:-1])]


def _encoded(text: str) -> Array:
    return np.array([text.encode()], f"S{_TEXT_BYTES}").view(np.uint8)


def _decoded(array: Array) -> str:
    return array.tobytes().rstrip(b"\0").decode(errors="replace")


class Channel:
    """The channel of a rank that is alone, which needs no MPI."""

    def __init__(self, ranks: list[int], seconds: float) -> None:
        self.ranks, self.seconds = ranks, seconds
        self._last: Callable[[], Work | None] = lambda: None  # It must not keep tensors alive.

    def collective(self, what: str, steps: Steps, result: list[Any]) -> Work:
        """Start a call that every rank makes, after those before it. All must give one `what`."""
        steps = self._agreed(what, steps)
        work = Work(what, steps, self.seconds, self._deserters, result, self._last())
        self._last = weakref.ref(work)
        return work

    def close(self) -> None:
        """Let the calls in progress end."""

    def _agreed(self, what: str, steps: Steps) -> Steps:
        return steps

    def _deserters(self) -> list[int]:
        return []

    def all_reduce(self, array: Array, op: str) -> Requests:
        return Requests()

    def reduce(self, array: Array, op: str, root: int) -> Requests:
        return Requests()

    def broadcast(self, array: Array, root: int) -> Requests:
        return Requests()

    def all_gather(self, own: Array, whole: Array) -> Requests:
        whole.reshape(-1)[:] = own
        return Requests()

    def reduce_scatter(self, whole: Array, own: Array, counts: list[int], op: str) -> Requests:
        own[:] = whole
        return Requests()

    def exchange(self, sent: Array, given: Spans, received: Array, taken: Spans) -> Requests:
        received[: taken[0][0]] = sent[: given[0][0]]
        return Requests()


class MpiChannel(Channel):
    def __init__(self, job: Job, ranks: list[int], seconds: float, what: str) -> None:
        super().__init__(ranks, seconds)
        self.job, self._mpi = job, job.mpi
        job.channels[tuple(ranks)] += 1
        self._name = f"{zlib.crc32(repr(ranks).encode())}-{job.channels[tuple(ranks)]}"
        tag = GOODBYE + 1 + zlib.crc32(self._name.encode()) % _TAGS
        Work(what, self._roll_call(tag), seconds, self._deserters, []).wait()
        everyone = job.notes.Get_group()
        members = everyone.Incl(ranks)
        self._comm = job.payloads.Create_group(members, tag)
        members.Free()
        everyone.Free()
        job.finished[self._name] += 1

    def _roll_call(self, tag: int) -> Steps:
        """Wait until all have come, since making a communicator blocks and cannot time out."""
        notes, (first, *rest) = self.job.notes, self.ranks
        if self.job.rank == first:
            yield Meeting([notes.Irecv(bytearray(), rank, tag) for rank in rest])
            yield Requests([notes.Isend(b"", rank, tag) for rank in rest])
        else:
            yield Meeting([notes.Isend(b"", first, tag), notes.Irecv(bytearray(), first, tag)])

    def close(self) -> None:
        if (last := self._last()) is not None:
            last._block()
        if last is None or not last._is_abandoned:
            self._comm.Free()

    def _agreed(self, what: str, steps: Steps) -> Steps:
        """MPI would hang or mix data up if the ranks' calls differed, so compare them first."""
        if not self._comm:
            raise ValueError(f"{what}: the process group has been destroyed")
        mark = zlib.crc32(what.encode())
        marks = np.array([mark, -mark], np.int64)
        try:
            yield Meeting(self.all_reduce(marks, "MAX"))
            if marks[0] != -marks[1]:
                texts = np.empty((len(self.ranks), _TEXT_BYTES), np.uint8)
                yield self.all_gather(_encoded(what), texts)
                raise DistBackendError(self._disagreement([_decoded(each) for each in texts]))
            yield from steps
        finally:
            self.job.finished[self._name] += 1

    def _disagreement(self, calls: list[str]) -> str:
        firsts: dict[str, int] = {}
        for rank, call in zip(self.ranks, calls, strict=True):
            firsts.setdefault(call, rank)
        lines = [f"\n  rank {rank}: {call}" for call, rank in firsts.items()]
        return f"mismatch between the ranks, which must all make the same call:{''.join(lines)}"

    def _deserters(self) -> list[int]:
        return self.job.deserters(self.ranks, self._name)

    def all_reduce(self, array: Array, op: str) -> Requests:
        return Requests([self._comm.Iallreduce(self._mpi.IN_PLACE, array, getattr(self._mpi, op))])

    def reduce(self, array: Array, op: str, root: int) -> Requests:
        arrays = (self._mpi.IN_PLACE, array) if self._comm.Get_rank() == root else (array, None)
        return Requests([self._comm.Ireduce(*arrays, getattr(self._mpi, op), root)])

    def broadcast(self, array: Array, root: int) -> Requests:
        return Requests([self._comm.Ibcast(array, root)])

    def all_gather(self, own: Array, whole: Array) -> Requests:
        return Requests([self._comm.Iallgather(own, whole)])

    def reduce_scatter(self, whole: Array, own: Array, counts: list[int], op: str) -> Requests:
        return Requests([self._comm.Ireduce_scatter(whole, own, counts, getattr(self._mpi, op))])

    def exchange(self, sent: Array, given: Spans, received: Array, taken: Spans) -> Requests:
        return Requests([self._comm.Ialltoallv([sent, given], [received, taken])])

    def send(self, what: str, content: str, array: Array, peer: int, tag: int) -> Work:
        """Send a header that says what is coming, and then the bytes under a tag of their own."""
        job, target = self.job, self.ranks[peer]
        job.messages += 1
        serial = job.messages % _TAGS
        header = _encoded(f"{serial} {array.nbytes} {content}")

        def steps() -> Steps:
            is_small = array.nbytes <= _SMALL_BYTES
            notice = (self._comm.Isend if is_small else self._comm.Issend)(header, peer, tag)
            payload = job.payloads.Isend(array, target, serial)
            yield Meeting([notice, payload] if is_small else [notice])
            yield Requests([payload])

        return Work(what, steps(), self.seconds, lambda: job.deserters([target]), [])

    def receive(self, what: str, inbox: Any, peer: int | None, tag: int, result: list[Any]) -> Work:
        """Fill the array of `inbox.open(content, nbytes)`, and then call `inbox.close(sender)`."""
        job, status, source = self.job, self._mpi.Status(), []
        others = [rank for rank in self.ranks if rank != job.rank]
        senders = others if peer is None else [self.ranks[peer]]

        def steps() -> Steps:
            header = np.empty(_TEXT_BYTES, np.uint8)
            request = self._comm.Irecv(header, self._mpi.ANY_SOURCE if peer is None else peer, tag)
            yield _Arrival(request, status)
            source.append(status.Get_source())
            senders[:] = [self.ranks[source[0]]]
            serial, nbytes, content = _decoded(header).split(" ", 2)
            array = inbox.open(content, int(nbytes))
            yield Requests([job.payloads.Irecv(array, senders[0], int(serial))])
            inbox.close(senders[0])

        def deserters() -> list[int]:
            return senders if job.deserters(senders) == senders else []

        work = Work(what, steps(), self.seconds, deserters, result)
        work._source = source
        return work


class _Arrival(Meeting):
    """The wait for a message's header."""

    def __init__(self, request: Any, status: Any) -> None:
        super().__init__([request])
        self._status = status

    def is_over(self) -> bool:
        return bool(self[0].Test(self._status))

    def give_up(self) -> None:
        if not self.is_over():
            self[0].Cancel()  # Or it would swallow the next message.
            self[0].Wait()
