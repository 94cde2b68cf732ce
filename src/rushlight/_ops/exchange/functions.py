"""NumPy's functions on tensors. The parameters here have NumPy's names."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..._core.expectations import is_pytorch_program
from ..._dispatch import op
from ..._history.edges import mark_views
from ..._prims import Tensor
from .. import elementwise, linalg, shaping
from . import reductions
from .arrays import dtype_from, numpy_dtype
from .operands import WEAK_SCALARS, promoted
from .through_numpy import REFUSALS, NoMapping, call_numpy, noting_loss


def _axes(axis: Any, rank: int) -> tuple[int, ...]:
    return normalize_axis_tuple(range(rank) if axis is None else axis, rank)


def _sizes(shape: Any) -> tuple[Any, ...]:
    return tuple(shape) if np.iterable(shape) else (shape,)


def _transpose(a: Tensor, axes: Any = None) -> Tensor:
    return a.permute(_axes(axes, a.ndim)[:: -1 if axes is None else 1])


def _squeeze(a: Tensor, axis: Any = None) -> Tensor:
    if axis is None:
        return a.squeeze()
    if any(a.shape[each] != 1 for each in _axes(axis, a.ndim)):
        raise NoMapping
    return a.squeeze(_axes(axis, a.ndim))


def _expand_dims(a: Tensor, axis: Any) -> Tensor:
    for position in sorted(_axes(axis, a.ndim + len(_sizes(axis)))):
        a = a.unsqueeze(position)
    return a


def _flip(m: Tensor, axis: Any = None) -> Tensor:
    chosen = _axes(axis, m.ndim)
    return m[tuple([slice(None, None, -1 if each in chosen else 1) for each in range(m.ndim)])]


def _broadcast_to(array: Tensor, shape: Any) -> Tensor:
    if -1 in _sizes(shape):  # `expand` would keep that size.
        raise NoMapping
    return array.expand(_sizes(shape))


def _of_one_rank(arrays: Sequence[Any]) -> list[Tensor]:
    pieces = promoted(*arrays)
    if len({max(piece.ndim, 1) for piece in pieces}) > 1:  # `cat` would skip an empty vector.
        raise NoMapping
    return pieces


def _concatenate(arrays: Sequence[Any], axis: int | None = 0) -> Tensor:
    if axis is None:
        return shaping.cat([piece.reshape(-1) for piece in promoted(*arrays)])
    return shaping.cat(_of_one_rank(arrays), axis)


def _where(condition: Any, x: Any, y: Any) -> Tensor:
    chosen, otherwise = promoted(x, y)
    return elementwise.where(promoted(condition)[0].bool(), chosen, otherwise)


def _clip(a: Any, a_min: Any, a_max: Any) -> Tensor:
    clipped, *bounds = promoted(a, *[each for each in (a_min, a_max) if each is not None])
    lowest, highest = (None if each is None else bounds.pop(0) for each in (a_min, a_max))
    return clipped.clamp(lowest, highest)


def _round(a: Tensor, decimals: int = 0) -> Tensor:
    return a.round(decimals=decimals)


def _factors(*operands: Any) -> list[Tensor]:
    """Promote as NumPy's products do, where a Python number counts as much as an array."""
    return promoted(*[np.asarray(x) if type(x) in WEAK_SCALARS else x for x in operands])


def _dot(a: Any, b: Any) -> Tensor:
    left, right = _factors(a, b)
    if not (left.ndim and right.ndim):
        return left * right
    return _tensordot(left, right, (-1, max(right.ndim - 2, 0)))


def _tensordot(a: Any, b: Any, axes: Any = 2) -> Tensor:
    left, right = _factors(a, b)
    if not np.iterable(axes):
        axes = range(-axes, 0), range(axes)
    own, others = (list(_sizes(each)) for each in axes)
    if [left.shape[each] for each in own] != [right.shape[each] for each in others]:
        raise NoMapping  # The op would broadcast a size of 1.
    return linalg.tensordot(left, right, (own, others))


def _einsum(subscripts: str, *operands: Any, optimize: Any = False, dtype: Any = None) -> Tensor:
    tensors = _factors(*operands)
    own = tensors[0]._spec.dtype
    if not isinstance(subscripts, str) or (dtype is not None and dtype_from(dtype) is not own):
        raise NoMapping
    return linalg.einsum(subscripts, *tensors).to(own)


def _full_like(a: Tensor, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Tensor:
    wanted = a._spec.dtype if dtype is None else dtype_from(dtype)
    sizes = a.shape if shape is None else _sizes(shape)
    if type(fill_value) is int and wanted._is_integer:
        fill_value = wanted._numpy.type(fill_value)  # It raises where a cast would wrap.
    return a.new_empty(sizes, dtype=wanted).copy_(promoted(fill_value)[0])


def _filled_like(number: int) -> Callable[..., Tensor]:
    return lambda a, dtype=None, *, shape=None: _full_like(a, number, dtype, shape=shape)


def _of_a_tensor(mapped: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Guard a mapping against a first argument that is no tensor, when another one is."""

    def guarded(first: Any, /, *args: Any, **kwargs: Any) -> Tensor:
        if not isinstance(first, Tensor):
            raise NoMapping
        return mapped(first, *args, **kwargs)

    return guarded


_OF_ONE_TENSOR: dict[Callable[..., Any], Callable[..., Tensor]] = {
    np.around: _round,
    np.astype: lambda x, dtype, *, copy=True: x.astype(dtype, copy=copy),
    np.broadcast_to: _broadcast_to,
    np.copy: lambda a: a.clone(),
    np.diagonal: lambda a, offset=0, axis1=0, axis2=1: a.diagonal(offset, axis1, axis2),
    np.empty_like: _filled_like(0),
    np.expand_dims: _expand_dims,
    np.flip: _flip,
    np.full_like: _full_like,
    np.imag: lambda val: val.imag,
    np.moveaxis: lambda a, source, destination: a.movedim(source, destination),
    np.ones_like: _filled_like(1),
    np.ravel: lambda a: a.ravel(),
    np.real: lambda val: val.real,
    np.reshape: lambda a, shape: a.reshape(_sizes(shape)),
    np.round: _round,
    np.squeeze: _squeeze,
    np.swapaxes: lambda a, axis1, axis2: a.transpose(axis1, axis2),
    np.transpose: _transpose,
    np.zeros_like: _filled_like(0),
}
_MAPPED: dict[Callable[..., Any], Callable[..., Tensor]] = {
    **reductions.MAPPED,
    **{function: _of_a_tensor(mapped) for function, mapped in _OF_ONE_TENSOR.items()},
    np.clip: _clip,
    np.concatenate: _concatenate,
    np.dot: _dot,
    np.einsum: _einsum,
    np.hstack: lambda tup: shaping.hstack(_of_one_rank(tup)),
    np.stack: lambda arrays, axis=0: shaping.stack(promoted(*arrays), axis),
    np.tensordot: _tensordot,
    np.vstack: lambda tup: shaping.vstack(promoted(*tup)),
    np.where: _where,
}
# NumPy computes these, but they too give tensors, so that a Dask array's chunks stay tensors.
_ALSO_GIVING_TENSORS = frozenset(
    getattr(np, name)
    for name in """
        angle arange argpartition argsort array asanyarray asarray ascontiguousarray count_nonzero
        empty fix full isclose isin isneginf isposinf isreal median nan_to_num nanargmax nanargmin
        nancumprod nancumsum nanmedian nanprod nanstd nanvar ones outer partition repeat roll sinc
        sort take take_along_axis zeros
    """.split()  # noqa: SIM905 (as a list, it would take a line for each name)
)
_OF_LAYOUT_ALONE = frozenset(
    [np.can_cast, np.iscomplexobj, np.isrealobj, np.ndim, np.result_type, np.shape, np.size]
)


def _outline(thing: Any) -> Any:
    """Stand in for a tensor with an array of its type and shape, so that nothing has to run."""
    if not isinstance(thing, Tensor):
        return thing
    return np.broadcast_to(np.zeros((), numpy_dtype(thing)), thing._spec.shape)


@op
def _as_op(function: Callable[..., Any], names: tuple[str, ...], *given: Any) -> Tensor:
    """The last arguments are keywords. Given as such, the entry would take `dtype` for its own."""
    count = len(given) - len(names)
    kwargs = zip(names, given[count:], strict=True)
    options = {name: value for name, value in kwargs if name != "out" or value is not None}
    return _MAPPED[function](*given[:count], **options)


def array_function(
    self: Tensor,
    function: Callable[..., Any],
    types: Collection[type],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any:
    """Run one of NumPy's functions: as an op if there is one, and otherwise on arrays.

    >>> numpy.mean(rushlight.tensor([[1, 2], [3, 5]]), axis=0)
    tensor([2.0000, 3.5000], dtype=torch.float64)
    >>> numpy.histogram(rushlight.tensor([1, 2, 2]), bins=2)[0]
    array([1, 2])
    """
    if not all(issubclass(kind, Tensor | np.ndarray) for kind in types):
        return call_numpy(function, args, kwargs, gives_tensors=False)
    undispatched = getattr(function, "_implementation", function)
    if function in _OF_LAYOUT_ALONE and not kwargs:
        return undispatched(*map(_outline, args))
    if is_pytorch_program():  # PyTorch lacks this protocol, so its programs expect arrays.
        return noting_loss(undispatched(*args, **kwargs), args, kwargs)
    if function is np.empty_like and isinstance(kwargs.get("dtype"), list):
        # Dask's `argmax` tries this, and keeps its parts as tensors only if it is refused.
        raise TypeError("empty_like: a tensor cannot have a structured type")
    if function in _MAPPED:
        try:
            result = _as_op(function, tuple(kwargs), *args, *kwargs.values())
        except REFUSALS:
            pass
        else:
            if args and isinstance(args[0], Tensor):
                mark_views(result, [args[0]], True)
            return result
    gives_tensors = function in _MAPPED or function in _ALSO_GIVING_TENSORS
    return call_numpy(undispatched, args, kwargs, gives_tensors=gives_tensors)
