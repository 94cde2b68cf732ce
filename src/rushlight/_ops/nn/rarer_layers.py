"""Layers that are other products, convolutions or resizings in another order or by another name."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from ..._core.dtypes import DType
from ..._dispatch import op
from ..._prims import Tensor, cast, warn
from ..checks import check_rank
from ..creation.options import contiguous_format
from ..precision import widen
from ..shaping import cat, stack
from .common import Sizes, check_operand_dtypes, finish_like
from .convolution import conv1d
from .layers import linear
from .padding import pad
from .resampling import interpolate


@op
def bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return `input1 @ weight[k] @ input2 + bias[k]` for each output k.

    >>> x, y = rushlight.tensor([1.0, 2.0]), rushlight.tensor([3.0])
    >>> rushlight.nn.functional.bilinear(x, y, rushlight.ones(1, 2, 1))
    tensor([9.])
    """
    check_operand_dtypes(input1, input2=input2, weight=weight, bias=bias)
    check_rank("the weight", weight, 3)
    leading, (outputs, first, second) = input1.shape[:-1], weight.shape
    if (input1.shape, input2.shape) != ((*leading, first), (*leading, second)):
        raise RuntimeError(
            f"the inputs have shapes {list(input1.shape)} and {list(input2.shape)}, but they must "
            f"be alike but for their last sizes, {first} and {second}"
        )
    if bias is not None and bias.shape != (outputs,):
        raise RuntimeError(
            f"the bias has shape {list(bias.shape)}, but there are {outputs} outputs"
        )
    halfway = linear(widen(input2), widen(weight).flatten(0, 1)).unflatten(-1, (outputs, first))
    sums = (halfway * widen(input1).unsqueeze(-2)).sum(-1)
    return cast(sums if bias is None else sums + bias, input1.dtype).contiguous()


@op
def conv_tbc(input: Tensor, weight: Tensor, bias: Tensor, pad: int = 0) -> Tensor:
    """Do `conv1d` on (time, batch, channels), with a weight of (width, inputs, outputs).

    >>> x, weight = rushlight.ones(5, 1, 2), rushlight.ones(3, 2, 4)
    >>> rushlight.nn.functional.conv_tbc(x, weight, rushlight.zeros(4)).shape
    torch.Size([3, 1, 4])
    """
    check_rank("the input", input, 3)
    check_rank("the weight", weight, 3)
    result = conv1d(input.permute(1, 2, 0), weight.permute(2, 1, 0), bias, 1, pad)
    return result.permute(2, 0, 1).contiguous()


def grouped_mm(
    mat_a: Tensor,
    mat_b: Tensor,
    *,
    offs: Tensor | None = None,
    bias: Tensor | None = None,
    out_dtype: DType | None = None,
) -> Tensor:
    """Multiply pairs of matrices. An operand is a batch of them, or one whose parts end at `offs`.

    Those parts are rows on the left and columns on the right, or if both are cut, the sum's terms.

    >>> x, experts = rushlight.ones(3, 1), rushlight.tensor([[[2.0]], [[5.0]]])
    >>> rushlight.nn.functional.grouped_mm(x, experts, offs=rushlight.tensor([2, 3])).flatten()
    tensor([2., 2., 5.])
    """
    ranks = mat_a.ndim, mat_b.ndim
    if not {2, 3}.issuperset(ranks) or (offs is None) != (ranks == (3, 3)):
        raise RuntimeError(
            f"grouped_mm: the operands are {ranks[0]}-d and {ranks[1]}-d, but each must be 2-d or "
            "3-d, with offs just if one is 2-d"
        )
    a, b = (each.to(out_dtype or each.dtype) for each in (mat_a, mat_b))
    if offs is None:
        return a.bmm(b) if bias is None else a.bmm(b) + bias
    ends = offs.tolist()
    sizes = [end - start for start, end in itertools.pairwise([0, *ends])]

    def groups(operand: Tensor, dim: int) -> Sequence[Tensor]:
        if operand.ndim == 2:
            return operand.narrow(dim, 0, sum(sizes)).split(sizes, dim)
        if len(operand) != len(sizes):
            raise RuntimeError(f"grouped_mm: got {len(operand)} matrices, but {len(sizes)} offs")
        return operand.unbind()

    pairs = zip(groups(a, int(b.ndim == 2)), groups(b, int(a.ndim == 3)), strict=True)
    products = [left @ right if bias is None else left @ right + bias for left, right in pairs]
    if ranks == (2, 2):
        return stack(products)
    if ranks == (2, 3):
        return pad(cat(products), (0, 0, 0, len(a) - sum(sizes)))
    return pad(cat(products, 1), (0, b.size(1) - sum(sizes)))


@op
def channel_shuffle(input: Tensor, groups: int) -> Tensor:
    """Deal the channels out, so that neighbours come from different groups.

    >>> rushlight.nn.functional.channel_shuffle(rushlight.arange(4).view(1, 4, 1), 2).flatten()
    tensor([0, 2, 1, 3])
    """
    if input.ndim < 3 or groups < 1 or input.size(1) % groups:
        raise RuntimeError(
            f"the input has shape {list(input.shape)}, but it must be at least 3-d, with channels "
            f"that divide into {groups} groups"
        )
    split = input.unflatten(1, (groups, input.size(1) // groups))
    return finish_like(
        split.transpose(1, 2).clone(memory_format=contiguous_format).flatten(1, 2), input
    )


native_channel_shuffle = channel_shuffle


def upsample_nearest(
    input: Tensor, size: Sizes | None = None, scale_factor: float | Sequence[float] | None = None
) -> Tensor:
    """Do `interpolate`, with a warning that this name is deprecated.

    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore"):
    ...     rushlight.nn.functional.upsample_nearest(rushlight.tensor([[[0.0, 4.0]]]), 4)
    tensor([[[0., 0., 4., 4.]]])
    """
    warn("upsample_nearest is deprecated; use interpolate")
    return interpolate(input, size, scale_factor)


def upsample_bilinear(
    input: Tensor, size: Sizes | None = None, scale_factor: float | Sequence[float] | None = None
) -> Tensor:
    """Do a bilinear `interpolate` with `align_corners`, and warn that this name is deprecated.

    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore"):
    ...     rushlight.nn.functional.upsample_bilinear(rushlight.tensor([[[[0.0, 4.0]]]]), (1, 3))
    tensor([[[[0., 2., 4.]]]])
    """
    warn("upsample_bilinear is deprecated; use interpolate")
    return interpolate(input, size, scale_factor, "bilinear", True)
