"""Messages from one rank to another."""

from __future__ import annotations

import pickle
import time
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

import numpy as np

from .._core.dtypes import Array
from .._tensor import Tensor
from .buffers import NOTHING, Buffer, checked, described
from .channels import MpiChannel
from .errors import DistBackendError
from .forming import seconds_in
from .groups import Group, ProcessGroup, joined, resolved
from .work import Work

_OBJECTS, _NO_CONTENT = "a list of objects", "nothing"
_ROLL_CALL = 0  # The tag of `monitored_barrier`. The users' come after it.


class _Inbox:
    """Takes a message in, even one that is not as expected, so that its sender can go on."""

    def __init__(self, call: str, expected: str, buffer: Buffer | None = None) -> None:
        self._call, self._expected, self._buffer = call, expected, buffer
        self._content, self.array = "", NOTHING

    def open(self, content: str, nbytes: int) -> Array:
        self._content = content
        if self._buffer is not None and content == self._expected:
            return self._buffer.bytes
        self.array = np.empty(nbytes, np.uint8)
        return self.array

    def close(self, sender: int) -> None:
        if self._content != self._expected:
            raise DistBackendError(
                f"{self._call}: mismatch between the ranks: rank {sender} sent {self._content}, "
                f"but this rank expects {self._expected}"
            )
        if self._buffer is not None:
            self._buffer.store()


def _channel_to(group: ProcessGroup, peer: int | None, tag: int) -> MpiChannel:
    if peer == group.rank() or not isinstance(group._channel, MpiChannel):
        raise ValueError("a rank cannot send a message to itself, or receive one from itself")
    if tag < 0:
        raise ValueError(f"the tag is {tag}, but must not be negative")
    return group._channel


def _send(group: ProcessGroup, peer: int, tag: int, content: str, array: Array) -> Work:
    what = f"send({content}, dst={group._ranks[peer]})"
    return _channel_to(group, peer, tag).send(what, content, array, peer, tag + 1)


def _receive(group: ProcessGroup, peer: int | None, tag: int, inbox: _Inbox, result: Any) -> Work:
    what = f"recv({inbox._expected}, src={peer if peer is None else group._ranks[peer]})"
    return _channel_to(group, peer, tag).receive(what, inbox, peer, tag + 1, result)


def _source(group: ProcessGroup, src: int | None, group_src: int | None) -> int | None:
    return None if src is group_src is None else group._peer("src", src, group_src)


def isend(
    tensor: Tensor,
    dst: int | None = None,
    group: Group = None,
    tag: int = 0,
    group_dst: int | None = None,
) -> Any:
    """Start a `send`, and return its `Work`. The tensor must not change until that is done.

    >>> if dist.get_rank() == 1:
    ...     dist.isend(rushlight.ones(2), dst=0).wait()
    """
    checked("send", "tensor", tensor)
    if (team := joined(group, "send")) is None:
        return None
    peer = team._peer("dst", dst, group_dst)
    return _send(team, peer, tag, described(tensor), Buffer([tensor]).bytes)


def irecv(
    tensor: Tensor,
    src: int | None = None,
    group: Group = None,
    tag: int = 0,
    group_src: int | None = None,
) -> Any:
    """Start a `recv`, and return its `Work`.

    >>> if dist.get_rank() == 1:
    ...     dist.irecv(rushlight.zeros(2), src=0).wait()
    """
    checked("recv", "tensor", tensor)
    if (team := joined(group, "recv")) is None:
        return None
    inbox = _Inbox("recv", described(tensor), Buffer([tensor], False))
    return _receive(team, _source(team, src, group_src), tag, inbox, [tensor])


def send(
    tensor: Tensor,
    dst: int | None = None,
    group: Group = None,
    tag: int = 0,
    group_dst: int | None = None,
) -> None:
    """Send a tensor to rank `dst`. This may wait until that rank calls `recv`.

    >>> if dist.get_rank() == 1:
    ...     dist.send(rushlight.ones(2), dst=0)
    """
    if (work := isend(tensor, dst, group, tag, group_dst)) is not None:
        work.wait()


def recv(
    tensor: Tensor,
    src: int | None = None,
    group: Group = None,
    tag: int = 0,
    group_src: int | None = None,
) -> int:
    """Fill a tensor with the next message with this tag, from `src` or anyone. Return who sent it.

    >>> if dist.get_rank() == 1:
    ...     dist.recv(rushlight.zeros(2), src=0)
    """
    if (work := irecv(tensor, src, group, tag, group_src)) is None:
        return -1
    work.wait()
    return resolved(group)._ranks[work.source_rank()]  # type: ignore[no-any-return]


def send_object_list(
    object_list: list[Any],
    dst: int | None = None,
    group: Group = None,
    device: object = None,
    group_dst: int | None = None,
    use_batch: bool = False,
) -> None:
    """Do `send` on a list of anything that pickles.

    >>> if dist.get_rank() == 1:
    ...     dist.send_object_list(["text", {"step": 3}], dst=0)
    """
    if (team := joined(group, "send_object_list")) is not None:
        array = np.frombuffer(pickle.dumps(list(object_list)), np.uint8)
        _send(team, team._peer("dst", dst, group_dst), 0, _OBJECTS, array).wait()


def recv_object_list(
    object_list: list[Any],
    src: int | None = None,
    group: Group = None,
    device: object = None,
    group_src: int | None = None,
    use_batch: bool = False,
) -> int:
    """Fill a list with what `send_object_list` sent, and return who sent it.

    >>> if dist.get_rank() == 1:
    ...     dist.recv_object_list([None, None], src=0)
    """
    if (team := joined(group, "recv_object_list")) is None:
        return -1
    inbox = _Inbox("recv_object_list", _OBJECTS)
    (work := _receive(team, _source(team, src, group_src), 0, inbox, [])).wait()
    if len(objects := pickle.loads(inbox.array.data)) != len(object_list):
        raise DistBackendError(
            f"recv_object_list: {len(objects)} objects came, for a list of {len(object_list)}"
        )
    object_list[:] = objects
    return team._ranks[work.source_rank()]


class P2POp:
    """One call of `isend` or `irecv`, for `batch_isend_irecv` to make.

    >>> dist.P2POp(dist.isend, rushlight.ones(2), peer=0).peer
    0
    """

    def __init__(
        self,
        op: Callable[..., Any],
        tensor: Tensor,
        peer: int | None = None,
        group: Group = None,
        tag: int = 0,
        group_peer: int | None = None,
    ) -> None:
        if op not in (isend, irecv):
            raise ValueError("P2POp: `op` must be distributed.isend or distributed.irecv")
        self.op, self.tensor, self.tag = op, checked("P2POp", "tensor", tensor), tag
        self.group = resolved(group)
        self.group_peer = self.group._peer("peer", peer, group_peer)
        self.peer = self.group._ranks[self.group_peer]


def batch_isend_irecv(p2p_op_list: Sequence[P2POp]) -> list[Work]:
    """Start some calls of `isend` and `irecv`, and return the `Work` of each.

    >>> if dist.get_rank() == 1:
    ...     dist.batch_isend_irecv([dist.P2POp(dist.isend, rushlight.ones(2), peer=0)])
    """
    if not p2p_op_list or not all([isinstance(each, P2POp) for each in p2p_op_list]):
        raise ValueError("batch_isend_irecv: it takes a list of one or more P2POp")
    return [each.op(each.tensor, each.peer, each.group, each.tag) for each in p2p_op_list]


def monitored_barrier(
    group: Group = None, timeout: timedelta | float | None = None, wait_all_ranks: bool = False
) -> None:
    """Do `barrier`. If it times out, the error on the group's first rank names those that are late.

    >>> dist.monitored_barrier()
    """
    call, team = "monitored_barrier", joined(group, "monitored_barrier")
    if team is None or not isinstance(channel := team._channel, MpiChannel):
        return
    timeout = timedelta(seconds=timeout) if isinstance(timeout, int | float) else timeout
    seconds = seconds_in(timeout, timedelta(seconds=channel.seconds))

    def tell(peer: int) -> Work:
        return channel.send(call, _NO_CONTENT, NOTHING, peer, _ROLL_CALL)

    def hear(peer: int) -> Work:
        return channel.receive(call, _Inbox(call, _NO_CONTENT), peer, _ROLL_CALL, [])

    if team.rank():
        tell(0).wait()
        hear(0).wait(timedelta(seconds=seconds))
        return
    arrivals = {peer: hear(peer) for peer in range(1, team.size())}
    deadline = time.monotonic() + seconds
    for work in arrivals.values():
        work._block(deadline - time.monotonic())
    if late := [team._ranks[peer] for peer, work in arrivals.items() if not work.is_success()]:
        raise DistBackendError(f"{call}: ranks {late} failed to pass it in {seconds:g} seconds")
    for work in [tell(peer) for peer in arrivals]:
        work.wait()
