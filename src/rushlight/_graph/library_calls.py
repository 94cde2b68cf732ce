"""Hands tensors on a GPU to cuBLAS, cuSOLVER and CuPy's own functions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .._backends.cuda.memory import Buffer, claim, with_retry
from .._backends.cuda.queues import Queue
from .._core import dtypes, gpus
from .._core.spec import spec_of
from .base import Tensor, holding
from .elementwise import copy
from .gpu_work import buffer_of, value_in
from .host import address, make_ready
from .places import common_queue


def _claimed(reads: Sequence[Tensor], writes: Sequence[Tensor]) -> Queue:
    queue = common_queue([*reads, *writes])
    assert queue is not None
    make_ready(*reads, *writes)
    claim(queue, *([buffer_of(t._storage.value) for t in each] for each in (reads, writes)))
    return queue


def with_addresses(
    function: Callable[..., None], reads: Sequence[Tensor], writes: Sequence[Tensor]
) -> None:
    """Call a function with the addresses of plain tensors. Nothing else may read those it writes.

    CuPy's current device and stream are theirs meanwhile. It must allocate before it writes.
    """
    queue = _claimed(reads, writes)
    try:
        with_retry(queue, lambda: function(*map(address, (*reads, *writes))))
    finally:
        _claimed(reads, writes)  # An event that was recorded for a retry came before the work.


def _array_over(tensor: Tensor) -> Any:
    cupy, spec = gpus.module("cupy"), tensor._spec
    buffer = buffer_of(tensor._storage.value)
    memory = cupy.cuda.UnownedMemory(address(tensor), spec.nbytes, buffer, buffer.device.index)
    return cupy.ndarray(spec.shape, spec.dtype._numpy, cupy.cuda.MemoryPointer(memory, 0))


def with_array(function: Callable[[Any], Sequence[Any]], tensor: Tensor) -> list[Tensor]:
    """Give a function a CuPy array of a tensor that has elements, and take over the new arrays."""
    spec, cupy = tensor._spec, gpus.module("cupy")
    if not spec.is_contiguous or tensor._storage.value.packed is not None:
        tensor = copy(tensor, spec_of(spec.dtype, spec.shape))
    queue = _claimed([tensor], [])
    try:
        arrays = with_retry(
            queue, lambda: [*map(cupy.ascontiguousarray, function(_array_over(tensor)))]
        )
    finally:
        _claimed([tensor], [])
    return [
        holding(
            value_in(Buffer(queue, array.data.ptr, array.nbytes, array, is_pooled=True)),
            spec_of(dtypes.from_numpy(array.dtype), tuple(array.shape)),
        )
        for array in arrays
    ]
