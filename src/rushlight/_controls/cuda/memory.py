"""How much memory a GPU's tensors take, and pinned memory on the host."""

from __future__ import annotations

from ..._backends.cuda import memory
from ..._backends.cuda.queues import lock, queues_of, selected
from ..._core import gpus
from ..._core.device import DeviceLike
from ..._devices.cuda import transfers
from ..._dispatch import op
from ..._prims import Tensor, pinned, untraceable
from .devices import gpu_named, is_available
from .streams import launch_pending


def _usage(device: DeviceLike) -> memory.Usage:
    if not is_available():
        return memory.Usage()
    gpu = gpu_named(device)
    launch_pending(*queues_of(gpu))
    return memory.usage[gpu]


def memory_allocated(device: DeviceLike = None) -> int:
    """Return the bytes that tensors take on a GPU, once their pending work has been launched.

    >>> rushlight.cuda.memory_allocated() >= 0
    True
    """
    return _usage(device).live


def max_memory_allocated(device: DeviceLike = None) -> int:
    """Return the most that `memory_allocated` has been, counting the kernels' temporaries.

    >>> rushlight.cuda.max_memory_allocated() >= rushlight.cuda.memory_allocated()
    True
    """
    return _usage(device).peak


def reset_peak_memory_stats(device: DeviceLike = None) -> None:
    """Start `max_memory_allocated` again from what tensors take now.

    >>> rushlight.cuda.reset_peak_memory_stats()
    """
    usage = _usage(device)
    usage.peak = usage.live


def memory_reserved(device: DeviceLike = None) -> int:
    """Return the bytes that CuPy's pool holds on a GPU, in use or not.

    >>> rushlight.cuda.memory_reserved() >= 0
    True
    """
    if not is_available():
        return 0
    with selected(gpu_named(device)):
        return int(memory.pool().total_bytes())


def mem_get_info(device: DeviceLike = None) -> tuple[int, int]:
    """Return a GPU's free and total bytes, as its driver counts them.

    >>> if rushlight.cuda.is_available():
    ...     free, total = rushlight.cuda.mem_get_info()
    """
    with selected(gpu_named(device)):
        free, total = gpus.runtime().memGetInfo()
    return free, total


def empty_cache() -> None:
    """Give the driver back the GPU memory that no tensor is using.

    >>> rushlight.cuda.empty_cache()
    """
    with lock:
        for gpu in list(memory.usage):
            memory.empty_pool(gpu)


@op
def is_pinned(self: Tensor) -> bool:
    """Say whether the tensor is in memory that `pin_memory` gave.

    >>> rushlight.zeros(2).is_pinned()
    False
    """
    return transfers.is_pinned(self)


@op
def pin_memory(self: Tensor) -> Tensor:
    """Return the tensor in page-locked host memory, which a GPU can copy while Python goes on.

    >>> if rushlight.cuda.is_available():
    ...     x = rushlight.ones(3).pin_memory().to("cuda", non_blocking=True)
    """
    untraceable()
    return self if transfers.is_pinned(self) else pinned(self)


def is_initialized() -> bool:
    """Say whether any tensor has been on a GPU.

    >>> rushlight.cuda.is_initialized() <= rushlight.cuda.is_available()
    True
    """
    return bool(memory.usage)


def max_memory_reserved(device: DeviceLike = None) -> int:
    """Return `memory_reserved`, or what tensors once took if `empty_cache` has made that more.

    >>> rushlight.cuda.max_memory_reserved() >= 0
    True
    """
    return max(memory_reserved(device), max_memory_allocated(device))


def memory_stats(device: DeviceLike = None) -> dict[str, int]:
    """Return the bytes that are allocated and reserved, now and at most, under PyTorch's keys.

    >>> rushlight.cuda.memory_stats()["allocated_bytes.all.peak"] >= 0
    True
    """
    return {
        "allocated_bytes.all.current": memory_allocated(device),
        "allocated_bytes.all.peak": max_memory_allocated(device),
        "reserved_bytes.all.current": memory_reserved(device),
        "reserved_bytes.all.peak": max_memory_reserved(device),
    }
