"""The collectives that move tensors between the ranks."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import numpy as np

from .._tensor import Tensor
from .buffers import NOTHING, Buffer, check_shapes, check_types, checked, checked_list, described
from .channels import end_to_end
from .errors import DistBackendError
from .groups import Group, ProcessGroup, joined
from .reductions import check_whole, outcome
from .work import Requests, Steps, Work


def barrier(
    group: Group = None,
    async_op: bool = False,
    device_ids: object = None,
    timeout: timedelta | None = None,
) -> Any:
    """Wait until every rank has called this.

    >>> dist.barrier()
    """
    if (team := joined(group, "barrier")) is None:
        return None

    def steps() -> Steps:  # The ranks meet in any case, to compare their calls.
        yield Requests()

    work = team._channel.collective("barrier", steps(), [])
    work._seconds = timeout.total_seconds() if timeout else work._seconds
    return outcome(work, async_op)


def start_broadcast(what: str, tensors: list[Tensor], root: int, group: ProcessGroup) -> Work:
    is_source = group.rank() == root
    buffer = Buffer(tensors, is_source)

    def steps() -> Steps:
        yield group._channel.broadcast(buffer.bytes, root)
        if not is_source:
            buffer.store()

    what = f"{what}({', '.join(map(described, tensors))}, src={group._ranks[root]})"
    return group._channel.collective(what, steps(), tensors)


def broadcast(
    tensor: Tensor,
    src: int | None = None,
    group: Group = None,
    async_op: bool = False,
    group_src: int | None = None,
) -> Any:
    """Copy rank `src`'s tensor into every other rank's.

    >>> dist.broadcast(rushlight.ones(2), src=0)
    """
    checked("broadcast", "tensor", tensor)
    if (team := joined(group, "broadcast")) is None:
        return None
    root = team._peer("src", src, group_src)
    return outcome(start_broadcast("broadcast", [tensor], root, team), async_op)


def _start_all_gather(outputs: list[Tensor], tensor: Tensor, group: ProcessGroup) -> Work:
    own, whole = Buffer([tensor]), Buffer(outputs, False)

    def steps() -> Steps:
        yield group._channel.all_gather(own.apart_from(whole), whole.bytes)
        whole.store()

    return group._channel.collective(f"all_gather({described(tensor)})", steps(), outputs)


def all_gather(
    tensor_list: Sequence[Tensor], tensor: Tensor, group: Group = None, async_op: bool = False
) -> Any:
    """Fill each rank's list with all the ranks' tensors.

    >>> parts = [rushlight.zeros(2) for _ in range(dist.get_world_size())]
    >>> dist.all_gather(parts, rushlight.ones(2))
    >>> parts
    [tensor([1., 1.])]
    """
    checked("all_gather", "tensor", tensor)
    if (team := joined(group, "all_gather")) is None:
        return None
    outputs = checked_list("all_gather", "tensor_list", tensor_list, team.size(), tensor)
    check_shapes("all_gather", "tensor_list", outputs, tensor)
    return outcome(_start_all_gather(outputs, tensor, team), async_op)


def all_gather_into_tensor(
    output_tensor: Tensor, input_tensor: Tensor, group: Group = None, async_op: bool = False
) -> Any:
    """Do `all_gather` into one tensor, stacked or joined along its first dimension.

    >>> dist.all_gather_into_tensor(rushlight.zeros(1, 2), rushlight.ones(2))
    """
    call = "all_gather_into_tensor"
    checked(call, "output_tensor", output_tensor)
    check_types(call, output_tensor, checked(call, "input_tensor", input_tensor))
    if (team := joined(group, call)) is None:
        return None
    check_whole(call, output_tensor, input_tensor, team)
    return outcome(_start_all_gather([output_tensor], input_tensor, team), async_op)


def _at_root(call: str, tensors: Any, like: Tensor, root: int, group: ProcessGroup) -> list[Tensor]:
    """Check the list that only the root of a `gather` or a `scatter` has."""
    name = f"{call}_list"
    if bool(tensors) != (group.rank() == root):
        rule = "must NOT be specified on other ranks than" if tensors else "must be specified on"
        raise ValueError(f"{call}: `{name}` {rule} rank {group._ranks[root]}")
    listed = checked_list(call, name, tensors, group.size(), like) if tensors else []
    check_shapes(call, name, listed, like)
    return listed


def _exchange(
    group: ProcessGroup, sent: Buffer | None, given: list[int], got: Buffer | None, taken: list[int]
) -> Steps:
    """Give each rank some bytes, and take some from each."""
    source = NOTHING if sent is None else sent.bytes if got is None else sent.apart_from(got)
    spans = end_to_end(given), end_to_end(taken)
    yield group._channel.exchange(source, spans[0], NOTHING if got is None else got.bytes, spans[1])
    if got is not None:
        got.store()


def _star(tensor: Tensor, root: int, group: ProcessGroup) -> tuple[list[int], list[int]]:
    """Return the bytes that this rank exchanges with each: as any rank, and as the root."""
    ranks = range(group.size())
    as_root = [tensor.nbytes * (group.rank() == root) for _ in ranks]
    return [tensor.nbytes * (rank == root) for rank in ranks], as_root


def gather(
    tensor: Tensor,
    gather_list: Sequence[Tensor] | None = None,
    dst: int | None = None,
    group: Group = None,
    async_op: bool = False,
    group_dst: int | None = None,
) -> Any:
    """Fill a list on rank `dst` with all the ranks' tensors.

    >>> dist.gather(rushlight.ones(2), [rushlight.zeros(2)], dst=0)
    """
    checked("gather", "tensor", tensor)
    if (team := joined(group, "gather")) is None:
        return None
    root = team._peer("dst", 0 if dst is group_dst is None else dst, group_dst)
    outputs = _at_root("gather", gather_list, tensor, root, team)
    given, taken = _star(tensor, root, team)
    got = Buffer(outputs, False) if outputs else None
    steps = _exchange(team, Buffer([tensor]), given, got, taken)
    what = f"gather({described(tensor)}, dst={team._ranks[root]})"
    return outcome(team._channel.collective(what, steps, outputs), async_op)


def scatter(
    tensor: Tensor,
    scatter_list: Sequence[Tensor] | None = None,
    src: int | None = None,
    group: Group = None,
    async_op: bool = False,
    group_src: int | None = None,
) -> Any:
    """Copy the nth of a list on rank `src` into rank n's tensor.

    >>> dist.scatter(rushlight.zeros(2), [rushlight.ones(2)], src=0)
    """
    checked("scatter", "tensor", tensor)
    if (team := joined(group, "scatter")) is None:
        return None
    root = team._peer("src", 0 if src is group_src is None else src, group_src)
    inputs = _at_root("scatter", scatter_list, tensor, root, team)
    taken, given = _star(tensor, root, team)
    sent = Buffer(inputs) if inputs else None
    steps = _exchange(team, sent, given, Buffer([tensor], False), taken)
    what = f"scatter({described(tensor)}, src={team._ranks[root]})"
    return outcome(team._channel.collective(what, steps, [tensor]), async_op)


def _start_all_to_all(
    outputs: list[Tensor], taken: list[int], inputs: list[Tensor], given: list[int], group: Any
) -> Work:
    """The counts are of elements."""
    sent, got, width = Buffer(inputs), Buffer(outputs, False), inputs[0].itemsize

    def steps() -> Steps:
        counts = np.empty((group.size(), 2, group.size()), np.int64)
        yield group._channel.all_gather(np.array(given + taken, np.int64), counts)
        for source, target in np.argwhere(counts[:, 0] != counts[:, 1].T)[:1]:
            raise DistBackendError(
                f"all_to_all: mismatch between the ranks: rank {group._ranks[source]} sends "
                f"{counts[source, 0, target]} elements to rank {group._ranks[target]}, which "
                f"expects {counts[target, 1, source]}"
            )
        in_bytes = [count * width for count in given], [count * width for count in taken]
        yield from _exchange(group, sent, in_bytes[0], got, in_bytes[1])

    return group._channel.collective(f"all_to_all({inputs[0].dtype})", steps(), outputs)  # type: ignore[no-any-return]


def all_to_all(
    output_tensor_list: Sequence[Tensor],
    input_tensor_list: Sequence[Tensor],
    group: Group = None,
    async_op: bool = False,
) -> Any:
    """Copy rank m's nth input into rank n's mth output.

    >>> dist.all_to_all([rushlight.zeros(2)], [rushlight.ones(2)])
    """
    call = "all_to_all"
    if (team := joined(group, call)) is None:
        return None
    inputs = checked_list(call, "input_tensor_list", input_tensor_list, team.size(), None)
    outputs = checked_list(call, "output_tensor_list", output_tensor_list, team.size(), inputs[0])
    taken, given = [each.numel() for each in outputs], [each.numel() for each in inputs]
    return outcome(_start_all_to_all(outputs, taken, inputs, given, team), async_op)


def _counts_in(name: str, tensor: Tensor, rows: Sequence[int] | None, ranks: int) -> list[int]:
    length = len(tensor) if tensor.ndim else 1
    sizes = [length // ranks] * ranks if rows is None or not len(rows) else [*map(int, rows)]
    if len(sizes) != ranks or sum(sizes) != length or min(sizes) < 0:
        raise RuntimeError(
            f"all_to_all_single: the split sizes {sizes} do not cut the {length} rows of `{name}` "
            f"into {ranks} parts"
        )
    return [size * tensor.shape[1:].numel() for size in sizes]


def all_to_all_single(
    output: Tensor,
    input: Tensor,
    output_split_sizes: Sequence[int] | None = None,
    input_split_sizes: Sequence[int] | None = None,
    group: Group = None,
    async_op: bool = False,
) -> Any:
    """Do `all_to_all` on the parts of two tensors, cut along their first dimension.

    >>> dist.all_to_all_single(rushlight.zeros(2), rushlight.ones(2))
    """
    call = "all_to_all_single"
    check_types(call, checked(call, "output", output), checked(call, "input", input))
    if (team := joined(group, call)) is None:
        return None
    taken = _counts_in("output", output, output_split_sizes, team.size())
    given = _counts_in("input", input, input_split_sizes, team.size())
    return outcome(_start_all_to_all([output], taken, [input], given, team), async_op)
