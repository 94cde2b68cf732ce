cimport cython

from .._core.spec cimport Spec
from .programs cimport Program

cdef Py_ssize_t _serial

cdef class Node:
    cdef public str name
    cdef readonly Py_ssize_t serial
    cdef public list edges, outputs
    cdef public tuple specs, devices, batches
    cdef public bint requires_grad
    cdef public dict tangents
    cdef public object hooks, origin, stack
    cdef object __weakref__
    cpdef link(self, list edges, list outputs, tuple batches)
    cpdef release(self)
    cpdef check_writable(self, output, bint is_through_view)

cdef class Leaf(Node):
    cdef readonly object tensor
    cdef public object grad
    cpdef check_writable(self, output, bint is_through_view)

cdef class OpNode(Node):
    cdef public Program program
    cdef public list saved, counters, versions
    cdef public object unpack, written_view
    cpdef release(self)

cdef class ViewNode(Node):
    cdef public Spec base
    cdef public object shift
    cdef public int signs

cdef class WriteNode(Node):
    cdef public Spec view
    cdef public object shift
    cdef public int signs
