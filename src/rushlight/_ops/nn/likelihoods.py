"""The losses that are minus a log-likelihood of counts, measurements or a layer's classes."""

from __future__ import annotations

import math
from typing import Any

from ..._dispatch import op, overridable
from ..._prims import Tensor, check_none, detached, result_type
from ..precision import widen
from .cross_entropies import cross_entropy
from .layers import linear
from .losses import reduced, reduction_named


@op
def poisson_nll_loss(
    input: Tensor,
    target: Tensor,
    log_input: bool = True,
    full: bool = False,
    size_average: bool | None = None,
    eps: float = 1e-8,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Return the loss of some counts, given their rates' logarithms or else the rates.

    If `full`, it includes Stirling's estimate of the term that depends only on the counts.

    >>> rushlight.nn.functional.poisson_nll_loss(rushlight.ones(1), rushlight.full((1,), 2.0))
    tensor(0.7183)
    """
    reduction = reduction_named(reduction, size_average, reduce)
    dtype = result_type(input, target, 1.0)
    rates, counts = widen(input, dtype), widen(target, dtype)
    losses = rates.exp() - counts * rates if log_input else rates - counts * (rates + eps).log()
    if full:
        stirling = counts * counts.log() - counts + 0.5 * (2 * math.pi * counts).log()
        losses = losses + stirling.masked_fill(counts <= 1, 0)
    return reduced(losses, reduction, dtype)


def _refuse_variance(*arrays: Any) -> None:
    raise ValueError("var has a negative element")


def _variances(input: Tensor, var: Tensor | float) -> Tensor:
    if not isinstance(var, Tensor):
        if var < 0:
            _refuse_variance()
        return input.new_full((), var)
    check_none(var < 0, _refuse_variance, var)
    if input.ndim and var.shape == input.shape[:-1]:
        return var.unsqueeze(-1)
    shared = [own for own, whole in zip(var.shape, input.shape, strict=False) if own != whole]
    if var.ndim != input.ndim or shared not in ([], [1]):
        raise ValueError(
            f"var has shape {list(var.shape)}, but it must be {list(input.shape)}, or that with "
            "one size 1, or without the last"
        )
    return var


@op
def gaussian_nll_loss(
    input: Tensor,
    target: Tensor,
    var: Tensor | float,
    full: bool = False,
    eps: float = 1e-6,
    reduction: str = "mean",
) -> Tensor:
    """Return the loss of some measurements, given their means and variances.

    A variance counts as at least `eps`, but has a gradient all the same.

    >>> rushlight.nn.functional.gaussian_nll_loss(rushlight.zeros(1), rushlight.ones(1), var=1.0)
    tensor(0.5000)
    """
    reduction, variances = reduction_named(reduction), _variances(input, var)
    dtype, wide = result_type(input, target, variances), widen(variances)
    wide = wide.where(~(wide < eps), wide - detached(wide) + eps)
    difference = widen(input) - widen(target)
    losses = 0.5 * (wide.log() + difference * difference / wide)
    return reduced(losses + 0.5 * math.log(2 * math.pi) if full else losses, reduction, dtype)


@overridable
def linear_cross_entropy(
    input: Tensor,
    linear_weight: Tensor,
    target: Tensor,
    *,
    linear_bias: Tensor | None = None,
    weight: Tensor | None = None,
    reduction: str = "mean",
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
    options: Any = None,
) -> Tensor:
    """Return `cross_entropy` of a `linear` layer's logits. The weight is (classes, ..., features).

    `options` is accepted, but the logits are always made whole.

    >>> x, weight = rushlight.ones(1, 3), rushlight.zeros(4, 3)
    >>> rushlight.nn.functional.linear_cross_entropy(x, weight, rushlight.tensor([2]))
    tensor(1.3863)
    """
    classes = linear_weight.shape[:-1]
    if input.ndim not in (1, 2) or not classes or (input.ndim == 1 < len(classes)):
        raise RuntimeError(
            f"linear_cross_entropy: the input has shape {list(input.shape)} and the weight "
            f"{list(linear_weight.shape)}, but they must be (batch, features) and (classes, ..., "
            "features), or a vector and a matrix"
        )
    if linear_bias is not None and linear_bias.shape != classes:
        raise RuntimeError(f"linear_cross_entropy: linear_bias must have shape {list(classes)}")
    if ignore_index is not None and target.is_floating_point():
        raise RuntimeError("linear_cross_entropy: ignore_index needs a target of classes")
    bias = None if linear_bias is None else linear_bias.flatten()
    return cross_entropy(
        linear(input, linear_weight.flatten(0, -2), bias).unflatten(-1, classes),
        target,
        weight,
        ignore_index=-100 if ignore_index is None else ignore_index,
        reduction=reduction,
        label_smoothing=label_smoothing,
    )
