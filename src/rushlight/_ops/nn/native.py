"""The layers in the forms that PyTorch has at its top level, which its own functions call.

They take their arguments in other orders, and numbers in place of named choices. As in PyTorch, a
loss is not reduced by default.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..._core.dtypes import bool_
from ..._dispatch import op
from ..._prims import Tensor, cast, constant_in, detached
from . import (
    adaptive_pooling,
    alignment,
    cross_entropies,
    dropping,
    grids,
    layers,
    likelihoods,
    losses,
    margins,
    normalization,
    padding,
    pooling,
)
from . import convolution as convolutions
from .common import Sizes
from .standardizing import row_moments

Maybe = Tensor | None
Triple = tuple[Tensor, Tensor, Tensor]


def _named(name: str, number: int, choices: str = "none mean sum") -> str:
    if number not in range(len(names := choices.split())):
        raise RuntimeError(f"{name} is {number!r}, but it must be the place of one of {names}")
    return names[number]


def _reduction(number: int) -> dict[str, Any]:
    return {"reduction": _named("reduction", number)}


def _dropping(layer: Callable[..., Tensor], inplace: bool) -> Callable[..., Tensor]:
    def drop(input: Tensor, p: float, train: bool) -> Tensor:
        return layer(input, p, train, inplace)

    return drop


dropout, alpha_dropout, feature_dropout, feature_alpha_dropout, *_in_place = (
    _dropping(getattr(dropping, name), inplace)
    for inplace in (False, True)
    for name in ("dropout", "alpha_dropout", "dropout2d", "feature_alpha_dropout")
)
dropout_, alpha_dropout_, feature_dropout_, feature_alpha_dropout_ = _in_place


@op
def native_dropout(input: Tensor, p: float, train: bool | None) -> tuple[Tensor, Tensor]:
    dropping.check_probability(p)
    p = 0 if train is False else p
    kept = input.new_empty(input.shape, dtype=bool_).bernoulli_(1 - p)
    return dropping.thinned(input, kept, p=p), kept


def batch_norm(
    input: Tensor,
    weight: Maybe,
    bias: Maybe,
    running_mean: Maybe,
    running_var: Maybe,
    training: bool,
    momentum: float,
    eps: float,
    cudnn_enabled: bool = True,
) -> Tensor:
    running = running_mean, running_var
    return normalization.batch_norm(input, *running, weight, bias, training, momentum, eps)


def instance_norm(
    input: Tensor,
    weight: Maybe,
    bias: Maybe,
    running_mean: Maybe,
    running_var: Maybe,
    use_input_stats: bool,
    momentum: float,
    eps: float,
    cudnn_enabled: bool = True,
) -> Tensor:
    given = running_mean, running_var, weight, bias
    return normalization.instance_norm(input, *given, use_input_stats, momentum, eps)


def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Maybe = None,
    bias: Maybe = None,
    eps: float = 1e-5,
    cudnn_enabled: bool = True,
) -> Tensor:
    return normalization.group_norm(input, num_groups, weight, bias, eps)


def layer_norm(
    input: Tensor,
    normalized_shape: Sizes,
    weight: Maybe = None,
    bias: Maybe = None,
    eps: float = 1e-5,
    cudnn_enable: bool = True,
) -> Tensor:
    return normalization.layer_norm(input, normalized_shape, weight, bias, eps)


def _statistics(
    input: Tensor, dims: tuple[int, ...], eps: float, shape: Sequence[int], like: Maybe
) -> tuple[Tensor, Tensor]:
    """Return the mean and the inverse of the standard deviation."""
    mean, variance = row_moments(input, dims)
    assert mean is not None
    dtype = (input if like is None else like).dtype
    return cast(mean, dtype).reshape(shape), cast((variance + eps).rsqrt(), dtype).reshape(shape)


@op(updates="running_mean running_var")
def native_batch_norm(
    input: Tensor,
    weight: Maybe,
    bias: Maybe,
    running_mean: Maybe,
    running_var: Maybe,
    training: bool,
    momentum: float,
    eps: float,
    *,
    out: Triple | None = None,
) -> Triple:
    result = batch_norm(input, weight, bias, running_mean, running_var, training, momentum, eps)
    if not training:
        return result, detached(input.new_empty(0)), detached(input.new_empty(0))
    statistics = _statistics(detached(input), (0, *range(2, input.ndim)), eps, (-1,), weight)
    return result, detached(statistics[0]), detached(statistics[1])


@op
def native_layer_norm(
    input: Tensor, normalized_shape: Sequence[int], weight: Maybe, bias: Maybe, eps: float
) -> Triple:
    result = layer_norm(input, normalized_shape, weight, bias, eps)
    first = input.ndim - len(normalized_shape)
    shape = (*input.shape[:first], *[1] * len(normalized_shape))
    statistics = _statistics(detached(input), tuple(range(first, input.ndim)), eps, shape, weight)
    return result, detached(statistics[0]), detached(statistics[1])


@op
def native_group_norm(
    input: Tensor, weight: Maybe, bias: Maybe, N: int, C: int, HxW: int, group: int, eps: float
) -> Triple:
    result = group_norm(input, group, weight, bias, eps)
    groups = input.reshape(N, group, C // group * HxW)
    mean, scale = _statistics(groups, (2,), eps, (N, group), weight)
    return result, constant_in(mean, weight, bias), constant_in(scale, weight, bias)


def convolution(
    input: Tensor,
    weight: Tensor,
    bias: Maybe,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    transposed: bool,
    output_padding: Sizes,
    groups: int,
) -> Tensor:
    if weight.ndim not in (3, 4, 5):
        raise RuntimeError(f"convolution: the weight must be 3-d to 5-d, not {weight.ndim}-d")
    layer: Callable[..., Tensor] = getattr(
        convolutions, f"conv{'_transpose' if transposed else ''}{weight.ndim - 2}d"
    )
    rest = {"output_padding": output_padding} if transposed else {}
    return layer(input, weight, bias, stride, padding, dilation=dilation, groups=groups, **rest)


def embedding(
    weight: Tensor,
    indices: Tensor,
    padding_idx: int = -1,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    padding = None if padding_idx < 0 else padding_idx
    return layers.embedding(indices, weight, padding, None, 2, scale_grad_by_freq, sparse)


def embedding_renorm_(input: Tensor, indices: Tensor, max_norm: float, norm_type: float) -> Tensor:
    layers.embedding(indices, input, None, max_norm, norm_type)
    return input


def constant_pad_nd(input: Tensor, pad: Sequence[int], value: float = 0) -> Tensor:
    return padding.pad(input, pad, "constant", value)


def grid_sampler(
    input: Tensor, grid: Tensor, interpolation_mode: int, padding_mode: int, align_corners: bool
) -> Tensor:
    mode = _named("interpolation_mode", interpolation_mode, "bilinear nearest bicubic")
    edges = _named("padding_mode", padding_mode, "zeros border reflection")
    return grids.grid_sample(input, grid, mode, edges, align_corners)


grid_sampler_2d = grid_sampler_3d = grid_sampler


def adaptive_max_pool1d(input: Tensor, output_size: Sizes) -> Any:
    return adaptive_pooling.adaptive_max_pool1d(input, output_size, True)


def max_pool1d_with_indices(input: Tensor, *args: Any, **kwargs: Any) -> Any:
    return pooling.max_pool1d(input, *args, **kwargs | {"return_indices": True})


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Maybe = None,
    pos_weight: Maybe = None,
    reduction: int = 0,
) -> Tensor:
    return cross_entropies.binary_cross_entropy_with_logits(
        input, target, weight, pos_weight=pos_weight, **_reduction(reduction)
    )


def kl_div(
    input: Tensor, target: Tensor, reduction: int = 0, *, log_target: bool = False
) -> Tensor:
    return losses.kl_div(input, target, log_target=log_target, **_reduction(reduction))


def poisson_nll_loss(
    input: Tensor, target: Tensor, log_input: bool, full: bool, eps: float, reduction: int
) -> Tensor:
    return likelihoods.poisson_nll_loss(
        input, target, log_input, full, eps=eps, **_reduction(reduction)
    )


def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Any,
    target_lengths: Any,
    blank: int = 0,
    reduction: int = 0,
    zero_infinity: bool = False,
) -> Tensor:
    given = log_probs, targets, input_lengths, target_lengths
    return alignment.ctc_loss(*given, blank, _named("reduction", reduction), zero_infinity)


def cosine_embedding_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0.0, reduction: int = 0
) -> Tensor:
    return margins.cosine_embedding_loss(input1, input2, target, margin, **_reduction(reduction))


def hinge_embedding_loss(
    input: Tensor, target: Tensor, margin: float = 1.0, reduction: int = 0
) -> Tensor:
    return margins.hinge_embedding_loss(input, target, margin, **_reduction(reduction))


def margin_ranking_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0.0, reduction: int = 0
) -> Tensor:
    return margins.margin_ranking_loss(input1, input2, target, margin, **_reduction(reduction))


def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2.0,
    eps: float = 1e-6,
    swap: bool = False,
    reduction: int = 0,
) -> Tensor:
    given = anchor, positive, negative
    return margins.triplet_margin_loss(*given, margin, p, eps, swap, **_reduction(reduction))
