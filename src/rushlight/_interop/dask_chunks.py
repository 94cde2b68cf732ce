"""Makes tensors a chunk type of Dask's arrays.

Dask reaches a chunk through NumPy's protocols, but also takes its `dtype`, its `size` and its
operators to be NumPy's, and calls its `copy` and `transpose`. It has no table for those, so they
are wrapped here, for tensors alone.
"""

from __future__ import annotations

import functools
import math
import operator
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .._core import dtypes
from .._core.extras import require
from .._ops.creation import tensor as new_tensor
from .._ops.exchange.through_numpy import call_numpy
from .._ops.exchange.ufuncs import run_ufunc
from .._ops.storage.hosting import hosting
from .._tensor import Tensor

_UFUNCS: dict[Any, np.ufunc] = {
    operator.add: np.add,
    operator.and_: np.bitwise_and,
    operator.eq: np.equal,
    operator.floordiv: np.floor_divide,
    operator.ge: np.greater_equal,
    operator.gt: np.greater,
    operator.le: np.less_equal,
    operator.lshift: np.left_shift,
    operator.lt: np.less,
    operator.mod: np.remainder,
    operator.mul: np.multiply,
    operator.ne: np.not_equal,
    operator.or_: np.bitwise_or,
    operator.pow: np.power,
    operator.rshift: np.right_shift,
    operator.sub: np.subtract,
    operator.truediv: np.divide,
    operator.xor: np.bitwise_xor,
}
_UFUNCS |= {ufunc: ufunc for ufunc in _UFUNCS.values()}


def _has_tensors(operand: Any) -> bool:
    return isinstance(getattr(operand, "_meta", operand), Tensor)


class _Operator:
    """An operator with NumPy's promotion, from which Dask works out the type that it reports."""

    def __init__(self, ufunc: np.ufunc) -> None:
        self.ufunc, self.__name__ = ufunc, ufunc.__name__

    def __call__(self, *operands: Any) -> Any:
        if any(isinstance(each, Tensor) for each in operands):
            return run_ufunc(self.ufunc, "__call__", *operands)
        return self.ufunc(*operands)


def _with_numpy_promotion(elemwise: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(elemwise)
    def wrapped(op: Any, *args: Any, **kwargs: Any) -> Any:
        if any(map(_has_tensors, args)) and op in _UFUNCS:
            op = _Operator(_UFUNCS[op])
        return elemwise(op, *args, **kwargs)

    return wrapped


_READERS_OF_SIZE: dict[Any, Callable[..., Any]] = {
    "chunk_max": np.max,
    "chunk_min": np.min,
    "_nanmax_skip": np.nanmax,
    "_nanmin_skip": np.nanmin,
}


def _extreme(original: Any, chunk: Any, axis: Any = None, keepdims: Any = None) -> Any:
    """Stand in for one of Dask's steps that tell an empty chunk by its `size`."""
    if not math.prod(chunk.shape):
        return call_numpy(original, (chunk, axis, keepdims), {}, gives_tensors=True)
    return _READERS_OF_SIZE[original.__name__](chunk, axis=axis, keepdims=keepdims)


def _without_size(reduction: Callable[..., Any]) -> Callable[..., Any]:
    def replaced(step: Any) -> Any:
        reads_size = getattr(step, "__name__", None) in _READERS_OF_SIZE
        return functools.partial(_extreme, step) if reads_size else step

    @functools.wraps(reduction)
    def wrapped(x: Any, *args: Any, **kwargs: Any) -> Any:
        if not _has_tensors(x):
            return reduction(x, *args, **kwargs)
        options = {name: replaced(value) for name, value in kwargs.items()}
        return reduction(x, *map(replaced, args), **options)

    return wrapped


def _chunk_as_array(chunk: Any) -> Any:
    return chunk.cpu().numpy() if isinstance(chunk, Tensor) else chunk


def _with_array_chunks(operand: Any) -> Any:
    """Return a Dask array, a tensor or an index, with NumPy's arrays in place of any tensors."""
    if isinstance(operand, tuple):
        return tuple(map(_with_array_chunks, operand))
    if isinstance(operand, Tensor) or not _has_tensors(operand):
        return _chunk_as_array(operand)
    return operand.map_blocks(_chunk_as_array, meta=np.empty((0,) * operand.ndim, operand.dtype))


def _with_chunks_like(array: Any, model: Any) -> Any:
    convert = functools.partial(new_tensor, device=model._meta.device)
    return array.map_blocks(convert, meta=model._meta.new_empty((0,) * array.ndim))


def _picking_in_numpy(pick: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    @functools.wraps(pick)
    def wrapped(array: Any, index: Any) -> Any:
        if not _has_tensors(array):
            return pick(array, index)
        return _with_chunks_like(pick(*_with_array_chunks((array, index))), array)

    return wrapped


def _assigning_in_numpy(assign: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(assign)
    def wrapped(array: Any, index: Any, value: Any) -> None:
        is_mask = isinstance(index, type(array)) and (index.dtype, index.ndim) == (bool, array.ndim)
        if is_mask or not _has_tensors(array):  # Dask turns the first into `where`, which fuses.
            assign(array, index, value)
            return
        changed = _with_array_chunks(array)
        assign(changed, *_with_array_chunks((index, value)))
        result = _with_chunks_like(changed, array)
        array.dask, array._name, array._chunks = result.dask, result.name, result.chunks

    return wrapped


def _as_numpy_dtype(dtype_of: Any) -> property:
    def dtype(array: Any) -> Any:
        found = dtype_of.__get__(array)
        return dtypes.to_numpy(found) if isinstance(found, dtypes.DType) else found

    return property(dtype, doc=dtype_of.__doc__)


@functools.cache
def dask_array() -> Any:
    """Return `dask.array`, once it knows tensors."""
    module = require("dask.array", "dask")
    module.register_chunk_type(Tensor)
    module.Array.dtype = _as_numpy_dtype(module.Array.dtype)
    module.Array._vindex = _picking_in_numpy(module.Array._vindex)
    module.Array.__setitem__ = _assigning_in_numpy(module.Array.__setitem__)
    module.core.elemwise = _with_numpy_promotion(module.core.elemwise)
    module.reductions.reduction = _without_size(module.reductions.reduction)
    return module


def _register_if_imported() -> None:
    if hasattr(sys.modules.get("dask.array"), "register_chunk_type"):
        dask_array()


def watch_for_arrays() -> None:
    hosting.watchers.append(_register_if_imported)
    _register_if_imported()
