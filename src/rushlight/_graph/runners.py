"""Runs one primitive on operands of known specs: at once if the work is small, or else later.

Everything that follows from the specs is worked out once, since it costs more than a small op.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from itertools import pairwise
from typing import Any

import numpy as np

from .._backends.cpu import launch
from .._backends.cpu.memory import SMALLEST_POOLED, address_of
from .._core import dtypes
from .._core.dtypes import Array, DType
from .._core.promotion import Promotion
from .._core.settings import settings
from .._core.spec import Spec
from .._kernel.casts import cast_array, is_plain_cast
from .._kernel.flat import build_flat
from .._kernel.primitives import COPY, Primitive
from .._schedule.steps import Map
from .base import Tensor, empty
from .host import array_of, new_array, quiet_context, small_result
from .places import is_on_gpu
from .record import record
from .state import state

Runner = Callable[[Sequence[Any]], Tensor]
Converter = Callable[[Any], Any] | None  # What makes a scalar an argument; None for a tensor.


def runner(primitive: Primitive, kinds: Sequence[Spec | type], common: DType, spec: Spec) -> Runner:
    """Return the function that runs a primitive on operands of these specs or classes."""
    if not spec.numel:
        return lambda operands: empty(spec)
    step = _step(primitive, kinds, common, spec)
    converters = [_converter(each) if isinstance(each, DType) else None for each in step.operands]
    deferred = _recorder(step, converters)
    if spec.numel >= settings.small_on_host:
        return deferred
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


def _is_for_gpu(operands: Sequence[Any]) -> bool:
    tensors = [operand for operand in operands if isinstance(operand, Tensor)]
    return any(map(is_on_gpu, tensors)) if tensors else state.queue is not None


def _through_numpy(
    spec: Spec, function: Callable[..., Any], converters: list[Converter], deferred: Runner
) -> Runner:
    numbered = list(enumerate(converters))

    def run(operands: Sequence[Any]) -> Tensor:
        if settings.has_gpu and _is_for_gpu(operands):
            return deferred(operands)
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

    if (
        len(converters) > 2
        or converters[0]
        or not spec.is_contiguous
        or spec.nbytes >= SMALLEST_POOLED
    ):
        return run
    shape, numpy_type, convert = spec.shape, spec.dtype._numpy, converters[-1]

    # The commonest cases, with no loop: a whole tensor, alone or with another or with a number.
    def run_one(operands: Sequence[Any]) -> Tensor:
        (a,) = operands
        if (first := a._storage.value).whole is not a._spec:
            return run(operands) if first.step is None else deferred(operands)
        quiet_context().run(function, first.memory, out := np.empty(shape, numpy_type))
        return small_result(out, spec)

    def run_two(operands: Sequence[Any]) -> Tensor:
        a, b = operands
        if (first := a._storage.value).whole is not a._spec:
            return run(operands) if first.step is None else deferred(operands)
        if convert is not None:
            other = convert(b)
        elif (second := b._storage.value).whole is b._spec:
            other = second.memory
        else:
            return run(operands)
        quiet_context().run(function, first.memory, other, out := np.empty(shape, numpy_type))
        return small_result(out, spec)

    return run_one if len(converters) == 1 else run_two


def _numpy_form(step: Map) -> Callable[..., Any]:
    """Return a function of the operands and `out` that gives the kernel's bits."""
    primitive = step.primitive
    types = [each if isinstance(each, DType) else each.dtype for each in step.operands]
    chains = zip(types, step.casts, strict=True)
    hops = [[(a, b) for a, b in pairwise((own, *chain)) if a is not b] for own, chain in chains]
    working = step.casts[-1][-1] if step.casts[-1] else types[-1]
    made = primitive.result_dtype(working)
    numbers = step.operands[primitive.conditions :]
    # NumPy gives a scalar the type of the array beside it, if there is one.
    is_typed = primitive is COPY or any(isinstance(each, Spec) for each in numbers)
    arriving = tuple(chain[-1] if chain else working for chain in step.casts)
    function = primitive.numpy or _compiled_form(primitive, arriving, made)
    if is_typed and made is step.spec.dtype and not any(hops):
        return function
    if primitive is COPY and is_plain_cast(types[0], step.spec.dtype):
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


@lru_cache(maxsize=1 << 10)
def _compiled_form(
    primitive: Primitive, types: tuple[DType, ...], made: DType
) -> Callable[..., None]:
    """Return what stands in for a primitive's NumPy function: one flat kernel, for every shape."""
    # It is built on first use, since the runner may only ever see tensors on a GPU.
    kernel = cache(partial(launch.kernel_for, (build_flat, (primitive, types, made))))
    pack = struct.Struct(f"={len(types) + 2}Q").pack
    numpy_types = [dtype._numpy for dtype in types]

    def call(*arrays: Any) -> None:
        out = arrays[-1]
        if not out.flags.c_contiguous:
            call(*arrays[:-1], dense := np.empty(out.shape, out.dtype))
            out[...] = dense
            return
        flat = [out]
        for array, numpy_type in zip(arrays, numpy_types, strict=False):
            if not (
                type(array) is np.ndarray and array.shape == out.shape and array.flags.c_contiguous
            ):
                flat.append(np.empty(out.shape, numpy_type))
                flat[-1][...] = array
            else:
                flat.append(array)
        kernel().run(
            pack(out.size, *map(address_of, flat)), launch.ONE_TASK, primitive.name, out.nbytes
        )

    return call


settings.listeners.append(_compiled_form.cache_clear)
