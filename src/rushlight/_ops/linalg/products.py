"""Products of vectors, matrices and tensors."""

from __future__ import annotations

from ..._core import layout
from ..._core.dtypes import int8, int32, uint8
from ..._dispatch import op
from ..._prims import Tensor, broadcast, cast, contiguous, view
from ..checks import check_rank
from .multiply import check_factors, product, sum_of_products


@op
def matmul(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the matrix product, `input @ other`.

    A vector acts as a row on the left and a column on the right, and batches broadcast.

    >>> rushlight.tensor([[1, 2], [3, 4]]) @ rushlight.tensor([10, 1])
    tensor([12, 34])
    """
    return product(input, other)


def matmul_operator(self: Tensor, other: Tensor) -> Tensor:
    """See `matmul`."""
    return matmul(self, other) if isinstance(other, Tensor) else NotImplemented


def reflected_matmul_operator(self: Tensor, other: Tensor) -> Tensor:
    """See `matmul`."""
    return matmul(other, self) if isinstance(other, Tensor) else NotImplemented


@op
def mm(input: Tensor, mat2: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the product of two matrices.

    >>> rushlight.tensor([[1, 2]]).mm(rushlight.tensor([[3, 4], [5, 6]]))
    tensor([[13, 16]])
    """
    check_matrices(input, mat2)
    return product(input, mat2)


@op
def _int_mm(input: Tensor, mat2: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the product of two int8 matrices in int32, under PyTorch's name for that."""
    check_matrices(input, mat2)
    if input._spec.dtype not in (int8, uint8) or mat2._spec.dtype is not int8:
        raise RuntimeError(
            f"the matrices must be int8, not {input._spec.dtype} and {mat2._spec.dtype}"
        )
    return product(cast(input, int32), cast(mat2, int32))


def check_matrices(first: Tensor, second: Tensor) -> None:
    check_rank("the first matrix", first, 2)
    check_rank("the second matrix", second, 2)


def check_matrix_and_vector(matrix: Tensor, vector: Tensor) -> None:
    check_rank("the matrix", matrix, 2)
    check_rank("the vector", vector, 1)


def check_batches(first: Tensor, second: Tensor) -> None:
    check_rank("the first batch", first, 3)
    check_rank("the second batch", second, 3)
    a, b = first._spec.shape, second._spec.shape
    if (a[0], a[2]) != b[:2]:
        raise RuntimeError(
            f"the batches must have shapes [b, m, k] and [b, k, n], not {list(a)} and {list(b)}"
        )


@op
def bmm(input: Tensor, mat2: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the products of two equally long batches of matrices.

    >>> rushlight.ones(5, 2, 3).bmm(rushlight.ones(5, 3, 4)).shape
    torch.Size([5, 2, 4])
    """
    check_batches(input, mat2)
    return product(input, mat2)


@op
def mv(input: Tensor, vec: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the product of a matrix and a vector.

    >>> rushlight.tensor([[1, 2], [3, 4]]).mv(rushlight.tensor([1, -1]))
    tensor([-1, -1])
    """
    if not input._spec.shape:
        raise IndexError("the matrix must be 2-d, but has no dimensions")  # As PyTorch has it.
    check_matrix_and_vector(input, vec)
    return product(input, vec)


@op
def dot(input: Tensor, tensor: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the sum of the products of two vectors' elements.

    >>> rushlight.tensor([1, 2]).dot(rushlight.tensor([3, 4]))
    tensor(11)
    """
    check_rank("the first vector", input, 1)
    check_rank("the second vector", tensor, 1)
    a, b = input._spec, tensor._spec
    check_factors(a, b)
    if a.numel != b.numel:
        raise RuntimeError(f"the vectors must have the same size, not {a.numel} and {b.numel}")
    return sum_of_products(input, tensor, (0,))


@op
def vdot(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the dot product of the conjugate of `input` with `other`.

    >>> rushlight.tensor([1j, 2]).vdot(rushlight.tensor([1j, 1]))
    tensor(3.+0.j)
    """
    return dot(input.conj() if input._spec.dtype.is_complex else input, other)


@op
def vecdot(x: Tensor, y: Tensor, *, dim: int = -1, out: Tensor | None = None) -> Tensor:
    """Return the dot products along a dimension, conjugating `x`. The operands broadcast.

    >>> rushlight.linalg.vecdot(rushlight.tensor([[1.0, 2.0], [3.0, 4.0]]), rushlight.ones(2))
    tensor([3., 7.])
    """
    dtype = x._spec.dtype
    check_factors(x._spec, y._spec)
    if not (dtype.is_floating_point or dtype.is_complex):
        raise RuntimeError(f"the operands must be floating-point or complex, not {dtype}")
    if len(x._spec.shape) == len(y._spec.shape) == 1:
        layout.wrap_dim(dim, 1)
        return vdot(x, y)
    dim = layout.wrap_dim(dim, max(len(x._spec.shape), len(y._spec.shape)))
    return sum_of_products(x.conj() if dtype.is_complex else x, y, (dim,))


@op
def outer(input: Tensor, vec2: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the matrix of the products of each element of `input` with each of `vec2`.

    >>> rushlight.tensor([1, 2]).outer(rushlight.tensor([1, 10, 100]))
    tensor([[  1,  10, 100],
            [  2,  20, 200]])
    """
    check_rank("the first vector", input, 1)
    check_rank("the second vector", vec2, 1)
    return view(input, (*input._spec.shape, 1), (*input._spec.strides, 1)) * vec2


ger = outer


@op
def kron(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the Kronecker product: a copy of `other` scaled by each element of `input`.

    >>> rushlight.tensor([1, 10]).kron(rushlight.tensor([1, 2, 3]))
    tensor([ 1,  2,  3, 10, 20, 30])
    """
    rank = max(len(input._spec.shape), len(other._spec.shape))
    a, b = (
        broadcast(each, (1,) * (rank - len(each._spec.shape)) + each._spec.shape)
        for each in (input, other)
    )
    ones = (1,) * rank
    blocks = view(a, _interleave(a.shape, ones), _interleave(a.stride(), ones))
    within = view(b, _interleave(ones, b.shape), _interleave(ones, b.stride()))
    shape = tuple([m * n for m, n in zip(a.shape, b.shape, strict=True)])
    return view(contiguous(blocks * within), shape, None)


def _interleave(first: tuple[int, ...], second: tuple[int, ...]) -> tuple[int, ...]:
    return tuple([each for pair in zip(first, second, strict=True) for each in pair])
