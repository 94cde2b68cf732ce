"""The prims that take elements from Python or NumPy, and hand them over."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .._core import dtypes, native
from .._core import spec as specs
from .._core.device import CPU
from .._core.dtypes import Array, DType
from .._core.quiet import quietly
from .._core.spec import Spec
from .._lazy import base, evaluate, state
from .._lazy.base import CONJUGATED, NEGATED, Tensor
from .._lazy.device import interface_of
from .._lazy.packed import unpacked
from .._schedule import steps
from . import calls
from .calls import Call, FunctionCall, Prim

READ, CONSTANT = Prim("read", is_replayable=False), Prim("constant")
CHECK, GUARD = Prim("check"), Prim("guard")
_number_at = native.number_at


class ReadCall(Call):
    def __init__(self) -> None:
        self.prim = READ

    def run(self, operands: list[Any]) -> Array:
        tensor = operands[0]
        array = read(tensor)
        if tensor._signs:  # Only code outside any op can have such a view.
            array = array.conj() if tensor._signs & CONJUGATED else array
            array = np.asarray(-array if tensor._signs & NEGATED else array)
        return array


_READ = ReadCall()


def array_of(tensor: Tensor) -> Array:
    """Evaluate a tensor and return a NumPy view of it, to read before the current op ends.

    A type that NumPy lacks gives its bits. A tensor that is quantized or on a GPU gives a read-only
    copy.
    """
    return calls.invoke(_READ, [tensor])  # type: ignore[no-any-return]


def read(tensor: Tensor) -> Array:
    """Do `array_of` from within a prim."""
    spec = tensor._spec
    if not spec.numel:
        return np.empty(spec.shape, spec.dtype._numpy)
    value = evaluate.ready(tensor)
    device = value.device
    if value.packed is None:
        return device.read(tensor)
    if spec.high - spec.low <= spec.numel:
        array = read(unpacked(tensor))
    else:
        array = read(
            device.run(steps.copy_step(spec, specs.spec_of(spec.dtype, spec.shape)), [tensor])
        )
    array.flags.writeable = False  # A write to this copy would be lost.
    return array


def is_at_hand(tensor: Tensor) -> bool:
    """Say whether `read` would show a tensor's numbers at once, and nothing need see that."""
    value = tensor._storage.value
    if value.step is not None or value.fence is not None or tensor._signs:
        return False
    device = value.device
    is_plain = not device.rank and not tensor._spec.dtype._is_held_as_bits
    return is_plain and state.current().interceptor is None


def number_at_hand(tensor: Tensor) -> Any:
    """Return a tensor's only element if it `is_at_hand`, or else None."""
    value = tensor._storage.value
    if tensor._spec.numel != 1 or value.step is not None or not is_at_hand(tensor):
        return None
    return _number_at(base.address_in(value, tensor), tensor._spec.dtype._numpy)


def number_when_ready(tensor: Tensor) -> Any:
    """Do `number_at_hand` once what is pending has run, unless something must see it being read."""
    if state.current().interceptor is None:
        evaluate.ready(tensor)
    return number_at_hand(tensor)


class ConstantCall(Call):
    def __init__(self, array: Array, spec: Spec) -> None:
        self.prim, self.array, self.spec = CONSTANT, array, spec

    def run(self, operands: list[Any]) -> Tensor:
        spec, array, device = self.spec, self.array, state.current().device
        host = device if device.rank == 0 else interface_of(CPU)
        result = base.holding(host.allocate(spec.nbytes), spec)
        if spec.numel and device.has_data:
            target = host.read(result)
            if array.dtype is target.dtype:
                target[...] = array
            else:
                quietly(np.copyto, target, array, "unsafe")
        return result if device is host else device.move(result, device, False)


def from_array(
    array: Any, dtype: DType | None = None, strides: tuple[int, ...] | None = None
) -> Tensor:
    """Return a copy of an array on the op's device, cast as NumPy casts.

    It is contiguous unless given dense strides. For a type that NumPy lacks, give the bits as
    unsigned integers, or an `ml_dtypes` array.
    """
    array = np.asarray(array)
    dtype = dtype or dtypes.from_numpy(array.dtype)
    if dtype._is_held_as_bits:
        array = array.view(dtype._numpy)
    return calls.invoke(ConstantCall(array, specs.spec_of(dtype, array.shape, strides)), [])  # type: ignore[no-any-return]


def _check(verify: Callable[..., None], *tensors: Tensor) -> None:
    if tensors[0]._storage.value.device.has_data:
        evaluate.make_ready(*tensors)
        verify(*[read(tensor) for tensor in tensors])


_CHECK = FunctionCall(CHECK, _check)


def check(verify: Callable[..., None], *tensors: Tensor) -> None:
    """Let a function raise if the arrays of some tensors are not as they should be.

    Unlike reading them, this leaves the op traceable, and works on the meta device, where it does
    nothing. So the function may depend only on the op's signature, and must hold no tensor.
    """
    calls.invoke(_CHECK, [verify, *tensors])


def _guard(has_failed: Tensor, explain: Callable[..., None], *tensors: Tensor) -> None:
    if has_failed._storage.value.device.has_data and read(has_failed):
        _check(explain, *tensors)


_GUARD = FunctionCall(GUARD, _guard)


def guard(has_failed: Tensor, explain: Callable[..., None], *tensors: Tensor) -> None:
    """Do `check`, but only if one bool is true."""
    calls.invoke(_GUARD, [has_failed, explain, *tensors])
