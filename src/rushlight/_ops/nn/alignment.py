"""The connectionist temporal classification loss, after Graves and others (2006).

A target of n labels has 2n + 1 *states*: its labels, with a blank before, between and after them.
An alignment stays in a state or goes to the next, and may skip a blank between labels that differ.
Each time step is one op over every state of every sequence.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from ..._core import dtypes
from ..._core.device import NoDataError
from ..._core.dtypes import Array
from ..._dispatch import op
from ..._prims import Tensor, cast, check, composite, is_batched, make_ready, positions
from ..checks import check_floating
from ..creation import tensor
from ..precision import widen
from ..shaping import cat, stack
from .layers import check_classes
from .losses import reduction_named
from .padding import pad

Lengths = Tensor | Sequence[int] | int

_NEVER = -1e30  # The logarithm of 0. With infinity, a second derivative would be NaN.


@op
def _advance(totals: Tensor, scores: Tensor, skips: Tensor) -> Tensor:
    earlier = pad(totals, (2, 0), value=_NEVER)
    totals = totals.logaddexp(earlier[:, 1:-1]).logaddexp(earlier[:, :-2] + skips) + scores
    make_ready(totals)  # Each is read thrice by the next step, so fusing them would not pay.
    return totals


def _sweep(scores: Tensor, labels: Tensor, first: Tensor | int) -> list[Tensor]:
    """Return the log-probability of each state at each time, having set out from `first`."""
    repeats = labels == pad(labels, (2, 0), value=-1)[:, :-2]
    zeros = scores.new_zeros(labels.shape)
    skips, totals = zeros.masked_fill(repeats, _NEVER), []
    latest = zeros.masked_fill(positions(labels.size(1)) != first, _NEVER)
    for each in scores.unbind():
        totals.append(latest := _advance(latest, each, skips))
    return totals


def _state_scores(log_probs: Tensor, labels: Tensor, is_live: Tensor, ends: Tensor) -> Tensor:
    """Return (time + 1, batch, states). After its input, a sequence must be in its last state."""
    states = positions(labels.size(1))
    scores = log_probs.gather(2, labels.expand(len(log_probs), -1, -1)).clamp(min=_NEVER)
    resting = scores.new_zeros(labels.shape).masked_fill(states != ends, _NEVER)
    return cat([scores.masked_fill(states > ends, _NEVER).where(is_live, resting), resting[None]])


@composite
def _surprise(
    log_probs: Tensor, labels: Tensor, is_live: Tensor, ends: Tensor, *, zero_infinity: bool
) -> Tensor:
    last = _sweep(_state_scores(log_probs, labels, is_live, ends), labels, 0)[-1]
    total = last.gather(1, ends)[:, 0]
    return (-total).masked_fill(total < _NEVER / 2, 0 if zero_infinity else math.inf)


@_surprise.derivative("log_probs")
def _of_surprise(
    grad: Tensor,
    log_probs: Tensor,
    labels: Tensor,
    is_live: Tensor,
    ends: Tensor,
    zero_infinity: bool,
) -> Tensor:
    """As in PyTorch, this adds the probabilities, which vanish on the way through a softmax."""
    scores = _state_scores(log_probs, labels, is_live, ends)
    before = stack(_sweep(scores, labels, 0))
    after = stack(_sweep(scores.flip(0, 2), labels.flip(1), labels.size(1) - 1 - ends)).flip(0, 2)
    total = before[-1].gather(1, ends)
    is_impossible = total < _NEVER / 2
    shares = (before + after - scores - total.masked_fill(is_impossible, 0))[:-1].exp()
    used = log_probs.new_zeros(log_probs.shape).scatter_add(2, labels.expand_as(shares), shares)
    slopes = (log_probs.exp() - used).masked_fill(is_impossible, 0 if zero_infinity else math.nan)
    return (slopes * grad[:, None]).where(is_live, 0)


def _checked_lengths(name: str, lengths: Lengths, batch: int, most: int) -> Tensor:
    """Return a column, on the device that has the lengths."""

    def verify(worst: Array) -> None:
        if not 0 <= worst <= most:
            raise RuntimeError(f"{name} has {worst}, but each must be from 0 to {most}")

    listed = (lengths if isinstance(lengths, Tensor) else tensor(lengths, device="cpu")).reshape(-1)
    if listed.is_floating_point() and len(listed):
        raise RuntimeError(f"{name} must be integers")
    if len(listed) != batch:
        raise RuntimeError(f"{name} has {len(listed)} lengths, but there must be {batch}")
    least = listed.amin()
    check(verify, least.where(least < 0, listed.amax()))
    return listed.long()[:, None]


def _check_size(size: int, wanted: Array) -> None:
    if size != wanted:
        raise RuntimeError(f"targets has length {size}, but its length must be {wanted}")


def _state_labels(targets: Tensor, counts: Tensor, longest: int, blank: int) -> Tensor:
    places = positions(longest)
    is_label = places < counts
    if targets.ndim == 1:
        targets = targets[(counts.cumsum(0) - counts + places).where(is_label, 0)]
    labels = cast(targets[:, :longest], dtypes.int64).where(is_label, blank)
    return pad(pad(labels[..., None], (1, 0), value=blank).flatten(1), (0, 1), value=blank)


@op(mixes_devices=True)
def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Lengths,
    target_lengths: Lengths,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Tensor:
    """Return minus the log-probability of each target, over all its alignments with its input.

    `log_probs` is (time, batch, classes). The targets are padded rows, or one after another. The
    "mean" divides each loss by its target's length first.

    >>> log_probs = rushlight.full((2, 1, 2), 0.5).log()
    >>> rushlight.nn.functional.ctc_loss(log_probs, rushlight.tensor([[1]]), [2], [1]).neg().exp()
    tensor(0.7500)
    """
    reduction, dtype = reduction_named(reduction), check_floating(log_probs.dtype)
    if log_probs.ndim not in (2, 3) or not log_probs.numel() or targets.ndim not in (1, 2):
        raise RuntimeError(
            f"log_probs has shape {list(log_probs.shape)} and targets {list(targets.shape)}, but "
            "they must be 2-d or 3-d and not empty, and 1-d or 2-d"
        )
    batched = widen(log_probs if log_probs.ndim == 3 else log_probs[:, None])
    steps, batch, classes = batched.shape
    if not 0 <= blank < classes:
        raise RuntimeError(f"blank is {blank}, but there are {classes} classes")
    durations = _checked_lengths("input_lengths", input_lengths, batch, steps)
    counts = _checked_lengths("target_lengths", target_lengths, batch, targets.size(-1))
    check(partial(_check_size, len(targets)), counts.sum() if targets.ndim == 1 else tensor(batch))
    longest = targets.size(-1)
    with suppress(NoDataError):
        longest = longest if is_batched(counts) else int(counts.max())
    targets, durations, counts = (each.to(batched.device) for each in (targets, durations, counts))
    labels = _state_labels(targets, counts, longest, blank)
    check_classes("target", labels, classes, RuntimeError)
    is_live = positions(steps)[:, None, None] < durations
    losses = _surprise(batched, labels, is_live, 2 * counts, zero_infinity=bool(zero_infinity))
    if reduction == "mean":
        losses = (losses / counts[:, 0].clamp(min=1)).mean()
    return cast(losses.sum() if reduction == "sum" or log_probs.ndim == 2 else losses, dtype)
