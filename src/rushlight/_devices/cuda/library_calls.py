"""Hands tensors on a GPU to cuBLAS, cuSOLVER and CuPy's own functions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ..._backends.cuda.memory import Buffer, claim, noticing_shortage, with_retry
from ..._backends.cuda.queues import Queue, lock
from ..._core import dtypes, gpus
from ..._core.spec import spec_of
from ..._lazy.base import Tensor, address_of, holding
from ..._lazy.evaluate import make_ready, steady
from ..._lazy.state import untraceable
from ..._prims.elementwise import copy

Result = TypeVar("Result")

_ALIGNMENT = 16  # cuFFT wants even real input to be aligned as complex numbers are.


def _call(
    queue: Queue, work: Callable[..., Result], reads: Sequence[Tensor], writes: Sequence[Tensor]
) -> Result:
    """Call a library on some tensors in the order of a stream, which is CuPy's meanwhile."""
    untraceable()  # For a caller that is not a prim.
    tensors = steady([*reads, *writes])
    memories = [each._storage.value.memory for each in tensors]
    buffers = memories[: len(reads)], memories[len(reads) :]
    with lock:
        claim(queue, *buffers)
    try:
        return with_retry(queue, lambda: work(*tensors))
    finally:
        with lock:
            claim(queue, *buffers)  # An event that was recorded for a retry came before the work.


def with_addresses(
    function: Callable[..., None], reads: Sequence[Tensor], writes: Sequence[Tensor]
) -> None:
    """Call a function with the addresses of plain tensors. Nothing else may read those it writes.

    CuPy's current device and stream are theirs meanwhile. It must allocate before it writes.
    """
    queue = (*reads, *writes)[0]._storage.value.device.stream()
    _call(queue, lambda *tensors: function(*map(address_of, tensors)), reads, writes)


def _suits_cupy(tensor: Tensor) -> bool:
    if not tensor._spec.is_contiguous or tensor._storage.value.packed is not None:
        return False
    make_ready(tensor)
    return address_of(tensor) % _ALIGNMENT == 0


def _array_over(tensor: Tensor) -> Any:
    cupy, spec = gpus.module("cupy"), tensor._spec
    buffer = tensor._storage.value.memory
    memory = cupy.cuda.UnownedMemory(address_of(tensor), spec.nbytes, buffer, buffer.device.index)
    return cupy.ndarray(spec.shape, spec.dtype._numpy, cupy.cuda.MemoryPointer(memory, 0))


def with_array(
    function: Callable[[Any], Sequence[Any]], tensor: Tensor, elsewhere: Queue | None = None
) -> list[Tensor]:
    """Give a function a CuPy array of a tensor that has elements, and take over the new arrays.

    If it runs on a stream `elsewhere`, the op's own stream waits for it.
    """
    if not _suits_cupy(tensor):
        tensor = copy(tensor, spec_of(tensor._spec.dtype, tensor._spec.shape))

    def work(ready: Tensor) -> list[Any]:
        with noticing_shortage():
            return [*map(gpus.module("cupy").ascontiguousarray, function(_array_over(ready)))]

    device: Any = tensor._storage.value.device
    own = device.stream()
    queue = elsewhere or own
    arrays = _call(queue, work, [tensor], [])
    with lock:
        own.follow(queue, queue.ticket)
    return [
        holding(
            device.value_in(Buffer(queue, array.data.ptr, array.nbytes, array, is_pooled=True)),
            spec_of(dtypes.from_numpy(array.dtype), tuple(array.shape)),
        )
        for array in arrays
    ]
