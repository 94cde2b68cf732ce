cimport cython

from .._core.spec cimport Spec
from .._lazy cimport state
from .._lazy.base cimport TensorBase
from .._lazy.device cimport DeviceInterface
from .._schedule.steps cimport Step

cdef class Call:
    cdef public object prim, options
    cpdef Call having(self, options)
    cpdef run(self, list operands)

cdef class Interceptor:
    cdef public Interceptor outer
    cpdef handle(self, Call call, list operands)

cdef class StepCall(Call):
    cdef readonly Step step
    cdef readonly Spec spec
    cdef Py_ssize_t _first

    @cython.locals(first=TensorBase, device=DeviceInterface)
    cpdef run(self, list operands)

cdef class FunctionCall(Call):
    cdef readonly object function
    cdef bint _is_composite
    cpdef run(self, list operands)

@cython.locals(interceptor=Interceptor)
cpdef invoke(Call call, list operands)
