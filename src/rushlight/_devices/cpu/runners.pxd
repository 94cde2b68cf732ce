from ..._backends.cpu.jobs cimport Job
from ..._core cimport native
from ..._core.spec cimport Spec
from ..._lazy cimport base, evaluate

cdef class KernelRunner:
    cdef readonly object name, routine
    cdef readonly tuple results
    cdef readonly bint has_several, is_short
    cdef object _bytes_moved, _pack
    cdef Job _job
