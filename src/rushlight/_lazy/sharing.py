"""Memory that outside code can reach.

It is never replaced, pooled or grown, and a public op that touches it runs before returning.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any, TypeVar

from .._core.spec import Spec
from . import hazards
from .base import Tensor, Value, holding, over
from .device import DeviceInterface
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
    hazards.make_exclusive(tensor, True)
    return tensor._storage.value


class Lasting:
    """An exposure that outlasts its arrays, since their address may have been kept."""

    def __init__(self, token: object) -> None:
        self.token = weakref.ref(token)

    def __call__(self) -> object:
        token = self.token()
        return True if token is None else token


def loan(value: Value, kind: type[Token], make: Callable[[], Token]) -> Token:
    """Share a value for at least as long as the result lives. All borrowers get the same one."""
    token: Any = value.exposure and value.exposure()
    if not isinstance(token, kind):
        was_shared, token = token is not None, make()
        if type(value.exposure) is Lasting:
            value.exposure.token = weakref.ref(token)
        else:
            expose(value, forever if was_shared else weakref.ref(token))
    return token  # type: ignore[no-any-return]


def prolong(value: Value) -> None:
    """Keep a value that is on loan shared for as long as it lives."""
    if isinstance(value.exposure, weakref.ref):
        value.exposure = Lasting(value.exposure())


def may_move(value: Value) -> bool:
    """Say whether a storage that is told to grow may leave this value."""
    exposure = value.exposure
    return exposure.token() is None if isinstance(exposure, Lasting) else not value.is_shared()
