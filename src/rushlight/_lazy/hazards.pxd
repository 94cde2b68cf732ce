cimport cython

from .._core.spec cimport Spec
from .._schedule.steps cimport Decode, Gather, Step, Write
from . cimport base, claims, evaluate
from .base cimport Node, Storage, TensorBase, Value
from .state cimport Graph
from .walk cimport Walk

cdef Graph _graph

@cython.locals(a=Spec, b=Spec)
cpdef bint may_meet(tuple first, tuple second) except -1
@cython.locals(dim=Py_ssize_t, stride=Py_ssize_t, reach=Py_ssize_t, low=Py_ssize_t, high=Py_ssize_t)
cdef tuple _within(Spec spec, Py_ssize_t period)

@cython.locals(value=Value)
cdef tuple _input_view(Node node, Py_ssize_t number)

@cython.locals(value=Value, number=Py_ssize_t)
cdef bint _reads(Node node, tuple target, Value ignored, ignored_offset) except -1

@cython.locals(node=Node, readers=list)
cpdef make_exclusive(TensorBase tensor, bint is_whole)

@cython.locals(write=Node, target=Value)
cpdef bint reads_elsewhere_in_target(Walk walk) except -1
