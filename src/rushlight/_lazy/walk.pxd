cimport cython

from .base cimport Node, Value
from .state cimport Graph

cdef Py_ssize_t _LIVE, _READ_ELSEWHERE
cdef Graph _graph

@cython.final
cdef class Walk:
    cdef readonly list nodes, offsets, scalars
    cdef public list values, read_elsewhere, spare, fenced
    cdef readonly tuple key

    @cython.locals(
        node=Node, value=Value, visit=Py_ssize_t, number=Py_ssize_t, place=Py_ssize_t, is_new=bint
    )
    cdef tuple _follow_inputs(self)

    @cython.locals(count=Py_ssize_t, number=Py_ssize_t)
    cdef Py_ssize_t _pointer(self, Value value, offset, bint is_new) except -1

    @cython.locals(node=Node, number=Py_ssize_t, status=Py_ssize_t)
    cdef tuple _statuses(self, Py_ssize_t roots)

    @cython.locals(value=Value, number=Py_ssize_t, is_held=bint)
    cdef tuple _buffers(self)

cdef bint _has_more_readers(Value value) except -1
