"""The sparse forms of `matmul` and its kin, and the products of `rushlight.sparse`."""

from __future__ import annotations

from typing import Any

from ..._core.dtypes import Scalar
from ..._dispatch import overridable
from ..._prims import Tensor
from ..checks import check_choice, check_rank, check_same_dtype
from ..shaping import stack
from .contents import contents_of, is_sparse
from .conversion import to_dense
from .history import Entries, built, distinct_entries, entries
from .layouts import COO, sparse_csr
from .multiply import check_operands, extreme_product, product, sampled
from .pattern import Pattern, numbered
from .shaping import broadcast_to
from .writing import delivered


def matmul(input: Tensor, other: Tensor) -> Tensor:
    if not (input.ndim and other.ndim):
        raise RuntimeError("both operands need at least one dimension")
    left = input if input.ndim > 1 else input.unsqueeze(0)
    result = product(left, other if other.ndim > 1 else other.unsqueeze(1), False)
    result = result if input.ndim > 1 else result.select(-2, 0)
    return result if other.ndim > 1 else result.select(-1, 0)


def _ranked(first: Tensor, second: Tensor, ranks: tuple[int, int]) -> tuple[Tensor, Tensor]:
    for operand in (first, second):
        if not isinstance(operand, Tensor):
            raise TypeError(f"expected a tensor, but got {type(operand).__name__}")
    check_rank("the first operand", first, ranks[0])
    check_rank("the second operand", second, ranks[1])
    return first, second


def plain_mm(input: Tensor, mat2: Tensor) -> Tensor:
    return product(*_ranked(input, mat2, (2, 2)), False)


def mv(input: Tensor, vec: Tensor) -> Tensor:
    return matmul(*_ranked(input, vec, (2, 1)))


def bmm(input: Tensor, mat2: Tensor) -> Tensor:
    _ranked(input, mat2, (3, 3))
    if len(input) != len(mat2):
        raise RuntimeError(f"the batches have {len(input)} and {len(mat2)} matrices")
    return product(input, mat2, False)


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    result = matmul(input, weight.t())
    return result if bias is None else result + bias


def _added(input: Tensor, result: Tensor, beta: Scalar, alpha: Scalar) -> Tensor:
    """With a `beta` of 0, even a NaN in `input` counts for nothing."""
    check_same_dtype(result.dtype, input.dtype, "input")
    if not is_sparse(input):
        input, result = input.expand(result.shape), to_dense(result, masked_grad=False)
    result = result if alpha == 1 else result * alpha
    return result if beta == 0 else result.add(input, alpha=beta)


def plain_addmm(
    input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1
) -> Tensor:
    return _added(input, plain_mm(mat1, mat2), beta, alpha)


def addmv(
    input: Tensor, mat: Tensor, vec: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1
) -> Tensor:
    return _added(input, mv(mat, vec), beta, alpha)


@overridable
def mm(sparse: Tensor, dense: Tensor, reduce: str | None = None) -> Tensor:
    """Multiply two matrices, of which either may be sparse. If both are, so is the result.

    A sparse operand's gradient is only for the entries that it has. For a CSR matrix times a dense
    one, `reduce` may take the "mean", "amax" or "amin" of each row's products, and not their "sum".

    >>> a = rushlight.tensor([[0.0, 2.0], [1.0, 1.0]]).to_sparse_csr()
    >>> rushlight.sparse.mm(a, rushlight.tensor([[3.0], [4.0]]), "amax")
    tensor([[8.],
            [4.]])
    """
    _ranked(sparse, dense, (2, 2))
    if reduce is None:
        return product(sparse, dense, True)
    check_choice("reduce", reduce, ("sum", "mean", "amax", "amin", "max", "min"))
    if sparse.layout is not sparse_csr or is_sparse(dense):
        raise NotImplementedError(
            f"sparse.mm: reduce needs a {sparse_csr} matrix and a dense one, but got "
            f"{sparse.layout} and {dense.layout}"
        )
    if reduce not in ("sum", "mean"):
        check_operands(sparse, dense)
        return extreme_product(sparse, dense, reduce.endswith("max"))
    result = product(sparse, dense, True)
    if reduce == "sum":
        return result
    return result / contents_of(sparse).pattern.starts((0,)).diff().clamp(min=1)[:, None]


@overridable
def addmm(
    mat: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1
) -> Tensor:
    """Return `beta * mat + alpha * sparse.mm(mat1, mat2)`.

    >>> rushlight.sparse.addmm(rushlight.ones(1), rushlight.eye(2).to_sparse(), rushlight.eye(2))
    tensor([[2., 1.],
            [1., 2.]])
    """
    return _added(mat, mm(mat1, mat2), beta, alpha)


@overridable
def sampled_addmm(
    input: Tensor,
    mat1: Tensor,
    mat2: Tensor,
    *,
    beta: Scalar = 1,
    alpha: Scalar = 1,
    out: Tensor | None = None,
) -> Tensor:
    """Return `beta * input + alpha * mat1 @ mat2`, only where the sparse `input` has entries.

    >>> ones = rushlight.ones(2, 2)
    >>> rushlight.sparse.sampled_addmm(rushlight.eye(2).to_sparse_csr(), ones, ones).values()
    tensor([3., 3.])
    """
    form = contents_of(input).form
    if is_sparse(mat1) or is_sparse(mat2) or input.dense_dim() or min(mat1.ndim, mat2.ndim) < 2:
        raise RuntimeError("sampled_addmm: expected a sparse matrix and two dense ones")
    check_operands(mat1, mat2)
    check_same_dtype(mat1.dtype, input.dtype, "input")
    shape = (*mat1.shape[:-1], mat2.size(-1))
    if mat1.shape[:-2] != mat2.shape[:-2] or input.shape not in (shape, shape[-2:]):
        raise RuntimeError(
            f"sampled_addmm: the input has shape {list(input.shape)}, which does not suit the "
            f"product of {list(mat1.shape)} and {list(mat2.shape)}"
        )
    pattern, values = distinct_entries(broadcast_to(input, shape))
    values = _added(values, sampled(pattern, mat1, mat2), beta, alpha)
    return delivered(built(form, (pattern, values), True), out)


@overridable
def hspmm(mat1: Tensor, mat2: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Multiply a sparse matrix by a dense one. The result's rows are dense, and only some exist.

    >>> rushlight.hspmm(rushlight.tensor([[0], [2]]).to_sparse(), rushlight.tensor([[3, 4]]))
    tensor(indices=tensor([[1]]),
           values=tensor([[6, 8]]),
           size=(2, 2), nnz=1, layout=torch.sparse_coo)
    """
    check_operands(*_ranked(mat1, mat2, (2, 2)))
    pattern, values = entries(mat1)
    rows, numbers = pattern.coordinates[0].unique(return_inverse=True)
    squeezed = built(COO, Entries(pattern.replaced(0, [len(rows)], numbers), values))
    parts = Pattern(pattern.sizes[:1], rows[None], True), product(squeezed, to_dense(mat2), True)
    return delivered(built(COO, parts, True), out)


@overridable
def smm(input: Tensor, mat: Tensor) -> Tensor:
    """Do `hspmm`, with an entry for each element of the rows that exist.

    >>> rushlight.smm(rushlight.tensor([[0], [2]]).to_sparse(), rushlight.tensor([[3, 4]]))._nnz()
    2
    """
    pattern, values = entries(hspmm(input, mat))
    rows, columns = pattern.coordinates[0], numbered(mat.size(1), mat)
    coordinates = stack([rows.repeat_interleave(len(columns)), columns.repeat(len(rows))])
    whole = Pattern((input.size(0), len(columns)), coordinates, True)
    return built(COO, (whole, values.flatten()), True)


@overridable
def sspaddmm(
    input: Tensor,
    mat1: Tensor,
    mat2: Tensor,
    *,
    beta: Scalar = 1,
    alpha: Scalar = 1,
    out: Any = None,
) -> Tensor:
    """Return `beta * input + alpha * smm(mat1, mat2)`, for a sparse `input`.

    >>> a = rushlight.eye(2).to_sparse()
    >>> rushlight.sspaddmm(a, a, rushlight.ones(2, 2)).to_dense()
    tensor([[2., 1.],
            [1., 2.]])
    """
    contents_of(input)
    return delivered(_added(input, smm(mat1, mat2), beta, alpha), out)
