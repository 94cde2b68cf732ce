cimport cython
from libc.stdint cimport uint64_t

cpdef object blank(type cls)
cpdef object weak_reference(thing)
cpdef object empty_bytes(Py_ssize_t nbytes)
cpdef object bytes_at(owner, start, size_t address, Py_ssize_t nbytes)
cpdef object address_of(array)
cpdef object array_over(memory, Py_ssize_t offset, dtype, tuple shape, tuple strides)

@cython.final
cdef class ShortFunction:
    cdef size_t address
    cpdef call(self, list first, tuple rest)

@cython.final
cdef class PerThread:
    cdef object local, latest
    cdef uint64_t thread
    cdef get(self)
    cdef set(self, value)
    cdef remember(self, value)
