"""Matrix products in which either operand, or both, is sparse."""

from __future__ import annotations

import math

from ..._core import layout
from ..._core.dtypes import bool_
from ..._dispatch import op
from ..._prims import Tensor, cast, contiguous, detached
from ..._prims.sparse import extreme_places, sampled_product, sparse_product
from ..checks import check_floating, check_same_dtype
from ..precision import widen
from ..shaping import stack
from .contents import contents_of, is_sparse
from .conversion import fitter
from .history import Entries, distinct_entries, entries, is_followed, is_masked, linked, ordered
from .pattern import Pattern
from .shaping import broadcast_to


@op(name="sparse_mm")
def _times_dense(values: Tensor, dense: Tensor, walk: Tensor, back: Tensor, rows: int) -> Tensor:
    wide = [contiguous(widen(each)) for each in (values, dense)]
    return cast(sparse_product(*wide, walk, back, rows=rows), dense._spec.dtype)


@op(name="sampled_mm")
def _sampled(left: Tensor, right: Tensor, walk: Tensor, back: Tensor) -> Tensor:
    wide = [contiguous(widen(each)) for each in (left, right)]
    return cast(sampled_product(*wide, walk, back), left._spec.dtype)


@op(name="sparse_mm", is_differentiable=False)
def _winners(values: Tensor, dense: Tensor, walk: Tensor, rows: int, is_max: bool) -> Tensor:
    wide = [contiguous(widen(detached(each))) for each in (values, dense)]
    return extreme_places(*wide, walk, rows=rows, is_max=is_max)


@op(name="sparse_mm")
def _chosen_products(values: Tensor, dense: Tensor, columns: Tensor, winners: Tensor) -> Tensor:
    chosen, has_entries = winners.clamp(min=0), winners >= 0
    factors = values[chosen], dense.gather(0, columns[chosen])
    return factors[0].where(has_entries, 0) * factors[1].where(has_entries, 0)


def _walks(pattern: Pattern, *operands: Tensor) -> tuple[Tensor, Tensor]:
    walk = pattern.walk(0)
    return walk, pattern.walk(1) if is_followed(*operands) else walk[:0]


def check_operands(left: Tensor, right: Tensor) -> None:
    """Check two matrices, or batches of them."""
    check_same_dtype(left.dtype, right.dtype)
    if left.dtype is bool_:
        raise NotImplementedError("matrices of bools cannot be multiplied")
    if left.size(-1) != right.size(-2):
        raise RuntimeError(
            f"shapes {list(left.shape)} and {list(right.shape)} cannot be multiplied"
        )
    if any(is_sparse(each) and each.dense_dim() for each in (left, right)):
        raise RuntimeError("a sparse matrix in a product cannot have dense dimensions")


def _sparse_by_dense(sparse: Tensor, dense: Tensor) -> Tensor:
    (rows, depth), width = sparse.shape[-2:], dense.size(-1)
    if sparse.ndim == 2:  # A batch of dense matrices goes side by side.
        (pattern, values), batch = entries(sparse), dense._spec.shape[:-2]
        wide = dense.movedim(-2, 0).reshape(depth, math.prod(batch) * width) if batch else dense
        result = _times_dense(values, wide, *_walks(pattern, values, wide), rows)
        return result.view(rows, *batch, width).movedim(0, -2).contiguous() if batch else result
    batch = layout.broadcast_shapes(sparse.shape[:-2], dense.shape[:-2])
    pattern, values = entries(broadcast_to(sparse, (*batch, rows, depth)))
    pattern, tall = pattern.as_matrix(), dense.expand(*batch, depth, width).flatten(0, -2)
    result = _times_dense(values, tall, *_walks(pattern, values, tall), pattern.sizes[0])
    return result.view(*batch, rows, width)


def _sparse_by_sparse(left: Tensor, right: Tensor) -> Tensor:
    if left.ndim != 2 or right.ndim != 2:
        raise NotImplementedError("two sparse operands must be single matrices")
    first, second = distinct_entries(left), distinct_entries(right)
    rows, depths = first.pattern.coordinates
    own, theirs = second.pattern.matches(0, depths.contiguous())
    coordinates = stack([rows[own], second.pattern.coordinates[1][theirs]])
    pattern = Pattern((left.size(0), right.size(1)), coordinates)
    parts = Entries(pattern, first.values[own] * second.values[theirs])
    return ordered(contents_of(left).form, parts)


def product(left: Tensor, right: Tensor, masks: bool) -> Tensor:
    """Unless it `masks`, a sparse operand that meets a dense one has a dense gradient."""
    check_operands(left, right)
    if not is_sparse(left):
        return (
            product(right.mT, left.mT, masks).mT.contiguous() if is_sparse(right) else left @ right
        )
    if is_sparse(right):
        return _sparse_by_sparse(left, right)
    if masks or is_masked(left):
        return _sparse_by_dense(left, right)
    result, fit = _sparse_by_dense(left.detach(), right), fitter(left)
    links = (result, lambda grad: grad), (left, lambda grad: fit(grad @ right.mH))
    return linked("mm", result, *links, saved=[right])


def sampled(pattern: Pattern, left: Tensor, right: Tensor) -> Tensor:
    """Return `left @ right` at a pattern's entries. All three have the same batch."""
    left, right = left.flatten(0, -2), right.mT.flatten(0, -2)
    return _sampled(left, right, *_walks(pattern.as_matrix(), left, right))


def extreme_product(sparse: Tensor, dense: Tensor, is_max: bool) -> Tensor:
    """Take the greatest or least of each row's products. Of those that tie, the first is taken."""
    check_floating(dense.dtype)
    pattern, values = entries(sparse)
    if not (pattern.count and dense.numel()):
        return _sparse_by_dense(sparse, dense)
    winners = _winners(values, dense, pattern.walk(0), sparse.size(0), is_max)
    return _chosen_products(values, dense, pattern.coordinates[1], winners)
