"""Losses. `reduction` is "mean", "sum" or "none"; `size_average` and `reduce` are its old form."""

from __future__ import annotations

import math
from collections.abc import Callable

from ..._core import dtypes, promotion
from ..._core.dtypes import DType
from ..._core.spec import Spec
from ..._dispatch import op
from ..._prims import (
    Tensor,
    broadcast,
    cast,
    composite,
    detached,
    linear_in,
    positions,
    result_type,
    warn,
)
from ..._prims.ranges import Range, check_range
from ..checks import check_choice, check_floating
from ..indexing.keys import index_type
from ..precision import widen
from ..totals import total
from .activations import logsigmoid
from .common import along, check_operand_dtypes
from .layers import check_classes

_LEAST_VARIANCE = 1e-12  # PyTorch's, which keeps a gradient finite at a probability of 0 or 1.


def modern_reduction(name: str, size_average: bool | None, reduce: bool | None) -> str:
    if size_average is not None or reduce is not None:
        name = "none" if reduce is False else "sum" if size_average is False else "mean"
        warn(f"size_average and reduce are deprecated; pass reduction={name!r}")
    return name


def reduction_named(name: str, size_average: bool | None = None, reduce: bool | None = None) -> str:
    name = modern_reduction(name, size_average, reduce)
    check_choice("reduction", name, ("mean", "sum", "none"))
    return name


def _reduced(losses: Tensor, reduction: str, dtype: DType, weights: Tensor | None = None) -> Tensor:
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


def _weighted(losses: Tensor, weight: Tensor | None) -> Tensor:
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
    return _reduced(_weighted(difference.abs(), weight), reduction, dtype.to_real(), weight)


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
    return _reduced(_weighted(difference * difference, weight), reduction, dtype, weight)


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
    return _reduced(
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
    losses = _weighted(_smoothed(difference, beta=delta) * delta, weight)
    return _reduced(losses, reduction_named(reduction), dtype)


def _check_same_shape(input: Tensor, target: Tensor) -> None:
    if input._spec.shape != target._spec.shape:
        raise ValueError(
            f"the target has shape {list(target.shape)}, but it must be {list(input.shape)}"
        )


@composite
def _of_probabilities(p: Tensor, q: Tensor) -> Tensor:
    return (q - 1) * (-p).log1p().clamp(min=-100) - q * p.log().clamp(min=-100)


_of_probabilities.derivative("p")(
    lambda grad, p, q: grad * ((p - q) / ((1 - p) * p).clamp(min=_LEAST_VARIANCE))
)
_of_probabilities.derivative("q")(lambda grad, p: -grad * p.logit())


@composite
def _of_logits(logits: Tensor, q: Tensor, favour: Tensor | None) -> Tensor:
    return (1 - q) * logits - _weighted(logsigmoid(logits), _emphasis(q, favour))


def _emphasis(q: Tensor, favour: Tensor | None) -> Tensor | None:
    return None if favour is None else (favour - 1) * q + 1


@_of_logits.derivative("logits")
def _for_logits(grad: Tensor, logits: Tensor, q: Tensor, favour: Tensor | None) -> Tensor:
    return grad * (_weighted(logits.sigmoid(), _emphasis(q, favour)) - _weighted(q, favour))


@_of_logits.derivative("q")
def _for_targets(grad: Tensor, logits: Tensor, favour: Tensor | None) -> Tensor:
    return -grad * (logits if favour is None else logits + logsigmoid(logits) * (favour - 1))


_of_logits.derivative("favour")(lambda grad, logits, q: -grad * q * logsigmoid(logits))


@op
def binary_cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Return the cross entropy of probabilities, taking no logarithm as less than -100.

    >>> rushlight.nn.functional.binary_cross_entropy(rushlight.tensor([0.5]), rushlight.ones(1))
    tensor(0.6931)
    """
    reduction = reduction_named(reduction, size_average, reduce)
    _check_same_shape(input, target)
    check_operand_dtypes(input, target=target)
    dtype = check_floating(input._spec.dtype)
    for name, tensor in ("input", input), ("target", target):
        complaint = f"the {name} has {{}}, outside 0 to 1"
        check_range(widen(tensor), Range(0, 1, RuntimeError, complaint))
    losses = _of_probabilities(widen(input), widen(target))
    weight = None if weight is None else broadcast(weight, losses._spec.shape)
    return _reduced(_weighted(losses, weight), reduction, dtype)


@op
def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """Return `binary_cross_entropy` of `sigmoid(input)`, without overflow.

    >>> logits, target = rushlight.zeros(1), rushlight.ones(1)
    >>> rushlight.nn.functional.binary_cross_entropy_with_logits(logits, target)
    tensor(0.6931)
    """
    reduction = reduction_named(reduction, size_average, reduce)
    _check_same_shape(input, target)
    dtype, favour = (
        check_floating(target._spec.dtype),
        None if pos_weight is None else widen(pos_weight),
    )
    losses = _weighted(_of_logits(widen(input), widen(target), favour), weight)
    if losses._spec.shape != input._spec.shape:
        raise RuntimeError(
            f"weight and pos_weight must broadcast to the input's shape {list(input.shape)}, but "
            f"they enlarge it to {list(losses.shape)}"
        )
    return _reduced(losses, reduction, dtype)


def _class_dim(input: Tensor, weight: Tensor | None) -> int:
    check_floating(input._spec.dtype)
    if not input.ndim:
        raise ValueError("the input is 0-d, but it needs a dimension of classes")
    dim = min(input.ndim - 1, 1)
    check_operand_dtypes(input, weight=weight)
    if weight is not None and weight._spec.shape != (input.size(dim),):
        raise RuntimeError(
            f"the weight has shape {list(weight.shape)}, but there are {input.size(dim)} classes"
        )
    return dim


@composite
def _picked(wide: Tensor, stored: Tensor, classes: Tensor, *, dim: int) -> Tensor:
    """Read from `stored`, but give the gradient to its `wide` form, so that it is rounded once."""
    return widen(stored.gather(dim, classes))


@_picked.derivative("wide")
def _of_picked(grad: Tensor, classes: Tensor, wide_spec: Spec, dim: int) -> Tensor:
    """Unlike a scatter, this fuses with the gradient of a softmax."""
    count = wide_spec.shape[dim]
    dtype = dtypes.int32 if count < 1 << 31 else dtypes.int64
    return grad.where(along(positions(count, dtype), dim, classes.ndim) == cast(classes, dtype), 0)


def _pick_targets(
    input: Tensor, wide: Tensor, dim: int, target: Tensor, weight: Tensor | None, ignore_index: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Return each target's score and its weight, and where the targets count, all keeping `dim`."""
    shape = input._spec.shape[:dim] + input._spec.shape[dim + 1 :]
    if target._spec.shape != shape and (shape or target._spec.shape != (1,)):
        error = RuntimeError if target._spec.shape[:1] == shape[:1] else ValueError
        raise error(f"the target has shape {list(target.shape)}, but it must be {list(shape)}")
    if index_type(target) not in (dtypes.int64, dtypes.uint8):
        raise RuntimeError(f"the target has type {target.dtype}, but it must be int64 or uint8")
    classes = cast(target, dtypes.int64).view(shape).unsqueeze(dim)
    counts = classes != ignore_index
    check_classes("target", classes, input.size(dim), IndexError, counts)
    if not input.size(dim):  # There is no class 0 for an ignored target to read.
        nothing = widen(input.new_zeros(classes.shape))
        return nothing, nothing, counts
    classes = classes.where(counts, 0)
    scores = _picked(wide, detached(input), classes, dim=dim)
    weights = cast(counts, scores.dtype) if weight is None else weight[classes].where(counts, 0)
    return scores, weights, counts


@op
def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Return minus the log-probabilities of the target classes, weighted by class.

    >>> rushlight.nn.functional.nll_loss(rushlight.tensor([[-2.0, -0.5]]), rushlight.tensor([1]))
    tensor(0.5000)
    """
    reduction, dim = reduction_named(reduction, size_average, reduce), _class_dim(input, weight)
    scores, weights, counts = _pick_targets(input, widen(input), dim, target, weight, ignore_index)
    losses = (-linear_in(scores, input) * weights).where(counts, 0).squeeze(dim).contiguous()
    return _reduced(losses, reduction, input._spec.dtype, weights)


def _surprise(logits: Tensor, dim: int) -> Callable[[Tensor], Tensor]:
    """Return `-log_softmax` as a function of some of the logits, so the rest are never stored."""
    if not logits.size(dim):
        return lambda chosen: chosen
    highest = detached(logits).amax(dim, True)
    log_total = total((logits - highest).exp(), (dim,), True).log()
    return lambda chosen: log_total - (chosen - highest)


@op
def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """Return the cross entropy of (batch, classes, ...) logits with classes or probabilities.

    `label_smoothing` moves that share of each target to the uniform distribution.

    >>> rushlight.nn.functional.cross_entropy(rushlight.zeros(1, 4), rushlight.tensor([2]))
    tensor(1.3863)
    """
    reduction, dim = reduction_named(reduction, size_average, reduce), _class_dim(input, weight)
    if label_smoothing > 1:
        raise RuntimeError(f"label_smoothing is {label_smoothing}, but it must be at most 1")
    dtype, logits, smoothing = input._spec.dtype, widen(input), max(label_smoothing, 0.0)
    surprise, share = _surprise(logits, dim), smoothing / max(input.size(dim), 1)
    by_class = None if weight is None else along(weight, dim, input.ndim)
    if target._spec.shape == input._spec.shape:
        if not target._spec.dtype.is_floating_point or ignore_index >= 0:
            raise RuntimeError(
                "a target with the input's shape holds probabilities, so it needs a floating-point "
                f"type and no ignore_index, but those are {target.dtype} and {ignore_index}"
            )
        mixed = widen(target) * (1 - smoothing) + share
        losses = total(_weighted(surprise(logits) * mixed, by_class), (dim,))
        if reduction == "mean" and not input._spec.numel:
            losses = losses.new_empty(0)  # A mean over no classes is NaN too.
        return _reduced(losses, reduction, promotion.promote_types(dtype, target.dtype))
    scores, weights, counts = _pick_targets(input, logits, dim, target, weight, ignore_index)
    losses = surprise(scores) * weights
    if smoothing:
        spread = total(_weighted(surprise(logits), by_class), (dim,), True)
        losses = losses * (1 - smoothing) + spread * share
    loss = _reduced(losses.where(counts, 0).squeeze(dim).contiguous(), reduction, dtype, weights)
    return loss * math.nan if smoothing and not input.size(dim) else loss  # No class can share it.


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
    return _reduced(losses, reduction, dtype)
