"""The standard's linear algebra, where it differs from the ops in spelling or promotion."""

from __future__ import annotations

from collections.abc import Sequence

from .._core.dtypes import DType
from .._dispatch import op
from .._ops import linalg, shaping
from .._ops.linalg import contractions, elimination, norms
from .._ops.reductions.norms import vector_norm as norm_over
from .._prims import Tensor
from . import reductions
from .creation import as_tuple
from .data_types import inexact, promoted_tensors
from .manipulation import Axes


@op
def matmul(x1: Tensor, x2: Tensor, /) -> Tensor:
    """Return the matrix product. Unlike `@`, it promotes operands of different types.

    >>> xp = rushlight.array_api
    >>> xp.matmul(xp.eye(2), xp.ones(2, dtype=xp.float64))
    tensor([1., 1.], dtype=torch.float64)
    """
    return linalg.matmul(*promoted_tensors(x1, x2))


@op
def tensordot(x1: Tensor, x2: Tensor, /, *, axes: int | Sequence[Sequence[int]] = 2) -> Tensor:
    """Sum products over `x1`'s last and `x2`'s first `axes` axes, or over two lists of axes.

    >>> xp = rushlight.array_api
    >>> xp.tensordot(xp.ones((2, 3)), xp.ones((3, 4)), axes=1).shape
    torch.Size([2, 4])
    """
    x1, x2 = promoted_tensors(x1, x2)
    own, others = axes if isinstance(axes, Sequence) else (range(-axes, 0), range(axes))
    sizes = [x1.size(each) for each in as_tuple(own)], [x2.size(each) for each in as_tuple(others)]
    if sizes[0] != sizes[1]:  # The op would broadcast a size of 1.
        raise ValueError(f"the summed axes must have equal sizes, not {sizes[0]} and {sizes[1]}")
    return linalg.tensordot(x1, x2, axes)


def _vectors_last(x1: Tensor, x2: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """Promote two batches of vectors and move their axis last. It alone does not broadcast."""
    x1, x2 = (x.movedim(axis, -1) for x in promoted_tensors(x1, x2))
    if x1.size(-1) != x2.size(-1):
        raise ValueError(
            f"the vectors along axis {axis} must be equally long, but have {x1.size(-1)} and "
            f"{x2.size(-1)} elements"
        )
    return x1, x2


@op
def vecdot(x1: Tensor, x2: Tensor, /, *, axis: int = -1) -> Tensor:
    """Return the dot products of the vectors along an axis, with `x1` conjugated.

    >>> xp = rushlight.array_api
    >>> xp.vecdot(xp.asarray([[1, 2], [3, 4]]), xp.asarray([1, 10]))
    tensor([21, 43])
    """
    x1, x2 = _vectors_last(x1, x2, axis)
    return (x1.conj() * x2).sum(-1, dtype=x1.dtype)


@op
def cross(x1: Tensor, x2: Tensor, /, *, axis: int = -1) -> Tensor:
    """Return the cross products of the 3-vectors along an axis.

    >>> xp = rushlight.array_api
    >>> xp.linalg.cross(xp.asarray([1, 0, 0]), xp.asarray([0, 1, 0]))
    tensor([0, 0, 1])
    """
    x1, x2 = shaping.broadcast_tensors(*_vectors_last(x1, x2, axis))
    return contractions.cross(x1, x2).movedim(-1, axis)


@op
def outer(x1: Tensor, x2: Tensor, /) -> Tensor:
    """Return the product of each element of one vector with each of another.

    >>> xp = rushlight.array_api
    >>> xp.linalg.outer(xp.asarray([1, 2]), xp.asarray([1, 10]))
    tensor([[ 1, 10],
            [ 2, 20]])
    """
    return linalg.outer(*promoted_tensors(x1, x2))


@op
def solve(x1: Tensor, x2: Tensor, /) -> Tensor:
    """Solve `x1 @ result == x2`. Only a 1-d `x2` is a vector; any other holds matrices.

    >>> xp = rushlight.array_api
    >>> xp.linalg.solve(2 * xp.eye(2), xp.ones(2))
    tensor([0.5000, 0.5000])
    """
    x1, x2 = promoted_tensors(x1, x2)
    if 1 < x2.ndim == x1.ndim - 1:  # The op could read this as a batch of vectors.
        x2 = x2.unsqueeze(0)
    return elimination.solve(x1, x2)


@op
def trace(x: Tensor, /, *, offset: int = 0, dtype: DType | None = None) -> Tensor:
    """Return the sum of each matrix's diagonal, or of the one `offset` above it.

    >>> xp = rushlight.array_api
    >>> xp.linalg.trace(xp.ones((2, 3, 3)), offset=1)
    tensor([2., 2.])
    """
    return reductions.sum(contractions.diagonal(x, offset=offset), axis=-1, dtype=dtype)


@op
def matrix_norm(x: Tensor, /, *, keepdims: bool = False, ord: float | str | None = "fro") -> Tensor:
    """Return each matrix's norm: "fro", "nuc", or of order 1, 2, infinity or their negatives.

    >>> xp = rushlight.array_api
    >>> xp.linalg.matrix_norm(xp.ones((2, 2)))
    tensor(2.)
    """
    return norms.matrix_norm(inexact(x), "fro" if ord is None else ord, keepdim=keepdims)


@op
def vector_norm(
    x: Tensor, /, *, axis: Axes | None = None, keepdims: bool = False, ord: float = 2
) -> Tensor:
    """Return the norm of order `ord` over some axes, or over all.

    >>> xp = rushlight.array_api
    >>> xp.linalg.vector_norm(xp.asarray([3.0, 4.0]))
    tensor(5.)
    """
    return reductions.reduced(lambda x, axes: norm_over(x, ord, axes), inexact(x), axis, keepdims)
