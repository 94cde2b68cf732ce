cimport cython

from .._schedule.launches cimport Plan
from . cimport base, claims, state
from .base cimport Node, TensorBase, Value
from .claims cimport Claim
from .device cimport DeviceInterface
from .execution cimport Execution
from .state cimport Context, Graph
from .walk cimport Walk

cdef Py_ssize_t _IN_PLACE
cdef Graph _graph

@cython.locals(value=Value)
cpdef Value ready(TensorBase tensor)

@cython.locals(value=Value)
cpdef Value still_ready(TensorBase tensor)

@cython.locals(tensor=TensorBase, view=TensorBase)
cpdef list steady(tensors)

@cython.locals(tensor=TensorBase, value=Value)
cdef _make_ready(tuple tensors)

@cython.locals(value=Value, root=Node, first=Node, roots=list)
cpdef evaluate(values, bint is_flush=*, bint is_private=*, bint is_stretch=*)

@cython.locals(root=Node)
cdef list _still_due(list roots, bint is_private)

cdef bint _is_needed(Node node) except -1

cpdef bint run_write(Node write, is_safe) except -1

@cython.locals(root=Node, target=Value, walk=Walk, claim=Claim, device=DeviceInterface)
cdef bint _run(list roots, bint is_flush, is_safe, bint is_private, bint is_stretch) except -1

@cython.locals(device=DeviceInterface)
cdef bint _runs_alone(Node node) except -1

@cython.locals(value=Value)
cdef _rival(Walk walk, Value target)

@cython.locals(node=Node)
cdef _fence_off(Walk walk, Value target, Claim claim)

@cython.locals(node=Node, first=Node)
cpdef Walk walk_with_companions(list roots, bint is_flush=*)
