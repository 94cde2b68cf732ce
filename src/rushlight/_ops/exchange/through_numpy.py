"""Runs a NumPy call that no op matches in NumPy itself, on the tensors' own memory."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._core import dtypes
from ..._dispatch import op
from ..._dispatch.signs import frozen
from ..._prims import Tensor, export_array, from_array


class NoMapping(Exception):
    """No op has NumPy's meaning for these arguments."""


# After any of these the call goes to NumPy, which has either the answer or an error of its own.
REFUSALS = (NoMapping, TypeError, ValueError, IndexError, OverflowError, RuntimeError)


@op(sees_signs=True)
def _lent(tensor: Tensor) -> Any:
    """The memory is shared only while the array lives, or a view of it that NumPy returns."""
    return export_array(frozen(tensor), False)


def _with_arrays(thing: Any) -> Any:
    if isinstance(thing, Tensor):
        return _lent(thing)
    if isinstance(thing, list):
        return [_with_arrays(each) for each in thing]
    if isinstance(thing, tuple):
        return tuple([_with_arrays(each) for each in thing])
    return thing


@op
def _copy_of(array: Any) -> Tensor:
    return from_array(array)


def _as_tensors(result: Any) -> Any:
    """Copy plain numeric arrays, since memory that stayed shared with NumPy would never fuse."""
    if type(result) is tuple:
        return tuple(map(_as_tensors, result))
    is_plain = type(result) is np.ndarray or isinstance(result, np.generic)
    return _copy_of(result) if is_plain and result.dtype.name in dtypes.BY_NAME else result


def call_numpy(
    function: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    *,
    gives_tensors: bool,
) -> Any:
    """Call a function with arrays in place of tensors. What was given as `out` is returned."""
    keywords = {name: _with_arrays(value) for name, value in kwargs.items()}
    result = function(*_with_arrays(args), **keywords)
    out = kwargs.get("out")
    if out is None:
        return _as_tensors(result) if gives_tensors else result
    targets = out if isinstance(out, tuple) else (out,)
    results = result if isinstance(result, tuple) else (result,)
    chosen = [
        target if isinstance(target, Tensor) else _as_tensors(found) if target is None else found
        for target, found in zip(targets, results, strict=True)
    ]
    return tuple(chosen) if isinstance(result, tuple) else chosen[0]
