"""Lets NumPy index small, ready tensors, where building offsets would cost more than the work.

A function here that declines, or meets a bad key, leaves the job and its errors to the general way.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..._core.dtypes import bool_, uint8, uint64
from ..._core.settings import settings
from ..._core.spec import Spec
from ..._graph import Operand, Tensor, array_of, is_ready, new_array
from ..._graph.hazards import make_exclusive
from .keys import Pick
from .offsets import may_alias

_ALL = slice(None)


def _key(picks: Sequence[Pick]) -> tuple[Any, ...]:
    key: tuple[Any, ...] = ()
    dim = 0
    for index, start, _ in picks:
        if index._spec.dtype is uint64:
            raise IndexError("NumPy would count the greatest of these from the end")
        key += (_ALL,) * (start - dim) + (array_of(index),)
        dim = start + (len(index._spec.shape) if index._spec.dtype is bool_ else 1)
    return key


def read(base: Tensor, picks: Sequence[Pick], spec: Spec) -> Tensor | None:
    """Return the result, which has this spec, of index tensors that are not masks."""
    if not (0 < spec.numel < settings.small and is_ready(base)):
        return None
    try:
        found = array_of(base)[_key(picks)]
    except IndexError:
        return None
    result, out = new_array(spec)
    out[...] = found
    return result


def write(base: Tensor, picks: Sequence[Pick], value: Operand) -> bool:
    """Try to write a number that fits, or a tensor, and say whether that is done."""
    spec = base._spec
    if not (spec.numel and settings.small and is_ready(base)):
        return False
    if not isinstance(value, Tensor):
        if spec.dtype._is_half:  # The number would need rounding as a kernel rounds it.
            return False
    elif not (spec.is_dense and _is_plain(value, base)):
        return False
    slice_size, count = spec.numel, 1
    for index, start, _ in picks:
        own = index._spec
        is_mask = own.dtype is bool_
        # With more dimensions, NumPy may take repeated indices in another order.
        if own.dtype is uint8 or (len(own.shape) > 1 and not is_mask) or may_alias(index, base):
            return False
        slice_size //= max(own.numel, 1) if is_mask else spec.shape[start]
        count = max(count, own.numel)
    if slice_size * count >= settings.small:
        return False
    source = array_of(value) if isinstance(value, Tensor) else value
    try:
        key = _key(picks)
        make_exclusive(base._storage)
        array_of(base)[key] = source  # NumPy checks every index and shape before it writes.
    except (IndexError, ValueError, TypeError):
        return False
    return True


def _is_plain(value: Tensor, target: Tensor) -> bool:
    is_same_type = value._spec.dtype is target._spec.dtype
    return is_same_type and is_ready(value) and not may_alias(value, target)
