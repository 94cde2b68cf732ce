"""Collectives that return new tensors, and that gradients flow back through.

Each is linear, so its backward pass is another of them. A rank's gradient is that of the sum of all
the ranks' losses, and every rank must run the backward pass.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .._autograd.function import Function
from .._ops.shaping import cat, stack
from .._tensor import Tensor
from . import reductions, sharing
from .groups import Group, get_rank, resolved
from .reductions import ReduceOp

Map = Callable[[Tensor], Tensor]


class Collective(Function):
    """A linear map of all the ranks' tensors, given with its transpose."""

    @staticmethod
    def forward(ctx: Any, tensor: Tensor, forward: Map, transpose: Map) -> Tensor:
        ctx.maps = transpose, forward
        return forward(tensor)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        return Collective.apply(grad, *ctx.maps), None, None


def _mapped(tensor: Tensor, forward: Map, transpose: Map) -> Tensor:
    return Collective.apply(tensor, forward, transpose)  # type: ignore[no-any-return]


def _on_copy(collective: Callable[..., object], *arguments: Any) -> Map:
    def run(tensor: Tensor) -> Tensor:
        collective(copy := tensor.clone(), *arguments)
        return copy

    return run


def _linear(call: str, op: ReduceOp, group: Group) -> float:
    """Return the factor by which an op differs from a sum."""
    if op not in (ReduceOp.SUM, ReduceOp.AVG):
        raise NotImplementedError(f"{call}: only SUM and AVG have gradients, and not {op!r}")
    return 1 if op is ReduceOp.SUM else 1 / resolved(group).size()


def _scaled(tensor: Tensor, factor: float) -> Tensor:
    return tensor if factor == 1 else tensor * factor


def _to_root(root: int, group: Group) -> Map:
    def run(tensor: Tensor) -> Tensor:
        total = _on_copy(reductions.reduce, root, ReduceOp.SUM, group)(tensor)
        return total if get_rank() == root else total.zero_()

    return run


def _stacking(group: Group) -> tuple[Map, Map]:
    def gathered(tensor: Tensor) -> Tensor:
        whole = tensor.new_empty(resolved(group).size(), *tensor.shape)
        sharing.all_gather_into_tensor(whole, tensor, group)
        return whole

    def scattered(whole: Tensor) -> Tensor:
        own = whole.new_empty(whole.shape[1:])
        reductions.reduce_scatter_tensor(own, whole, group=group)
        return own

    return gathered, scattered


def _stacking_at(root: int, group: Group) -> tuple[Map, Map]:
    def gathered(tensor: Tensor) -> Tensor:
        whole = tensor.new_zeros(resolved(group).size(), *tensor.shape)
        sharing.gather(tensor, list(whole) if get_rank() == root else None, root, group)
        return whole

    def scattered(whole: Tensor) -> Tensor:
        own = whole.new_empty(whole.shape[1:])
        sharing.scatter(own, list(whole) if get_rank() == root else None, root, group)
        return own

    return gathered, scattered


def all_stacked(tensor: Tensor, group: Group = None) -> Tensor:
    """Return the ranks' tensors along a new first dimension."""
    return _mapped(tensor, *_stacking(group))


def all_gather(tensor: Tensor, group: Group = None) -> tuple[Tensor, ...]:
    """Return every rank's tensor.

    >>> dist.nn.functional.all_gather(rushlight.ones(2))
    (tensor([1., 1.]),)
    """
    return tuple([each.clone() for each in all_stacked(tensor, group)])


def all_reduce(tensor: Tensor, op: ReduceOp = ReduceOp.SUM, group: Group = None) -> Tensor:
    """Return the ranks' tensors, combined. Only SUM and AVG have gradients.

    >>> dist.nn.functional.all_reduce(rushlight.ones(2))
    tensor([1., 1.])
    """
    combined = _on_copy(reductions.all_reduce, op, group)

    def transpose(grad: Tensor) -> Tensor:
        _linear("all_reduce", op, group)
        return combined(grad)

    return _mapped(tensor, combined, transpose)


def broadcast(tensor: Tensor, src: int, group: Group = None) -> Tensor:
    """Return rank `src`'s tensor.

    >>> dist.nn.functional.broadcast(rushlight.ones(2), 0)
    tensor([1., 1.])
    """
    return _mapped(tensor, _on_copy(sharing.broadcast, src, group), _to_root(src, group))


def reduce(tensor: Tensor, dst: int, op: ReduceOp = ReduceOp.SUM, group: Group = None) -> Tensor:
    """Return the sum or the mean of the ranks' tensors on rank `dst`, and zeros on the others.

    >>> dist.nn.functional.reduce(rushlight.ones(2), 0)
    tensor([1., 1.])
    """
    tensor = _scaled(tensor, _linear("reduce", op, group))
    return _mapped(tensor, _to_root(dst, group), _on_copy(sharing.broadcast, dst, group))


def gather(tensor: Tensor, dst: int = 0, group: Group = None) -> tuple[Tensor, ...]:
    """Return every rank's tensor on rank `dst`, and zeros on the others.

    >>> dist.nn.functional.gather(rushlight.ones(2))
    (tensor([1., 1.]),)
    """
    return tuple([each.clone() for each in _mapped(tensor, *_stacking_at(dst, group))])


def scatter(tensors: Sequence[Tensor], src: int = 0, group: Group = None) -> Tensor:
    """Return on rank n the nth of rank `src`'s tensors. The other ranks' only give the shape.

    >>> dist.nn.functional.scatter([rushlight.ones(2)])
    tensor([1., 1.])
    """
    return _mapped(stack(list(tensors)), *_stacking_at(src, group)[::-1])


def reduce_scatter(
    output: Tensor, input_list: Sequence[Tensor], op: ReduceOp = ReduceOp.SUM, group: Group = None
) -> Tensor:
    """Return on rank n the sum or the mean of the ranks' nth tensors, and copy it to `output`.

    >>> dist.nn.functional.reduce_scatter(rushlight.empty(2), [rushlight.ones(2)])
    tensor([1., 1.])
    """
    whole = _scaled(stack(list(input_list)), _linear("reduce_scatter", op, group))
    return _noted(output, _mapped(whole, *_stacking(group)[::-1]))


def _noted(output: Tensor, result: Tensor) -> Tensor:
    output.data.copy_(result.data)
    return result


def all_to_all_single(
    output: Tensor,
    input: Tensor,
    output_split_sizes: Sequence[int] | None = None,
    input_split_sizes: Sequence[int] | None = None,
    group: Group = None,
) -> Tensor:
    """Do `distributed.all_to_all_single`, and return the output.

    >>> dist.nn.functional.all_to_all_single(rushlight.empty(2), rushlight.ones(2))
    tensor([1., 1.])
    """

    def exchange(shape: Sequence[int], *splits: Sequence[int] | None) -> Map:
        def run(tensor: Tensor) -> Tensor:
            result = tensor.new_empty(shape)
            sharing.all_to_all_single(result, tensor, splits[0], splits[1], group)
            return result

        return run

    there = exchange(output.shape, output_split_sizes, input_split_sizes)
    back = exchange(input.shape, input_split_sizes, output_split_sizes)
    return _noted(output, _mapped(input, there, back))


def all_to_all(
    output_tensor_list: Sequence[Tensor], input_tensor_list: Sequence[Tensor], group: Group = None
) -> tuple[Tensor, ...]:
    """Do `distributed.all_to_all`, and return the outputs.

    >>> dist.nn.functional.all_to_all([rushlight.empty(2)], [rushlight.ones(2)])
    (tensor([1., 1.]),)
    """
    taken = [each.numel() for each in output_tensor_list]
    given = [each.numel() for each in input_tensor_list]
    sent = cat([each.reshape(-1) for each in input_tensor_list])
    pieces = all_to_all_single(sent.new_empty(sum(taken)), sent, taken, given, group).split(taken)
    pairs = zip(output_tensor_list, pieces, strict=True)
    return tuple([_noted(output, piece.view(output.shape).clone()) for output, piece in pairs])
