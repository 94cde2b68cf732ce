"""Runs a NumPy call that no op matches in NumPy itself, on the tensors' own memory."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._core import dtypes
from ..._dispatch import op
from ..._dispatch.signs import frozen
from ..._history.recorder import tensors_in
from ..._lazy.state import current
from ..._prims import Tensor, export_array, from_array, underived, warn


class NoMapping(Exception):
    """No op has NumPy's meaning for these arguments."""


# After any of these the call goes to NumPy, which has either the answer or an error of its own.
REFUSALS = (NoMapping, TypeError, ValueError, IndexError, OverflowError, RuntimeError)


@op(sees_signs=True, is_differentiable=False)
def _lent(tensor: Tensor) -> Any:
    """The memory is shared only while the array lives, or a view of it that NumPy returns."""
    return export_array(frozen(tensor), False)


def _followed(args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Tensor]:
    """Return the arguments that gradients would flow back to."""
    tensors = tensors_in((args, [*kwargs.values()])) if current().is_grad_enabled else ()
    return [tensor for tensor in tensors if tensor.requires_grad]


def _with_arrays(thing: Any, is_writable: bool) -> Any:
    if isinstance(thing, Tensor):
        array = _lent(thing)
        array.flags.writeable &= is_writable
        return array
    if isinstance(thing, list):
        return [_with_arrays(each, is_writable) for each in thing]
    if isinstance(thing, tuple):
        return tuple([_with_arrays(each, is_writable) for each in thing])
    return thing


@op
def numpy_function(array: Any, *sources: Tensor) -> Tensor:
    return underived(from_array(array), *sources)


def _as_tensors(result: Any, sources: list[Tensor]) -> Any:
    """Copy plain numeric arrays, since memory that stayed shared with NumPy would never fuse."""
    if type(result) is tuple:
        return tuple([_as_tensors(each, sources) for each in result])
    is_plain = type(result) is np.ndarray or isinstance(result, np.generic)
    is_numeric = is_plain and result.dtype.name in dtypes.BY_NAME
    return numpy_function(result, *sources) if is_numeric else result


def _has_floats(result: Any) -> bool:
    if isinstance(result, tuple | list):
        return any(map(_has_floats, result))
    return isinstance(result, np.ndarray | np.generic) and result.dtype.kind in "fcV"


def noting_loss(result: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Return what NumPy made of some arguments, and warn if it has cut off their gradients."""
    if _has_floats(result) and _followed(args, kwargs):
        warn(
            "a NumPy function made an array from a tensor that requires grad, so no gradient will "
            "flow through it; detach() the tensor if that is meant"
        )
    return result


def call_numpy(
    function: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    *,
    gives_tensors: bool,
) -> Any:
    """Call a function with arrays in place of tensors. What was given as `out` is returned.

    If an argument requires grad, it may write to no tensor, and those that it gives have no
    derivative: a backward pass through them raises.
    """
    sources = _followed(args, kwargs)
    keywords = {name: _with_arrays(value, not sources) for name, value in kwargs.items()}
    result = function(*_with_arrays(args, not sources), **keywords)
    out = kwargs.get("out")
    if out is None:
        return noting_loss(_as_tensors(result, sources) if gives_tensors else result, args, kwargs)
    targets = out if isinstance(out, tuple) else (out,)
    results = result if isinstance(result, tuple) else (result,)
    chosen = [
        target
        if isinstance(target, Tensor)
        else _as_tensors(found, sources)
        if target is None
        else found
        for target, found in zip(targets, results, strict=True)
    ]
    return noting_loss(tuple(chosen) if isinstance(result, tuple) else chosen[0], args, kwargs)
