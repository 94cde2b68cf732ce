"""What a tensor says about itself without running anything."""

from __future__ import annotations

from typing import overload

from .._core import layout
from .._core.device import Device
from .._core.dtypes import DType
from .._core.layout import Size
from .._graph.base import TensorBase


def _dimension(name: str, dim: int, rank: int) -> int:
    if not -rank <= dim < rank:
        allowed = f"which allows {-rank} to {rank - 1}" if rank else "which has no dimensions"
        raise IndexError(
            f"{name}: dimension {dim} is out of range for a {rank}-d tensor, {allowed}"
        )
    return dim


class Attributes(TensorBase):
    __slots__ = ()

    @property
    def shape(self) -> Size:
        """The size of each dimension.

        >>> rushlight.zeros(2, 3).shape
        torch.Size([2, 3])
        """
        return self._spec.size

    @property
    def dtype(self) -> DType:
        """The type of the elements.

        >>> rushlight.zeros(2).dtype
        torch.float32
        """
        return self._spec.dtype

    @property
    def device(self) -> Device:
        """Where the elements are.

        >>> rushlight.zeros(2).device
        device(type='cpu')
        """
        return self._spec.device

    @property
    def ndim(self) -> int:
        """The number of dimensions.

        >>> rushlight.zeros(2, 3).ndim
        2
        """
        return len(self._spec.shape)

    @overload
    def size(self, dim: None = None) -> Size: ...
    @overload
    def size(self, dim: int) -> int: ...
    def size(self, dim: int | None = None) -> Size | int:
        """Return the shape, or one dimension's size.

        >>> rushlight.zeros(2, 3).size(-1)
        3
        """
        spec = self._spec
        return spec.size if dim is None else spec.shape[_dimension("size", dim, len(spec.shape))]

    @overload
    def stride(self, dim: None = None) -> layout.Strides: ...
    @overload
    def stride(self, dim: int) -> int: ...
    def stride(self, dim: int | None = None) -> layout.Strides | int:
        """Return how many elements apart neighbours are, in each dimension or in one.

        >>> rushlight.zeros(2, 3).stride()
        (3, 1)
        """
        strides = self._spec.strides
        return strides if dim is None else strides[_dimension("stride", dim, len(strides))]

    def storage_offset(self) -> int:
        """Return where the first element is in the storage, in elements.

        >>> rushlight.zeros(5)[2:].storage_offset()
        2
        """
        return self._offset

    def dim(self) -> int:
        """Return the number of dimensions.

        >>> rushlight.zeros(2, 3).dim()
        2
        """
        return len(self._spec.shape)

    def numel(self) -> int:
        """Return the number of elements.

        >>> rushlight.zeros(2, 3).numel()
        6
        """
        return self._spec.numel

    ndimension = dim
    nelement = numel
