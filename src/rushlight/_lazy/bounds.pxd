cimport cython

from .._schedule.steps cimport Step
from . cimport base, evaluate, state
from .base cimport Node, TensorBase, Value
from .state cimport Graph

cdef Graph _graph
cdef Py_ssize_t _MOST_SEARCHED

@cython.locals(value=Value)
cpdef flush_if_deep(Node node, Step step, list operands)

@cython.locals(value=Value, stack=list)
cdef tuple _survey(list values)

@cython.locals(each=Node, value=Value)
cpdef bint is_loop_state(Node node) except -1

@cython.locals(node=Node)
cpdef list pending_nodes()

cpdef sweep_if_due()

@cython.locals(node=Node, value=Value)
cdef list _worth_running()
