"""Dropout, and the other layers that draw random numbers."""

from __future__ import annotations

from ..._core.dtypes import bool_
from ..._core.layout import Shape
from ..._dispatch import in_place, op
from ..._prims import Tensor, cast, composite, is_followed, make_ready, straight_through
from ..checks import check_floating
from ..precision import widen
from .activations import leaky_relu
from .common import check_spatial, deliver

_SELU_FLOOR = -1.7580993408473766


def check_probability(p: float) -> None:
    if not 0 <= p <= 1:
        raise ValueError(f"p is {p}, but it must be a probability from 0 to 1")


@composite
def thinned(input: Tensor, kept: Tensor, *, p: float) -> Tensor:
    """Zero the elements that a bool mask leaves out, and scale up the rest."""
    wide = widen(input)
    gains = cast(kept, wide._spec.dtype) * (1 / (1 - p) if p < 1 else 0.0)
    return cast(wide * gains, input._spec.dtype)


thinned.derivative("input")(lambda grad, kept, p: thinned(grad, kept, p=p))


def _drop(input: Tensor, draws: Shape, p: float, training: bool, inplace: bool) -> Tensor:
    """Drop by a mask of shape `draws`, which is broadcast."""
    check_probability(p)
    if not (training and p and input._spec.numel):
        return input
    if p == 1:
        return deliver(input * input.new_zeros(()), input, inplace)
    check_floating(input._spec.dtype)
    kept = input.new_empty(draws, dtype=bool_).bernoulli_(1 - p)
    if is_followed(input):
        make_ready(kept)  # A byte for each element costs less than drawing them again.
    return deliver(thinned(input, kept, p=p), input, inplace)


def _per_channel(input: Tensor, leading: int) -> Shape:
    return input._spec.shape[:leading] + (1,) * (input.ndim - leading)


@op
def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """In training, zero each element with probability `p`, and scale the rest by `1 / (1 - p)`.

    >>> rushlight.nn.functional.dropout(rushlight.ones(2), 0.5, training=False)
    tensor([1., 1.])
    """
    return _drop(input, input._spec.shape, p, training, inplace)


@op
def dropout1d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Do `dropout` on whole channels of signals.

    >>> rushlight.nn.functional.dropout1d(rushlight.ones(1, 9)).unique().numel()
    1
    """
    check_spatial(input, 1)
    return _drop(input, _per_channel(input, input.ndim - 1), p, training, inplace)


@op
def dropout2d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Do `dropout` on whole channels of images. The first dimension is always the batch.

    >>> rushlight.nn.functional.dropout2d(rushlight.ones(1, 1, 3, 3)).unique().numel()
    1
    """
    return _drop(input, _per_channel(input, 2), p, training, inplace)


@op
def dropout3d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Do `dropout` on whole channels of volumes.

    >>> rushlight.nn.functional.dropout3d(rushlight.ones(1, 2, 2, 2)).unique().numel()
    1
    """
    return _drop(input, _per_channel(input, 2 if input.ndim == 5 else 1), p, training, inplace)


def _drop_alpha(input: Tensor, draws: Shape, p: float, training: bool, inplace: bool) -> Tensor:
    if p == 1 or not (training and p and input._spec.numel):
        return _drop(input, draws, p, training, inplace)
    check_probability(p)
    dtype, wide = check_floating(input._spec.dtype), widen(input)
    kept, gain = (
        wide.new_empty(draws).bernoulli_(1 - p),
        ((_SELU_FLOOR**2 * p + 1) * (1 - p)) ** -0.5,
    )
    shifts = (kept - (1 - p)) * (gain * -_SELU_FLOOR)
    return deliver(cast(wide * (kept * gain) + shifts, dtype), input, inplace)


@op
def alpha_dropout(
    input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False
) -> Tensor:
    """Do `dropout` to the least value of `selu`, and keep a mean of 0 and a variance of 1.

    >>> dropped = rushlight.nn.functional.alpha_dropout(rushlight.randn(100_000), training=True)
    >>> dropped.std().round(decimals=1)
    tensor(1.)
    """
    return _drop_alpha(input, input._spec.shape, p, training, inplace)


@op
def feature_alpha_dropout(
    input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False
) -> Tensor:
    """Do `alpha_dropout` on whole channels. The first dimension is always the batch.

    >>> x = rushlight.ones(1, 1, 9)
    >>> rushlight.nn.functional.feature_alpha_dropout(x, training=True).unique().numel()
    1
    """
    return _drop_alpha(input, _per_channel(input, 2), p, training, inplace)


@op
def rrelu(
    input: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    inplace: bool = False,
) -> Tensor:
    """Do `leaky_relu` with slopes from `lower` to `upper`: random in training, and else halfway.

    >>> rushlight.nn.functional.rrelu(rushlight.tensor([-4.0, 2.0]), 0.25, 0.75)
    tensor([-2.,  2.])
    """
    if not lower <= upper:
        raise RuntimeError(f"lower is {lower}, but it must be at most upper, {upper}")
    if not training:
        return leaky_relu(input, (lower + upper) / 2, inplace)
    dtype, wide = check_floating(input._spec.dtype), widen(input)
    slopes = wide.new_empty(wide.shape).uniform_(lower, upper).masked_fill(wide > 0, 1)
    return deliver(cast(wide * slopes, dtype), input, inplace)


rrelu_ = in_place(rrelu)


@op
def gumbel_softmax(
    logits: Tensor, tau: float = 1, hard: bool = False, eps: float = 1e-10, dim: int = -1
) -> Tensor:
    """Draw a choice along `dim`: one-hot if `hard`, and else softened by the temperature `tau`.

    >>> rushlight.nn.functional.gumbel_softmax(rushlight.tensor([0.0, 99.0]), hard=True)
    tensor([0., 1.])
    """
    dtype, wide = check_floating(logits._spec.dtype), widen(logits)
    scores = (wide - wide.new_empty(wide.shape).exponential_().log()) / tau
    soft = cast(scores.softmax(dim), dtype)
    if not hard:
        return soft
    chosen = logits.new_zeros(logits.shape).scatter(dim, scores.argmax(dim, True), 1)
    return straight_through(chosen, soft)
