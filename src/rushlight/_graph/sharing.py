"""Memory that outside code can reach.

It is never replaced, pooled or grown, and a public op that touches it runs before returning.
"""

from __future__ import annotations

import weakref
from typing import Any

import numpy as np

from .._backends.cpu.memory import address_of
from .._core import dtypes
from .._core.dtypes import Array
from .._core.spec import Spec
from . import host
from .base import Tensor, holding
from .hazards import make_exclusive
from .state import state
from .tape import refuse
from .values import Value, ready_value
from .writes import homes, settle, shared_values


class _Bytes:
    """Shows NumPy a run of memory, and keeps its owner alive for as long as any array uses it."""

    def __init__(self, address: int, nbytes: int, owner: object) -> None:
        self.owner = owner
        self.__array_interface__ = {
            "data": (address, False),
            "shape": (nbytes,),
            "typestr": "|u1",
            "version": 3,
        }


def _forever() -> bool:
    return True


def borrow(address: int, spec: Spec, owner: object) -> Tensor:
    """Return a tensor over someone else's memory, in which `address` is the first element's."""
    if homes:
        settle()
    itemsize = spec.dtype.itemsize
    span = _Bytes(address + spec.low * itemsize, (spec.high - spec.low) * itemsize, owner)
    value = ready_value(np.asarray(span) if spec.numel else np.empty(0, np.uint8))
    value.pin = _forever
    shared_values.add(value)
    return holding(value, spec, -spec.low)


def _prepare(tensor: Tensor) -> Value:
    if state.tape is not None:
        refuse("shares a tensor's memory with outside code, as numpy() does")
    if tensor._storage.value.packed is not None:
        raise RuntimeError("a quantized tensor has no floats to share; dequantize() it first")
    if homes:
        settle()
    make_exclusive(tensor._storage)
    value = tensor._storage.value
    value.whole = None
    shared_values.add(value)
    return value


def export_array(tensor: Tensor) -> Array:
    """Return an array that shares the tensor's memory, until it and all its views are gone.

    A quantized tensor gives a read-only copy.
    """
    if tensor._storage.value.packed is not None:
        return host.array_of(tensor).view(dtypes.to_numpy(tensor._spec.dtype))
    value, spec = _prepare(tensor), tensor._spec
    dtype = dtypes.to_numpy(spec.dtype)
    if not spec.numel:
        return np.empty(spec.shape, dtype)
    span: Any = value.pin and value.pin()
    if not isinstance(span, _Bytes):
        is_forever = span is not None
        span = _Bytes(address_of(value.memory), value.nbytes, value.memory)
        value.pin = _forever if is_forever else weakref.ref(span)
    offset = tensor._offset * spec.dtype.itemsize
    return np.ndarray(spec.shape, dtype, np.asarray(span), offset, spec.byte_strides)


def export_address(tensor: Tensor) -> int:
    """Return the first element's address. The storage is shared from now on."""
    value = _prepare(tensor)
    value.pin = _forever
    return host.address(tensor)
