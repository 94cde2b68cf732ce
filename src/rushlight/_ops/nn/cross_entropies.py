"""The losses of classifiers: cross entropies, from probabilities or from logits."""

from __future__ import annotations

import math
from collections.abc import Callable

from ..._core import dtypes, promotion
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
)
from ..._prims.ranges import Range, check_range
from ..checks import check_floating
from ..indexing.keys import index_type
from ..precision import widen
from ..totals import total
from .activations import logsigmoid
from .common import along, check_operand_dtypes
from .layers import check_classes
from .losses import reduced, reduction_named, weighted

_LEAST_VARIANCE = 1e-12  # PyTorch's, which keeps a gradient finite at a probability of 0 or 1.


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
    return (1 - q) * logits - weighted(logsigmoid(logits), _emphasis(q, favour))


def _emphasis(q: Tensor, favour: Tensor | None) -> Tensor | None:
    return None if favour is None else (favour - 1) * q + 1


@_of_logits.derivative("logits")
def _for_logits(grad: Tensor, logits: Tensor, q: Tensor, favour: Tensor | None) -> Tensor:
    return grad * (weighted(logits.sigmoid(), _emphasis(q, favour)) - weighted(q, favour))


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
    return reduced(weighted(losses, weight), reduction, dtype)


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
    losses = weighted(_of_logits(widen(input), widen(target), favour), weight)
    if losses._spec.shape != input._spec.shape:
        raise RuntimeError(
            f"weight and pos_weight must broadcast to the input's shape {list(input.shape)}, but "
            f"they enlarge it to {list(losses.shape)}"
        )
    return reduced(losses, reduction, dtype)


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
    return reduced(losses, reduction, input._spec.dtype, weights)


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
        losses = total(weighted(surprise(logits) * mixed, by_class), (dim,))
        if reduction == "mean" and not input._spec.numel:
            losses = losses.new_empty(0)  # A mean over no classes is NaN too.
        return reduced(losses, reduction, promotion.promote_types(dtype, target.dtype))
    scores, weights, counts = _pick_targets(input, logits, dim, target, weight, ignore_index)
    losses = surprise(scores) * weights
    if smoothing:
        spread = total(weighted(surprise(logits), by_class), (dim,), True)
        losses = losses * (1 - smoothing) + spread * share
    loss = reduced(losses.where(counts, 0).squeeze(dim).contiguous(), reduction, dtype, weights)
    return loss * math.nan if smoothing and not input.size(dim) else loss  # No class can share it.
