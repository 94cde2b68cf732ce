"""The classic constructors, such as `sparse.FloatTensor`."""

from __future__ import annotations

from typing import Any

from ..._core.device import CPU, DeviceLike
from ..._core.dtypes import DType
from ..._prims import Tensor
from ..creation.classic import TYPE_NAMES
from .factories import sparse_coo_tensor
from .layouts import sparse_coo


class SparseType(type):
    """The class of those, whose instances are all the COO tensors of their dtype."""

    dtype: DType
    layout, is_sparse, is_cuda = sparse_coo, True, False

    def __call__(cls, *arguments: Any, device: DeviceLike = None) -> Tensor:
        if not (arguments and isinstance(arguments[0], Tensor)):
            sizes = arguments[0] if arguments and isinstance(arguments[0], tuple) else arguments
            return sparse_coo_tensor(size=sizes or (0,), dtype=cls.dtype, device=device or CPU)
        return sparse_coo_tensor(*arguments, device=device)

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, Tensor) and instance.is_sparse and instance.dtype is cls.dtype


def sparse_type(name: str) -> SparseType:
    dtype = next(own for own, known in TYPE_NAMES.items() if known == f"torch.{name}")
    doc = f"""Do `sparse_coo_tensor`, given indices and values, or only sizes.

    >>> rushlight.sparse.{name}(2, 3).dtype
    {dtype}
    """
    return SparseType(name, (), {"dtype": dtype, "__doc__": doc, "__module__": "rushlight.sparse"})
