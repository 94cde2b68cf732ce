cimport cython

from . cimport layout

cdef class Spec:
    cdef readonly object dtype, itemsize, numel, nbytes, low, high
    cdef readonly tuple shape, strides
    cdef readonly bint is_contiguous, is_dense
    cdef object _size
    cdef tuple _byte_strides
    cpdef size(self)
    cpdef tuple byte_strides(self)
    cpdef Spec broadcast_to(self, shape)

cdef dict _tables

cdef _count_elements(tuple shape)

@cython.locals(table=dict, spec=Spec)
cpdef Spec spec_of(dtype, shape, strides=*)
