"""What libraries that are written for NumPy's arrays ask of a tensor."""

from __future__ import annotations

import hashlib
from typing import Any

import numpy as np

from ..._core import dtypes
from ..._core.dtypes import DType
from ..._dispatch import op
from ..._prims import Tensor, array_of, bytes_of, cast, clone, contiguous, export_array, make_ready
from ..quantized.packed import packed_of
from ..sparse.contents import contents_of, is_sparse
from ..storage.hosting import hosting


def dtype_from(dtype: Any) -> DType:
    """Return the tensor type for one of ours, or for anything that NumPy takes as a type."""
    return dtype if isinstance(dtype, DType) else dtypes.from_numpy(np.dtype(dtype))


def numpy_dtype(tensor: Tensor) -> np.dtype[Any]:
    return dtypes.to_numpy(tensor._spec.dtype)


@op
def astype(self: Tensor, dtype: Any, *, casting: Any = "unsafe", copy: bool = True) -> Tensor:
    """Return a copy in another type, which may be spelt as in NumPy. Dask calls this on chunks.

    >>> rushlight.tensor([1.5, 2.5]).astype("int16")
    tensor([1, 2], dtype=torch.int16)
    """
    target = dtype_from(dtype)
    if casting != "unsafe" and not np.can_cast(numpy_dtype(self), dtypes.to_numpy(target), casting):
        raise TypeError(f"the rule {casting!r} forbids a cast from {self._spec.dtype} to {target}")
    return clone(self, target) if copy else cast(self, target)


@op
def tobytes(self: Tensor) -> bytes:
    """Return a copy of the elements' bytes, in row-major order. Pillow reads an image this way.

    >>> rushlight.tensor([[1, 2], [3, 4]], dtype=rushlight.uint8).T.tobytes()
    b'\\x01\\x03\\x02\\x04'
    """
    return array_of(contiguous(self).cpu()).tobytes()


@op
def _exported_bytes(tensor: Tensor) -> Any:
    return export_array(bytes_of(tensor._storage))


def array_interface(self: Tensor) -> dict[str, Any]:
    """Describes the memory, which is shared from now on.

    >>> rushlight.zeros(2, 3).__array_interface__["strides"]
    (12, 4)
    """
    spec = self._spec
    if spec.dtype._is_held_as_bits or not self.is_cpu or self.is_quantized or self._signs:
        raise AttributeError("only __array__ can describe this tensor, not __array_interface__")
    return {
        "data": _exported_bytes(self),
        "offset": self._offset * spec.dtype.itemsize if spec.numel else 0,
        "shape": spec.shape,
        "strides": spec.byte_strides(),  # With None, Pillow would want the buffer protocol.
        "typestr": spec.dtype._numpy.str,
        "version": 3,
    }


@op(sees_signs=True)
def _evaluate(tensor: Tensor) -> None:
    make_ready(tensor)


def size_in_memory(self: Tensor) -> int:
    """Run what is pending, and return the bytes that the tensor then needs.

    Dask asks this of each task's result. Pending work would keep its inputs alive unseen, and would
    run in some later task.

    >>> import sys
    >>> sys.getsizeof(rushlight.zeros(1000)) > 4000
    True
    """
    hosting.notice_tensors()
    if is_sparse(self):
        return object.__sizeof__(self) + sum(map(size_in_memory, contents_of(self).stored))
    _evaluate(self)
    return object.__sizeof__(self) + min(self.nbytes, self._storage.value.nbytes)


@op
def _digest(tensor: Tensor) -> str:
    elements = array_of(contiguous(tensor).cpu()).reshape(-1)
    return hashlib.sha256(np.ascontiguousarray(elements).view(np.uint8).data).hexdigest()


def dask_token(self: Tensor) -> tuple[Any, ...]:
    """Return what Dask names a tensor by, which is the same for equal tensors.

    >>> rushlight.ones(2).__dask_tokenize__() == (rushlight.zeros(2) + 1).__dask_tokenize__()
    True
    """
    hosting.notice_tensors()
    spec, packed = self._spec, packed_of(self)
    scheme = packed and packed.scheme.name
    return type(self).__qualname__, repr(spec), str(self.device), scheme, _digest(self)
