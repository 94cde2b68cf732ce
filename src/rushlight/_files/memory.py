"""Flat tensors of bytes over a file's data. No other module here touches the graph's values."""

from __future__ import annotations

import weakref
from collections.abc import Callable

from .._backends.cpu.memory import address_of
from .._core.dtypes import Array, uint8
from .._core.spec import spec_of
from .._graph import Tensor, borrow, bytes_of, clone, make_ready, op, over
from .._graph.base import holding
from .._graph.values import Storage, Value, ready_value
from .._graph.writes import settle
from .._ops.quantized.packed import Unreadable

_fetchers: weakref.WeakKeyDictionary[Storage, Callable[[], Array]] = weakref.WeakKeyDictionary()


def owning(memory: Array) -> Tensor:
    """Take over memory that nothing else can reach."""
    return holding(ready_value(memory), spec_of(uint8, memory.shape))


@op
def sharing(memory: Array) -> Tensor:
    """Use memory that can change from outside, so that no op puts off reading it."""
    return borrow(address_of(memory), spec_of(uint8, memory.shape), memory)


def hollow(nbytes: int, fetch: Callable[[], Array]) -> Tensor:
    """Return a tensor with no memory, for the commands. It can be viewed, listed and `fetched`."""
    value = Value()
    value.nbytes = nbytes
    flat = holding(value, spec_of(uint8, (nbytes,)))
    _fetchers[flat._storage] = fetch
    return flat


def fetched(tensor: Tensor) -> Tensor:
    """Return a hollow tensor's elements in new memory, or any other tensor itself."""
    if (fetch := _fetchers.get(tensor._storage)) is None:
        return tensor
    return over(owning(fetch())._storage, tensor._spec, tensor._offset)


@op
def move_to_own_memory(storage: Storage) -> None:
    settle()
    make_ready(copy := clone(bytes_of(storage)))
    storage.point_at(copy._storage.value)


@op
def make_unusable(storage: Storage, reason: str) -> None:
    flat = bytes_of(storage)
    value = Unreadable(0, "lost", reason).tensor(flat._spec)._storage.value
    value.nbytes = flat._spec.nbytes
    storage.point_at(value)
