cimport cython

from .._core cimport spec as specs
from .._core.spec cimport Spec
from .._lazy cimport base, evaluate, state
from .._lazy.base cimport TensorBase
from .._lazy.device cimport DeviceInterface
from .._schedule cimport steps
from . cimport calls
from .calls cimport Call

cdef class ReadCall(Call):
    @cython.locals(tensor=TensorBase)
    cpdef run(self, list operands)

cdef class ConstantCall(Call):
    cdef public object array
    cdef readonly Spec spec

    @cython.locals(host=DeviceInterface)
    cpdef run(self, list operands)

cdef ReadCall _READ

@cython.locals(device=DeviceInterface)
cpdef read(TensorBase tensor)
