"""Memory that outside code can reach.

It is never replaced, pooled or grown, and a public op that touches it runs before returning.
"""

from __future__ import annotations

import weakref
from typing import Any

import numpy as np

from .._backends.cpu.memory import address_of
from .._backends.cuda.memory import Buffer, Loan, claim
from .._backends.cuda.queues import LEGACY_HANDLE
from .._core import dtypes
from .._core.device import CPU, Device
from .._core.dtypes import Array
from .._core.spec import Spec
from . import host
from .base import Tensor, empty, holding
from .gpu_work import buffer_of, value_in
from .hazards import make_exclusive
from .places import device_of, is_on_gpu, on, queue_for
from .state import state
from .tape import refuse
from .values import Value, ready_value
from .writes import homes, settle, shared_values


class Bytes:
    """Shows NumPy a run of memory, and keeps its owner alive for as long as any array uses it."""

    def __init__(self, address: int, nbytes: int, owner: object) -> None:
        self.owner = owner
        self.__array_interface__ = {
            "data": (address, False),
            "shape": (nbytes,),
            "typestr": "|u1",
            "version": 3,
        }


def forever() -> bool:
    return True


def borrow(address: int, spec: Spec, owner: object, device: Device = CPU) -> Tensor:
    """Return a tensor over someone else's memory, in which `address` is the first element's.

    On a GPU, the elements must be ready for the current stream.
    """
    if homes:
        settle()
    itemsize = spec.dtype.itemsize
    span = address + spec.low * itemsize, (spec.high - spec.low) * itemsize, owner
    if device is CPU:
        value = ready_value(np.asarray(Bytes(*span)) if spec.numel else np.empty(0, np.uint8))
    elif not spec.numel:
        with on(device):
            return empty(spec)
    elif address % itemsize:
        raise ValueError(f"a GPU cannot read {spec.dtype} at the unaligned address {address:#x}")
    else:
        value = value_in(Buffer(queue_for(device), *span, is_pooled=False))
    value.pin = forever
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
    if is_on_gpu(tensor):
        raise TypeError(
            f"can't convert {device_of(tensor)} device type tensor to numpy; copy it to the host "
            "with cpu() first"
        )
    if tensor._storage.value.packed is not None:
        return host.array_of(tensor).view(dtypes.to_numpy(tensor._spec.dtype))
    value, spec = _prepare(tensor), tensor._spec
    dtype = dtypes.to_numpy(spec.dtype)
    if not spec.numel:
        return np.empty(spec.shape, dtype)
    span: Any = value.pin and value.pin()
    if not isinstance(span, Bytes):
        is_forever = span is not None
        span = Bytes(address_of(value.memory), value.nbytes, value.memory)
        value.pin = forever if is_forever else weakref.ref(span)
    offset = tensor._offset * spec.dtype.itemsize
    return np.ndarray(spec.shape, dtype, np.asarray(span), offset, spec.byte_strides)


def export_loan(tensor: Tensor, consumer: int | None) -> Loan:
    """Share a GPU's memory while the result lives, ready for the stream with this handle.

    With no handle, it is ready for the current stream, and the consumer's is unknown.
    """
    value = _prepare(tensor)
    buffer, queue = buffer_of(value), queue_for(value.device)
    claim(queue, [], [buffer])
    if consumer is not None:
        queue.lead_foreign(consumer)
    loan: Any = value.pin and value.pin()
    if not isinstance(loan, Loan):
        is_forever, loan = loan is not None, Loan(buffer)
        value.pin = forever if is_forever else weakref.ref(loan)
    loan.is_on_default_stream &= consumer == LEGACY_HANDLE
    return loan  # type: ignore[no-any-return]


def export_address(tensor: Tensor) -> int:
    """Return the first element's address. The storage is shared from now on."""
    if is_on_gpu(tensor):
        loan = export_loan(tensor, None)
        tensor._storage.value.pin = lambda: loan
    else:
        _prepare(tensor).pin = forever
    return host.address(tensor)
