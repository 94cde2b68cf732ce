"""Attention, a bounded block of queries at a time, so that its memory is not quadratic."""

from __future__ import annotations

import math
from functools import partial

from ..._core import dtypes, layout
from ..._core.spec import spec_of
from ..._dispatch import op
from ..._kernel import reductions
from ..._prims import Tensor, apply, assign, broadcast, empty, nn, positions, reduce
from ..blocks import blocks
from ..checks import check_floating
from ..layouts import with_spec
from ..precision import widen
from ..reductions.exponentials import EXP_NONPOSITIVE
from ..totals import total
from .common import check_operand_dtypes
from .dropping import dropout

_BLOCK_SCORES = 1 << 20
_FEWEST_QUERIES = 64
_MOST_CAUSAL_QUERIES = 128  # A shorter block skips more of the keys that come after it.


def _attend(
    query: Tensor, key: Tensor, value: Tensor, masks: list[Tensor], scale: float, dropout_p: float
) -> Tensor:
    scores = (query @ key.transpose(-1, -2)) * scale
    for mask in masks:
        is_boolean = mask._spec.dtype is dtypes.bool_
        scores = scores.where(mask, -math.inf) if is_boolean else scores + mask
    last = (scores.ndim - 1,)
    highest = reduce(reductions.MAX, scores, last, True)
    weights = apply(EXP_NONPOSITIVE, scores - highest.where(highest != -math.inf, 0))
    # A row's largest weight is 1, unless the row is wholly masked, and then they are all 0.
    weights = weights * total(weights, last, True).clamp(min=1).reciprocal()
    return dropout(weights, dropout_p) @ value


def _attend_in_blocks(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    *,
    is_causal: bool,
    scale: float,
    dropout_p: float = 0.0,
) -> Tensor:
    *batch, queries, _ = query._spec.shape
    keys, shape = key._spec.shape[-2], (*batch, queries, value._spec.shape[-1])
    if not keys or 0 in shape:
        return query.new_zeros(shape)

    def attend(heads: tuple[slice, ...], rows: slice) -> Tensor:
        seen = slice(min(rows.stop, keys) if is_causal else keys)
        masks = [] if mask is None else [mask[(*heads, rows, seen)]]
        if is_causal:
            order = positions(max(queries, keys), dtypes.int32)
            masks.append(order[seen] <= order[:queries][rows, None])
        operands = query[(*heads, rows)], key[(*heads, seen)], value[(*heads, seen)]
        return _attend(*operands, masks, scale, dropout_p)

    height = min(max(_BLOCK_SCORES // keys, _FEWEST_QUERIES), queries)
    height = min(height, _MOST_CAUSAL_QUERIES) if is_causal else height
    pieces = [
        (heads, rows)
        for heads in blocks(tuple(batch), _BLOCK_SCORES // (height * keys))
        for (rows,) in blocks((queries,), height)
    ]
    if len(pieces) == 1:
        return attend(*pieces[0])
    result = empty(spec_of(query._spec.dtype, shape))
    for heads, rows in pieces:
        assign(result[(*heads, rows)], attend(heads, rows))
    return result


nn.attention.composite = _attend_in_blocks


def _check(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> None:
    check_floating(query._spec.dtype)
    check_operand_dtypes(query, key=key, value=value)
    shapes = [list(each._spec.shape) for each in (query, key, value)]
    if (
        min(map(len, shapes)) < 2
        or shapes[0][-1] != shapes[1][-1]
        or shapes[1][-2] != shapes[2][-2]
    ):
        raise RuntimeError(
            f"the query, key and value have shapes {', '.join(map(str, shapes))}, but they must "
            "be (..., L, E), (..., S, E) and (..., S, V)"
        )
    if mask is not None and mask.dtype not in (dtypes.bool_, dtypes.float32, query.dtype):
        raise RuntimeError(
            f"attn_mask has type {mask.dtype}, but it must be bool, float32 or the query's type"
        )


def _shared_heads(query: Tensor, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
    """Return the key and the value with one number of heads, which divides the query's."""
    if min(query.ndim, key.ndim, value.ndim) < 3:
        raise IndexError("enable_gqa needs a query, key and value of (..., heads, length, width)")
    heads, key_heads, value_heads = (each.size(-3) for each in (query, key, value))
    if not (key_heads and value_heads) or heads % key_heads or heads % value_heads:
        raise RuntimeError(
            f"the key and the value have {key_heads} and {value_heads} heads, but both must divide "
            f"the query's {heads}"
        )
    if key_heads == value_heads:
        return key, value
    key, value = (each.repeat_interleave(heads // each.size(-3), -3) for each in (key, value))
    return key, value


@op
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """Return `softmax(query @ key.mT * scale + attn_mask) @ value`.

    A bool mask is true where a query may look, and a query that may look nowhere gives zeros. With
    `enable_gqa`, several neighbouring heads of the query share each head of the key and the value.

    >>> x, value = rushlight.zeros(2, 4), rushlight.tensor([[2.0], [4.0]])
    >>> rushlight.nn.functional.scaled_dot_product_attention(x, x, value, is_causal=True)
    tensor([[2.],
            [3.]])
    """
    if attn_mask is not None and attn_mask._spec.dtype is dtypes.uint8:
        attn_mask = attn_mask.bool()
    _check(query, key, value, attn_mask)
    given, (queries, width) = query._spec, query._spec.shape[-2:]
    scale = 1 / math.sqrt(width or 1) if scale is None else scale
    if enable_gqa:
        key, value = _shared_heads(query, key, value)
    is_grouped = enable_gqa and key.size(-3) != query.size(-3)
    operands = [widen(each) for each in (query, key, value)]
    if is_grouped:
        operands = [each.unflatten(-3, (key.size(-3), -1)) for each in operands]
    batch = layout.broadcast_shapes(*(each._spec.shape[:-2] for each in operands))
    heads = (*batch[:-2], query.size(-3)) if is_grouped else batch
    query, key, value = (broadcast(each, batch + each._spec.shape[-2:]) for each in operands)
    if attn_mask is not None:
        scores = queries, key.size(-2)
        attn_mask = broadcast(attn_mask, heads + scores).view(batch + scores)
    attend = partial(_attend_in_blocks, dropout_p=dropout_p) if dropout_p else nn.attention
    result = attend(query, key, value, attn_mask, is_causal=bool(is_causal), scale=float(scale))
    shape = (*heads, queries, value.size(-1))
    # As in PyTorch, heads that were split off by a transpose can be merged again by a view.
    follows_query = shape == given.shape and len(shape) == 4 and given.strides[-1] == 1
    strides = layout.preserved_strides(shape, given.strides) if follows_query else None
    return with_spec(result.view(shape), spec_of(given.dtype, shape, strides))
