# cython: annotation_typing=True
# mypy: disable-error-code="arg-type"
"""What a tensor says about itself without running anything."""

from __future__ import annotations

from typing import Any, SupportsIndex, overload

from .._core.device import Device
from .._core.dtypes import DType
from .._core.layout import Size, Strides
from .._lazy.base import Methods, TensorBase
from .._ops.creation.options import Layout
from .._ops.quantized.queries import packed_bytes, shown_dtype
from .._ops.sparse.contents import layout_of
from .._ops.traits import queries
from .._prims import offset_of


def _dimension(name: str, dim: Any, rank: Any) -> Any:
    if not -rank <= dim < rank:
        allowed = f"which allows {-rank} to {rank - 1}" if rank else "which has no dimensions"
        raise IndexError(
            f"{name}: dimension {dim} is out of range for a {rank}-d tensor, {allowed}"
        )
    return dim


class Attributes(Methods):
    __slots__ = ()

    @property
    def shape(self: TensorBase) -> Size:
        """The size of each dimension.

        >>> rushlight.zeros(2, 3).shape
        torch.Size([2, 3])
        """
        return self._spec.size()

    @property
    def dtype(self: TensorBase) -> DType:
        """The type of the elements.

        >>> rushlight.zeros(2).dtype
        torch.float32
        """
        if self._storage.value.packed is None:
            return self._spec.dtype
        return shown_dtype(self)  # type: ignore[no-any-return]

    @property
    def device(self: TensorBase) -> Device:
        """Where the elements are.

        >>> rushlight.zeros(2).device
        device(type='cpu')
        """
        return self._storage.value.device.name

    @property
    def ndim(self: TensorBase) -> int:
        """The number of dimensions.

        >>> rushlight.zeros(2, 3).ndim
        2
        """
        return len(self._spec.shape)

    @overload
    def size(self: TensorBase, dim: None = None) -> Size: ...
    @overload
    def size(self: TensorBase, dim: SupportsIndex) -> int: ...
    def size(self: TensorBase, dim: SupportsIndex | None = None) -> Size | int:
        """Return the shape, or one dimension's size.

        >>> rushlight.zeros(2, 3).size(-1)
        3
        """
        spec = self._spec
        return spec.size() if dim is None else spec.shape[_dimension("size", dim, len(spec.shape))]

    @overload
    def stride(self: TensorBase, dim: None = None) -> Strides: ...
    @overload
    def stride(self: TensorBase, dim: SupportsIndex) -> int: ...
    def stride(self: TensorBase, dim: SupportsIndex | None = None) -> Strides | int:
        """Return how many elements apart neighbours are, in each dimension or in one.

        >>> rushlight.zeros(2, 3).stride()
        (3, 1)
        """
        strides = self._spec.strides
        return strides if dim is None else strides[_dimension("stride", dim, len(strides))]

    def storage_offset(self: TensorBase) -> int:
        """Return where the first element is in the storage, in elements.

        >>> rushlight.zeros(5)[2:].storage_offset()
        2
        """
        return offset_of(self)

    def dim(self: TensorBase) -> int:
        """Return the number of dimensions.

        >>> rushlight.zeros(2, 3).dim()
        2
        """
        return len(self._spec.shape)

    def numel(self: TensorBase) -> int:
        """Return the number of elements.

        >>> rushlight.zeros(2, 3).numel()
        6
        """
        return self._spec.numel

    def __len__(self: TensorBase) -> int:
        shape = self._spec.shape
        if not shape:
            raise TypeError("a 0-d tensor has no length")
        return shape[0]

    def element_size(self: TensorBase) -> int:
        """Return the number of bytes in an element.

        >>> rushlight.zeros(2).element_size()
        4
        """
        return (
            self._spec.itemsize
            if self._storage.value.packed is None
            else shown_dtype(self).itemsize
        )

    @property
    def itemsize(self: TensorBase) -> int:
        """The number of bytes in an element.

        >>> rushlight.zeros(2).itemsize
        4
        """
        return (
            self._spec.itemsize
            if self._storage.value.packed is None
            else shown_dtype(self).itemsize
        )

    @property
    def nbytes(self: TensorBase) -> int:
        """The number of elements times `itemsize`, or what quantized elements really take.

        >>> rushlight.zeros(2, 3).nbytes
        24
        """
        if self._storage.value.packed is None:
            return self._spec.nbytes
        return packed_bytes(self)

    @property
    def layout(self: TensorBase) -> Layout:
        """How the elements are found: by strides, or in one of the sparse layouts.

        >>> rushlight.zeros(2).layout
        torch.strided
        """
        return layout_of(self)

    @property
    def is_cpu(self: TensorBase) -> bool:
        """Whether the elements are in the host's memory.

        >>> rushlight.zeros(2).is_cpu
        True
        """
        return self._storage.value.device.name.type == "cpu"

    @property
    def is_cuda(self: TensorBase) -> bool:
        """Whether the elements are on a CUDA device.

        >>> rushlight.zeros(2).is_cuda
        False
        """
        return self._storage.value.device.name.type == "cuda"

    @property
    def is_meta(self: TensorBase) -> bool:
        """Whether it has a shape and a type, but no elements.

        >>> rushlight.zeros(2, device="meta").is_meta
        True
        """
        return not self._storage.value.device.has_data

    def get_device(self: TensorBase) -> int:
        """Return the device's number, or -1 for the CPU.

        >>> rushlight.zeros(2).get_device()
        -1
        """
        index = self._storage.value.device.name.index
        return -1 if index is None else index

    is_mps = is_nested = False

    is_same_size = queries.is_same_size
    is_signed = queries.is_signed
    mem_size = queries.mem_size
    ndimension = dim
    nelement = numel
