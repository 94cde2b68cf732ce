"""Which memory format a tensor has, and copies that give it one."""

from __future__ import annotations

from ... import _prims
from ..._core import layout
from ..._core.dtypes import float32
from ..._core.spec import Spec
from ..._dispatch import op
from ..._prims import Tensor, composite
from ..creation.options import (
    FORMAT_RANKS,
    MemoryFormat,
    channels_last,
    channels_last_3d,
    check_memory_format,
    contiguous_format,
    spec_in,
    spec_like,
)
from ..layouts import is_channels_last


def suggested_format(spec: Spec) -> MemoryFormat:
    """Return the format whose order the strides follow. Contiguous wins where that is unclear."""
    if not is_channels_last(spec):
        return contiguous_format
    return channels_last if len(spec.shape) == 4 else channels_last_3d


def is_contiguous(self: Tensor, memory_format: MemoryFormat = contiguous_format) -> bool:
    """Say whether the elements fill a run of memory in a format's order, row-major by default.

    >>> rushlight.zeros(2, 3).T.is_contiguous()
    False
    """
    spec = self._spec
    if memory_format is contiguous_format:
        return spec.is_contiguous
    check_memory_format(memory_format)
    if memory_format not in FORMAT_RANKS:
        return spec.is_contiguous
    return len(spec.shape) == FORMAT_RANKS[memory_format] and layout.has_strides(
        spec.shape, spec.strides, layout.channels_last_strides(spec.shape)
    )


@op
def contiguous(self: Tensor, memory_format: MemoryFormat = contiguous_format) -> Tensor:
    """Return the tensor itself if it is contiguous in a format, or else a copy that is.

    >>> rushlight.zeros(2, 3).T.contiguous().stride()
    (2, 1)
    """
    if is_contiguous(self, memory_format):
        return self
    return _prims.copy(self, spec_in(self._spec.dtype, self._spec.shape, memory_format))


@composite
def _still_quantized(input: Tensor) -> Tensor:
    return input._storage.value.packed.copied(input)  # type: ignore[no-any-return, union-attr]


_still_quantized.derivative("input")(lambda grad: grad)


@op
def clone(input: Tensor, *, memory_format: MemoryFormat | None = None) -> Tensor:
    """Return a dense copy, by default in the same memory order.

    A quantized tensor stays quantized, unless it is a view with gaps or the order changes.

    >>> x = rushlight.ones(2)
    >>> x.clone().zero_(), x
    (tensor([0., 0.]), tensor([1., 1.]))
    """
    spec, packed = spec_like(input, None, memory_format), input._storage.value.packed
    if packed is not None and spec.numel and spec.strides == input._spec.strides:
        return _still_quantized(input) if spec.dtype is float32 else _prims.copy(input, spec)
    return _prims.copy(input, spec)
