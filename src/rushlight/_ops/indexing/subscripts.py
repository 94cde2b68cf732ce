"""`x[key]`, `x[key] = value`, and the methods that mean the same."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._core import dtypes
from ..._dispatch import op
from ..._prims import (
    Operand,
    Tensor,
    as_operand,
    assign,
    assign_across,
    cast,
    clone,
    device_of,
    from_array,
    moved,
    view,
)
from ..checks import check_same_dtype
from ..creation.nested import leading_shape
from ..scalars import fill_value
from . import advanced
from .keys import SEQUENCES, check_index_type, split

__all__ = ["index_put", "index_put_"]


@op(aliases=True, integers_vary=True)
def getitem(input: Tensor, key: Any) -> Tensor:
    """Return `input[key]`: a view, unless the key has lists, arrays or tensors with dimensions."""
    base, picks = split(input, key)
    return advanced.read(base, picks) if picks else base


@op(writes=True, mixes_devices=True, integers_vary=True)
def setitem(input: Tensor, key: Any, value: Any) -> None:
    """Do `input[key] = value`, for a number, or a tensor, array or list that broadcasts."""
    base, picks = split(input, key)
    if not isinstance(value, Tensor):
        value = _converted(value, base._spec.dtype)
    elif 1 in value._spec.shape:
        value = _trimmed(value)
    if key is False:
        return
    if picks:
        source = moved(value, device_of(base)) if isinstance(value, Tensor) else value
        advanced.write(base, picks, source, False)
    elif isinstance(value, Tensor):
        assign_across(base, value)
    else:
        assign(base, value)


def _converted(value: Any, dtype: dtypes.DType) -> Operand:
    """Return a number that fits the type, or a tensor of that type."""
    if not isinstance(value, SEQUENCES):
        return fill_value(value, dtypes.widened(dtype))
    leading_shape(value)  # NumPy would follow a list that holds itself for ever.
    return _trimmed(cast(from_array(value), dtype))


def _trimmed(value: Tensor) -> Tensor:
    """Leave out the leading dimensions of size 1."""
    spec, count = value._spec, 0
    while spec.shape[count : count + 1] == (1,):
        count += 1
    return view(value, spec.shape[count:], spec.strides[count:]) if count else value


def contains(input: Tensor, element: Any) -> bool:
    """Say whether any element equals a number, or its counterpart in a tensor that broadcasts."""
    if not isinstance(element, Tensor | int | float | complex | np.number | np.bool_):
        raise RuntimeError(f"`in` needs a tensor or a number, but got {type(element).__name__}")
    return bool(input.eq(as_operand(element)).any())


def index(input: Tensor, key: Any) -> Tensor:
    """Return `input[key]`.

    >>> x = rushlight.tensor([1, 5, 2])
    >>> x.index(x > 1)
    tensor([5, 2])
    """
    return getitem(input, key)


def i(input: Tensor, *key: Any) -> Tensor:
    """Return `input[key]`, where a `range` acts as a slice and so gives a view.

    >>> rushlight.arange(8).view(2, 4).i(1, range(1, 3))
    tensor([5, 6])
    """
    items = key[0] if len(key) == 1 and isinstance(key[0], tuple) else key
    return getitem(input, tuple([_as_slice(r) if isinstance(r, range) else r for r in items]))


def _as_slice(numbers: range) -> slice:
    is_down_to_first = numbers.step < 0 and numbers.stop < 0 <= numbers.start
    return slice(numbers.start, None if is_down_to_first else numbers.stop, numbers.step)


@op(mixes_devices=True)
def index_put(
    input: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: bool = False
) -> Tensor:
    """Return a copy with `copy[indices] = values`, or with repeated indices adding up.

    >>> where = (rushlight.tensor([0, 2, 0]),)
    >>> rushlight.zeros(3).index_put(where, rushlight.tensor(1.0), accumulate=True)
    tensor([2., 0., 1.])
    """
    return index_put_(clone(input), indices, values, accumulate)


@op(writes=True, mixes_devices=True)
def index_put_(
    input: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: bool = False
) -> Tensor:
    """Do `index_put` in place, and return the tensor."""
    if not isinstance(indices, tuple | list):
        raise TypeError(f"indices must be a tuple of tensors, not {type(indices).__name__}")
    if not indices:
        raise RuntimeError("there must be at least one index tensor")
    for each in indices:
        check_index_type(each)
    base, picks = split(input, tuple(indices))
    values = values if values._spec.shape else moved(values, device_of(base))
    if picks:
        advanced.write(base, picks, values, accumulate)
    else:
        check_same_dtype(input._spec.dtype, values._spec.dtype, "source")
        assign(base, base + values if accumulate else values)
    return input
