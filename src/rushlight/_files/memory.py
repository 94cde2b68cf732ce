"""Flat tensors of bytes over a file's data. No other module here touches the graph's values."""

from __future__ import annotations

import weakref
from collections.abc import Callable

from .._core.device import CPU
from .._core.dtypes import Array, uint8
from .._core.native import address_of
from .._core.spec import spec_of
from .._dispatch import op
from .._lazy.base import Storage, holding, ready_value
from .._lazy.device import interface_of
from .._lazy.sharing import write_back
from .._ops.quantized.packed import Unreadable
from .._prims import Tensor, adopt, borrow, bytes_of, clone, make_ready, view_with

_fetchers: weakref.WeakKeyDictionary[Storage, Callable[[], Array]] = weakref.WeakKeyDictionary()


@op
def sharing(memory: Array) -> Tensor:
    """Use memory that can change from outside, so that no op puts off reading it."""
    return borrow(address_of(memory), spec_of(uint8, memory.shape), memory)


def hollow(nbytes: int, fetch: Callable[[], Array]) -> Tensor:
    """Return a tensor with no memory, for the commands. It can be viewed, listed and `fetched`."""
    flat = holding(ready_value(interface_of(CPU), None, 0, nbytes), spec_of(uint8, (nbytes,)))
    _fetchers[flat._storage] = fetch
    return flat


def fetched(tensor: Tensor) -> Tensor:
    """Return a hollow tensor's elements in new memory, or any other tensor itself."""
    if (fetch := _fetchers.get(tensor._storage)) is None:
        return tensor
    return view_with(adopt(fetch()), tensor._spec, tensor._offset)


@op
def move_to_own_memory(storage: Storage) -> None:
    write_back()
    make_ready(copy := clone(bytes_of(storage)))
    storage.point_at(copy._storage.value)


@op
def make_unusable(storage: Storage, reason: str) -> None:
    flat = bytes_of(storage)
    value = Unreadable(0, "lost", reason).tensor(flat._spec)._storage.value
    value.nbytes = flat._spec.nbytes
    storage.point_at(value)
