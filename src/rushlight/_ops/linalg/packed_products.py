"""Matrix products that read quantized operands in place."""

from __future__ import annotations

from functools import lru_cache

from ..._backends.cpu import launch
from ..._core.dtypes import float32
from ..._core.settings import settings
from ..._core.spec import Spec, spec_of
from ..._kernel.matmul import plan_matmul
from ..._kernel.quantized.dots import plan_dots
from ..._kernel.quantized.schemes import BlockScheme
from ..._kernel.routine import Routine
from ..._lazy.packed import Packed
from ..._prims import Tensor, contiguous, empty, view_with
from ..._prims.legacy import is_on_gpu, run_routine
from .gpu_products import gpu_product

_MOST_DOTTED_ROWS = 12  # With more rows of floats, it pays to decode the weights into panels.
_DEEPEST_DOT = 1 << 16  # A longer sum needs blocks for its accuracy.

_plan_dots = lru_cache(maxsize=1 << 10)(plan_dots)
_plan_matmul = lru_cache(maxsize=1 << 10)(plan_matmul)
settings.listeners.append(_plan_matmul.cache_clear)


def packed_product(a: Tensor, b: Tensor, matrices: tuple[Spec, Spec], spec: Spec) -> Tensor:
    """Return `a @ b`, where `matrices` are their views as batches and either may be quantized."""
    left, right = matrices
    *batch, rows, depth = left.shape
    columns, result = right.shape[-1], empty(spec)
    a_packed, b_packed = a._storage.value.packed, b._storage.value.packed
    if a_packed is None and _is_one_matrix(right) and spec.numel <= _MOST_DOTTED_ROWS * columns:
        weights = _matrix(b, (columns, depth), right.strides[:-3:-1])
        if depth <= _DEEPEST_DOT and has_whole_rows(weights):
            return dot_rows(view_with(a, left), weights, result, is_int8=False)
    if b_packed is None and _is_one_matrix(left) and spec.numel == rows:
        weights = _matrix(a, (rows, depth), left.strides[-2:])
        if depth <= _DEEPEST_DOT and has_whole_rows(weights):
            return dot_rows(_matrix(b, (1, depth), right.strides[:-3:-1]), weights, result)
    if is_on_gpu(result):
        del result
        return gpu_product(a, b, matrices, spec)
    schemes = a_packed and a_packed.scheme, b_packed and b_packed.scheme
    whole = spec_of(float32, (*batch, rows, columns))
    routine = _plan_matmul(launch.target(), left, right, whole, schemes)
    tensors = [a, b, result]
    sources = [(t, packed) for t, packed in ((a, a_packed), (b, b_packed)) if packed is not None]
    for number, packed in enumerate((a_packed, b_packed)):
        if packed is not None:
            tensors[number] = result  # Its word goes unused.
            tensors += packed.parts
    _run(routine, tensors, sources)
    return result


def _is_one_matrix(spec: Spec) -> bool:
    return not any(s and n > 1 for n, s in zip(spec.shape[:-2], spec.strides, strict=False))


def _matrix(tensor: Tensor, shape: tuple[int, int], strides: tuple[int, ...]) -> Tensor:
    return view_with(tensor, spec_of(float32, shape, strides))


def _run(routine: Routine, tensors: list[Tensor], sources: list[tuple[Tensor, Packed]]) -> None:
    integers = [n for tensor, packed in sources for n in (tensor._offset, *packed.integers)]
    name = f"{' and '.join(packed.scheme.name for _, packed in sources)} matmul"
    run_routine(name, routine._replace(integers=(*integers, *routine.integers)), tensors)


def has_whole_rows(weights: Tensor) -> bool:
    """Say whether each row of a quantized matrix is whole blocks, or lies within one channel."""
    packed, (rows, depth) = weights._storage.value.packed, weights._spec.shape
    assert packed is not None
    stride, step = weights._spec.strides
    stride *= rows > 1
    if step != 1 and depth > 1:
        return False
    if isinstance(packed.scheme, BlockScheme):
        return not (weights._offset | stride | depth) % packed.scheme.block
    run, channels = packed.integers
    return channels == 1 or (stride % run == 0 and weights._offset % run + depth <= run)


def dot_rows(x: Tensor, weights: Tensor, result: Tensor, *, is_int8: bool = False) -> Tensor:
    """Fill a new, contiguous result with `x @ weights.T`, for weights that have whole rows."""
    packed, (outputs, depth) = weights._storage.value.packed, weights._spec.shape
    assert packed is not None
    if len(x._spec.shape) == 2 and x._spec.strides[1] == 1:
        x_stride = x._spec.strides[0]
    else:
        x, x_stride = contiguous(x), depth
    rows, stride = x._spec.numel // depth, weights._spec.strides[0]
    routine = _plan_dots(packed.scheme, rows, x_stride, outputs, stride, depth, is_int8=is_int8)
    _run(routine, [x, result, *packed.parts], [(weights, packed)])
    return result
