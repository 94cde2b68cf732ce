"""Sparse matrices from their diagonals."""

from __future__ import annotations

from collections.abc import Sequence

from ..._core import layout as shapes
from ..._core.dtypes import int64
from ..._dispatch import overridable
from ..._prims import Tensor
from ..creation.options import Layout
from ..shaping import stack
from .conversion import to_sparse
from .history import built
from .layouts import COO
from .pattern import Pattern, numbered


@overridable
def spdiags(
    diagonals: Tensor, offsets: Tensor, shape: Sequence[int], layout: Layout | None = None
) -> Tensor:
    """Return a matrix with each row of `diagonals` on the diagonal that its offset names.

    Each element keeps its column, so a diagonal above the main one loses its first elements.

    >>> diagonal, offset = rushlight.tensor([1, 2, 3]), rushlight.tensor(1)
    >>> rushlight.sparse.spdiags(diagonal, offset, (2, 3)).to_dense()
    tensor([[0, 2, 0],
            [0, 0, 3]])
    """
    diagonals = diagonals[None] if diagonals.ndim == 1 else diagonals
    offsets, sizes = offsets if offsets.ndim else offsets[None], shapes.integers(shape)
    if diagonals.ndim != 2 or offsets.shape != diagonals.shape[:1] or len(sizes) != 2:
        raise RuntimeError(
            f"spdiags: diagonals of shape {list(diagonals.shape)} and offsets of shape "
            f"{list(offsets.shape)} cannot make a matrix of shape {list(sizes)}"
        )
    if offsets.dtype is not int64 or len(offsets.unique()) != len(offsets):
        raise RuntimeError("spdiags: the offsets must be int64, and have no duplicates")
    diagonals = diagonals[:, : sizes[1]]
    columns = numbered(diagonals.size(1), offsets).expand_as(diagonals)
    rows = columns - offsets[:, None]
    is_inside = (rows >= 0) & (rows < sizes[0])
    pattern = Pattern(sizes, stack([rows[is_inside], columns[is_inside]]))
    return to_sparse(built(COO, (pattern, diagonals[is_inside])), layout=layout)
