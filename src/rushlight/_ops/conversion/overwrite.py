"""Ops that replace all of a tensor's elements."""

from __future__ import annotations

from ..._core.dtypes import Scalar
from ..._dispatch import op
from ..._prims import Tensor, as_operand, assign, assign_across, constant_in, contiguous, copy, view
from ..creation.fills import check_fill
from ..creation.options import spec_like


@op(writes=True, mixes_devices=True)
def copy_(
    self: Tensor,
    other: Tensor | Scalar,
    non_blocking: bool = False,
    *,
    broadcast: bool = True,
) -> Tensor:
    """Write another tensor's elements over this one's, converting them.

    With `broadcast=False`, any shape with as many elements will do, taken in row-major order.

    >>> rushlight.zeros(2, 2).copy_(rushlight.tensor([1, 2]))
    tensor([[1., 2.],
            [1., 2.]])
    """
    source, spec = as_operand(other), self._spec
    if not isinstance(source, Tensor):
        return fill_(self, source)
    if not broadcast and source._spec.shape != spec.shape:
        if source._spec.numel != spec.numel:
            raise RuntimeError(
                f"the source has {source._spec.numel} elements and the target {spec.numel}, but "
                "without broadcasting they must have as many"
            )
        source = view(contiguous(source), spec.shape, None)
    assign_across(self, source, non_blocking)
    return self


@op(writes=True)
def fill_(input: Tensor, value: Scalar | Tensor) -> Tensor:
    """Write one number over every element.

    >>> rushlight.empty(2).fill_(7)
    tensor([7., 7.])
    """
    source = as_operand(value)
    if not isinstance(source, Tensor):
        check_fill(source, input._spec)
    elif source._spec.shape:
        raise RuntimeError(f"the value must be a number or 0-d, not {len(source._spec.shape)}-d")
    assign(input, source)
    return input


@op
def fill(input: Tensor, value: Scalar | Tensor) -> Tensor:
    """Return a tensor like `input` that holds one number.

    >>> rushlight.fill(rushlight.empty(2), 7)
    tensor([7., 7.])
    """
    return constant_in(fill_(copy(0, spec_like(input)), value), input)


@op(writes=True)
def zero_(input: Tensor) -> Tensor:
    """Write zero over every element.

    >>> rushlight.ones(2).zero_()
    tensor([0., 0.])
    """
    assign(input, 0)
    return input
