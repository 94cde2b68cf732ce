"""Batched matrix multiplication.

`plan` picks one of two kernels, `outer` or `inner`, and `grid` cuts the product into their tasks.
Neither kernel has code for edges: a tile is never larger than the matrix, and the last one along
an axis moves back to overlap its neighbour.
"""

from .epilogue import takes_epilogue, with_epilogue
from .plan import plan_matmul

__all__ = ["plan_matmul", "takes_epilogue", "with_epilogue"]
