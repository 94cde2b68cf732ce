cimport cython

from .._core cimport spec as specs
from .._core.spec cimport Spec
from .._lazy cimport base, evaluate, state
from .._lazy.base cimport TensorBase, Value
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
cdef object _number_at

@cython.locals(device=DeviceInterface)
cpdef bint is_at_hand(TensorBase tensor) except -1

@cython.locals(value=Value)
cpdef number_at_hand(TensorBase tensor)

@cython.locals(device=DeviceInterface)
cpdef read(TensorBase tensor)
