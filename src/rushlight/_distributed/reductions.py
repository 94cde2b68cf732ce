"""The collectives that combine the ranks' tensors."""

from __future__ import annotations

import enum
import pickle
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._autograd.modes import no_grad
from .._core import dtypes
from .._core.dtypes import Array, DType
from .._ops.creation import empty
from .._tensor import Tensor
from .buffers import Buffer, check_shapes, check_types, checked, checked_list, described
from .channels import end_to_end
from .groups import Group, ProcessGroup, joined
from .objects import posting
from .work import Steps, Work


class ReduceOp(enum.Enum):
    """The ways to combine the ranks' elements.

    >>> rushlight.distributed.ReduceOp.SUM
    <RedOpType.SUM: 0>
    """

    SUM, AVG, PRODUCT, MIN, MAX, BAND, BOR, BXOR = range(8)

    def __repr__(self) -> str:
        return f"<RedOpType.{self.name}: {self.value}>"


ReduceOp.RedOpType = ReduceOp  # type: ignore[attr-defined]

_IN_MPI = {"AVG": "SUM", "PRODUCT": "PROD"}
_METHODS = {"SUM": "sum", "AVG": "mean", "PRODUCT": "prod", "MIN": "amin", "MAX": "amax"}
_ON_BOOLS = {"SUM": "BOR", "MAX": "BOR", "PROD": "BAND", "MIN": "BAND"}


class _Reduction:
    """An op on one type, in terms that MPI has. Narrow floats are combined in float32."""

    def __init__(self, call: str, op: ReduceOp, like: Tensor, group: ProcessGroup) -> None:
        if not isinstance(op, ReduceOp):
            raise TypeError(f"{call}: `op` must be a ReduceOp, not {type(op).__name__}")
        dtype, self.name = like.dtype, _IN_MPI.get(op.name, op.name)
        if dtype.is_complex and self.name != "SUM":
            raise ValueError(f"{call} does not support ReduceOp.{op.name} on complex tensors")
        if dtype.is_floating_point and op.name.startswith("B"):
            raise RuntimeError(f"{call}: cannot use ReduceOp.{op.name} with non-integral {dtype}")
        if dtype is dtypes.bool_:
            if op is ReduceOp.AVG:
                raise TypeError(f"{call}: cannot use ReduceOp.AVG with {dtype}")
            self.name = _ON_BOOLS.get(self.name, self.name)
        self.dtype = dtypes.float32 if dtype.is_floating_point and dtype.itemsize < 4 else dtype
        self._divisor = group.size() if op is ReduceOp.AVG else 1

    def numbers(self, buffer: Buffer) -> Array:
        return buffer.array.view(np.uint8) if self.dtype is dtypes.bool_ else buffer.array

    def store(self, buffer: Buffer) -> None:
        if self._divisor > 1:
            array = buffer.array
            if array.dtype.kind in "iu":  # Towards zero.
                array -= np.fmod(array, self._divisor)
                array //= self._divisor
            else:
                array /= self._divisor
            del array
        buffer.store()


def outcome(work: Work, async_op: bool) -> Any:
    if async_op:
        return work
    work.wait()
    return None


def start_all_reduce(what: str, tensors: list[Tensor], op: ReduceOp, group: ProcessGroup) -> Work:
    reduction = _Reduction("all_reduce", op, tensors[0], group)
    buffer, dtype = Buffer(tensors), tensors[0].dtype

    def by_mpi() -> Steps:
        yield group._channel.all_reduce(reduction.numbers(buffer), reduction.name)
        reduction.store(buffer)

    steps = by_mpi() if reduction.dtype is dtype else _in_shares(buffer, dtype, op, group)
    what = f"{what}({', '.join(map(described, tensors))}, {op.name})"
    return group._channel.collective(what, steps, tensors)


def _in_shares(buffer: Buffer, dtype: DType, op: ReduceOp, group: ProcessGroup) -> Steps:
    """Reduce narrow floats without widening what travels: each rank combines one share of them."""
    size, count = group.size(), len(buffer.array)
    shares = end_to_end([(count + rank) // size * dtype.itemsize for rank in range(size)])
    own = [shares[0][group.rank()]] * size
    parts = empty(size, own[0] // dtype.itemsize, dtype=dtype, device="cpu")
    arrivals = Buffer([parts], False)
    yield group._channel.exchange(buffer.bytes, shares, arrivals.bytes, end_to_end(own))
    arrivals.store()
    combined = Buffer([getattr(parts.float(), _METHODS[op.name])(0).to(dtype)])
    yield group._channel.exchange(combined.bytes, (own, [0] * size), buffer.bytes, shares)
    buffer.store()


def _start_sparse_sum(tensor: Tensor, op: ReduceOp, group: ProcessGroup) -> Work:
    if op is not ReduceOp.SUM:
        raise RuntimeError(f"all_reduce: a sparse tensor takes only ReduceOp.SUM, and not {op!r}")
    pickles: dict[int, Any] = {}
    gathering = posting(group, [tensor.detach().coalesce().cpu()], [0] * group.size(), pickles)

    def steps() -> Steps:
        yield from gathering
        first, *rest = map(pickle.loads, pickles.values())
        with no_grad():
            tensor.copy_(sum(rest, first).coalesce().to(tensor.device))

    what = f"all_reduce(sparse {tensor.dtype._name}{list(tensor.shape)})"
    return group._channel.collective(what, steps(), [tensor])


def all_reduce(
    tensor: Tensor, op: ReduceOp = ReduceOp.SUM, group: Group = None, async_op: bool = False
) -> Any:
    """Combine the ranks' tensors, and leave the result in each. Sparse ones can be summed.

    >>> total = rushlight.ones(2)
    >>> dist.all_reduce(total)
    >>> total / dist.get_world_size()
    tensor([1., 1.])
    """
    if (team := joined(group, "all_reduce")) is None:
        return None
    if isinstance(tensor, Tensor) and tensor.is_sparse:
        return outcome(_start_sparse_sum(tensor, op, team), async_op)
    checked("all_reduce", "tensor", tensor)
    return outcome(start_all_reduce("all_reduce", [tensor], op, team), async_op)


def all_reduce_coalesced(
    tensors: Sequence[Tensor],
    op: ReduceOp = ReduceOp.SUM,
    group: Group = None,
    async_op: bool = False,
) -> Any:
    """Do `all_reduce` on several tensors of one type at once. `async_op` gives a future.

    >>> dist.all_reduce_coalesced([rushlight.ones(2), rushlight.ones(3)])
    """
    call = "all_reduce_coalesced"
    listed = checked_list(
        call, "tensors", [tensors] if isinstance(tensors, Tensor) else tensors, None, None
    )
    if not listed:
        raise ValueError(f"{call}: the list of tensors is empty")
    if (team := joined(group, call)) is None:
        return None
    work = outcome(start_all_reduce(call, listed, op, team), async_op)
    return work and work.get_future()


def reduce(
    tensor: Tensor,
    dst: int | None = None,
    op: ReduceOp = ReduceOp.SUM,
    group: Group = None,
    async_op: bool = False,
    group_dst: int | None = None,
) -> Any:
    """Combine the ranks' tensors, and leave the result in rank `dst`'s alone.

    >>> dist.reduce(rushlight.ones(2), dst=0)
    """
    checked("reduce", "tensor", tensor)
    if (team := joined(group, "reduce")) is None:
        return None
    root, reduction = team._peer("dst", dst, group_dst), _Reduction("reduce", op, tensor, team)
    buffer = Buffer([tensor], dtype=reduction.dtype)

    def steps() -> Steps:
        yield team._channel.reduce(reduction.numbers(buffer), reduction.name, root)
        if team.rank() == root:
            reduction.store(buffer)

    what = f"reduce({described(tensor)}, dst={team._ranks[root]}, {op.name})"
    return outcome(team._channel.collective(what, steps(), [tensor]), async_op)


def _start_reduce_scatter(
    output: Tensor, inputs: list[Tensor], counts: list[int], op: ReduceOp, group: ProcessGroup
) -> Work:
    reduction = _Reduction("reduce_scatter", op, output, group)
    whole, own = Buffer(inputs, dtype=reduction.dtype), Buffer([output], False, reduction.dtype)

    def steps() -> Steps:
        sent = whole.apart_from(own).view(reduction.numbers(own).dtype)
        yield group._channel.reduce_scatter(sent, reduction.numbers(own), counts, reduction.name)
        reduction.store(own)

    what = f"reduce_scatter({', '.join(map(described, inputs))}, {op.name})"
    return group._channel.collective(what, steps(), [output])


def reduce_scatter(
    output: Tensor,
    input_list: Sequence[Tensor],
    op: ReduceOp = ReduceOp.SUM,
    group: Group = None,
    async_op: bool = False,
) -> Any:
    """Combine the ranks' lists of tensors, and give rank n the nth result.

    >>> own = rushlight.zeros(2)
    >>> dist.reduce_scatter(own, [rushlight.ones(2)])
    >>> own
    tensor([1., 1.])
    """
    call = "reduce_scatter"
    checked(call, "output", output)
    if (team := joined(group, call)) is None:
        return None
    inputs = checked_list(call, "input_list", input_list, team.size(), output)
    check_shapes(call, "output", [output], inputs[team.rank()])
    counts = [each.numel() for each in inputs]
    return outcome(_start_reduce_scatter(output, inputs, counts, op, team), async_op)


def reduce_scatter_tensor(
    output: Tensor,
    input: Tensor,
    op: ReduceOp = ReduceOp.SUM,
    group: Group = None,
    async_op: bool = False,
) -> Any:
    """Do `reduce_scatter` on the equal parts of one tensor, cut along its first dimension.

    >>> dist.reduce_scatter_tensor(rushlight.zeros(2), rushlight.ones(1, 2))
    """
    call = "reduce_scatter_tensor"
    check_types(call, checked(call, "output", output), checked(call, "input", input))
    if (team := joined(group, call)) is None:
        return None
    check_whole(call, input, output, team)
    counts = [output.numel()] * team.size()
    return outcome(_start_reduce_scatter(output, [input], counts, op, team), async_op)


def check_whole(call: str, whole: Tensor, part: Tensor, group: ProcessGroup) -> None:
    if whole.numel() != part.numel() * group.size():
        raise RuntimeError(
            f"{call}: invalid tensor size: shape {list(whole.shape)} is not {group.size()} parts "
            f"of shape {list(part.shape)}, one for each rank"
        )
