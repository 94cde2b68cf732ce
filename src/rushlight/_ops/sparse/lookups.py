"""Sparse gradients for the rows that an embedding looks up."""

from __future__ import annotations

from ..._core.dtypes import int64
from ..._lazy.state import current
from ..._prims import Tensor
from .conversion import to_dense
from .history import Entries, built, is_followed, linked
from .layouts import COO
from .pattern import Pattern


def wants_sparse_gradient(weight: Tensor) -> bool:
    """Under `vmap` and in forward mode, the gradient stays dense."""
    context = current()
    return is_followed(weight) and not (context.batches or context.levels)


def with_sparse_gradient(
    rows: Tensor, weight: Tensor, input: Tensor, padding: int | None
) -> Tensor:
    """Give the rows that `input` names, which have no history, one that leads to `weight`."""
    count, width = weight.shape

    def gathered(grad: Tensor) -> Tensor:
        indices = input.flatten().to(weight.device, int64, copy=True)
        values = to_dense(grad).reshape(len(indices), width)
        parts = Entries(Pattern((count,), indices[None]), values)
        if padding is not None:
            parts = parts.selected((indices != padding % count).nonzero()[:, 0])
        return built(COO, parts)

    return linked("embedding", rows, (weight, gathered), saved=[input])
