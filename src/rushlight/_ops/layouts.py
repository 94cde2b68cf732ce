"""The memory order of an op's input, and giving one to its result."""

from __future__ import annotations

from .._core import layout
from .._core.dtypes import DType
from .._core.layout import Shape, Strides
from .._core.spec import Spec, spec_of
from .._prims import Tensor, copy


def is_channels_last(spec: Spec) -> bool:
    """Say whether PyTorch takes a batch of images or volumes to have its channels last."""
    shape, strides = spec.shape, spec.strides
    if len(shape) not in (4, 5) or not (spec.numel and strides[1]):
        return False
    reach = 0
    for dim in (1, *range(len(shape) - 1, 1, -1), 0):
        step = abs(strides[dim])  # A reversed view counts as the copy that `flip` makes.
        if step < reach or (dim == 0 and reach == abs(strides[1])):
            return False
        reach = step * shape[dim]
    return True


def format_strides(shape: Shape, channels_last: bool) -> Strides | None:
    return layout.channels_last_strides(shape) if channels_last else None


def with_spec(result: Tensor, spec: Spec) -> Tensor:
    return result if result._spec is spec else copy(result, spec)


def finish(result: Tensor, dtype: DType, channels_last: bool = False) -> Tensor:
    """Give a new tensor its final type and memory format, which is contiguous by default."""
    shape = result._spec.shape
    return with_spec(result, spec_of(dtype, shape, format_strides(shape, channels_last)))
