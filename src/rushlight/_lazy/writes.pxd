cimport cython

from .._core cimport spec as specs
from .._core.spec cimport Spec
from .._schedule.steps cimport Write
from . cimport base, bounds, evaluate, hazards, record, state
from .base cimport Node, Storage, TensorBase, Value
from .device cimport DeviceInterface
from .state cimport Context, Graph
from .walk cimport Walk

cdef Graph _graph
cdef dict _steps

cpdef bint may_replace(Storage storage) except -1
cpdef replace(Storage storage, TensorBase result)
cpdef Write write_step(Spec target, Spec source, Spec offsets, combine)
cpdef write(TensorBase target, TensorBase source, TensorBase offsets, combine, bint is_fresh)

@cython.locals(target=TensorBase, source=TensorBase, device=DeviceInterface)
cdef bint _try_write(list operands, combine) except -1

@cython.locals(write=Node)
cpdef bint _is_safe(Walk walk) except -1

cpdef run_what_is_due(Context context)
cpdef settle(Context context)
