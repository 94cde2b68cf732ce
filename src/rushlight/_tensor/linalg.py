"""The methods of the linalg ops."""

from .._graph.base import TensorBase
from .._ops.linalg import products


class LinalgMethods(TensorBase):
    __slots__ = ()

    __matmul__ = products.matmul_operator
    __rmatmul__ = products.reflected_matmul_operator
    bmm = products.bmm
    dot = products.dot
    ger = products.ger
    kron = products.kron
    matmul = products.matmul
    mm = products.mm
    mv = products.mv
    outer = products.outer
    vdot = products.vdot
