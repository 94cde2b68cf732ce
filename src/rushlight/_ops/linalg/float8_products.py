"""Products of matrices of 8-bit floats, which come with scales."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum
from typing import Any

from ..._core.dtypes import FLOAT8, DType, bfloat16, float32
from ..._dispatch import op
from ..._prims import Tensor, cast, contiguous
from ..checks import check_rank
from .multiply import product


class ScalingType(Enum):
    """Which elements of a factor of `scaled_mm` share a scale.

    >>> rushlight.nn.functional.ScalingType.RowWise.name
    'RowWise'
    """

    TensorWise = 0
    RowWise = 1
    BlockWise1x16 = 2
    BlockWise1x32 = 3
    BlockWise1x128 = 4
    BlockWise128x128 = 5


class SwizzleType(Enum):
    """How the scales of blocks lie in memory.

    >>> rushlight.nn.functional.SwizzleType.NO_SWIZZLE.value
    0
    """

    NO_SWIZZLE = 0
    SWIZZLE_32_4_4 = 1


def _scale(name: str, scale: Tensor, shape: tuple[int, int]) -> Tensor:
    if scale.dtype is not float32 or not (scale.numel() == 1 or scale.shape == shape):
        raise ValueError(
            f"{name} must be float32, with one element or shape {list(shape)}, but is "
            f"{scale.dtype} with shape {list(scale.shape)}"
        )
    return scale.reshape(1, 1) if scale.numel() == 1 else scale


@op
def _scaled_mm(
    input: Tensor,
    mat2: Tensor,
    scale_a: Tensor,
    scale_b: Tensor,
    bias: Tensor | None = None,
    scale_result: Tensor | None = None,
    out_dtype: DType | None = None,
    use_fast_accum: bool = False,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Return `(input * scale_a) @ (mat2 * scale_b) + bias`, summed in float32.

    As on PyTorch's CPU, `scale_result` changes nothing.
    """
    for name, factor in (("the first factor", input), ("the second factor", mat2)):
        check_rank(name, factor, 2)
        if factor.dtype not in FLOAT8:
            raise ValueError(f"{name} must be of an 8-bit float type, not {factor.dtype}")
    rows, columns, dtype = input.size(0), mat2.size(1), out_dtype or input.dtype
    scale_a = _scale("scale_a", scale_a, (rows, 1))
    scale_b = _scale("scale_b", scale_b, (1, columns))
    if bias is not None and bias.numel() != columns:
        raise RuntimeError(f"bias must have {columns} elements, but has {bias.numel()}")
    if input.dtype is not mat2.dtype:  # Bfloat16 holds them all.
        input, mat2 = cast(input, bfloat16), cast(mat2, bfloat16)
    result = product(input, mat2, is_wide=True) * scale_a * scale_b
    if bias is not None:
        result = result + cast(bias, float32).reshape(columns)
    return contiguous(cast(result, dtype))


def _single(given: Any) -> Any:
    return given[0] if isinstance(given, list | tuple) and len(given) == 1 else given


@op
def scaled_mm(
    mat_a: Tensor,
    mat_b: Tensor,
    scale_a: Tensor | list[Tensor],
    scale_recipe_a: ScalingType | list[ScalingType],
    scale_b: Tensor | list[Tensor],
    scale_recipe_b: ScalingType | list[ScalingType],
    swizzle_a: SwizzleType | list[SwizzleType] | None = None,
    swizzle_b: SwizzleType | list[SwizzleType] | None = None,
    bias: Tensor | None = None,
    output_dtype: DType | None = bfloat16,
    contraction_dim: Sequence[int] = (),
    use_fast_accum: bool = False,
) -> Tensor:
    """Multiply 8-bit floats that have one scale each, or one for each row of `a` and column of `b`.

    >>> a, scale = rushlight.ones(1, 4).to(rushlight.float8_e4m3fn), rushlight.tensor(0.5)
    >>> whole = rushlight.nn.functional.ScalingType.TensorWise
    >>> rushlight.nn.functional.scaled_mm(a, a.T, scale, whole, scale, whole)
    tensor([[1.]], dtype=torch.bfloat16)
    """
    for recipe in (scale_recipe_a, scale_recipe_b):
        if _single(recipe) not in (ScalingType.TensorWise, ScalingType.RowWise):
            raise NotImplementedError(f"scales must be TensorWise or RowWise, not {recipe}")
    for swizzle in (swizzle_a, swizzle_b):
        if _single(swizzle) not in (None, [], SwizzleType.NO_SWIZZLE):
            raise NotImplementedError(f"scales cannot be swizzled, as {swizzle} asks")
    if tuple(contraction_dim) not in ((), (1, 0), (-1, -2)):
        raise ValueError(f"contraction_dim must be (1, 0), not {contraction_dim}")
    return _scaled_mm(mat_a, mat_b, _single(scale_a), _single(scale_b), bias, None, output_dtype)
