cimport cython

from .base cimport Value

@cython.final
cdef class Claim:
    cdef readonly object lock
    cdef public list reads
    cdef readonly bint is_over
    cpdef end(self)

@cython.locals(claim=Claim)
cpdef Claim rival_reader(Value value)
