cimport cython

from .._schedule.launches cimport Launch, Plan
from .._schedule.steps cimport Write
from .base cimport Node, Value
from .device cimport DeviceInterface
from .state cimport Context, Graph
from .walk cimport Walk

cdef Py_ssize_t _COMPUTED_BEFORE
cdef Graph _graph

@cython.final
cdef class Execution:
    cdef readonly Context context
    cdef readonly list addresses, memories, scalars
    cdef readonly object stream
    cdef readonly Py_ssize_t first_input, last_input
    cdef bint is_exposed
    cdef Launch _launch
    cdef list _nodes
    cdef Plan _plan

    @cython.locals(root=Node, node=Node, value=Value, slot=Py_ssize_t, number=Py_ssize_t)
    cdef _take_over(self, Walk walk, Plan plan)

    @cython.locals(launch=Launch, slot=Py_ssize_t)
    cpdef run(self, DeviceInterface device)

    @cython.locals(node=Node, number=Py_ssize_t)
    cpdef commit(self)

cpdef charge(Context context, Value value)
