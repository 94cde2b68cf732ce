cimport cython

from .._lazy cimport state
from .._lazy.base cimport TensorBase
from .._lazy.device cimport DeviceInterface
from . cimport calls
from .calls cimport Call

@cython.locals(tensor=TensorBase)
cdef list _kinds_of(tuple operands)

cdef class RoutineCall(Call):
    cdef readonly object kinds, options, result
    cdef tuple _latest
    cpdef run(self, list operands)

    @cython.locals(tensor=TensorBase)
    cdef tuple _way(self, list operands)
