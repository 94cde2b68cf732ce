from .._core cimport spec as specs
from .._core.spec cimport Spec
from .._lazy cimport base, state
from .._lazy.base cimport TensorBase
from . cimport calls
from .calls cimport Call

cdef class ViewCall(Call):
    cdef readonly Spec spec
    cdef readonly object shift
    cpdef run(self, list operands)

cdef class EmptyCall(Call):
    cdef readonly Spec spec
    cdef readonly object alignment
    cpdef run(self, list operands)

cdef TensorBase _viewed(TensorBase tensor, Spec spec, shift)
cpdef TensorBase view_with(TensorBase tensor, Spec spec, shift=*)
cpdef TensorBase view(TensorBase tensor, shape, strides, shift=*, dtype=*)
