cimport cython

from .._history.nodes cimport Node

@cython.final
cdef class Hooks:
    cdef readonly dict on_outputs, retained, before, after, accumulated, metadata, attributes
    cdef public object face

cpdef Hooks hooks_of(Node node)
