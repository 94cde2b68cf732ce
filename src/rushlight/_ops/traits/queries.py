"""Questions about a tensor that are functions as well as methods."""

from __future__ import annotations

from typing import TypeGuard

from ..._core import layout
from ..._dispatch import op
from ..._prims import Tensor


def is_tensor(obj: object) -> TypeGuard[Tensor]:
    """Say whether an object is a tensor.

    >>> rushlight.is_tensor([1, 2])
    False
    """
    return isinstance(obj, Tensor)


@op
def numel(input: Tensor) -> int:
    """Return the number of elements.

    >>> rushlight.numel(rushlight.zeros(2, 3))
    6
    """
    return input._spec.numel


@op
def is_floating_point(input: Tensor) -> bool:
    """Say whether the elements are real floating-point numbers.

    >>> rushlight.zeros(2).is_floating_point()
    True
    """
    return input._spec.dtype.is_floating_point


@op
def is_complex(input: Tensor) -> bool:
    """Say whether the elements are complex.

    >>> rushlight.tensor([1j]).is_complex()
    True
    """
    return input._spec.dtype.is_complex


@op
def is_signed(input: Tensor) -> bool:
    """Say whether the type has negative numbers.

    >>> rushlight.tensor([True]).is_signed()
    False
    """
    return input._spec.dtype.is_signed


@op(mixes_devices=True)
def is_same_size(input: Tensor, other: Tensor) -> bool:
    """Say whether two tensors have the same shape.

    >>> rushlight.zeros(2, 3).is_same_size(rushlight.zeros(3, 2))
    False
    """
    return input._spec.shape == other._spec.shape


@op
def mem_size(self: Tensor, start_dim: int = 0) -> int:
    """Return how many elements the dimensions from `start_dim` occupy, row padding included.

    >>> rushlight.empty_pitched(3, 5).mem_size()
    48
    """
    shape, strides = self._spec.shape, self._spec.strides
    start = layout.wrap_dim(start_dim, len(shape))
    if 0 in shape[start:]:
        return 0
    spans = [size * stride for size, stride in zip(shape[start:], strides[start:], strict=True)]
    pitch = strides[-2] if len(shape) > 1 else 1
    return max(1, *map(abs, [pitch, *spans]))
