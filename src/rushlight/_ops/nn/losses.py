"""Losses. `reduction` is "mean", "sum" or "none"; `size_average` and `reduce` are its old form."""

from __future__ import annotations

from ..._core import promotion
from ..._core.dtypes import DType
from ..._dispatch import op
from ..._prims import (
    Tensor,
    cast,
    composite,
    result_type,
    warn,
)
from ..checks import check_choice, check_floating
from ..precision import widen


def modern_reduction(name: str, size_average: bool | None, reduce: bool | None) -> str:
    if size_average is not None or reduce is not None:
        name = "none" if reduce is False else "sum" if size_average is False else "mean"
        warn(f"size_average and reduce are deprecated; pass reduction={name!r}")
    return name


def reduction_named(name: str, size_average: bool | None = None, reduce: bool | None = None) -> str:
    name = modern_reduction(name, size_average, reduce)
    check_choice("reduction", name, ("mean", "sum", "none"))
    return name


def reduced(losses: Tensor, reduction: str, dtype: DType, weights: Tensor | None = None) -> Tensor:
    """Reduce the losses. The mean divides by the sum of `weights`, which they already include."""
    if reduction == "mean":
        losses = losses.mean() if weights is None else losses.sum() / widen(weights).sum()
    return cast(losses.sum() if reduction == "sum" else losses, dtype)


def _difference(input: Tensor, target: Tensor, weight: Tensor | None) -> tuple[Tensor, DType]:
    """Return the widened difference, and the type of a loss that is made from it."""
    if input._spec.shape != target._spec.shape:
        warn(
            f"the input has shape {list(input.shape)} and the target {list(target.shape)}, so they "
            "are broadcast, which is likely to be a mistake"
        )
    if weight is not None and weight._spec.shape != input._spec.shape:
        raise ValueError(
            f"the weight has shape {list(weight.shape)}, but it must be {list(input.shape)}"
        )
    dtype = result_type(input, target)
    difference = widen(cast(input, dtype)) - widen(cast(target, dtype))
    return difference, dtype if weight is None else promotion.promote_types(dtype, weight.dtype)


def weighted(losses: Tensor, weight: Tensor | None) -> Tensor:
    return losses if weight is None else losses * weight


@op
def l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """Return the mean absolute difference.

    >>> rushlight.nn.functional.l1_loss(rushlight.tensor([1.0, -3.0]), rushlight.zeros(2))
    tensor(2.)
    """
    reduction = reduction_named(reduction, size_average, reduce)
    difference, dtype = _difference(input, target, weight)
    return reduced(weighted(difference.abs(), weight), reduction, dtype.to_real(), weight)


@op
def mse_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """Return the mean squared difference.

    >>> rushlight.nn.functional.mse_loss(rushlight.tensor([1.0, -3.0]), rushlight.zeros(2))
    tensor(5.)
    """
    reduction = reduction_named(reduction, size_average, reduce)
    difference, dtype = _difference(input, target, weight)
    check_floating(difference._spec.dtype)
    return reduced(weighted(difference * difference, weight), reduction, dtype, weight)


@composite
def _smoothed(difference: Tensor, *, beta: float) -> Tensor:
    check_floating(difference._spec.dtype)
    size = difference.abs()
    return (0.5 * size * size / beta).where(size < beta, size - 0.5 * beta)


@_smoothed.derivative("difference")
def _of_smoothed(grad: Tensor, difference: Tensor, beta: float) -> Tensor:
    slopes = difference.sgn()
    return grad * (slopes.where(difference.abs() >= beta, difference / beta) if beta else slopes)


@op
def smooth_l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> Tensor:
    """Return a loss that is quadratic for differences below `beta`, and has slope 1 above it.

    >>> rushlight.nn.functional.smooth_l1_loss(rushlight.tensor([0.5, 3.0]), rushlight.zeros(2))
    tensor(1.3125)
    """
    if beta < 0:
        raise RuntimeError(f"beta is {beta}, but it must not be negative")
    difference, dtype = _difference(input, target, None)
    return reduced(
        _smoothed(difference, beta=beta), reduction_named(reduction, size_average, reduce), dtype
    )


@op
def huber_loss(
    input: Tensor,
    target: Tensor,
    reduction: str = "mean",
    delta: float = 1.0,
    weight: Tensor | None = None,
) -> Tensor:
    """Return `smooth_l1_loss` with `beta=delta`, times `delta`.

    >>> rushlight.nn.functional.huber_loss(rushlight.tensor([3.0]), rushlight.zeros(1), delta=2.0)
    tensor(4.)
    """
    if delta <= 0:
        raise RuntimeError(f"delta is {delta}, but it must be positive")
    difference, dtype = _difference(input, target, weight)
    losses = weighted(_smoothed(difference, beta=delta) * delta, weight)
    return reduced(losses, reduction_named(reduction), dtype)


@op
def kl_div(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    log_target: bool = False,
) -> Tensor:
    """Return how far the log-probabilities `input` are from the probabilities `target`.

    The reduction "batchmean" gives the Kullback-Leibler divergence, averaged over the batch.

    >>> halves, sure = rushlight.tensor([[0.5, 0.5]]), rushlight.tensor([[1.0, 0.0]])
    >>> rushlight.nn.functional.kl_div(halves.log(), sure, reduction="batchmean")
    tensor(0.6931)
    """
    by_batch = reduction == "batchmean" and size_average is None and reduce is None
    reduction = "sum" if by_batch else reduction_named(reduction, size_average, reduce)
    check_floating(input._spec.dtype)
    check_floating(target._spec.dtype)
    dtype, input, target = result_type(input, target), widen(input), widen(target)
    losses = (
        target.exp() * (target - input) if log_target else target.xlogy(target) - target * input
    )
    if by_batch and input.ndim:
        return cast(losses.sum() / input.shape[0], dtype)
    return reduced(losses, reduction, dtype)
