"""Reducing by exclusive or."""

from __future__ import annotations

from ..._core.dtypes import float64, int64, uint64
from ..._dispatch import op
from ..._kernel.reductions import XOR
from ..._prims import Tensor, cast, clone, reduce
from ..checks import check_real
from .common import Dims, check_not_empty, reduced_dims


def parity(integers: Tensor, dims: tuple[int, ...], keepdim: bool = False) -> Tensor:
    return reduce(XOR, integers, dims, keepdim)


@op(is_differentiable=False)
def hash_tensor(
    input: Tensor,
    dim: Dims = None,
    *,
    keepdim: bool = False,
    mode: int = 0,
    out: Tensor | None = None,
) -> Tensor:
    """Return the exclusive or of the elements' bits, once they are widened to 64.

    >>> rushlight.tensor([1, 3, 8]).hash_tensor()
    tensor(10, dtype=torch.uint64)
    """
    check_real(input.dtype)
    if mode != 0:
        raise RuntimeError(f"mode is {mode}, but the only one is 0")
    if dim is None and not input.numel():
        raise RuntimeError("the input is empty, so a dimension must be given")
    check_not_empty(input, dims := reduced_dims(input, dim))
    wide = (
        clone(input, float64).view(int64) if input.dtype.is_floating_point else cast(input, int64)
    )
    return cast(parity(wide, dims, keepdim), uint64)
