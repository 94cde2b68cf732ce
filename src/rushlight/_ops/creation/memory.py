"""Storages whose address matters."""

from __future__ import annotations

from ..._backends.cpu.memory import address_of, allocate
from ..._backends.cuda.memory import allocate as allocate_on_gpu
from ..._graph.gpu_work import value_in
from ..._graph.state import state
from ..._graph.values import Storage, ready_value


def aligned_storage(nbytes: int, alignment: int) -> Storage:
    """Return uninitialised bytes whose address is a multiple of `alignment`."""
    storage = Storage()
    if state.queue is not None:
        storage.value = value_in(allocate_on_gpu(state.queue, nbytes, alignment))
        return storage
    memory = allocate(nbytes + alignment)
    start = -address_of(memory) % alignment
    storage.value = ready_value(memory[start : start + nbytes])
    return storage
