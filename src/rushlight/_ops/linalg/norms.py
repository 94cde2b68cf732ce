"""Matrix norms, condition numbers and distances."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..._core import layout
from ..._core.dtypes import DType
from ..._core.spec import spec_of
from ..._dispatch import op
from ..._prims import Tensor, cast, composite, constant_in, contiguous, copy
from ..checks import check_choice, check_inexact, check_same_dtype
from ..precision import widen
from ..reductions.norms import vector_norm, working_dtype
from . import common
from .elimination import inv_ex
from .multiply import product, sum_of_products
from .spectral import svdvals

_MATRIX_ORDERS = ("fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf)
_COMPUTE_MODES = (
    "use_mm_for_euclid_dist_if_necessary",
    "use_mm_for_euclid_dist",
    "donot_use_mm_for_euclid_dist",
)
_MOST_POINTS_WITHOUT_MM = 25


def _extreme(values: Tensor, order: float) -> Tensor:
    """Return the largest along the last dimension, or for a negative order the smallest."""
    if order < 0:
        return values.amin(-1)
    return values.amax(-1) if values.shape[-1] else values.sum(-1)


@op
def matrix_norm(
    input: Tensor,
    ord: float | str = "fro",
    dim: Sequence[int] = (-2, -1),
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Return the norm of each matrix.

    The orders are "fro", "nuc", and the largest column sum (1), singular value (2) or row sum
    (inf). A negative order takes the smallest.

    >>> rushlight.linalg.matrix_norm(rushlight.tensor([[1.0, -2.0], [3.0, 4.0]]), 1)
    tensor(6.)
    """
    common.sizes_of(input)
    check_inexact(input.dtype)
    check_choice("the order", ord, _MATRIX_ORDERS, RuntimeError)
    dims = layout.wrap_dims(dim, input.ndim)
    if len(dims) != 2:
        raise RuntimeError(f"dim must name two dimensions, not {list(dims)}")
    if ord == "fro":
        return vector_norm(input, 2, dims, keepdim, dtype=dtype)
    matrices = input.movedim(dims, (-2, -1))
    if isinstance(ord, str) or abs(ord) == 2:
        values = svdvals(cast(matrices, working_dtype(input.dtype, dtype)))
        result = values.sum(-1) if isinstance(ord, str) else _extreme(values, ord)
    else:
        result = _extreme(vector_norm(matrices, 1, -2 if abs(ord) == 1 else -1, dtype=dtype), ord)
    return result.unsqueeze(min(dims)).unsqueeze(max(dims)) if keepdim else result


@op
def norm(
    input: Tensor,
    ord: float | str | None = None,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Return `vector_norm` over one dimension, or `matrix_norm` over two.

    With neither `ord` nor `dim`, it is the 2-norm of all the elements.

    >>> rushlight.linalg.norm(rushlight.tensor([[3.0, 4.0], [6.0, 8.0]]), dim=1)
    tensor([ 5., 10.])
    """
    dims = tuple(range(len(input._spec.shape))) if dim is None else layout.integers(dim)
    if len(dims) not in (1, 2) and not (dim is None and ord is None):
        raise RuntimeError(f"a norm is taken over one dimension or two, not over {list(dims)}")
    if isinstance(ord, str) or (ord is not None and len(dims) == 2):
        return matrix_norm(input, ord, dims, keepdim, dtype=dtype)
    return vector_norm(input, 2 if ord is None else ord, dim, keepdim, dtype=dtype)


@op
def cond(input: Tensor, p: float | str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return each matrix's norm times its inverse's, for one of `matrix_norm`'s orders.

    >>> rushlight.linalg.cond(rushlight.tensor([[8.0, 0.0], [0.0, 2.0]]))
    tensor(4.)
    """
    order = 2 if p is None else p
    (batch, _, _), dtype = common.sizes_of(input), common.dtype_of(input)
    check_choice("the order", order, _MATRIX_ORDERS, RuntimeError)
    if order not in (2, -2):
        common.square_sizes_of(input)
    if not input._spec.numel:
        return constant_in(copy(0, spec_of(dtype.to_real(), batch)), input)
    if order in (2, -2):
        values = svdvals(input)
        largest, smallest = values[..., 0], values[..., -1]
        return largest / smallest if order == 2 else smallest / largest
    inverse, info = inv_ex(input)
    is_invertible = (info == 0) & inverse.isfinite().flatten(-2).all(-1)
    # A singular matrix's inverse is not finite, which the nuclear norm would refuse.
    inverse = inverse.where(is_invertible[..., None, None], 0.0)
    result = matrix_norm(input, order) * matrix_norm(inverse, order)
    return result.where(is_invertible & ~result.isnan(), math.inf)


@composite
def _distances(a: Tensor, b: Tensor, *, order: float, uses_product: bool) -> Tensor:
    if uses_product:
        a_squares, b_squares = (sum_of_products(each, each, (each.ndim - 1,)) for each in (a, b))
        squares = product(a, b.mT) * -2 + a_squares.unsqueeze(-1) + b_squares.unsqueeze(-2)
        return squares.clamp_min(0).sqrt()
    differences = a.unsqueeze(-2) - b.unsqueeze(-3)
    return vector_norm(differences, order, -1) if a.size(-1) else differences.sum(-1)


@_distances.derivative("a", "b")
def _of_distances(
    grad: Tensor,
    a: Tensor,
    b: Tensor,
    result: Tensor,
    needs: tuple[bool, bool],
    order: float,
    uses_product: bool,
) -> tuple[Tensor | None, Tensor | None]:
    """Points that coincide get no gradient. No difference of each pair is stored."""
    if order == 0:
        return a.new_zeros(()), b.new_zeros(())
    is_zero = result == 0
    grad, result = grad.masked_fill(is_zero, 0), result.masked_fill(is_zero, 1)
    if uses_product:
        weights = grad / result
        of_a = a * weights.sum(-1, True) - weights @ b if needs[0] else None
        return of_a, b * weights.mT.sum(-1, True) - weights.mT @ a if needs[1] else None

    def terms() -> Tensor:  # Each sum has its own, so that they fuse into it.
        differences = a.unsqueeze(-2) - b.unsqueeze(-3)
        return grad.unsqueeze(-1) * _slopes(differences, result.unsqueeze(-1), order)

    return terms().sum(-2) if needs[0] else None, -terms().sum(-3) if needs[1] else None


def _slopes(differences: Tensor, distances: Tensor, order: float) -> Tensor:
    if order == 2:
        return differences / distances
    signs, sizes = differences.sign(), differences.abs()
    if order in (1, math.inf):
        return signs if order == 1 else signs * (sizes == distances)
    return signs * (sizes / distances).masked_fill(sizes == 0, 1).pow(order - 1)


@op
def cdist(
    x1: Tensor,
    x2: Tensor,
    p: float = 2.0,
    compute_mode: str = "use_mm_for_euclid_dist_if_necessary",
) -> Tensor:
    """Return the `p`-norm distance from each row of `x1` to each row of `x2`.

    With over 25 rows, Euclidean distances come from a matrix product, which is faster but less
    accurate for close points. The mode "use_mm_for_euclid_dist" always does that, and
    "donot_use_mm_for_euclid_dist" never does.

    >>> rushlight.cdist(rushlight.zeros(1, 2), rushlight.tensor([[3.0, 4.0], [0.0, 1.0]]))
    tensor([[5., 1.]])
    """
    check_choice("compute_mode", compute_mode, _COMPUTE_MODES)
    _, rows, columns = common.sizes_of(x1, "x1")
    _, other_rows, other_columns = common.sizes_of(x2, "x2")
    check_same_dtype(x1._spec.dtype, x2._spec.dtype)
    if not x1.dtype.is_floating_point:
        raise RuntimeError(f"the points must be floating-point, not {x1.dtype}")
    if columns != other_columns:
        raise RuntimeError(f"the points must have one length, not {columns} and {other_columns}")
    if not p >= 0:
        raise RuntimeError(f"p must be 0 or more, not {p}")
    is_many = max(rows, other_rows) > _MOST_POINTS_WITHOUT_MM
    uses_product = compute_mode == _COMPUTE_MODES[1] or (
        compute_mode == _COMPUTE_MODES[0] and is_many
    )
    options = {"order": float(p), "uses_product": p == 2 and uses_product}
    return contiguous(cast(_distances(widen(x1), widen(x2), **options), x1.dtype))
