"""The public face of a storage: its bytes, or its elements in one type."""

from __future__ import annotations

import operator
import os
import weakref
from collections.abc import Iterator
from typing import Any, Self, SupportsIndex

import numpy as np

from ..._core import dtypes
from ..._core.device import Device, DeviceLike
from ..._core.dtypes import DType, Scalar, uint8
from ..._core.spec import spec_of
from ..._dispatch import op
from ..._lazy.base import Storage
from ..._lazy.state import lock
from ..._prims import Tensor, bytes_of, export_address, grow, over
from ..creation.data import tensor
from ..creation.fills import empty
from ..creation.options import as_dtype, strided
from ..naming import adopt_methods
from ..quantized.packed import packed_of
from .contents import duplicate, fields_of, storage_from
from .hosting import hosting
from .interprocess import is_storage_shared, share_storage
from .slices import slice_of, storage_to_slice


def _new_storage(contents: Any, dtype: DType, device: DeviceLike) -> Storage:
    """Return a storage of so many uninitialised elements, or a copy of a sequence."""
    if hasattr(contents, "__len__"):
        return tensor(list(contents), dtype, device=device)._storage
    return empty(contents, dtype=dtype, device=device)._storage


class _Elements:
    """A flat run of elements. It follows the storage through writes and growth."""

    _storage: Storage
    _dtype: DType

    def __init_subclass__(cls) -> None:
        adopt_methods(cls, _Elements)

    def _elements(self, dtype: DType) -> Tensor:
        """Return a 1-d tensor over the whole storage."""
        return over(self._storage, spec_of(dtype, (self.nbytes() // dtype.itemsize,)))

    @property
    def _flat(self) -> Tensor:
        return self._elements(self._dtype)

    @property
    def device(self) -> Device:
        """Where the elements are.

        >>> rushlight.zeros(2).storage().device
        device(type='cpu')
        """
        return self._flat.device

    @property
    def is_cuda(self) -> bool:
        """Whether the elements are on a GPU.

        >>> rushlight.zeros(2).storage().is_cuda
        False
        """
        return self._flat.is_cuda

    def _over(self, cell: Storage) -> Any:
        """Return the same kind of storage, over other bytes."""
        return TypedStorage(wrap_storage=untyped(cell), dtype=self._dtype)

    def _moved(self, flat: Tensor) -> Self:
        return self if flat._storage is self._storage else self._over(flat._storage)

    def to(self, *, device: DeviceLike, non_blocking: bool = False) -> Self:
        """Return a copy on a device, or the storage itself if it is there.

        >>> rushlight.arange(2).storage().to(device="cpu").tolist()
        [0, 1]
        """
        return self._moved(bytes_of(self._storage).to(device, non_blocking=non_blocking))

    def cpu(self) -> Self:
        """Do `to(device="cpu")`.

        >>> rushlight.arange(2).storage().cpu().device
        device(type='cpu')
        """
        return self.to(device="cpu")

    def cuda(self, device: DeviceLike = None, non_blocking: bool = False) -> Self:
        """Do `to` for a GPU, by default the current one.

        >>> if rushlight.cuda.is_available():
        ...     assert rushlight.zeros(2).storage().cuda().is_cuda
        """
        return self._moved(bytes_of(self._storage).cuda(device, non_blocking))

    def share_memory_(self) -> Self:
        """Move the elements to memory that child processes share, and return the storage.

        >>> rushlight.zeros(2).storage().share_memory_().is_shared()
        True
        """
        share_storage(self._storage)
        return self

    def _new_shared(self, size: int, *, device: DeviceLike = None) -> Self:
        """Return a new storage in shared memory. Functions that collate batches call this."""
        made: Self = self._over(_new_storage(size, self._dtype, device or self.device))
        return made.share_memory_()

    def is_shared(self) -> bool:
        """Say whether the elements are in memory that other processes can share.

        >>> rushlight.zeros(2).storage().is_shared()
        False
        """
        return is_storage_shared(self._storage)

    def size(self) -> int:
        """Return the number of elements.

        >>> rushlight.zeros(2, 3)[0].storage().size()
        6
        """
        return self.nbytes() // self._dtype.itemsize

    __len__ = size

    def nbytes(self) -> int:
        """Return the number of bytes.

        >>> rushlight.zeros(2).storage().nbytes()
        8
        """
        return self._storage.value.nbytes

    def element_size(self) -> int:
        """Return the number of bytes in an element.

        >>> rushlight.zeros(2).storage().element_size()
        4
        """
        return self._dtype.itemsize

    @op
    def data_ptr(self) -> int:
        """Return the address of the first byte. The memory is shared from now on.

        >>> x = rushlight.zeros(2)
        >>> x[1:].storage().data_ptr() == x.data_ptr()
        True
        """
        return export_address(bytes_of(self._storage)) if self.nbytes() else 0

    def tolist(self) -> list[Any]:
        """Return the elements as Python numbers.

        >>> rushlight.arange(3)[1:].storage().tolist()
        [0, 1, 2]
        """
        return list(self._flat.tolist())

    def fill_(self, value: Scalar) -> Self:
        """Write one number over every element.

        >>> rushlight.arange(2).storage().fill_(7).tolist()
        [7, 7]
        """
        self._flat.fill_(value)
        return self

    def copy_(self, source: _Elements, non_blocking: bool = False) -> Self:
        """Write over the elements with those of a storage that has as many.

        >>> rushlight.zeros(2).storage().copy_(rushlight.arange(2).storage()).tolist()
        [0.0, 1.0]
        """
        if not isinstance(source, _Elements):
            raise TypeError(f"copy_: expected a storage, but got {type(source).__name__}")
        self._flat.copy_(source._flat, broadcast=False)
        return self

    @op
    def resize_(self, size: int) -> Self:
        """Grow to `size` elements, keeping the present ones. A storage never shrinks.

        >>> rushlight.zeros(2).storage().resize_(5).size()
        5
        """
        if operator.index(size) < self.size():
            raise RuntimeError(
                f"cannot shrink a storage from {self.size()} elements to {size}, since tensors may "
                "still use the rest"
            )
        grow(self._storage, operator.index(size) * self._dtype.itemsize)
        return self

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return self._flat[index]
        return self._flat[operator.index(index)].item()

    def __setitem__(self, index: int | slice, value: Scalar) -> None:
        self._flat[index] = value

    def __iter__(self) -> Iterator[Any]:
        return iter(self.tolist())

    def _text(self, title: str) -> str:
        lines = "\n ".join(map(str, self))
        return f" {lines}\n[torch.storage.{title} of size {self.size()}]"


class UntypedStorage(_Elements):
    """The bytes that a tensor and its views share.

    >>> rushlight.tensor([1, 2], dtype=rushlight.int16).untyped_storage().tolist()
    [1, 0, 2, 0]
    """

    __module__ = "rushlight"
    _dtype = uint8

    def __new__(cls, contents: Any = 0, *, device: DeviceLike = None) -> UntypedStorage:
        return untyped(_new_storage(contents, uint8, device))

    @staticmethod
    def from_file(filename: Any, shared: bool = False, nbytes: int = 0) -> UntypedStorage:
        """Return a copy of a file's first `nbytes` bytes. The safetensors library loads this way.

        >>> rushlight.UntypedStorage.from_file(rushlight.__file__, nbytes=3).tolist()
        [34, 34, 34]
        """
        if shared:
            raise NotImplementedError("from_file: writes cannot be shared with the file")
        if not 0 <= nbytes <= (size := os.path.getsize(filename)):
            raise RuntimeError(f"from_file: {filename} has {size:,} bytes, and not {nbytes:,}")
        return untyped(storage_to_slice(np.fromfile(filename, np.uint8, nbytes)))

    def __getitem__(self, index: int | slice) -> Any:
        if not isinstance(index, slice):
            return super().__getitem__(index)
        start, stop, step = index.indices(self.nbytes())
        if step != 1:
            raise RuntimeError(f"a slice of a storage must have a step of 1, not {step}")
        return untyped(slice_of(self._storage, start, max(start, stop)))

    def _over(self, cell: Storage) -> Any:
        return untyped(cell)

    def untyped(self) -> Self:
        """Return the storage itself.

        >>> rushlight.UntypedStorage([1, 2]).untyped().tolist()
        [1, 2]
        """
        return self

    def clone(self) -> UntypedStorage:
        """Return a copy.

        >>> rushlight.UntypedStorage([1, 2]).clone().tolist()
        [1, 2]
        """
        return untyped(duplicate(self._storage))

    def __deepcopy__(self, memo: dict[int, Any]) -> UntypedStorage:
        return self.clone()

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        return _rebuild_storage, fields_of(self._storage, operator.index(protocol))

    def __repr__(self) -> str:
        return self._text(f"UntypedStorage(device={self.device})")


class TypedStorage(_Elements):
    """The elements that a tensor and its views share.

    >>> x = rushlight.zeros(2, 2)
    >>> x.storage()[3] = 7
    >>> x
    tensor([[0., 0.],
            [0., 7.]])
    """

    __module__ = "rushlight"

    def __init__(
        self,
        contents: Any = 0,
        *,
        wrap_storage: UntypedStorage | None = None,
        dtype: DType | None = None,
        device: DeviceLike = None,
    ) -> None:
        self._dtype = as_dtype(dtype)
        if wrap_storage is None:
            self._storage = _new_storage(contents, self._dtype, device)
        else:
            self._storage = wrap_storage._storage

    def _elements(self, dtype: DType) -> Tensor:
        if dtype is not self._dtype:
            raise RuntimeError(f"expected a storage of {dtype}, but got one of {self._dtype}")
        return super()._elements(dtype)

    @property
    def dtype(self) -> DType:
        """The type of the elements.

        >>> rushlight.zeros(2).storage().dtype
        torch.float32
        """
        return self._dtype

    def untyped(self) -> UntypedStorage:
        """Return the same memory as bytes.

        >>> rushlight.zeros(2).storage().untyped().size()
        8
        """
        return untyped(self._storage)

    def clone(self) -> TypedStorage:
        """Return a copy.

        >>> rushlight.arange(2).storage().clone().tolist()
        [0, 1]
        """
        return storage(self._flat.clone())

    def __getstate__(self) -> tuple[UntypedStorage, str]:
        return self.untyped(), self._dtype._name

    def __setstate__(self, state: tuple[UntypedStorage, str]) -> None:
        self._storage, self._dtype = state[0]._storage, dtypes.named(state[1])

    def __repr__(self) -> str:
        return self._text(f"TypedStorage(dtype={self._dtype}, device={self.device})")


# One object stands for a storage at a time, so that pickling and copying see which tensors alias.
_faces: weakref.WeakValueDictionary[Storage, UntypedStorage] = weakref.WeakValueDictionary()


def untyped(cell: Storage) -> UntypedStorage:
    with lock:
        face = _faces.setdefault(cell, object.__new__(UntypedStorage))
        face._storage = cell
        return face


def _rebuild_storage(
    contents: Any, device: str = "cpu", quantization: dict[str, Any] | None = None
) -> UntypedStorage:
    """Unpickle a storage. Pickles name this as `rushlight._rebuild_storage`, for good."""
    hosting.notice_tensors()
    return untyped(storage_from(contents, device, quantization))


_rebuild_storage.__module__ = "rushlight"


def untyped_storage(self: Tensor) -> UntypedStorage:
    """Return the bytes that the tensor is a view of.

    >>> rushlight.zeros(3)[1:].untyped_storage().nbytes()
    12
    """
    if self.layout is not strided:
        raise NotImplementedError("a sparse tensor has no storage; its indices and values do")
    if packed_of(self) is not None:
        raise RuntimeError(
            "a quantized tensor has no storage of its elements; use dequantize() for the values, "
            "or int_repr() for the codes"
        )
    return untyped(self._storage)


def storage(self: Tensor) -> TypedStorage:
    """Return the elements that the tensor is a view of.

    >>> rushlight.arange(4)[2:].storage()[0]
    0
    """
    return TypedStorage(wrap_storage=untyped_storage(self), dtype=self._spec.dtype)


def is_storage(obj: object) -> bool:
    """Say whether an object is a storage.

    >>> rushlight.is_storage(rushlight.zeros(2).storage())
    True
    """
    return isinstance(obj, _Elements)


@op(sees_signs=True)
def data_ptr(self: Tensor) -> int:
    """Return the first element's address. From now on the memory is shared, and stays put.

    >>> x = rushlight.zeros(4)
    >>> x[1:].data_ptr() - x.data_ptr()
    4
    """
    return export_address(self) if self._spec.numel else 0
