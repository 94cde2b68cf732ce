cimport cython

@cython.final
cdef class Program:
    cdef readonly str name
    cdef public list buffers, inputs, steps, outputs, results, saved
    cdef public tuple specs, devices
    cdef public object written
    cdef public Py_ssize_t kept_result
    cdef public bint is_reused
