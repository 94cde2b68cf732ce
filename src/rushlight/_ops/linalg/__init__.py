"""Products, decompositions and solvers. `rushlight.linalg` names the rest of them."""

from .products import bmm, dot, ger, kron, matmul, mm, mv, outer, vdot

__all__ = ["bmm", "dot", "ger", "kron", "matmul", "mm", "mv", "outer", "vdot"]
