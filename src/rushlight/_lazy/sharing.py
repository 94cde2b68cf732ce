"""Memory that outside code can reach.

It is never replaced, pooled or grown, and a public op that touches it runs before returning.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any, TypeVar

from .._core.spec import Spec
from .base import Tensor, Value, holding, over
from .device import DeviceInterface
from .hazards import make_exclusive
from .state import current, graph, lock
from .writes import settle

Token = TypeVar("Token")


class Bytes:
    """Shows NumPy a run of memory, and keeps its owner alive for as long as any array uses it."""

    def __init__(self, address: int, nbytes: int, owner: object, is_read_only: bool = False):
        self.owner = owner
        self.__array_interface__ = {
            "data": (address, is_read_only),
            "shape": (nbytes,),
            "typestr": "|u1",
            "version": 3,
        }


def forever() -> bool:
    return True


def write_back() -> None:
    """See that every shared storage has its latest elements in its own memory."""
    if graph.write_backs:
        settle(current())


def expose(value: Value, exposure: Callable[[], object] = forever) -> None:
    with lock:
        graph.shared.add(value)
    value.exposure = exposure


def borrowed(
    device: DeviceInterface, address: int, spec: Spec, owner: object, is_read_only: bool = False
) -> Tensor:
    """Return a tensor over someone else's memory, in which `address` is the first element's."""
    write_back()
    if spec.numel:
        start, nbytes = address + spec.low * spec.itemsize, (spec.high - spec.low) * spec.itemsize
        value = device.borrow(start, nbytes, owner)
    else:
        value = device.allocate(0)
    value.is_read_only = is_read_only
    expose(value)
    return over(holding(value, spec)._storage, spec, -spec.low)


def unshared_value(tensor: Tensor) -> Value:
    """Return a tensor's value, once no pending work needs it to stay as it is."""
    if tensor._storage.value.packed is not None:
        raise RuntimeError("a quantized tensor has no floats to share; dequantize() it first")
    write_back()
    make_exclusive(tensor, True)
    return tensor._storage.value


def loan(value: Value, kind: type[Token], make: Callable[[], Token]) -> Token:
    """Share a value for as long as the result lives. All its borrowers get the same one."""
    token: Any = value.exposure and value.exposure()
    if not isinstance(token, kind):
        is_forever, token = token is not None, make()
        expose(value, forever if is_forever else weakref.ref(token))
    return token  # type: ignore[no-any-return]
