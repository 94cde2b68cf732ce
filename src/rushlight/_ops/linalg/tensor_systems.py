"""Linear systems whose unknowns and equations each have several dimensions."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..._dispatch import op
from ..._prims import Tensor
from . import elimination


def _as_matrix(tensor: Tensor, split: int) -> Tensor:
    leading, trailing = tensor._spec.shape[:split], tensor._spec.shape[split:]
    if (size := math.prod(leading)) != math.prod(trailing):
        raise RuntimeError(
            f"the leading sizes {list(leading)} and the trailing sizes {list(trailing)} must have "
            "the same product"
        )
    return tensor.reshape(size, size)


@op
def tensorinv(input: Tensor, ind: int = 2, *, out: Tensor | None = None) -> Tensor:
    """Return the tensor whose `tensordot` with the input, over `ind` dimensions, is the identity.

    >>> rushlight.linalg.tensorinv(rushlight.eye(6).view(2, 3, 6)).shape
    torch.Size([6, 2, 3])
    """
    if ind < 1:
        raise RuntimeError(f"ind is {ind}, but it must be 1 or more")
    return elimination.inv(_as_matrix(input, ind)).reshape(input.shape[ind:] + input.shape[:ind])


@op
def tensorsolve(
    input: Tensor, other: Tensor, dims: Sequence[int] | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Return `X` with `tensordot(input, X, X.ndim) = other`, once `dims` are moved to the end.

    >>> rushlight.linalg.tensorsolve(rushlight.eye(4).view(4, 2, 2) * 2, rushlight.ones(4))
    tensor([[0.5000, 0.5000],
            [0.5000, 0.5000]])
    """
    if dims:
        input = input.movedim(tuple(dims), tuple(range(-len(dims), 0)))
    solution = elimination.solve(_as_matrix(input, other.ndim), other.flatten())
    return solution.reshape(input.shape[other.ndim :])
