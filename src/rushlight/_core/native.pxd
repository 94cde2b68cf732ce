cimport cython

cpdef object empty_bytes(Py_ssize_t nbytes)
cpdef object bytes_at(owner, start, size_t address, Py_ssize_t nbytes)
cpdef object address_of(array)
cpdef object array_over(memory, Py_ssize_t offset, dtype, tuple shape, tuple strides)

@cython.final
cdef class ShortFunction:
    cdef size_t address
    cpdef call(self, list first, tuple rest)
