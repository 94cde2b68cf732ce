"""Runs one primitive on operands of known specs: at once if the work is small, or else later.

Everything that follows from the specs is worked out once, since it costs more than a small op.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import pairwise
from typing import Any

import numpy as np

from .._core import dtypes
from .._core.dtypes import Array, DType
from .._core.promotion import Promotion
from .._core.settings import settings
from .._core.spec import Spec
from .._kernel.casts import cast_array
from .._kernel.primitives import COPY, Primitive
from .._schedule.plan import Launch, Plan
from .._schedule.program import Key
from .._schedule.steps import Map
from .base import Tensor, empty
from .host import address, array_of, new_array, quiet_context
from .record import record

Runner = Callable[[Sequence[Any]], Tensor]
Converter = Callable[[Any], Any] | None  # What makes a scalar an argument; None for a tensor.


def runner(primitive: Primitive, kinds: Sequence[Spec | type], common: DType, spec: Spec) -> Runner:
    """Return the function that runs a primitive on operands of these specs or classes."""
    if not spec.numel:
        return lambda operands: empty(spec)
    step = _step(primitive, kinds, common, spec)
    converters = [_converter(each) if isinstance(each, DType) else None for each in step.operands]
    deferred = _recorder(step, converters)
    if spec.numel >= settings.small:
        return deferred
    if primitive.numpy is None:
        return _launcher(step, converters, deferred)
    return _through_numpy(spec, _numpy_form(step), converters, deferred)


def _step(primitive: Primitive, kinds: Sequence[Spec | type], common: DType, spec: Spec) -> Map:
    if primitive is COPY and isinstance(source := kinds[0], Spec):
        name, cost = ("copy", 0) if source.dtype is spec.dtype else ("cast", 1)
        return Map(name, spec, (source.broadcast_to(spec.shape),), cost, COPY, ((),))
    operands: list[Spec | DType] = []
    casts: list[tuple[DType, ...]] = []
    for number, kind in enumerate(kinds):
        is_condition = number < primitive.conditions
        chain = (dtypes.bool_,) if is_condition else (common, dtypes.widened(common))
        operands.append(kind.broadcast_to(spec.shape) if isinstance(kind, Spec) else chain[-1])
        # A scalar, or a 0-d tensor in arithmetic, is not rounded to a half type on the way.
        is_rounded = isinstance(kind, Spec) and (
            kind.shape or primitive.promotion is Promotion.TO_BOOL
        )
        casts.append(chain if is_rounded else chain[-1:])
    return Map(primitive.name, spec, tuple(operands), primitive.cost, primitive, tuple(casts))


def _integer(dtype: DType, number: int) -> int:
    if dtype._lowest <= number <= dtype._highest:
        return int(number)
    if not -(1 << 63) <= number < 1 << 64:
        raise OverflowError(f"the integer {number} does not fit in 64 bits")
    return dtypes.wrap(number, dtype)


def _converter(dtype: DType) -> Converter:
    if dtype._is_integer:
        return partial(_integer, dtype)
    return float if dtype.is_floating_point else bool


def _recorder(step: Map, converters: list[Converter]) -> Runner:
    if not any(converters):
        return partial(record, step)
    numbered = list(enumerate(converters))

    def run(operands: Sequence[Any]) -> Tensor:
        tensors, scalars = [], []
        for number, convert in numbered:
            if convert is None:
                tensors.append(operands[number])
            else:
                scalars.append(convert(operands[number]))
        return record(step, tensors, scalars)

    return run


def _through_numpy(
    spec: Spec, function: Callable[..., Any], converters: list[Converter], deferred: Runner
) -> Runner:
    numbered = list(enumerate(converters))

    def run(operands: Sequence[Any]) -> Tensor:
        call: list[Any] = [function]
        for number, convert in numbered:
            operand = operands[number]
            if convert is not None:
                call.append(convert(operand))
            elif (value := operand._storage.value).whole is operand._spec:
                call.append(value.memory)
            elif value.step is None:
                call.append(array_of(operand))
            else:
                return deferred(operands)
        result, out = new_array(spec)
        call.append(out)
        quiet_context().run(*call)
        return result

    return run


def _numpy_form(step: Map) -> Callable[..., Any]:
    """Return a function of the operands and `out` that gives the kernel's bits."""
    primitive = step.primitive
    types = [each if isinstance(each, DType) else each.dtype for each in step.operands]
    chains = zip(types, step.casts, strict=True)
    hops = [[(a, b) for a, b in pairwise((own, *chain)) if a is not b] for own, chain in chains]
    working = step.casts[-1][-1] if step.casts[-1] else types[-1]
    is_test = primitive.promotion is Promotion.TO_BOOL
    made = primitive.result or (dtypes.bool_ if is_test else working)
    numbers = step.operands[primitive.conditions :]
    # NumPy gives a scalar the type of the array beside it, if there is one.
    is_typed = primitive is COPY or any(isinstance(each, Spec) for each in numbers)
    assert primitive.numpy is not None
    function = primitive.numpy
    if is_typed and made is step.spec.dtype and not any(hops):
        return function

    def with_casts(*arrays: Any) -> None:
        converted = []
        for array, own, pairs in zip(arrays, types, hops, strict=False):
            array = np.asarray(array, own._numpy)
            for source, target in pairs:
                array = cast_array(array, source, target)
            converted.append(array)
        result: Array = converted[0]
        if primitive is not COPY:
            result = np.empty(step.spec.shape, made._numpy)
            function(*converted, result)
        arrays[-1][...] = cast_array(result, made, step.spec.dtype)

    return with_casts


def _launcher(step: Map, converters: list[Converter], deferred: Runner) -> Runner:
    """Return a runner that calls the step's own kernel, with nothing to record or trace."""
    numbered = list(enumerate(converters))

    @cache
    def lone_launch() -> Launch:
        leaves = range(converters.count(None))
        structure = step, *(word for leaf in leaves for word in (~leaf, 0))
        pointers = tuple((leaf, 0) for leaf in leaves)
        return Plan(Key(structure, (0,), pointers, roots=1, is_flush=False)).launches[0]

    def run(operands: Sequence[Any]) -> Tensor:
        addresses, scalars = [0], []
        for number, convert in numbered:
            operand = operands[number]
            if convert is not None:
                scalars.append(convert(operand))
            elif operand._storage.value.step is None:
                addresses.append(address(operand))
            else:
                return deferred(operands)
        result, _ = new_array(step.spec)
        addresses[0] = address(result)
        lone_launch().run(addresses, scalars)
        return result

    return run
