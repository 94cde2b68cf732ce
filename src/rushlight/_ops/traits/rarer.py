"""The methods that few programs call, apart from PyTorch's own tools."""

from __future__ import annotations

from collections.abc import Sequence

from ..._core.dtypes import DType
from ..._dispatch import op
from ..._prims import Tensor
from ..creation.options import FORMAT_RANKS, MemoryFormat, contiguous_format


@op
def dim_order(
    self: Tensor, *, ambiguity_check: bool | Sequence[MemoryFormat] = False
) -> tuple[int, ...]:
    """Return the dimensions from the outermost in memory to the innermost.

    A check raises if another order would do as well, or if several of the given formats would.

    >>> rushlight.empty(2, 3, 4).permute(2, 0, 1).dim_order()
    (1, 2, 0)
    """
    spec = self._spec
    rank = len(spec.shape)
    formats = [contiguous_format, *[each for each, own in FORMAT_RANKS.items() if own == rank]]
    fitting = [each for each in formats if self.is_contiguous(memory_format=each)]
    if ambiguity_check is not False:
        asked = () if ambiguity_check is True else ambiguity_check
        is_open = 1 in spec.shape or len(set(spec.strides)) < rank
        if is_open and len([each for each in fitting if each in asked]) != 1:
            raise RuntimeError(f"a tensor of {spec} has more than one order of dimensions")
    # A dimension that only repeats keeps its place.
    moving = [dim for dim in range(rank) if spec.strides[dim]]
    ordered = iter(sorted(moving, key=lambda dim: (-abs(spec.strides[dim]), -spec.shape[dim])))
    return tuple([next(ordered) if dim in moving else dim for dim in range(rank)])


def module_load(self: Tensor, other: Tensor, assign: bool = False) -> Tensor:
    """Return what should stand for this tensor once `other` is loaded into it.

    >>> rushlight.zeros(2).module_load(rushlight.tensor([1, 2]))
    tensor([1., 2.])
    """
    return (other if assign else self.copy_(other)).detach()


def resize(self: Tensor, *sizes: int) -> Tensor:
    """Do `reshape`.

    >>> rushlight.zeros(4).resize(2, 2).shape
    torch.Size([2, 2])
    """
    return self.reshape(*sizes)


def resize_as(self: Tensor, tensor: Tensor) -> Tensor:
    """Do `reshape_as`.

    >>> rushlight.zeros(4).resize_as(rushlight.zeros(2, 2)).shape
    torch.Size([2, 2])
    """
    return self.reshape_as(tensor)


def is_distributed(self: Tensor) -> bool:
    """Say whether a tensor is spread over processes, which none is.

    >>> rushlight.zeros(2).is_distributed()
    False
    """
    return False


def grad_dtype(self: Tensor) -> DType:
    """The type of the gradient, which is always the tensor's own.

    >>> rushlight.zeros(2).grad_dtype
    torch.float32
    """
    return self.dtype


def set_grad_dtype(self: Tensor, dtype: DType | None) -> None:
    if dtype is not self.dtype:
        raise NotImplementedError(f"grad_dtype must be the tensor's own, {self.dtype}, not {dtype}")
