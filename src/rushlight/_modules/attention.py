"""Attention with several heads, and the projections around it."""

from __future__ import annotations

import math
from typing import Any

from .._core import dtypes
from .._core.device import DeviceLike
from .._core.dtypes import DType
from .._ops.nn.attention import scaled_dot_product_attention
from .._ops.nn.dropping import dropout
from .._ops.nn.layers import linear
from .._ops.nn.padding import pad
from .._ops.shaping import cat
from .._tensor import Tensor
from .initializers import xavier_normal_, xavier_uniform_, zeros_
from .module import Module
from .weighted import Linear, add_parameters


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


class MultiheadAttention(Module):
    """Projects queries, keys and values, attends in each head, and projects the joined heads.

    >>> layer, x = rushlight.nn.MultiheadAttention(8, 2), rushlight.ones(5, 1, 8)
    >>> output, weights = layer(x, x, x)
    >>> output.shape, weights.shape
    (torch.Size([5, 1, 8]), torch.Size([1, 5, 5]))
    """

    bias_k: Any
    bias_v: Any

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        if min(embed_dim, num_heads) < 1:
            raise ValueError(
                f"embed_dim, {embed_dim}, and num_heads, {num_heads}, must be positive"
            )
        if embed_dim % num_heads:
            raise AssertionError(f"num_heads is {num_heads}, but it must divide {embed_dim}")
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, embed_dim // num_heads
        self.kdim, self.vdim = (embed_dim if size is None else size for size in (kdim, vdim))
        self.dropout, self.add_zero_attn, self.batch_first = dropout, add_zero_attn, batch_first
        self._qkv_same_embed_dim = is_joint = self.kdim == self.vdim == embed_dim
        add_parameters(
            self,
            device,
            dtype,
            in_proj_weight=(3 * embed_dim, embed_dim) if is_joint else None,
            q_proj_weight=None if is_joint else (embed_dim, embed_dim),
            k_proj_weight=None if is_joint else (embed_dim, self.kdim),
            v_proj_weight=None if is_joint else (embed_dim, self.vdim),
            in_proj_bias=3 * embed_dim if bias else None,
        )
        self.out_proj = Linear(embed_dim, embed_dim, bias, device, dtype)
        if add_bias_kv:
            add_parameters(self, device, dtype, bias_k=(1, 1, embed_dim), bias_v=(1, 1, embed_dim))
        else:
            self.bias_k = self.bias_v = None
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        """Give the parameters their initial values. Subclasses override it under this name."""
        for fill, names in (
            (
                xavier_uniform_,
                ("in_proj_weight", "q_proj_weight", "k_proj_weight", "v_proj_weight"),
            ),
            (xavier_normal_, ("bias_k", "bias_v")),
        ):
            for name in names:
                if (parameter := getattr(self, name)) is not None:
                    fill(parameter)
        if self.in_proj_bias is not None:
            zeros_(self.in_proj_bias)
            zeros_(self.out_proj.bias)  # type: ignore[arg-type]

    def _check_operands_(self, query: Tensor, key: Tensor, value: Tensor) -> None:
        shapes = [list(each.shape) for each in (query, key, value)]
        widths = [self.embed_dim, self.kdim, self.vdim]
        if not query.ndim == key.ndim == value.ndim in (2, 3) or key.shape[:-1] != value.shape[:-1]:
            need = "all be 2-d or all 3-d, with a value for each key"
        elif [shape[-1] for shape in shapes] != widths:
            need = "have {}, {} and {} features".format(*widths)
        else:
            return
        listed = ", ".join(map(str, shapes))
        raise AssertionError(f"the query, key and value have shapes {listed}, but they must {need}")

    def _heads_(self, *operands: Tensor) -> list[Tensor]:
        """Project (batch, length, features) to (batch, heads, length, width)."""
        if self._qkv_same_embed_dim:
            weights = self.in_proj_weight.chunk(3)
        else:
            weights = self.q_proj_weight, self.k_proj_weight, self.v_proj_weight
        biases = [None] * 3 if self.in_proj_bias is None else self.in_proj_bias.chunk(3)
        query, key, value = map(linear, operands, weights, biases)
        if self.bias_k is not None:
            key = cat([key, self.bias_k.expand(len(key), 1, -1)], 1)
            value = cat([value, self.bias_v.expand(len(value), 1, -1)], 1)
        if self.add_zero_attn:
            key, value = pad(key, (0, 0, 0, 1)), pad(value, (0, 0, 0, 1))
        split = self.num_heads, self.head_dim
        return [each.unflatten(2, split).transpose(1, 2) for each in (query, key, value)]

    def _mask_(
        self, query: Tensor, keys: int, by_pair: Tensor | None, by_key: Tensor | None
    ) -> Tensor | None:
        """Merge the two masks into one that broadcasts to (batch, heads, queries, keys)."""
        (batch, queries, _), masks = query.shape, []
        if by_pair is not None:
            shapes = [(queries, keys), (batch * self.num_heads, queries, keys)]
            _check_shape("attn_mask", by_pair, shapes, RuntimeError)
            mask = additive("attn_mask", by_pair, query.dtype)
            masks.append(mask.unflatten(0, (batch, self.num_heads)) if mask.ndim == 3 else mask)
        if by_key is not None:
            _check_shape("key_padding_mask", by_key, [(batch, keys)], AssertionError)
            masks.append(additive("key_padding_mask", by_key, query.dtype)[:, None, None])
        if not masks:
            return None
        merged, added_keys = (
            sum(masks[1:], masks[0]),
            (self.bias_k is not None) + self.add_zero_attn,
        )
        return pad(merged, (0, added_keys)) if added_keys else merged

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """Return the output and, if needed, the weights. A bool mask is true where not to look.

        With `is_causal`, `attn_mask` must hide later keys. It is then read only if there is a
        `key_padding_mask`, or the weights are needed.

        >>> layer, x = rushlight.nn.MultiheadAttention(8, 2), rushlight.ones(2, 8)
        >>> layer(x, x, x, key_padding_mask=rushlight.tensor([False, True]))[1]
        tensor([[1., 0.],
                [1., 0.]])
        """
        self._check_operands_(query, key, value)
        if is_causal and attn_mask is None:
            raise RuntimeError("is_causal is only a hint, so attn_mask must be given too")
        is_batched = query.ndim == 3
        if not is_batched:
            query, key, value = query[None], key[None], value[None]
            key_padding_mask = None if key_padding_mask is None else key_padding_mask[None]
        elif not self.batch_first:
            query, key, value = (each.transpose(0, 1) for each in (query, key, value))
        if len(query) != len(key):
            raise RuntimeError(f"the query has a batch of {len(query)}, but the key of {len(key)}")
        is_causal = is_causal and key_padding_mask is None and not need_weights
        mask = None if is_causal else self._mask_(query, key.size(1), attn_mask, key_padding_mask)
        query, key, value = self._heads_(query, key, value)
        weights, p = None, self.dropout if self.training else 0.0
        if need_weights:
            scores = (query * self.head_dim**-0.5) @ key.mT
            scores = scores if mask is None else scores + mask
            weights = dropout(scores.softmax(-1).to(query.dtype), p)
            heads = weights @ value
            weights = weights.mean(1) if average_attn_weights else weights
            weights = weights if is_batched else weights[0]
        else:
            heads = scaled_dot_product_attention(query, key, value, mask, p, is_causal)
        order = (0, 2, 1, 3) if self.batch_first or not is_batched else (2, 0, 1, 3)
        output = linear(heads.permute(order).flatten(2), self.out_proj.weight, self.out_proj.bias)
        return output if is_batched else output[0], weights
