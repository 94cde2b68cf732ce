"""The GPU, under the names that code for any accelerator asks for."""

from ._controls.accelerator import current_accelerator
from ._controls.cuda.devices import current_device as current_device_index
from ._controls.cuda.devices import device as device_index
from ._controls.cuda.devices import device_count, is_available
from ._controls.cuda.devices import set_device as set_device_index
from ._controls.cuda.memory import (
    empty_cache,
    max_memory_allocated,
    max_memory_reserved,
    memory_allocated,
    memory_reserved,
    memory_stats,
    reset_peak_memory_stats,
)
from ._controls.cuda.memory import mem_get_info as get_memory_info
from ._controls.cuda.streams import current_stream, set_stream, synchronize

__all__ = [
    "current_accelerator",
    "current_device_index",
    "current_stream",
    "device_count",
    "device_index",
    "empty_cache",
    "get_memory_info",
    "is_available",
    "max_memory_allocated",
    "max_memory_reserved",
    "memory_allocated",
    "memory_reserved",
    "memory_stats",
    "reset_peak_memory_stats",
    "set_device_index",
    "set_stream",
    "synchronize",
]
