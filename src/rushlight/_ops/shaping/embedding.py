"""Copies of a tensor in which one view holds other values."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..._core import layout
from ..._core.layout import wrap_dim
from ..._dispatch import op
from ..._prims import Tensor, assign, clone, empty, offset_of, storage_of, view, view_with
from .common import replaced
from .windows import as_strided, diagonal, select

__all__ = ["as_strided_scatter", "diagonal_scatter", "select_scatter", "slice_scatter"]


def _check_source(src: Tensor, shape: layout.Shape) -> None:
    if src._spec.shape != shape:
        raise RuntimeError(
            f"src must have the shape of the part that it replaces, {list(shape)}, but has "
            f"{list(src._spec.shape)}"
        )


def _embed(input: Tensor, src: Tensor, window_of: Callable[[Tensor], Tensor]) -> Tensor:
    spec = input._spec
    _check_source(src, window_of(input)._spec.shape)
    overlaps = layout.may_overlap_itself(spec.shape, spec.strides)
    if spec.is_dense or overlaps or min(spec.strides) < 0:
        result = clone(input)
    else:  # PyTorch keeps the strides, gaps and all.
        result = empty(spec)
        assign(result, input)
    assign(window_of(result), src)
    return result


@op
def select_scatter(input: Tensor, src: Tensor, dim: int, index: int) -> Tensor:
    """Return a copy with `src` in place of `input.select(dim, index)`.

    >>> rushlight.zeros(2, 2).select_scatter(rushlight.ones(2), 0, 1)
    tensor([[0., 0.],
            [1., 1.]])
    """
    return _embed(input, src, lambda tensor: select(tensor, dim, index))


@op
def diagonal_scatter(
    input: Tensor, src: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1
) -> Tensor:
    """Return a copy with `src` in place of `input.diagonal(offset, dim1, dim2)`.

    >>> rushlight.zeros(2, 2).diagonal_scatter(rushlight.ones(2))
    tensor([[1., 0.],
            [0., 1.]])
    """
    return _embed(input, src, lambda tensor: diagonal(tensor, offset, dim1, dim2))


@op
def slice_scatter(
    input: Tensor,
    src: Tensor,
    dim: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Return a copy with `src` in place of the slice `start:end:step` along `dim`.

    >>> rushlight.zeros(4).slice_scatter(rushlight.ones(2), step=2)
    tensor([1., 0., 1., 0.])
    """
    shape = input._spec.shape
    if not shape:
        raise IndexError("a 0-d tensor has no dimension to take a slice of")
    if step == 0:
        raise RuntimeError("step must not be 0")
    dim = wrap_dim(dim, len(shape))
    chosen = range(shape[dim])[start:end:step]

    def window_of(tensor: Tensor) -> Tensor:
        strides = tensor._spec.strides
        jump = strides[dim] * (chosen.step if len(chosen) > 1 else 1)
        sizes, steps = replaced(shape, dim, len(chosen)), replaced(strides, dim, jump)
        return view(tensor, sizes, steps, chosen.start * strides[dim])

    return _embed(input, src, window_of)


@op(goes_by_memory=True)
def as_strided_scatter(
    input: Tensor,
    src: Tensor,
    size: Sequence[int],
    stride: Sequence[int],
    storage_offset: int | None = None,
) -> Tensor:
    """Return a copy with `src` in place of `input.as_strided(size, stride, storage_offset)`.

    >>> rushlight.zeros(5).as_strided_scatter(rushlight.ones(2), (2,), (3,), 1)
    tensor([0., 1., 0., 0., 1.])
    """
    if any(not step and count > 1 for count, step in zip(input.shape, input.stride(), strict=True)):
        input = clone(input)  # Or one write would show in every repeat.
    spec, start = input._spec, offset_of(input)
    length = storage_of(input).value.nbytes // spec.itemsize
    result = view_with(clone(as_strided(input, (length,), (1,), 0)), spec, start)
    window = as_strided(result, size, stride, storage_offset)
    _check_source(src, window._spec.shape)
    assign(window, src)
    return result


@op(writes=True)
def fill_diagonal_(self: Tensor, fill_value: complex, wrap: bool = False) -> Tensor:
    """Fill the elements whose indices are all equal. `wrap` starts again lower in a tall matrix.

    >>> rushlight.zeros(2, 3).fill_diagonal_(5)
    tensor([[5., 0., 0.],
            [0., 5., 0.]])
    """
    shape, strides = self._spec.shape, self._spec.strides
    if len(shape) < 2 or (len(shape) > 2 and len(set(shape)) > 1):
        raise RuntimeError(
            f"the tensor has shape {list(shape)}, but it must be a matrix, or have more dimensions "
            "that are all the same size"
        )
    for start in range(0, shape[0], shape[1] + 1) if wrap else (0,):
        length = min(shape[0] - start, shape[1])
        view(self[start:], (length,), (sum(strides),)).fill_(fill_value)
    return self
