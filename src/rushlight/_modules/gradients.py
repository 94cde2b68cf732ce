"""Clearing and clipping the gradients of some parameters."""

from __future__ import annotations

import math
from collections.abc import Iterable

from .._autograd.modes import no_grad
from .._dispatch import op
from .._ops.creation import tensor
from .._ops.reductions.norms import vector_norm
from .._ops.shaping import stack
from .._prims import make_ready, warn
from .._tensor import Tensor

Tensors = Tensor | Iterable[Tensor]


def clear_grads(parameters: Iterable[Tensor], set_to_none: bool) -> None:
    for parameter in parameters:
        if set_to_none:
            parameter.grad = None
        elif (grad := parameter.grad) is not None:
            parameter.grad = (grad.detach_() if grad._base is None else grad.detach()).zero_()


def _listed(tensors: Tensors) -> list[Tensor]:
    return [tensors] if isinstance(tensors, Tensor) else list(tensors)


def _grads_of(parameters: Tensors) -> list[Tensor]:
    return [grad for each in _listed(parameters) if (grad := each.grad) is not None]


@op(is_differentiable=False)
def _norm_of_norms(norm_type: float, *norms: Tensor) -> Tensor:
    return vector_norm(stack(norms), norm_type)


@no_grad()
def get_total_norm(
    tensors: Tensors,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Return the norm of some tensors' norms, which is that of all their elements as one vector.

    >>> rushlight.nn.utils.get_total_norm([rushlight.tensor([3.0]), rushlight.tensor([4.0])])
    tensor(5.)
    """
    if not (listed := _listed(tensors)):
        return tensor(0.0)
    make_ready(*listed)  # Or a pending gradient would be worked out here, and again for its step.
    norm_type, device = float(norm_type), listed[0].device
    norms = [vector_norm(each, norm_type) for each in listed]
    total = _norm_of_norms(norm_type, *[n if n.device is device else n.to(device) for n in norms])
    if error_if_nonfinite and not math.isfinite(total):
        raise RuntimeError(
            f"the total norm of order {norm_type} is {float(total)}, so the gradients cannot be "
            "clipped; error_if_nonfinite=False scales them all the same"
        )
    return total


@no_grad()
def clip_grads_with_norm_(
    parameters: Tensors, max_norm: float, total_norm: Tensor, foreach: bool | None = None
) -> None:
    """Scale the gradients down in place by as much as `total_norm` exceeds `max_norm`.

    >>> x = rushlight.ones(2)
    >>> x.grad = rushlight.tensor([3.0, 4.0])
    >>> rushlight.nn.utils.clip_grads_with_norm_(x, 1.0, total_norm=rushlight.tensor(5.0))
    >>> x.grad
    tensor([0.6000, 0.8000])
    """
    factor = (float(max_norm) / (total_norm + 1e-6)).clamp(max=1.0)
    for grad in _grads_of(parameters):
        grad.mul_(factor if factor.device is grad.device else factor.to(grad.device))


def clip_grad_norm_(
    parameters: Tensors,
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Scale the gradients in place to a total norm of at most `max_norm`. Return the former one.

    >>> x = rushlight.ones(2)
    >>> x.grad = rushlight.tensor([3.0, 4.0])
    >>> rushlight.nn.utils.clip_grad_norm_(x, 1.0), x.grad
    (tensor(5.), tensor([0.6000, 0.8000]))
    """
    listed = _listed(parameters)
    if not listed and not isinstance(parameters, list | tuple):
        warn("clip_grad_norm_: `parameters` is an empty generator, so nothing is clipped")
    total = get_total_norm(_grads_of(listed), norm_type, error_if_nonfinite)
    clip_grads_with_norm_(listed, max_norm, total)
    return total


def clip_grad_norm(
    parameters: Tensors,
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Do `clip_grad_norm_`, with a warning that this name is deprecated.

    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore"):
    ...     rushlight.nn.utils.clip_grad_norm([], 1.0)
    tensor(0.)
    """
    warn("clip_grad_norm is deprecated; use clip_grad_norm_", FutureWarning)
    return clip_grad_norm_(parameters, max_norm, norm_type, error_if_nonfinite)


@no_grad()
def clip_grad_value_(parameters: Tensors, clip_value: float, foreach: bool | None = None) -> None:
    """Clamp every element of the gradients, in place, to from `-clip_value` to `clip_value`.

    >>> x = rushlight.ones(2)
    >>> x.grad = rushlight.tensor([0.5, -4.0])
    >>> rushlight.nn.utils.clip_grad_value_(x, 1.0)
    >>> x.grad
    tensor([ 0.5000, -1.0000])
    """
    for grad in _grads_of(parameters):
        grad.clamp_(-float(clip_value), float(clip_value))
