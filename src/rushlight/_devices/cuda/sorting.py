"""Puts rows in order with CuPy, whose sorts are stable."""

from __future__ import annotations

import math
from functools import partial

from ..._core import gpus
from ..._core.spec import Spec
from ..._kernel.builder import where
from ..._kernel.order_keys import order_key
from ..._kernel.primitives import FLOATS, Primitive
from ..._lazy.base import Tensor
from ..._prims import apply, copy, view
from ..._prims.routines import Runner
from .library_calls import with_array

# CuPy sorts a single row by its bits, which would put a negative NaN first.
_WITH_POSITIVE_NAN = Primitive("positive_nan", lambda x: where(x.ne(x), math.nan, x), kinds=FLOATS)


def _through(name: str, tensor: Tensor) -> Tensor:
    return with_array(lambda array: [getattr(gpus.module("cupy"), name)(array)], tensor)[0]


def _keys(rows: Tensor, descending: bool) -> Tensor:
    return apply(order_key(rows._spec.dtype, descending), rows)


def argsort(rows: Spec, *, count: int, descending: bool, result: Spec) -> Runner:
    def run(tensor: Tensor) -> Tensor:
        found = _through("argsort", _keys(tensor, descending))
        if count == rows.shape[-1]:
            return found
        return copy(view(found, result.shape, found._spec.strides), result)

    return run


def sort(rows: Spec, *, result: Spec) -> Runner:
    if not rows.dtype.is_floating_point:
        return partial(_through, "sort")
    return lambda tensor: _through("sort", apply(_WITH_POSITIVE_NAN, tensor))


def lexsort(matrix: Spec, *, result: Spec) -> Runner:
    return lambda tensor: _through("lexsort", _keys(tensor, False))
