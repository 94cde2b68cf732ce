"""Functions of sparse tensors. Their gradients are only for the entries that a tensor has."""

from ._ops.sparse.classic import sparse_type as _sparse_type
from ._ops.sparse.diagonals import spdiags
from ._ops.sparse.invariants import check_sparse_tensor_invariants
from ._ops.sparse.products import addmm, mm, sampled_addmm
from ._ops.sparse.reductions import log_softmax, softmax, sum
from ._stand_in.on_demand import publish as _publish

BFloat16Tensor = _sparse_type("BFloat16Tensor")
ByteTensor = _sparse_type("ByteTensor")
CharTensor = _sparse_type("CharTensor")
DoubleTensor = _sparse_type("DoubleTensor")
FloatTensor = _sparse_type("FloatTensor")
HalfTensor = _sparse_type("HalfTensor")
IntTensor = _sparse_type("IntTensor")
LongTensor = _sparse_type("LongTensor")
ShortTensor = _sparse_type("ShortTensor")

__all__ = [
    "BFloat16Tensor",
    "ByteTensor",
    "CharTensor",
    "DoubleTensor",
    "FloatTensor",
    "HalfTensor",
    "IntTensor",
    "LongTensor",
    "ShortTensor",
    "addmm",
    "check_sparse_tensor_invariants",
    "log_softmax",
    "mm",
    "sampled_addmm",
    "softmax",
    "spdiags",
    "sum",
]

_publish(__name__)
