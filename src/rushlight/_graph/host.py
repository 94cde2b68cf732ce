"""Moves between tensors and the memory that NumPy and hand-written kernels work on."""

from __future__ import annotations

import contextvars
import struct
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np

from .._backends.cpu import launch
from .._backends.cpu.memory import SMALLEST_POOLED, address_of, allocate
from .._backends.cuda.memory import claim, copy_bytes
from .._core import dtypes
from .._core.device import CPU
from .._core.dtypes import Array, DType
from .._core.settings import counters, settings
from .._core.spec import Spec, spec_of
from .._kernel.primitives import COPY
from .._kernel.routine import Routine
from .._schedule.steps import Map
from .base import Tensor, empty, empty_on_host, holding
from .evaluate import evaluate
from .gpu_work import buffer_of, run_routine_on
from .packed import unpacked
from .places import common_queue, queue_for
from .record import record
from .state import lock, state
from .values import Value

Result = TypeVar("Result")

# NumPy keeps its error state in a context variable, and `np.errstate` costs more than a small op.
_quiet = contextvars.Context()
_quiet.run(np.seterr, all="ignore")
quiet_context = _quiet.copy


def quietly(function: Callable[..., Result], *args: Any) -> Result:
    """Call a function with NumPy's floating-point warnings off."""
    return quiet_context().run(function, *args)


def is_ready(tensor: Tensor) -> bool:
    return tensor._storage.value.step is None


def make_ready(*tensors: Tensor) -> None:
    pending = []
    for tensor in tensors:
        if (value := tensor._storage.value).step is not None and value.packed is None:
            pending.append(value)
    if pending:
        evaluate(pending)


def address(tensor: Tensor) -> int:
    """Return where a ready tensor's first element is, without sharing its memory."""
    value = tensor._storage.value
    return (
        value.address or address_of(value.memory)
    ) + tensor._offset * tensor._spec.dtype.itemsize


def array_of(tensor: Tensor) -> Array:
    """Evaluate a tensor and return a NumPy view of it, to read before the current op ends.

    A bfloat16 tensor gives its bits. One on a GPU gives a read-only copy, after waiting for it.
    """
    value, spec = tensor._storage.value, tensor._spec
    if state.tape is not None and spec.numel:
        state.tape.check_readable(value)
    if value.whole is spec:
        return value.memory
    if not spec.numel:
        return np.empty(spec.shape, spec.dtype._numpy)
    if value.device is not CPU:
        with lock:
            return _downloaded(tensor)
    if value.step is not None:
        if value.packed is not None:
            return _decoded_array(tensor)
        evaluate([value])
    offset = tensor._offset * spec.dtype.itemsize
    return np.ndarray(spec.shape, spec.dtype._numpy, value.memory, offset, spec.byte_strides)


@lru_cache(maxsize=1 << 10)
def _densifier(spec: Spec) -> Map:
    return Map("copy", spec_of(spec.dtype, spec.shape), (spec,), 0, COPY, ((),))


def _downloaded(tensor: Tensor) -> Array:
    spec = tensor._spec
    if spec.high - spec.low > spec.numel or tensor._storage.value.packed is not None:
        tensor = record(_densifier(spec), [tensor]) if not spec.dtype.is_complex else tensor.clone()
    make_ready(tensor)
    value, spec = tensor._storage.value, tensor._spec
    queue, before = queue_for(value.device), -spec.low * spec.dtype.itemsize
    span = np.empty(spec.high - spec.low, spec.dtype._numpy)
    claim(queue, [buffer_of(value)])
    copy_bytes(queue, address_of(span), address(tensor) - before, span.nbytes)
    queue.synchronize()
    span.flags.writeable = False  # A write to this copy would be lost.
    return np.ndarray(spec.shape, span.dtype, span, before, spec.byte_strides)


def delivered(tensor: Tensor) -> Tensor:
    """Return a tensor from `new_array`, now that it is filled, on the op's device."""
    with lock:  # Outside an op, `state` may be another thread's.
        if (queue := state.queue) is None:
            return tensor
        result = empty(tensor._spec)
        claim(queue, [], [buffer_of(result._storage.value)])
        copy_bytes(queue, address(result), address(tensor), tensor._storage.value.nbytes)
    return result


def _decoded_array(tensor: Tensor) -> Array:
    spec = tensor._spec
    if spec.high - spec.low <= spec.numel:
        array = array_of(unpacked(tensor))
    else:
        array = array_of(record(_densifier(spec), [tensor]))
    array.flags.writeable = False  # A write to this copy would be lost.
    return array


def new_array(spec: Spec) -> tuple[Tensor, Array]:
    """Return an uninitialised tensor on the host, and an array through which to fill it."""
    if spec.nbytes >= SMALLEST_POOLED or not spec.is_contiguous:
        tensor = empty_on_host(spec)
        if state.tape is not None:
            state.tape.constants.add(tensor._storage.value)
        return tensor, array_of(tensor)
    array = np.empty(spec.shape, spec.dtype._numpy)
    return small_result(array, spec), array


def small_result(array: Array, spec: Spec) -> Tensor:
    """Return a tensor that takes over a new, small, contiguous array with this spec."""
    value = Value()
    value.memory = array
    value.nbytes = spec.nbytes
    value.whole = spec
    counters.bytes_allocated += spec.nbytes
    if state.tape is not None:
        state.tape.constants.add(value)
    return holding(value, spec)


def from_array(
    array: Any, dtype: DType | None = None, strides: tuple[int, ...] | None = None
) -> Tensor:
    """Return a copy of an array, contiguous unless given dense strides, cast as NumPy casts.

    For bfloat16, give the bits as uint16, or an `ml_dtypes` array.
    """
    array = np.asarray(array)
    dtype = dtype or dtypes.from_numpy(array.dtype)
    if dtype is dtypes.bfloat16:
        array = array.view(np.uint16)
    tensor, target = new_array(spec_of(dtype, array.shape, strides))
    quietly(np.copyto, target, array, "unsafe")
    return tensor if state.queue is None else delivered(tensor)


def run_routine(name: str, routine: Routine, tensors: Sequence[Tensor]) -> None:
    """Evaluate `tensors` and run a hand-written kernel on them. It may write only to new ones."""
    tensors = [*map(unpacked, tensors)]
    make_ready(*tensors)
    moved = sum([tensor._spec.nbytes for tensor in tensors])
    if settings.has_gpu and (queue := common_queue(tensors)) is not None:
        values = [tensor._storage.value for tensor in tensors]
        run_routine_on(queue, name, routine, values, [*map(address, tensors)], moved)
        return
    temporaries = [allocate(nbytes) for nbytes in routine.temporaries]
    words = [*map(address, tensors), *map(address_of, temporaries)]
    arguments = struct.pack(f"={len(words)}Q{len(routine.integers)}q", *words, *routine.integers)
    kernel = launch.kernel_for(*routine.recipes)
    memories = [tensor._storage.value.memory for tensor in tensors] + temporaries
    if (tape := state.tape) is not None:
        for tensor in tensors:
            tape.buffer_of(tensor._storage.value, tensor._storage)
        tape.note_launch(kernel, arguments, routine.work, name, moved, memories)
    kernel.run(arguments, routine.work, name, moved, held=memories)


def is_capturing() -> bool:
    return state.tape is not None


def check_each_replay(tensor: Tensor, verify: Callable[[Array], None], key: Any) -> None:
    """While capturing, let `verify` see a tensor's elements now and whenever they are made again.

    Checks with equal keys must be interchangeable.
    """
    assert state.tape is not None
    make_ready(tensor)
    value, spec = tensor._storage.value, tensor._spec
    offset = tensor._offset * spec.dtype.itemsize
    verify(np.ndarray(spec.shape, spec.dtype._numpy, value.memory, offset, spec.byte_strides))
    state.tape.note_check(verify, tensor._storage, spec, tensor._offset, key)
