"""The layer that holds the weights for attention with several heads."""

from __future__ import annotations

from typing import Any

from .._core.device import DeviceLike
from .._core.dtypes import DType
from .._tensor import Tensor
from .heads import attend
from .initializers import xavier_normal_, xavier_uniform_, zeros_
from .module import Module
from .weighted import Linear, add_parameters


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
        >>> layer(x, x, x, key_padding_mask=rushlight.tensor([False, True]))[1].tolist()
        [[1.0, 0.0], [1.0, 0.0]]
        """
        options = key_padding_mask, need_weights, attn_mask, average_attn_weights, is_causal
        return attend(self, query, key, value, *options)
