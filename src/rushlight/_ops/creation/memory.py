"""Storages whose address matters."""

from __future__ import annotations

from ..._backends.cpu.memory import address_of, allocate
from ..._graph.values import Storage, ready_value


def aligned_storage(nbytes: int, alignment: int) -> Storage:
    """Return uninitialised bytes whose address is a multiple of `alignment`."""
    memory = allocate(nbytes + alignment)
    start = -address_of(memory) % alignment
    storage = Storage()
    storage.value = ready_value(memory[start : start + nbytes])
    return storage
