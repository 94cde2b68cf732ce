cimport cython

@cython.final
cdef class Counters:
    cdef public long long bytes_allocated, kernels_compiled, kernels_run, peak_bytes
