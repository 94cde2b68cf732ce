"""Distances and similarities between vectors."""

from __future__ import annotations

from ..._core import layout
from ..._dispatch import op
from ..._prims import (
    Tensor,
    cast,
    contiguous,
    detached,
    result_type,
    straight_through,
)
from ..checks import check_floating, check_rank
from ..indexing.offsets import read_slices
from ..precision import widen
from ..shaping.matrices import triangle_places
from ..totals import total


@op
def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """Return the cosines of the angles between vectors, taking no length as less than `eps`.

    >>> a, b = rushlight.tensor([[1.0, 0.0]]), rushlight.tensor([[3.0, 4.0]])
    >>> rushlight.nn.functional.cosine_similarity(a, b)
    tensor([0.6000])
    """
    dtype = result_type(x1, x2)
    if not dtype.is_floating_point:
        raise RuntimeError(f"the common type is {dtype}, but it must be a floating-point type")
    if eps < 0:
        raise RuntimeError(f"eps is {eps}, but it must not be negative")
    shape = layout.broadcast_shapes(x1._spec.shape, x2._spec.shape)
    dim = layout.wrap_dim(dim, len(shape))

    def direction(vectors: Tensor) -> Tensor:
        # Only `dim` is expanded, so comparing all pairs takes each vector's length once.
        sizes = [size if own == dim else 1 for own, size in enumerate(shape)]
        wide = widen(cast(vectors, dtype)).expand(layout.broadcast_shapes(vectors.shape, sizes))
        length = wide.norm(2, dim, True)
        return wide / straight_through(detached(length).clamp(min=eps), length)

    return cast(total(direction(x1) * direction(x2), (dim,)), dtype)


@op
def pairwise_distance(
    x1: Tensor, x2: Tensor, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False
) -> Tensor:
    """Return the `p`-norm of `x1 - x2 + eps` along the last dimension.

    >>> a, b = rushlight.tensor([[3.0, 4.0]]), rushlight.zeros(2)
    >>> rushlight.nn.functional.pairwise_distance(a, b)
    tensor([5.0000])
    """
    return (x1 - x2 + eps).norm(p, -1, keepdim)


@op
def pdist(input: Tensor, p: float = 2) -> Tensor:
    """Return the `p`-norm distance from each row of a matrix to each later row.

    >>> rushlight.pdist(rushlight.tensor([[0.0], [1.0], [5.0]]))
    tensor([1., 5., 4.])
    """
    check_rank("the input", input, 2)
    check_floating(input._spec.dtype)
    if not p >= 0:
        raise RuntimeError(f"p must be 0 or more, not {p}")
    pairs = triangle_places(len(input), len(input), 1, is_lower=False)
    points = contiguous(input)
    earlier, later = (widen(read_slices(points, 0, rows)) for rows in pairs)
    differences = earlier - later
    return cast(differences.norm(p, 1) if input.size(1) else differences.sum(1), input._spec.dtype)
