"""Attention with several heads, and the projections around it.

A `layer` here is a `MultiheadAttention`, or anything with its attributes.
"""

from __future__ import annotations

import math
from types import SimpleNamespace
from typing import Any

from .._core import dtypes
from .._core.dtypes import DType
from .._ops.nn.attention import scaled_dot_product_attention
from .._ops.nn.dropping import dropout
from .._ops.nn.layers import linear
from .._ops.nn.padding import pad
from .._ops.shaping import cat
from .._tensor import Tensor

Statics = tuple[Tensor | None, Tensor | None]  # Keys and values that are projected already.


def additive(name: str, mask: Tensor, dtype: DType) -> Tensor:
    """Return what a mask adds to the scores. One in float32 stays so, as it may not fit a half."""
    if mask.dtype is dtypes.bool_:
        return mask.new_zeros(mask.shape, dtype=dtype).masked_fill(mask, -math.inf)
    if not mask.dtype.is_floating_point:
        raise AssertionError(f"{name} has type {mask.dtype}, but must be bool or floating-point")
    return mask if mask.dtype is dtypes.float32 else mask.to(dtype)


def _check_shape(
    name: str, mask: Tensor, shapes: list[tuple[int, ...]], error: type[Exception]
) -> None:
    if mask.shape not in shapes:
        wanted = " or ".join(str(list(shape)) for shape in shapes)
        raise error(f"{name} has shape {list(mask.shape)}, but it must be {wanted}")


def _check_operands(layer: Any, query: Tensor, key: Tensor, value: Tensor) -> None:
    shapes = [list(each.shape) for each in (query, key, value)]
    widths = [layer.embed_dim, layer.kdim, layer.vdim]
    if not query.ndim == key.ndim == value.ndim in (2, 3) or key.shape[:-1] != value.shape[:-1]:
        need = "all be 2-d or all 3-d, with a value for each key"
    elif [shape[-1] for shape in shapes] != widths:
        need = "have {}, {} and {} features".format(*widths)
    else:
        return
    listed = ", ".join(map(str, shapes))
    raise AssertionError(f"the query, key and value have shapes {listed}, but they must {need}")


def _heads(layer: Any, statics: Statics, *operands: Tensor) -> list[Tensor]:
    """Project (batch, length, features) to (batch, heads, length, width)."""
    if layer._qkv_same_embed_dim:
        weights = layer.in_proj_weight.chunk(3)
    else:
        weights = layer.q_proj_weight, layer.k_proj_weight, layer.v_proj_weight
    biases = [None] * 3 if layer.in_proj_bias is None else layer.in_proj_bias.chunk(3)
    query, key, value = map(linear, operands, weights, biases)
    if layer.bias_k is not None:
        key = cat([key, layer.bias_k.expand(len(key), 1, -1)], 1)
        value = cat([value, layer.bias_v.expand(len(value), 1, -1)], 1)
    split = layer.num_heads, layer.head_dim
    query, key, value = (each.unflatten(2, split).transpose(1, 2) for each in (query, key, value))
    key, value = (
        own if static is None else static.unflatten(0, query.shape[:2])
        for own, static in zip((key, value), statics, strict=True)
    )
    if layer.add_zero_attn:
        key, value = pad(key, (0, 0, 0, 1)), pad(value, (0, 0, 0, 1))
    return [query, key, value]


def _mask(
    layer: Any, query: Tensor, keys: int, by_pair: Tensor | None, by_key: Tensor | None
) -> Tensor | None:
    """Merge the two masks into one that broadcasts to (batch, heads, queries, keys)."""
    (batch, queries, _), masks = query.shape, []
    if by_pair is not None:
        shapes = [(queries, keys), (batch * layer.num_heads, queries, keys)]
        _check_shape("attn_mask", by_pair, shapes, RuntimeError)
        mask = additive("attn_mask", by_pair, query.dtype)
        masks.append(mask.unflatten(0, (batch, layer.num_heads)) if mask.ndim == 3 else mask)
    if by_key is not None:
        _check_shape("key_padding_mask", by_key, [(batch, keys)], AssertionError)
        masks.append(additive("key_padding_mask", by_key, query.dtype)[:, None, None])
    if not masks:
        return None
    merged, added_keys = (
        sum(masks[1:], masks[0]),
        (layer.bias_k is not None) + layer.add_zero_attn,
    )
    return pad(merged, (0, added_keys)) if added_keys else merged


def attend(
    layer: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    key_padding_mask: Tensor | None,
    need_weights: bool,
    attn_mask: Tensor | None,
    average_attn_weights: bool,
    is_causal: bool,
    statics: Statics = (None, None),
) -> tuple[Tensor, Tensor | None]:
    _check_operands(layer, query, key, value)
    if is_causal and attn_mask is None:
        raise RuntimeError("is_causal is only a hint, so attn_mask must be given too")
    is_batched = query.ndim == 3
    if not is_batched:
        query, key, value = query[None], key[None], value[None]
        key_padding_mask = None if key_padding_mask is None else key_padding_mask[None]
    elif not layer.batch_first:
        query, key, value = (each.transpose(0, 1) for each in (query, key, value))
    if len(query) != len(key):
        raise RuntimeError(f"the query has a batch of {len(query)}, but the key of {len(key)}")
    is_causal = is_causal and key_padding_mask is None and not need_weights
    keys = (key if statics[0] is None else statics[0]).size(1)
    mask = None if is_causal else _mask(layer, query, keys, attn_mask, key_padding_mask)
    query, key, value = _heads(layer, statics, query, key, value)
    weights, p = None, layer.dropout if layer.training else 0.0
    if need_weights:
        scores = (query * layer.head_dim**-0.5) @ key.mT
        scores = scores if mask is None else scores + mask
        dtype = query.new_empty(0).softmax(0).dtype  # Autocast may widen it.
        weights = dropout(scores.softmax(-1).to(dtype), p)
        heads = weights @ value
        weights = weights.mean(1) if average_attn_weights else weights
        weights = weights if is_batched else weights[0]
    else:
        heads = scaled_dot_product_attention(query, key, value, mask, p, is_causal)
    order = (0, 2, 1, 3) if layer.batch_first or not is_batched else (2, 0, 1, 3)
    output = linear(heads.permute(order).flatten(2), layer.out_proj.weight, layer.out_proj.bias)
    return output if is_batched else output[0], weights


def multi_head_attention_forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim_to_check: int,
    num_heads: int,
    in_proj_weight: Tensor | None,
    in_proj_bias: Tensor | None,
    bias_k: Tensor | None,
    bias_v: Tensor | None,
    add_zero_attn: bool,
    dropout_p: float,
    out_proj_weight: Tensor,
    out_proj_bias: Tensor | None,
    training: bool = True,
    key_padding_mask: Tensor | None = None,
    need_weights: bool = True,
    attn_mask: Tensor | None = None,
    use_separate_proj_weight: bool = False,
    q_proj_weight: Tensor | None = None,
    k_proj_weight: Tensor | None = None,
    v_proj_weight: Tensor | None = None,
    static_k: Tensor | None = None,
    static_v: Tensor | None = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
) -> tuple[Tensor, Tensor | None]:
    """Do what a `MultiheadAttention` with these weights and settings does, with the batch second.

    `static_k` and `static_v`, of (batch * heads, length, width), replace the projected ones.

    >>> x, attention = rushlight.ones(5, 1, 4), rushlight.nn.functional.multi_head_attention_forward
    >>> projection, output = (rushlight.ones(12, 4), None), (rushlight.ones(3, 4), None)
    >>> attention(x, x, x, 4, 2, *projection, None, None, False, 0.0, *output)[0].shape
    torch.Size([5, 1, 3])
    """
    if embed_dim_to_check % num_heads:
        raise AssertionError(f"num_heads is {num_heads}, but it must divide {embed_dim_to_check}")
    separate = q_proj_weight, k_proj_weight, v_proj_weight
    if any(each is None for each in (separate if use_separate_proj_weight else [in_proj_weight])):
        raise AssertionError("a weight that use_separate_proj_weight calls for is None")
    if (bias_k is None) != (bias_v is None):
        raise AssertionError("bias_k and bias_v must be given together")
    if bias_k is not None and not (static_k is None and static_v is None):
        raise AssertionError("bias_k and bias_v cannot be added to static keys or values")
    layer = SimpleNamespace(
        embed_dim=embed_dim_to_check,
        kdim=key.size(-1),
        vdim=value.size(-1),
        num_heads=num_heads,
        head_dim=embed_dim_to_check // num_heads,
        _qkv_same_embed_dim=not use_separate_proj_weight,
        in_proj_weight=in_proj_weight,
        in_proj_bias=in_proj_bias,
        q_proj_weight=q_proj_weight,
        k_proj_weight=k_proj_weight,
        v_proj_weight=v_proj_weight,
        bias_k=bias_k,
        bias_v=bias_v,
        add_zero_attn=add_zero_attn,
        dropout=dropout_p,
        training=training,
        batch_first=False,
        out_proj=SimpleNamespace(weight=out_proj_weight, bias=out_proj_bias),
    )
    options = key_padding_mask, need_weights, attn_mask, average_attn_weights, is_causal
    return attend(layer, query, key, value, *options, (static_k, static_v))
