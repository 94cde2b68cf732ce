"""The private helpers of `torch.nn` that variants of its layers import."""

from __future__ import annotations

import copy
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

from .._core.dtypes import DType
from .._modules.containers import ModuleList
from .._modules.global_hooks import registration_hooks
from .._modules.heads import additive
from .._modules.module import Module
from .._ops.checks import check_choice
from .._ops.nn.activations import gelu, relu
from .._ops.nn.layers import linear
from .._tensor import Tensor

_global_parameter_registration_hooks = registration_hooks["_parameters"]


def _get_clones(module: Module, N: int) -> ModuleList:
    return ModuleList([copy.deepcopy(module) for _ in range(N)])


def _get_activation_fn(activation: str) -> Callable[[Tensor], Tensor]:
    check_choice("activation", activation, ("relu", "gelu"), RuntimeError)
    return relu if activation == "relu" else gelu


def _addindent(s_: str, numSpaces: int) -> str:
    first, newline, rest = s_.partition("\n")
    return first + newline + textwrap.indent(rest, " " * numSpaces)


def _reverse_repeat_tuple(t: Sequence[int], n: int) -> tuple[int, ...]:
    return tuple(each for each in t[::-1] for _ in range(n))


def _none_or_dtype(input: Tensor | None) -> DType | None:
    return None if input is None else input.dtype


def _canonical_mask(
    mask: Tensor | None,
    mask_name: str,
    other_type: object,
    other_name: str,
    target_type: DType,
    check_other: bool = True,
) -> Tensor | None:
    is_ready = mask is None or mask.is_floating_point()
    return mask if is_ready else additive(mask_name, mask, target_type)  # type: ignore[arg-type]


def _in_projection_packed(
    q: Tensor, k: Tensor, v: Tensor, w: Tensor, b: Tensor | None = None
) -> list[Any]:
    return [*map(linear, (q, k, v), w.chunk(3), [None] * 3 if b is None else b.chunk(3))]
