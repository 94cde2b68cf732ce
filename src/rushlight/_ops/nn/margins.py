"""The losses that ask one score to beat another by a margin."""

from __future__ import annotations

from collections.abc import Callable

from ..._core import dtypes
from ..._dispatch import op, overridable
from ..._prims import Tensor, cast, positions, result_type
from ..checks import check_floating
from ..precision import widen
from .activations import logsigmoid
from .common import check_operand_dtypes
from .distances import pairwise_distance
from .layers import check_classes
from .losses import reduced, reduction_named

_LEAST_SQUARE = 1e-12


def _check_same_rank(*tensors: Tensor) -> None:
    if len({each.ndim for each in tensors}) > 1:
        shapes = ", ".join(str(list(each.shape)) for each in tensors)
        raise RuntimeError(f"the shapes are {shapes}, but they must have as many dimensions")


@op
def margin_ranking_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Return how far `input1` is from leading by `margin`, or `input2` where the target is -1.

    >>> one = rushlight.ones(1)
    >>> rushlight.nn.functional.margin_ranking_loss(one, one * 3, one, margin=0.5)
    tensor(2.5000)
    """
    reduction = reduction_named(reduction, size_average, reduce)
    _check_same_rank(input1, input2, target)
    losses = (-widen(target) * (widen(input1) - widen(input2)) + margin).clamp(min=0)
    return reduced(losses, reduction, result_type(input1, input2, target, margin))


@op
def hinge_embedding_loss(
    input: Tensor,
    target: Tensor,
    margin: float = 1.0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Return each distance whose target is 1, and where that is -1, how far it is below `margin`.

    >>> distances, target = rushlight.tensor([0.25, 0.25]), rushlight.tensor([1, -1])
    >>> rushlight.nn.functional.hinge_embedding_loss(distances, target, reduction="none")
    tensor([0.2500, 0.7500])
    """
    reduction, wide = reduction_named(reduction, size_average, reduce), widen(input)
    losses = (margin - wide).clamp(min=0).where(target != 1, 0) + wide.where(target != -1, 0)
    return reduced(losses, reduction, result_type(input, float(margin)))


@op
def cosine_embedding_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Return 1 less each pair's cosine or, where the target is -1, how far that is above `margin`.

    >>> first, second = rushlight.tensor([1.0, 0.0]), rushlight.tensor([3.0, 4.0])
    >>> rushlight.nn.functional.cosine_embedding_loss(first, second, rushlight.tensor(1))
    tensor(0.4000)
    """
    reduction = reduction_named(reduction, size_average, reduce)
    if target.ndim > 1 or not input1.ndim == input2.ndim == target.ndim + 1:
        raise RuntimeError(
            f"the inputs have shapes {list(input1.shape)} and {list(input2.shape)}, and the target "
            f"{list(target.shape)}, but there must be a target for each vector, or batch of them"
        )
    first, second = widen(input1), widen(input2)
    squares = [(each * each).sum(-1) + _LEAST_SQUARE for each in (first, second)]
    cosines = (first * second).sum(-1) / (squares[0] * squares[1]).sqrt()
    losses = (1 - cosines).where(
        target == 1, (cosines - margin).clamp(min=0).where(target == -1, 0)
    )
    return reduced(losses, reduction, result_type(input1, input2, 1.0))


def check_margin(margin: float) -> None:
    if margin <= 0:
        raise ValueError(f"margin is {margin}, but it must be positive")


def _triplet_losses(
    distance: Callable[..., Tensor], triplet: tuple[Tensor, ...], margin: float, swap: bool
) -> Tensor:
    check_margin(margin)
    _check_same_rank(*triplet)
    anchor, positive, negative = triplet
    near, far = distance(anchor, positive), distance(anchor, negative)
    far = far.minimum(distance(positive, negative)) if swap else far
    return (margin + near - far).clamp(min=0)


@op
def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2,
    eps: float = 1e-6,
    swap: bool = False,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Return how far `negative` is from being further from the anchor than `positive` by `margin`.

    With `swap`, its distance from `positive` counts if that is less.

    >>> anchor, positive, negative = rushlight.tensor([[0.0], [2.0], [-1.0]])
    >>> rushlight.nn.functional.triplet_margin_loss(anchor, positive, negative, eps=0)
    tensor(2.)
    """
    reduction, triplet = (
        reduction_named(reduction, size_average, reduce),
        (anchor, positive, negative),
    )
    wide = tuple(map(widen, triplet))
    losses = _triplet_losses(lambda a, b: pairwise_distance(a, b, p, eps), wide, margin, swap)
    return reduced(losses, reduction, result_type(*triplet, 1.0).to_real())


@overridable
def triplet_margin_with_distance_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    *,
    distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: str = "mean",
) -> Tensor:
    """Do `triplet_margin_loss` with any distance, which may have parameters of its own.

    >>> triplet, loss = rushlight.tensor([0.0, 2.0, -1.0]), rushlight.nn.functional
    >>> loss.triplet_margin_with_distance_loss(*triplet, distance_function=rushlight.dist)
    tensor(2.)
    """
    triplet = anchor, positive, negative
    if distance_function is None:
        return triplet_margin_loss(*triplet, margin, swap=swap, reduction=reduction)
    losses = _triplet_losses(distance_function, triplet, margin, swap)
    return reduced(losses, reduction_named(reduction), losses.dtype)


@op
def soft_margin_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Return the logistic loss of scores whose targets are 1 or -1.

    >>> rushlight.nn.functional.soft_margin_loss(rushlight.zeros(1), rushlight.ones(1))
    tensor(0.6931)
    """
    reduction, dtype = reduction_named(reduction, size_average, reduce), check_floating(input.dtype)
    return reduced(-logsigmoid(widen(input) * target.expand_as(input)), reduction, dtype)


@op
def multilabel_soft_margin_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Return `binary_cross_entropy_with_logits`, averaged over the last dimension first.

    >>> scores, target = rushlight.zeros(1, 2), rushlight.tensor([[1, 0]])
    >>> rushlight.nn.functional.multilabel_soft_margin_loss(scores, target)
    tensor(0.6931)
    """
    reduction, scores = reduction_named(reduction, size_average, reduce), widen(input)
    losses = (widen(target) - 1) * logsigmoid(-scores) - widen(target) * logsigmoid(scores)
    losses = losses if weight is None else losses * weight
    dtype = result_type(input, target, *[] if weight is None else [weight])
    return reduced(losses.sum(-1) / input.size(-1), reduction, dtype)


def _rows_of_scores(input: Tensor, target: Tensor) -> Tensor:
    check_floating(input.dtype)
    if input.ndim > 2 or (input.ndim and not input.size(-1)):
        raise RuntimeError(
            f"the input has shape {list(input.shape)}, but it must be some classes' scores, or a "
            "batch of them"
        )
    if target.dtype is not dtypes.int64:
        raise RuntimeError(f"the target has type {target.dtype}, but it must be int64")
    return widen(input)[(None,) * (2 - input.ndim)]


def check_power_and_weight(p: int, weight: Tensor | None) -> None:
    if p not in (1, 2):
        raise ValueError(f"p is {p}, but it must be 1 or 2")
    if weight is not None and weight.ndim != 1:
        raise ValueError(f"the weight has shape {list(weight.shape)}, but it must be 1-d")


@op
def multi_margin_loss(
    input: Tensor,
    target: Tensor,
    p: int = 1,
    margin: float = 1.0,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Return how far the target's score is from leading each other by `margin`, to the power `p`.

    >>> scores, target = rushlight.tensor([[1.0, 2.0]]), rushlight.tensor([0])
    >>> rushlight.nn.functional.multi_margin_loss(scores, target)
    tensor(1.)
    """
    check_power_and_weight(p, weight)
    reduction, scores = (
        reduction_named(reduction, size_average, reduce),
        _rows_of_scores(input, target),
    )
    rows, count = scores.shape
    if target.ndim > 1 or target.numel() != rows or (weight is not None and len(weight) != count):
        raise RuntimeError(
            f"the input has shape {list(input.shape)}, so it needs a vector of {rows} targets, and "
            f"{count} weights if any"
        )
    check_operand_dtypes(input, weight=weight)
    check_classes("target", target, count, RuntimeError)
    classes = target.view(rows, 1)
    shortfalls = margin - scores.gather(1, classes) + scores
    shortfalls = shortfalls.where((shortfalls > 0) & (positions(count) != classes), 0)
    losses = (shortfalls if p == 1 else shortfalls * shortfalls).sum(1) / count
    losses = losses if weight is None else losses * weight[classes[:, 0]]
    return reduced(losses.view(target.shape), reduction, input.dtype)


@op
def multilabel_margin_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Return how far each target class is from leading each other class by 1.

    A row of `target` lists its classes, up to the first -1.

    >>> scores, target = rushlight.tensor([1.0, 2.0]), rushlight.tensor([0, -1])
    >>> rushlight.nn.functional.multilabel_margin_loss(scores, target)
    tensor(1.)
    """
    reduction, scores = (
        reduction_named(reduction, size_average, reduce),
        _rows_of_scores(input, target),
    )
    if target.shape != input.shape and not (
        input.ndim < 2 > target.ndim and target.numel() == scores.numel()
    ):
        raise RuntimeError(
            f"the target has shape {list(target.shape)}, but it must be {list(input.shape)}"
        )
    listed, count = target.reshape(scores.shape), scores.size(1)
    check_classes("target", listed, count, RuntimeError, listed != -1)
    is_listed = (listed < 0).cumsum(1) == 0
    classes = listed.where(is_listed, 0)
    is_other = (
        listed.new_zeros(listed.shape).scatter_add(1, classes, cast(is_listed, listed.dtype)) == 0
    )
    shortfalls = 1 - scores.gather(1, classes)[:, :, None] + scores[:, None]
    counts = (shortfalls > 0) & is_listed[:, :, None] & is_other[:, None]
    losses = shortfalls.where(counts, 0).sum((1, 2)) / count
    return reduced(losses.view(input.shape[:-1]), reduction, input.dtype)
