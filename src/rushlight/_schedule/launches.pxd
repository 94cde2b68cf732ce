cimport cython

cdef class Label:
    cdef object _names, _results

cdef class Launch:
    cdef readonly tuple recipes, work
    cdef readonly list slots, scalars, integers, allocations, steps, finished
    cdef public list released
    cdef readonly dict owners
    cdef readonly object pack, bytes_moved, names
    cdef readonly bint overwrites
    cdef public Launch model
    cdef public object job

    @cython.locals(slot=Py_ssize_t, number=Py_ssize_t)
    cpdef arguments(self, list addresses, list scalars)
    cpdef Label label(self)

@cython.final
cdef class Plan:
    cdef readonly list launches, unstored
    cdef readonly Py_ssize_t slots
    cdef readonly bint write_is_safe
    cdef readonly object allocated_bytes, largest_bytes
