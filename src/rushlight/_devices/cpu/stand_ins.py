"""What NumPy does in place of a small kernel that has yet to be compiled, to the same bits.

Each function says whether it could.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from ..._core import native
from ..._core.dtypes import Array, widened
from ..._core.quiet import quiet_context, quietly
from ..._core.spec import Spec
from ..._kernel import reductions
from ..._kernel.casts import cast_array, is_plain_cast
from ..._kernel.primitives import COPY, MapForm
from ..._kernel.small import REDUCTION_LANES
from ..._lazy.base import Tensor, Value
from ..._lazy.evaluate import still_ready
from ..._schedule.steps import Step

_UFUNCS: dict[reductions.Reduction, Any] = {
    reductions.SUM: np.add,
    reductions.PROD: np.multiply,
    reductions.XOR: np.bitwise_xor,
    reductions.MAX: np.maximum,
    reductions.MIN: np.minimum,
}


def _array(value: Value, spec: Spec, offset: int = 0) -> Array:
    start = offset * spec.itemsize
    return native.array_over(
        value.memory, start, spec.dtype._numpy, spec.shape, spec.byte_strides()
    )


def _operand(tensor: Tensor, spec: Spec) -> Array:
    return _array(still_ready(tensor), spec, tensor._offset)


def map_(small: Any, step: Step, operands: list[Any], result: Value) -> bool:
    is_typed = False  # NumPy gives a number the type of the array beside it, if there is one.
    given, conditions = [], step.form.primitive.conditions
    for place, kind in enumerate(step.operands):
        if type(kind) is Spec:
            given.append(_operand(operands[place], kind))
            is_typed = is_typed or place >= conditions
        else:
            given.append(kind.convert(operands[place]))
    function = _numpy_form(step.form, is_typed)
    if function is not None:
        quiet_context().run(function, *given, _array(result, step.spec))
    return function is not None


@lru_cache(maxsize=1 << 11)
def _numpy_form(form: MapForm, is_typed: bool) -> Callable[..., Any] | None:
    """Return a function of the operands and `out` that gives the kernel's bits."""
    primitive, types, function = form.primitive, form.types, form.primitive.numpy
    chains = zip(types, form.casts, strict=True)
    hops = [[(a, b) for a, b in pairwise((own, *chain)) if a is not b] for own, chain in chains]
    made = primitive.result_dtype(form.casts[-1][-1] if form.casts[-1] else types[-1])
    if function is None or (primitive is COPY and is_plain_cast(types[0], form.result)):
        return function
    if (is_typed or primitive is COPY) and made is form.result and not any(hops):
        return function

    def with_casts(*arrays: Any) -> None:
        converted, out = [], arrays[-1]
        for array, own, pairs in zip(arrays, types, hops, strict=False):
            array = np.asarray(array, own._numpy)
            for source, target in pairs:
                array = cast_array(array, source, target)
            converted.append(array)
        result: Array = converted[0]
        if primitive is not COPY:
            function(*converted, result := np.empty(out.shape, made._numpy))
        out[...] = cast_array(result, made, form.result)

    return with_casts


def _converted(source: Tensor, spec: Spec) -> Array:
    own = source._spec
    array = _operand(source, own)
    return array if own.dtype is spec.dtype else quietly(cast_array, array, own.dtype, spec.dtype)


def write(small: Any, step: Step, operands: list[Any], result: Value) -> bool:
    target, source = operands
    _operand(target, target._spec)[...] = _converted(source, target._spec)
    return True


def place(piece: Tensor, region: tuple[Spec, int], result: Value) -> None:
    _array(result, *region)[...] = _converted(piece, region[0])


def count(step: Step, result: Value) -> None:
    _array(result, step.spec)[...] = np.arange(step.spec.numel)


def _elements(tensor: Tensor, spec: Spec, offsets: Tensor) -> tuple[Array, Array]:
    """Return all a storage's elements, and which of them each of a view's is, after `offsets`."""
    value, chosen = still_ready(tensor), _operand(offsets, offsets._spec) + tensor._offset
    for dim, (size, stride) in enumerate(zip(spec.shape, spec.strides, strict=True)):
        if stride and size > 1:
            steps = np.arange(0, size * stride, stride)
            chosen = chosen + steps.reshape((size,) + (1,) * (len(spec.shape) - dim - 1))
    return np.ndarray(value.nbytes // spec.itemsize, spec.dtype._numpy, value.memory), chosen


def gather(small: Any, step: Step, operands: list[Any], result: Value) -> bool:
    elements, chosen = _elements(operands[0], step.operands[0], operands[1])
    _array(result, step.spec)[...] = elements[chosen]
    return True


def scatter(small: Any, step: Step, operands: list[Any], result: Value) -> bool:
    if step.form is not None:
        return False
    (target, source, offsets), spec = operands, step.operands[0]
    elements, chosen = _elements(target, spec, offsets)
    values = np.broadcast_to(_converted(source, spec), spec.shape)
    elements[np.broadcast_to(chosen, spec.shape).flatten()] = values.flatten()
    return True


def reduce(small: Any, step: Step, operands: list[Any], result: Value) -> bool:
    return quietly(_reduce, small, operands[0], _array(result, step.spec).reshape(-1))


def _reduce(small: Any, source: Tensor, out: Array) -> bool:
    reduction, (dtype, working), is_along, _, rank, _ = small.layout
    sizes, strides = small.integers[:rank], small.integers[2 * rank :]
    array = _operand(source, Spec(dtype, sizes, strides))
    terms = cast_array(array, dtype, widened(dtype)).reshape(len(out), -1, sizes[-1])
    if reduction.beats is not None:
        out[...] = (np.argmax if reduction is reductions.ARGMAX else np.argmin)(terms[:, 0], 1)
        return True
    ufunc = _UFUNCS[reduction]
    if dtype.is_floating_point and reduction in (reductions.SUM, reductions.PROD):
        start = np.array(reduction.identity(working), working._numpy)
        totals = in_order(ufunc, terms, start, REDUCTION_LANES if is_along else 1)
    else:
        totals = ufunc.reduce(terms, (1, 2), terms.dtype)
        if dtype.is_floating_point and not totals.all() and np.signbit(terms[terms == 0]).any():
            return False  # Which of the two zeros wins depends on the order.
    out[...] = cast_array(totals, working, dtype)
    return True


def in_order(ufunc: Any, terms: Array, start: Array, lanes: int) -> Array:
    """Let each lane take its terms one after another, and then merge the lanes by halves."""
    results, rows, length = terms.shape
    padded = np.full((results, 1 + rows, length + -length % lanes), start)
    padded[:, 1:, :length] = terms
    totals: Array = ufunc.accumulate(padded.reshape(results, -1, lanes), 1)[:, -1]
    while lanes := lanes // 2:
        totals = ufunc(totals[:, :lanes], totals[:, lanes:])
    return totals[:, 0]
