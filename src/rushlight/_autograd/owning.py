"""Finds the gradients that nothing else can reach. Those can be kept or overwritten with no copy.

Each function takes a list and a place in it, since a variable would count as one more holder.
"""

from __future__ import annotations

from sys import getrefcount
from typing import Any

from .._core.spec import Spec, spec_of
from .._lazy import base, state
from .._lazy.base import TensorBase
from .._lazy.batched import Batched
from .pulling import own_copy


def _holders(grads: list[Any], place: int) -> int:
    tensor = grads[place]
    return getrefcount(tensor) + getrefcount(tensor._storage)


def _fewest_holders() -> int:
    """Measure it, since it depends on the version of Python and on the form of the core."""
    tensor = TensorBase.__new__(TensorBase)
    tensor._storage = base.Storage.__new__(base.Storage)
    grads = [tensor]
    del tensor
    return _holders(grads, 0)


_FEWEST_HOLDERS = _fewest_holders()


def is_spare(grads: list[Any], place: int) -> bool:
    """Say whether only this list can reach a tensor's memory, which is all the tensor's."""
    if _holders(grads, place) != _FEWEST_HOLDERS:
        return False
    tensor, context = grads[place], state.current()
    spec, value = tensor._spec, tensor._storage.value
    if (
        context.batches
        or context.levels
        or (tensor._node is not None and not context.is_grad_enabled)
    ):
        return False
    if value.exposure is not None or value.is_read_only or value.packed or type(value) is Batched:
        return False
    is_plain = tensor._counter is None and tensor._leaf is None and not tensor._signs
    return is_plain and spec.is_dense and spec.nbytes == value.nbytes


def may_overwrite(grads: list[Any], place: int) -> bool:
    """Say whether a step of the backward pass may work in a gradient's own memory."""
    return not state.current().is_grad_enabled and is_spare(grads, place)


def make_own(grads: list[Any], place: int, like: Spec) -> None:
    """Make a gradient fit to give to a user: laid out as its tensor is, and sharing nothing."""
    if grads[place] is None:
        return
    spec = like if like.is_dense else spec_of(like.dtype, like.shape)
    if not (is_spare(grads, place) and grads[place]._spec.strides == spec.strides):
        grads[place] = own_copy(grads[place], spec)
