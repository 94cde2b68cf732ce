"""The transformer's encoder and decoder."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable
from typing import Any, Self

from .._autograd.modes import is_grad_enabled
from .._core.device import DeviceLike
from .._core.dtypes import DType
from .._ops.checks import check_choice
from .._ops.creation import full
from .._ops.nn.activations import gelu, relu
from .._prims import warn
from .._tensor import Tensor
from .activations import GELU, ReLU
from .attention import MultiheadAttention
from .containers import ModuleList
from .heads import additive
from .initializers import xavier_uniform_
from .module import Module
from .norms import LayerNorm
from .stateless import Dropout
from .weighted import Linear

Step = Callable[[Tensor], Tensor]

_ACTIVATIONS: dict[str, Step] = {"relu": relu, "gelu": gelu}


def _as_floats(src: Tensor, **masks: Tensor | None) -> list[Tensor | None]:
    """An encoder's parts may be a program's own, which count on getting masks that they can add."""
    return [
        None if mask is None else additive(name, mask, src.dtype) for name, mask in masks.items()
    ]


def _attend(
    attention: Module,
    x: Tensor,
    keys: Tensor,
    mask: Tensor | None,
    padding: Tensor | None,
    is_causal: bool,
) -> Tensor:
    masks = {"attn_mask": mask, "key_padding_mask": padding, "is_causal": is_causal}
    result: Tensor = attention(x, keys, keys, need_weights=False, **masks)[0]
    return result


class _Layer(Module):
    """Attention steps and then a feed-forward step, each added to its input and normalised.

    Subclasses override and call the steps, so the `_block` methods have PyTorch's signatures.
    """

    _attentions_: tuple[str, ...]

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str | Step = relu,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        for name in self._attentions_:
            attention = MultiheadAttention(
                d_model, nhead, dropout, bias, batch_first=batch_first, device=device, dtype=dtype
            )
            setattr(self, name, attention)
        self.linear1 = Linear(d_model, dim_feedforward, bias, device, dtype)
        self.dropout = Dropout(dropout)
        self.linear2 = Linear(dim_feedforward, d_model, bias, device, dtype)
        numbers = range(1, len(self._attentions_) + 2)
        for number in numbers:
            norm = LayerNorm(d_model, layer_norm_eps, True, bias, device, dtype)
            setattr(self, f"norm{number}", norm)
        for number in numbers:
            setattr(self, f"dropout{number}", Dropout(dropout))
        if isinstance(activation, str):
            check_choice("activation", activation, list(_ACTIVATIONS), RuntimeError)
            activation = _ACTIVATIONS[activation]
        self.activation, self.norm_first = activation, norm_first

    def _dropped_(self, number: int, x: Tensor) -> Tensor:
        result: Tensor = getattr(self, f"dropout{number}")(x)
        return result

    def _sa_block(
        self,
        x: Tensor,
        attn_mask: Tensor | None,
        key_padding_mask: Tensor | None,
        is_causal: bool = False,
    ) -> Tensor:
        return self._dropped_(
            1, _attend(self.self_attn, x, x, attn_mask, key_padding_mask, is_causal)
        )

    def _ff_block(self, x: Tensor) -> Tensor:
        hidden = self.dropout(self.activation(self.linear1(x)))
        return self._dropped_(len(self._attentions_) + 1, self.linear2(hidden))

    def _run_(self, x: Tensor, *attentions: Step) -> Tensor:
        for number, step in enumerate([*attentions, self._ff_block], 1):
            norm = getattr(self, f"norm{number}")
            x = x + step(norm(x)) if self.norm_first else norm(x + step(x))
        return x


class TransformerEncoderLayer(_Layer):
    """Self-attention, and then a feed-forward network.

    >>> rushlight.nn.TransformerEncoderLayer(8, 2, 16)(rushlight.ones(5, 1, 8)).shape
    torch.Size([5, 1, 8])
    """

    _attentions_ = ("self_attn",)

    def forward(
        self,
        src: Tensor,
        src_mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        is_causal: bool = False,
    ) -> Tensor:
        mask, padding = _as_floats(
            src, src_mask=src_mask, src_key_padding_mask=src_key_padding_mask
        )
        return self._run_(src, lambda x: self._sa_block(x, mask, padding, is_causal=is_causal))

    def _is_plain_(self) -> bool:
        """Say whether the settings are those with which PyTorch skips padded positions."""
        attention = self.self_attn
        if self.norm_first or not (attention.batch_first and attention._qkv_same_embed_dim):
            return False
        if attention.in_proj_bias is None or attention.num_heads % 2:
            return False
        is_usual = self.activation in (relu, gelu) or isinstance(self.activation, ReLU | GELU)
        return is_usual and self.norm1.eps == self.norm2.eps


class TransformerDecoderLayer(_Layer):
    """Self-attention, attention to an encoder's output, and then a feed-forward network.

    >>> layer = rushlight.nn.TransformerDecoderLayer(8, 2, 16)
    >>> layer(rushlight.ones(3, 1, 8), memory=rushlight.ones(5, 1, 8)).shape
    torch.Size([3, 1, 8])
    """

    _attentions_ = ("self_attn", "multihead_attn")

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Lose an activation module, as PyTorch's copies do: they were trained with ReLU."""
        twin = memo[id(self)] = type(self).__new__(type(self))
        twin.__setstate__(copy.deepcopy(self.__getstate__(), memo))
        if "activation" not in vars(twin):
            vars(twin)["activation"] = relu
            if not isinstance(twin._modules.get("activation"), ReLU):
                warn(
                    "as in PyTorch, a deep copy of a TransformerDecoderLayer, such as those in a "
                    "TransformerDecoder, applies ReLU in place of an activation that is a module; "
                    "pass a function to keep it"
                )
        return twin

    def _mha_block(
        self,
        x: Tensor,
        mem: Tensor,
        attn_mask: Tensor | None,
        key_padding_mask: Tensor | None,
        is_causal: bool = False,
    ) -> Tensor:
        masks = attn_mask, key_padding_mask, is_causal
        return self._dropped_(2, _attend(self.multihead_attn, x, mem, *masks))

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
        tgt_is_causal: bool = False,
        memory_is_causal: bool = False,
    ) -> Tensor:
        own = tgt_mask, tgt_key_padding_mask, tgt_is_causal
        other = memory, memory_mask, memory_key_padding_mask, memory_is_causal
        return self._run_(
            tgt, lambda x: self._sa_block(x, *own), lambda x: self._mha_block(x, *other)
        )


class _Stack(Module):
    def __init__(self, layer: Module, num_layers: int, norm: Module | None) -> None:
        super().__init__()
        self.layers = ModuleList(copy.deepcopy(layer) for _ in range(num_layers))
        self.num_layers, self.norm = num_layers, norm

    def _is_causal_(self, mask: Tensor | None, hint: bool | None) -> bool:
        """Return the hint or, without one, whether the mask hides just the later positions."""
        if hint is not None or mask is None or mask.ndim != 2 or mask.size(0) != mask.size(1):
            return bool(hint)
        causal = Transformer.generate_square_subsequent_mask(len(mask), mask.device)
        return not mask.is_meta and mask.equal(causal.to(mask.dtype))

    def _run_(self, x: Tensor, *args: object, **kwargs: object) -> Tensor:
        for layer in self.layers:
            x = layer(x, *args, **kwargs)
        return x

    def _normed_(self, x: Tensor) -> Tensor:
        return x if self.norm is None else self.norm(x)


class TransformerEncoder(_Stack):
    """Copies of an encoder layer that run in turn, and then an optional norm.

    In `eval` and under `no_grad`, plain `batch_first` layers leave zeros in the padding at the ends
    of the sequences, unless `enable_nested_tensor` is false or there is a `mask`.

    >>> encoder = rushlight.nn.TransformerEncoder(rushlight.nn.TransformerEncoderLayer(8, 2, 16), 3)
    >>> encoder(rushlight.ones(5, 1, 8)).shape
    torch.Size([5, 1, 8])
    """

    def __init__(
        self,
        encoder_layer: Module,
        num_layers: int,
        norm: Module | None = None,
        enable_nested_tensor: bool = True,
        mask_check: bool = True,
    ) -> None:
        super().__init__(encoder_layer, num_layers, norm)
        is_plain = isinstance(encoder_layer, TransformerEncoderLayer) and encoder_layer._is_plain_()
        self.enable_nested_tensor, self.mask_check = enable_nested_tensor, mask_check
        self.use_nested_tensor = enable_nested_tensor and is_plain

    def _zeroes_padding_(self, src: Tensor) -> bool:
        if not self.use_nested_tensor or (first := self.layers[0]).training:
            return False
        return not (is_grad_enabled() and any(t.requires_grad for t in (src, *first.parameters())))

    def forward(
        self,
        src: Tensor,
        mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        is_causal: bool | None = None,
    ) -> Tensor:
        mask, padding = _as_floats(src, mask=mask, src_key_padding_mask=src_key_padding_mask)
        is_causal = self._is_causal_(mask, is_causal)
        x = self._run_(src, src_mask=mask, src_key_padding_mask=padding, is_causal=is_causal)
        if mask is None and padding is not None and src.ndim == 3 and self._zeroes_padding_(src):
            is_padding = padding != 0
            is_all_at_the_ends = (is_padding[:, :-1] <= is_padding[:, 1:]).all()
            x = x.masked_fill((is_padding & is_all_at_the_ends)[..., None], 0)
        return self._normed_(x)


class TransformerDecoder(_Stack):
    """Copies of a decoder layer that run in turn, and then an optional norm.

    >>> decoder = rushlight.nn.TransformerDecoder(rushlight.nn.TransformerDecoderLayer(8, 2, 16), 3)
    >>> decoder(rushlight.ones(3, 1, 8), memory=rushlight.ones(5, 1, 8)).shape
    torch.Size([3, 1, 8])
    """

    def __init__(self, decoder_layer: Module, num_layers: int, norm: Module | None = None) -> None:
        super().__init__(decoder_layer, num_layers, norm)

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> Tensor:
        x = self._run_(
            tgt,
            memory,
            tgt_mask=tgt_mask,
            memory_mask=memory_mask,
            tgt_key_padding_mask=tgt_key_padding_mask,
            memory_key_padding_mask=memory_key_padding_mask,
            tgt_is_causal=self._is_causal_(tgt_mask, tgt_is_causal),
            memory_is_causal=memory_is_causal,
        )
        return self._normed_(x)


class Transformer(Module):
    """An encoder, and a decoder that attends to its output.

    >>> model = rushlight.nn.Transformer(8, 2, 1, 1, 16)
    >>> model(src=rushlight.ones(5, 1, 8), tgt=rushlight.ones(3, 1, 8)).shape
    torch.Size([3, 1, 8])
    """

    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str | Step = relu,
        custom_encoder: Module | None = None,
        custom_decoder: Module | None = None,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        self.d_model, self.nhead, self.batch_first = d_model, nhead, batch_first

        def parts(kind: type[_Layer], count: int) -> tuple[Module, int, Module]:
            settings = dropout, activation, layer_norm_eps, batch_first, norm_first
            layer = kind(d_model, nhead, dim_feedforward, *settings, bias, device, dtype)
            return layer, count, LayerNorm(d_model, layer_norm_eps, True, bias, device, dtype)

        if custom_encoder is None:
            custom_encoder = TransformerEncoder(*parts(TransformerEncoderLayer, num_encoder_layers))
        if custom_decoder is None:
            custom_decoder = TransformerDecoder(*parts(TransformerDecoderLayer, num_decoder_layers))
        self.encoder, self.decoder = custom_encoder, custom_decoder
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        """Give the matrices their initial values. Subclasses override it under this name."""
        for parameter in self.parameters():
            if parameter.ndim > 1:
                xavier_uniform_(parameter)

    def forward(
        self,
        src: Tensor,
        tgt: Tensor,
        src_mask: Tensor | None = None,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
        src_is_causal: bool | None = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> Tensor:
        memory = self.encoder(
            src, mask=src_mask, src_key_padding_mask=src_key_padding_mask, is_causal=src_is_causal
        )
        result: Tensor = self.decoder(
            tgt,
            memory,
            tgt_mask=tgt_mask,
            memory_mask=memory_mask,
            tgt_key_padding_mask=tgt_key_padding_mask,
            memory_key_padding_mask=memory_key_padding_mask,
            tgt_is_causal=tgt_is_causal,
            memory_is_causal=memory_is_causal,
        )
        return result

    @staticmethod
    def generate_square_subsequent_mask(
        sz: int, device: DeviceLike = None, dtype: DType | None = None
    ) -> Tensor:
        """Return the mask that hides later positions.

        >>> rushlight.nn.Transformer.generate_square_subsequent_mask(2)
        tensor([[0., -inf],
                [0., 0.]])
        """
        return full((sz, sz), -math.inf, device=device, dtype=dtype).triu(1)
