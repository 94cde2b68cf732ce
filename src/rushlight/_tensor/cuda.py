"""The methods that concern devices and streams."""

from .._controls.cuda import memory, streams
from .._lazy.base import Methods
from .._ops import cuda_arrays
from .._ops.traits import rarer


class CudaMethods(Methods):
    __slots__ = ()

    __cuda_array_interface__ = property(cuda_arrays.cuda_array_interface)

    is_ipu = is_maia = is_mkldnn = is_mtia = is_vulkan = is_xla = is_xpu = False
    is_distributed = rarer.is_distributed
    is_pinned = memory.is_pinned
    pin_memory = memory.pin_memory
    record_stream = streams.record_stream
    set_stream = streams.bind_stream
    stream = property(streams.bound_stream)
