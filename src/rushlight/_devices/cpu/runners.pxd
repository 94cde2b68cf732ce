cimport cython

from ..._backends.cpu.jobs cimport Job
from ..._core.spec cimport Spec
from ..._lazy cimport base, evaluate
from ..._lazy.base cimport TensorBase, Value
from ..._lazy.device cimport DeviceInterface

cdef class KernelRunner:
    cdef readonly object name, routine
    cdef readonly tuple results
    cdef readonly bint has_several, is_short
    cdef object _bytes_moved, _pack
    cdef tuple _temporaries
    cdef bytes _integers
    cdef Job _job

    @cython.locals(tensor=TensorBase, value=Value, spec=Spec, device=DeviceInterface, job=object)
    cdef _run(self, tuple operands)

@cython.locals(tensor=TensorBase)
cdef bint _any_is_pending(tuple tensors) except -1
