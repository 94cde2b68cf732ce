"""Scaled dot-product attention."""

from __future__ import annotations

import math

from ..._core import dtypes, layout
from ..._core.spec import spec_of
from ..._dispatch import op
from ..._prims import Tensor, broadcast, nn
from ..._prims.products import as_factor
from ..checks import check_floating
from ..layouts import with_spec
from . import attending
from .common import check_operand_dtypes

nn.attention.composite = attending.attend
nn.attention.derivative()(attending.derive)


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


def _of_rank(tensor: Tensor, rank: int) -> Tensor:
    return tensor[(None,) * (rank - tensor.ndim)]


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
    operands = [as_factor(each) for each in (query, key, value)]
    if is_grouped:
        operands = [each.unflatten(-3, (key.size(-3), -1)) for each in operands]
    batch = layout.broadcast_shapes(*(each._spec.shape[:-2] for each in operands))
    heads = (*batch[:-2], query.size(-3)) if is_grouped else batch
    query = broadcast(operands[0], (*batch, queries, width))
    key, value = (_of_rank(each, query.ndim) for each in operands[1:])
    if attn_mask is not None:
        attn_mask._spec.broadcast_to((*heads, queries, key.size(-2)))
        attn_mask = _of_rank(attn_mask, len(heads) + 2)
        if is_grouped:
            attn_mask = attn_mask.unflatten(-3, batch[-2:] if attn_mask.size(-3) != 1 else (1, 1))
    options = {"is_causal": bool(is_causal), "scale": float(scale)}
    if dropout_p:
        result = attending.attend_and_drop(query, key, value, attn_mask, dropout_p, **options)
    else:
        result = nn.attention(query, key, value, attn_mask, **options)
    shape = (*heads, queries, value.size(-1))
    # As in PyTorch, heads that were split off by a transpose can be merged again by a view.
    follows_query = shape == given.shape and len(shape) == 4 and given.strides[-1] == 1
    strides = layout.preserved_strides(shape, given.strides) if follows_query else None
    return with_spec(result.view(shape), spec_of(given.dtype, shape, strides))
