"""Lets a routine on the host hand tensors to NumPy and other libraries, and take their results."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, TypeVar

from ..._backends.cpu import background
from ..._backends.cpu.memory import buffer_pool
from ..._core import native
from ..._core.device import CPU
from ..._core.dtypes import Array
from ..._core.spec import Spec
from ..._lazy import base, claims, evaluate
from ..._lazy.base import Tensor, TensorBase
from ..._lazy.device import interface_of
from ..._prims import host as prims

Result = TypeVar("Result")

_host = cache(partial(interface_of, CPU))  # Hashing a device is slow.


def new_array(spec: Spec) -> tuple[Tensor, Array]:
    """Return an uninitialised tensor on the host, and an array through which to fill it."""
    host = _host()
    tensor = base.holding(host.allocate(spec.high * spec.itemsize), spec)
    return tensor, host.read(tensor)


def any_pending(operands: tuple[Any, ...]) -> bool:
    for operand in operands:
        if isinstance(operand, TensorBase):
            tensor = operand
            if tensor._storage.value.step is not None:
                return True
    return False


def arrays_of(operands: tuple[Any, ...]) -> list[Any]:
    """Evaluate each tensor and return its array. Numbers stay as they are."""
    if any_pending(operands):  # Together, they share their common work.
        evaluate.make_ready(*[each for each in operands if isinstance(each, Tensor)])
    return [prims.read(each) if isinstance(each, TensorBase) else each for each in operands]  # type: ignore[arg-type]


def adopted(array: Array, spec: Spec) -> Tensor:
    """Return a tensor that takes over a library's new array, which is C-contiguous and aligned."""
    buffer_pool.adopt(array)
    memory = array.reshape(-1).view("uint8")
    value = base.ready_value(_host(), memory, native.address_of(memory), memory.nbytes)
    return base.holding(value, spec)


def library_call(function: Callable[[], Result], reads: Sequence[Tensor], is_long: bool) -> Result:
    """Call a library on the arrays of ready tensors, which no other thread may change meanwhile.

    Ctrl-C does not wait for a call that `is_long`, which must release the interpreter's lock.
    """
    values = [tensor._storage.value for tensor in reads if tensor._storage.value.step is None]
    return claims.while_reading(values, partial(background.library_call, function, is_long=is_long))
