cimport cython

from .._core.spec cimport Spec
from .._prims.calls cimport Call

@cython.final
cdef class Use:
    cdef readonly Py_ssize_t buffer
    cdef readonly Spec base, spec
    cdef readonly object shift
    cpdef bint is_whole(self) except -1
    cpdef window(self)

@cython.final
cdef class View:
    cdef readonly Py_ssize_t input
    cdef readonly Spec base, spec
    cdef readonly object shift

@cython.final
cdef class Saved:
    cdef public Py_ssize_t number, input
    cdef public Use use

cdef class Step:
    cdef readonly Call call
    cdef readonly list operands, results, rules, saved
    cdef readonly bint has_several

@cython.final
cdef class Write(Step):
    cdef public bint is_added

@cython.final
cdef class Program:
    cdef readonly str name
    cdef public list buffers, inputs, unused, steps, outputs, results, saved, saved_inputs
    cdef public tuple specs, devices
    cdef public object written
    cdef public bint is_reused, has_second_pass, is_one_write, is_small
